//! Who runs a stream's items, and that nothing waits when it could go on.

mod common;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;
use std::{iter, thread};

use common::{Gate, Stuck, at_each_size, pool, until, watchdog};
use leafcutter::{join, scope, stream};

/// Enough quick items for a stream to grow its window and claim items in bulk.
const WARM_UP: usize = 20_000;

#[test]
fn the_caller_finishes_alone_when_every_worker_is_stuck() {
    at_each_size(|pool, threads| {
        let _stuck = Stuck::workers(pool, threads);
        let (numbers, mut sum) = (|| stream(0..2000).map(|n| join(|| n, || 1)), 0);
        for stream in [numbers(), numbers().unordered(), numbers().live()] {
            pool.install(|| stream.for_each(|(n, one)| sum += n + one));
        }
        assert_eq!(sum, 3 * 1000 * 2001);
    });
}

#[test]
fn a_waiting_caller_runs_nothing_foreign() {
    at_each_size(|pool, _| {
        let (caller, is_streaming) = (thread::current().id(), AtomicBool::new(true));
        let foreign = || assert!(thread::current().id() != caller || !is_streaming.load(SeqCst));
        pool.scope(|s| {
            let source = (0..40).inspect(|_| s.spawn(|_| foreign()));
            stream(source).map(|_| thread::sleep(Duration::from_micros(300))).for_each(drop);
            is_streaming.store(false, SeqCst);
        });
    });
}

#[test]
fn a_pulled_item_runs_while_the_source_blocks() {
    at_each_size(|pool, _| {
        for first in [0, WARM_UP] {
            let done = AtomicUsize::new(0);
            let source =
                (0..first + 10).inspect(|&n| until(|| n < first || done.load(SeqCst) == n));
            pool.install(|| stream(source).map(|_| done.fetch_add(1, SeqCst)).for_each(drop));
            assert_eq!(done.load(SeqCst), first + 10);
        }
    });
}

#[test]
fn a_pulled_item_runs_while_the_sink_blocks() {
    at_each_size(|pool, _| {
        let (pulled, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let source = (0..40).inspect(|_| _ = pulled.fetch_add(1, SeqCst));
        let items = stream(source).window(4).map(|_| done.fetch_add(1, SeqCst));
        pool.install(|| items.for_each(|_| until(|| done.load(SeqCst) == pulled.load(SeqCst))));
        assert_eq!(done.load(SeqCst), 40);
    });
}

#[test]
fn neighbours_run_side_by_side_even_after_quick_items() {
    at_each_size(|pool, threads| {
        for first in [0, WARM_UP] {
            let (meeting, mut leaders) = (Barrier::new(threads), 0);
            let items = stream(0..first + threads)
                .window(usize::MAX)
                .map(|n| n >= first && meeting.wait().is_leader());
            pool.install(|| items.for_each(|is_leader| leaders += usize::from(is_leader)));
            assert_eq!(leaders, 1);
        }
    });
}

#[test]
fn ready_results_are_delivered_before_the_next_pull() {
    watchdog(|| {
        let pool = pool(1);
        // The one worker runs every stage, so a result is ready once `f` has returned.
        pool.run(|| {
            let (done, delivered) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let source =
                (0..5000).inspect(|_| assert_eq!(done.load(SeqCst), delivered.load(SeqCst)));
            let items = stream(source).window(2).map(|_| done.fetch_add(1, SeqCst));
            items.for_each(|_| _ = delivered.fetch_add(1, SeqCst));
        });
    });
}

#[test]
fn an_unordered_stream_passes_a_blocked_item() {
    watchdog(|| {
        let (started, release, mut results) = (Gate::default(), Gate::default(), Vec::new());
        // The source holds the caller back, so that a worker gets the first item.
        let source = (0..5000).inspect(|&n| {
            if n == 1 {
                started.wait()
            }
        });
        let items = stream(source).window(3).unordered().map(|n| {
            if n == 0 {
                started.open();
                release.wait();
            }
            n
        });
        pool(2).install(|| {
            items.for_each(|n| {
                results.push(n);
                if results.len() == 4999 {
                    release.open();
                }
            });
        });
        assert_eq!(results.last(), Some(&0));
    });
}

#[test]
fn a_working_caller_is_the_one_thread_of_its_pool() {
    watchdog(|| {
        let (running, overlaps) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let f = |_| {
            overlaps.fetch_add(running.fetch_add(1, SeqCst), SeqCst);
            thread::sleep(Duration::from_millis(3));
            running.fetch_sub(1, SeqCst);
        };
        let pool = pool(1);
        pool.install(|| stream(0..40).window(8).map(f).for_each(drop));
        let slow_sink = |()| thread::sleep(Duration::from_millis(2));
        pool.install(|| stream(0..40).window(8).map(f).for_each(slow_sink));
        // A worker that stood in for the caller may start an item just as the caller does.
        assert!(overlaps.load(SeqCst) <= 8, "{overlaps:?} of 80 items overlapped");
    });
}

#[test]
fn a_source_may_wait_for_a_task_of_an_outer_scope() {
    at_each_size(|pool, _| {
        let ((sender, receiver), mut sum) = (mpsc::sync_channel(0), 0);
        pool.install(|| {
            scope(|s| {
                s.spawn(move |_| (0..100).for_each(|n| sender.send(n).unwrap()));
                stream(receiver).map(|n| n).for_each(|n| sum += n);
            });
        });
        assert_eq!(sum, 4950);
    });
}

#[test]
fn many_callers_lose_no_wake_up() {
    at_each_size(|pool, _| {
        thread::scope(|callers| {
            for seed in 0..4 {
                callers.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed);
                    // Around the time after which a waiter stops spinning.
                    let naps = iter::repeat_with(|| random.u64(0..200).saturating_sub(100));
                    let nap = |micros| thread::sleep(Duration::from_micros(micros));
                    let items = stream(naps.take(1000)).window(seed as usize + 1).map(nap);
                    let mut delivered = 0;
                    pool.install(|| items.for_each(|()| delivered += 1));
                    assert_eq!(delivered, 1000);
                });
            }
        });
    });
}

