//! The pool's size bounds the tasks that run, and each has an index of its own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use leafcutter::{Pool, blocking, join, worker_index};

use crate::calls::*;
use crate::common::work::{Count, join_leaves};
use crate::common::{Gate, let_sleep, watchdog};
use crate::rig::{NEVER, Overlap, SOON, on_threads, with};

/// Long enough for other threads to come by, if they are let.
fn dwell() {
    thread::sleep(Duration::from_micros(300));
}

/// Watches leaves: how many overlap, and that no two have one index.
struct Watch {
    overlap: Overlap,
    is_used: Vec<AtomicBool>,
}

impl Watch {
    fn new(threads: usize) -> Watch {
        let is_used = (0..threads).map(|_| AtomicBool::new(false)).collect();
        Watch { overlap: Overlap::default(), is_used }
    }

    fn leaf(&self, work: impl FnOnce()) {
        let index = worker_index();
        let slot = index.map(|index| &self.is_used[index]);
        assert!(!slot.is_some_and(|slot| slot.swap(true, SeqCst)), "two threads have {index:?}");
        self.overlap.during(work);
        assert_eq!(worker_index(), index);
        slot.inspect(|slot| slot.store(false, SeqCst));
    }

    fn assert_within_size(&self) {
        let (most, size) = (self.overlap.most(), self.is_used.len());
        assert!((1..=size).contains(&most), "{most} at once on {size} threads");
    }
}

#[test]
fn nested_calls_whose_owners_sleep_run_no_more_leaves_than_the_size() {
    with_each_size(|threads| {
        for (name, shape) in CALLS {
            println!("{name}");
            let (pool, watch) = (asleep(sized(threads)), Watch::new(threads));
            // The last leaf of each inner call is slow, so its owner sleeps and later comes back.
            let leaf = |index| watch.leaf(|| (0..1 + index / 2 * 5).for_each(|_| dwell()));
            pool.run(|| shape(0..6 * threads, &|_| _ = (shape(0..3, &leaf), leaf(0))));
            watch.assert_within_size();
        }
    });
}

#[test]
fn a_working_caller_is_one_of_the_size_when_its_wait_ends() {
    with_each_size(|threads| {
        let (pool, watch) = (asleep(sized(threads)), Watch::new(threads));
        let leaf = |index| watch.leaf(|| (0..1 + index / 2 * 5).for_each(|_| dwell()));
        pool.install(|| join_leaves(0..8 * threads, &|_| _ = (join_leaves(0..3, &leaf), leaf(0))));
        watch.assert_within_size();
    });
}

#[test]
fn an_owner_comes_back_while_the_thread_that_took_its_permit_is_in_a_long_leaf() {
    watchdog(|| {
        let (pool, watch) = (asleep(sized(3)), Watch::new(3));
        let (stolen, busy, release) = (Gate::default(), Count::default(), Gate::default());
        let comes_back = || {
            let slow_half = || watch.leaf(|| _ = (stolen.open(), busy.wait_for(2)));
            join(|| stolen.wait(), slow_half);
            watch.leaf(|| {
                assert!(worker_index().is_some());
                thread::sleep(SOON);
                release.open();
            });
        };
        let crowds = || {
            stolen.wait();
            join_leaves(0..8, &|_| watch.leaf(|| _ = (busy.bump(), release.wait())));
        };
        pool.run(|| join(comes_back, crowds));
        assert_eq!(watch.overlap.most(), 3);
    });
}

#[test]
fn threads_that_leave_blocking_together_take_turns() {
    with_each_size(|threads| {
        let (pool, watch) = (asleep(sized(threads)), Watch::new(threads));
        let all = std::sync::Barrier::new(24);
        pool.run(|| join_leaves(0..24, &|_| _ = (blocking(|| all.wait()), watch.leaf(dwell))));
        watch.assert_within_size();
    });
}

#[test]
fn a_thread_that_leaves_blocking_gets_a_permit_out_of_a_long_call() {
    with_each_size(|threads| {
        for shape in [join_leaves, loop_leaves] {
            let (pool, watch, is_back) =
                (asleep(sized(threads)), Watch::new(threads), AtomicBool::new(false));
            let blocks = || {
                blocking(|| crate::common::until(|| watch.overlap.most() == threads));
                let index = worker_index();
                watch.leaf(|| _ = (dwell(), is_back.store(true, SeqCst)));
                index
            };
            let leaf = |_| _ = (!is_back.load(SeqCst)).then(|| watch.leaf(dwell));
            let (index, ()) = pool.run(|| join(blocks, || shape(0..20_000 * threads, &leaf)));
            assert!(index.is_some(), "it overdrew");
            watch.assert_within_size();
        }
    });
}