#[test]
fn items_may_call_back_into_the_pool_of_a_waiting_worker() {
    at_each_size(|pool, _| {
        let (home, mut sum) = (common::pool(1), 0);
        home.run(|| {
            // The pause lets a worker take over from the caller.
            let source = (0..20).inspect(|_| thread::sleep(Duration::from_millis(2)));
            pool.install(|| stream(source).map(|n| home.run(|| n)).for_each(|n| sum += n));
        });
        assert_eq!(sum, 190);
    });
}

#[test]
fn a_blocked_item_holds_back_no_earlier_result_even_after_quick_items() {
    watchdog(|| {
        let (pool, caller) = (pool(2), thread::current().id());
        for _ in 0..5 {
            let delivered = AtomicUsize::new(0);
            let items = stream(0..WARM_UP).map(|n| {
                if n % 1009 == 1008 && thread::current().id() != caller {
                    until(|| delivered.load(SeqCst) == n);
                }
            });
            pool.install(|| items.for_each(|()| _ = delivered.fetch_add(1, SeqCst)));
            assert_eq!(delivered.load(SeqCst), WARM_UP);
        }
    });
}

#[test]
fn quick_items_behind_a_blocked_one_are_delivered_from_an_endless_unordered_stream() {
    watchdog(|| {
        let (blocked, passed) = (AtomicUsize::new(0), Gate::default());
        let item = |n: usize| {
            // On a worker, as the caller must go on.
            let may_block = n > WARM_UP && leafcutter::worker_index().is_some();
            if may_block && blocked.compare_exchange(0, n, SeqCst, SeqCst).is_ok() {
                passed.wait();
            }
            n
        };
        let mut delivered = HashSet::new();
        let sink = |n| {
            delivered.insert(n);
            let first = blocked.load(SeqCst);
            if first > 0 && delivered.contains(&(first + 1)) {
                passed.open();
            }
            if first > 0 && n == first { Err(()) } else { Ok(()) }
        };
        let outcome = pool(2).install(|| stream(0..).unordered().map(item).try_for_each(sink));
        assert_eq!(outcome, Err(()));
    });
}

#[test]
fn an_endless_stream_lets_its_helpers_serve_another_call() {
    watchdog(|| {
        let (pool, is_served) = (pool(3), AtomicBool::new(false));
        let (has_begun, is_busy, ran) = (Gate::default(), Gate::default(), Gate::default());
        let blocked = || {
            has_begun.open();
            is_busy.wait();
            let source = iter::once(()).chain(iter::from_fn(|| (ran.wait(), None).1));
            stream(source).map(|()| ran.open()).for_each(drop);
            is_served.store(true, SeqCst);
        };
        let endless = || {
            let source = (0..).take_while(|_| !is_served.load(SeqCst));
            let items = stream(source).window(256).unordered().map(|n| {
                // Long enough for the queue never to run dry.
                thread::sleep(Duration::from_micros(100));
                (n == 100).then(|| is_busy.open());
            });
            items.for_each(drop);
        };
        thread::scope(|threads| {
            threads.spawn(|| pool.run(blocked));
            has_begun.wait();
            pool.run(endless);
        });
    });
}

#[test]
fn the_sinks_error_is_dropped_when_a_leftover_panics() {
    struct Bomb(bool);
    impl Drop for Bomb {
        fn drop(&mut self) {
            if self.0 {
                resume_unwind(Box::new(()));
            }
        }
    }
    watchdog(|| {
        let (pool, error) = (pool(1), Arc::new(()));
        let _stuck = Stuck::workers(&pool, 1);
        let items = stream((0..4).map(|n| Bomb(n == 3))).window(4).map(std::mem::forget);
        let run = || pool.install(|| items.try_for_each(|()| Err(error.clone())));
        assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
        assert_eq!(Arc::strong_count(&error), 1);
    });
}

/// A worker that has been idle shares its next fork at once: here, the last item of a claim.
#[test]
fn a_helper_goes_back_for_the_item_it_has_published_before_it_claims_more() {
    const BURSTS: usize = 40;
    /// Several of the largest claims.
    const BURST: usize = 1024;
    watchdog(|| {
        // One worker stays in the source and one is stuck, so the helper has no thief. The stuck
        // one is also a vacancy, for which the helper issues an invitation when it leaves.
        let pool = pool(3);
        let _stuck = Stuck::workers(&pool, 1);
        let (started, mut held) = (Mutex::new(Vec::new()), None);
        let source = (0..).take_while(|&n: &usize| {
            if n.is_multiple_of(BURST) {
                let parks = pool.stats().parks;
                if let Some(helper) = held.take() {
                    drop(helper);
                    until(|| started.lock().unwrap().len() == n && pool.stats().parks > parks);
                }
                // The helper is to find the whole burst queued.
                held = (n < BURSTS * BURST).then(|| Stuck::workers(&pool, 1));
            }
            held.is_some()
        });
        let start = |n| started.lock().unwrap().push(n);
        pool.run(|| stream(source).window(usize::MAX).unordered().map(start).for_each(drop));
        let started = started.into_inner().unwrap();
        assert_eq!(started.len(), BURSTS * BURST);
        // An item that was passed over would start after all that were claimed later.
        let ends_early = |burst: &&[usize]| burst[BURST - 1] % BURST < BURST / 2;
        let passed_over = started.chunks(BURST).filter(ends_early).count();
        assert!(passed_over <= BURSTS / 4, "an item was passed over in {passed_over} bursts");
    });
}

/// Makes the calling thread share its private tasks, as each thread does before it waits.
fn share_private_tasks() {
    // The scope must wait for a task that comes from another thread.
    scope(|s| thread::scope(|threads| _ = threads.spawn(|| s.spawn(|_| ()))));
}

#[test]
fn a_helper_goes_back_for_the_items_it_published_when_one_waited() {
    watchdog(|| {
        // One worker stays in the source and one is stuck, so the helper has no thief. The stuck
        // one also leaves a vacancy, for which a helper that leaves issues an invitation.
        let pool = pool(3);
        let _stuck = Stuck::workers(&pool, 1);
        let (all_pulled, all_started) = (Gate::default(), Gate::default());
        let started = Mutex::new(Vec::with_capacity(WARM_UP));
        let end = iter::from_fn(|| {
            all_pulled.open();
            all_started.wait();
            None
        });
        let item = |n: usize| {
            if n == 0 {
                // With a full queue, the helper never stops for lack of items.
                all_pulled.wait();
            } else if n.is_multiple_of(1009) {
                share_private_tasks();
            }
            let mut started = started.lock().unwrap();
            started.push(n);
            if started.len() == WARM_UP {
                all_started.open();
            }
        };
        pool.run(|| stream((0..WARM_UP).chain(end)).window(usize::MAX).map(item).for_each(drop));
        let started = started.into_inner().unwrap();
        assert_eq!(started.len(), WARM_UP);
        // A few may be, as above.
        let (jumps, waits) = (started.windows(2).filter(|pair| pair[1] < pair[0]), WARM_UP / 1009);
        let jumps = jumps.count();
        assert!(jumps <= waits / 4, "items were passed over {jumps} times in {waits} waits");
    });
}