#[test]
fn the_items_of_a_call_that_wait_for_a_second_pool_do_not_pile_up() {
    let requests: [fn(&Pool); 4] = [
        |other| other.run(dwell),
        |other| other.submit(dwell).unwrap().join().unwrap(),
        |other| other.submit(dwell).unwrap().join_timeout(NEVER).unwrap().unwrap(),
        |other| _ = other.join(dwell, || (0..3).for_each(|_| dwell())),
    ];
    with_each_size(move |threads| {
        let other = asleep(sized(2));
        each_call(|shape, side| {
            let pool = asleep(sized(threads));
            for (kind, request) in requests.into_iter().enumerate() {
                let under_way = Overlap::default();
                let item = |_| under_way.during(|| request(&other));
                side.enter(&pool, || shape(0..20 + 3 * threads, &item));
                let most = under_way.most();
                // A caller that lingers in a body is replaced, and may then take an item too.
                let limit = threads + usize::from(side == Side::Caller);
                assert!(most <= limit, "request {kind}: {most} items under way");
            }
        });
    });
}

#[test]
fn items_that_wait_long_for_a_second_pool_do_not_pile_up_either() {
    with_each_size(|threads| {
        let other = asleep(sized(2 * threads));
        for (shape, side) in
            [join_leaves, loop_leaves].into_iter().flat_map(|it| SIDES.map(|side| (it, side)))
        {
            let (pool, under_way) = (asleep(sized(threads)), Overlap::default());
            // Longer than it takes for a pool to suspect that a call has stalled.
            let item = |_| under_way.during(|| other.run(|| thread::sleep(3 * SOON)));
            side.enter(&pool, || shape(0..2 * threads, &item));
            assert!(under_way.most() <= threads, "{} under way on a {side:?}", under_way.most());
        }
    });
}

#[test]
fn submitted_tasks_that_call_a_second_pool_do_not_pile_up() {
    with_each_size(|threads| {
        let (pool, other) = (asleep(sized(threads)), asleep(sized(1)));
        let (under_way, ended) = (Arc::new(Overlap::default()), Count::default());
        for (under_way, ended) in vec![(Arc::clone(&under_way), ended.clone()); 100] {
            let task = move |other: &Arc<Pool>| {
                under_way.during(|| other.run(dwell));
                ended.bump();
            };
            pool.submit(with(&other, task)).unwrap();
        }
        ended.wait_for(100);
        assert!(under_way.most() <= threads, "{} tasks under way", under_way.most());
    });
}

#[test]
fn submitted_tasks_that_fork_and_join_handles_stay_within_the_size() {
    with_each_size(|threads| {
        let (pool, watch) = (asleep(sized(threads)), Arc::new(Watch::new(threads)));
        let parent = |_| {
            let watch = Arc::clone(&watch);
            let task = with(&pool, move |pool| {
                let shared = Arc::clone(&watch);
                let child = pool.submit(move || shared.leaf(dwell)).unwrap();
                join_leaves(0..3, &|_| watch.leaf(dwell));
                child.join().unwrap();
                watch.leaf(dwell);
            });
            pool.submit(task).unwrap()
        };
        crate::rig::join_all((0..60).map(parent).collect::<Vec<_>>());
        watch.assert_within_size();
    });
}

#[test]
fn the_calls_of_many_threads_share_the_indices() {
    with_each_size(|threads| {
        let (pool, watch) = (asleep(sized(threads)), Watch::new(threads));
        let call = |caller: usize| {
            let (_, shape) = CALLS[caller % CALLS.len()];
            pool.run(|| shape(0..30, &|_| watch.leaf(dwell)));
        };
        on_threads(12, call);
        watch.assert_within_size();
    });
}

#[test]
fn a_thread_without_a_permit_has_no_index() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        assert_eq!((worker_index(), pool.install(worker_index)), (None, None));
        let (before, inside, after) =
            pool.run(|| (worker_index(), blocking(worker_index), worker_index()));
        assert!(before.is_some_and(|index| index < threads), "{before:?}");
        assert!(after.is_some_and(|index| index < threads), "{after:?}");
        assert_eq!(inside, None);
    });
}

#[test]
fn an_overdraft_has_no_index_and_is_paid_back() {
    with_each_size(|threads| {
        let (pool, lock, wanting) =
            (asleep(sized(threads)), Arc::new(Mutex::new(())), Count::default());
        pool.run(|| {
            let _guard = lock.lock().unwrap();
            for (lock, wanting) in vec![(Arc::clone(&lock), wanting.clone()); threads] {
                pool.spawn(move || _ = (wanting.bump(), drop(lock.lock())));
            }
            blocking(|| wanting.wait_for(threads));
            assert_eq!(worker_index(), None, "every permit is with a task that wants the lock");
        });
        let_sleep(&pool);
        let watch = Watch::new(threads);
        pool.run(|| join_leaves(0..20 * threads, &|_| watch.leaf(dwell)));
        watch.assert_within_size();
    });
}
