//! The three rules, under stress.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use leafcutter::{CancelToken, Fate, Pool, Priority, Task};

use crate::common::work::{Count, check_forks, throw};
use crate::common::{SIZES, Stuck, setting, watchdog};
use crate::rig::*;

#[derive(Clone, Default)]
struct Books {
    made: Count,
    dropped: Count,
    refused: Count,
    /// Each accepted task, and how often it ran.
    accepted: Log<(Task<()>, Count)>,
}

/// Submits one task with random options, which may submit another.
fn submit_at_random(pool: &Arc<Pool>, books: &Books, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (runs, token, act) = (Count::default(), CancelToken::new(), rng.u64(..));
    books.made.bump();
    let held = (Tracked(books.dropped.clone()), runs.clone(), books.clone());
    let task = with(pool, move |pool| {
        let (_tracked, runs, books) = held;
        runs.bump();
        match act % 8 {
            0 => throw(()),
            1 => submit_at_random(pool, &books, act),
            2 => thread::yield_now(),
            _ => {}
        }
    });
    let priority = rng.choice([Priority::Low, Priority::Normal, Priority::High]).unwrap();
    let moment = Duration::from_micros(rng.u64(..200));
    let options = match rng.u8(..4) {
        0 => pool.task(),
        1 => pool.task().priority(priority),
        2 => pool.task().token(token.child()),
        _ => pool.task().priority(priority).token(token.clone()).timeout(moment),
    };
    let submitted = match rng.u8(..8) {
        0 => options.try_submit(task),
        1 => options.submit_timeout(task, moment),
        _ => options.submit(task),
    };
    let Ok(task) = submitted else {
        books.refused.bump();
        return;
    };
    match rng.u8(..8) {
        0 => task.cancel(),
        1 => token.cancel(),
        _ => {}
    }
    books.accepted.push((task, runs));
}

fn disturb(pool: &Pool, rng: &mut fastrand::Rng) {
    match rng.u8(..12) {
        0 => _ = (pool.shutdown_now(), pool.restart()),
        1 => _ = (pool.shutdown(), pool.restart()),
        2..6 => pool.resize(rng.usize(1..6)).unwrap(),
        _ => pool.set_queue_capacity(rng.usize(1..40)).unwrap(),
    }
}

fn check_fates(pool: &Arc<Pool>, seed: u64) {
    let books = Books::default();
    on_threads(4, |thread| {
        let mut rng = fastrand::Rng::with_seed(seed * 4 + thread as u64);
        for _ in 0..600 {
            submit_at_random(pool, &books, rng.u64(..));
            if thread < 2 && rng.u8(..20) == 0 {
                disturb(pool, &mut rng);
            }
        }
    });
    assert!(pool.shutdown().terminated);
    let mut seen = [0; 5];
    for (task, runs) in books.accepted.take() {
        let fate = fate(task);
        let order =
            [Fate::Completed, Fate::Panicked, Fate::Cancelled, Fate::TimedOut, Fate::Discarded];
        let kind = order.iter().position(|&other| other == fate).unwrap();
        assert_eq!(runs.get(), usize::from(kind < 2), "seed {seed}: {fate:?}");
        seen[kind] += 1;
    }
    let stats = pool.stats();
    assert_eq!((fates(&stats), stats.queued, stats.running), (seen, 0, 0), "seed {seed}");
    assert_eq!(stats.rejected, books.refused.get() as u64, "seed {seed}");
    assert_eq!(stats.submitted + stats.rejected, books.made.get() as u64, "seed {seed}");
    assert_eq!(books.dropped.get(), books.made.get(), "seed {seed}");
}

/// `ROUNDS` makes it longer.
#[test]
fn every_task_has_one_fate() {
    for seed in 0..setting("ROUNDS").unwrap_or(24) {
        watchdog(move || {
            let round = seed as usize;
            let mut builder = bounded(SIZES[round % 3], 8).when_full(POLICIES[round % 4]);
            if round / 12 % 2 == 1 {
                builder = builder.idle_timeout(Duration::from_micros(50));
            }
            check_fates(&shared(builder), seed);
        });
    }
}

#[test]
fn whatever_frees_room_wakes_a_blocked_submitter() {
    type Free = fn(&Pool, &Task<()>, &CancelToken, &mut Option<Stuck>);
    const WAYS: [Free; 4] = [
        |_, _, _, stuck| *stuck = None,
        |_, task, _, _| task.cancel(),
        |_, _, token, _| token.cancel(),
        |pool, _, _, _| pool.set_queue_capacity(2).unwrap(),
    ];
    watchdog(|| {
        for (form, free) in FORMS.into_iter().flat_map(|form| WAYS.map(|way| (form, way))) {
            let ((pool, stuck), token) = (busy(bounded(2, 1)), CancelToken::new());
            let queued = pool.task().token(token.clone()).submit(|| ()).unwrap();
            let submitter = blocked(&pool, move |pool| form.submit(pool.task(), || ()));
            let mut stuck = Some(stuck);
            free(&pool, &queued, &token, &mut stuck);
            submitter.join().unwrap().unwrap();
        }
    });
}

#[test]
fn a_deadline_or_a_new_worker_wakes_a_blocked_submitter() {
    watchdog(|| {
        for form in FORMS {
            let (pool, _stuck) = busy(bounded(1, 1));
            pool.task().timeout(SOON).submit(|| ()).unwrap();
            form.submit(pool.task(), || ()).unwrap();
            let submitter = blocked(&pool, move |pool| form.submit(pool.task(), || 7));
            pool.resize(2).unwrap();
            assert_eq!(submitter.join().unwrap().unwrap().join().unwrap(), 7);
        }
    });
}

#[test]
fn closing_wakes_every_blocked_submitter() {
    const WAYS: [fn(&Pool); 4] = [
        |pool| _ = pool.shutdown(),
        |pool| _ = pool.shutdown_now(),
        |pool| _ = pool.shutdown_timeout(Duration::ZERO),
        |pool| drop(pool.shutdown_async()),
    ];
    watchdog(|| {
        for close in WAYS {
            let (pool, stuck) = busy(bounded(2, 3));
            fill(&pool);
            let submitters =
                FORMS.map(|form| blocked(&pool, move |pool| form.submit(pool.task(), || ())));
            let closer = thread::spawn(with(&pool, move |pool| close(pool)));
            for submitter in submitters {
                assert_eq!(submitter.join().unwrap().err(), Some(leafcutter::Refusal::Closed));
            }
            assert_eq!((pool.stats().rejected, pool.stats().submitters_blocked), (3, 0));
            drop(stuck);
            closer.join().unwrap();
        }
    });
}

/// With one place and no worker, a single lost wake-up stops everyone.
#[test]
fn no_wake_up_is_lost_among_submitters_that_give_up() {
    watchdog(|| {
        for workers_run in [false, true] {
            let pool = shared(bounded(2, 1));
            let _stuck = Stuck::workers(&pool, if workers_run { 0 } else { 2 });
            on_threads(8, |thread| {
                for round in 0..500 {
                    let moment = Duration::from_micros(round % 50);
                    let task = match thread {
                        0 => pool.submit_timeout(|| (), moment).ok(),
                        1 => pool.task().timeout(moment).submit(|| ()).ok(),
                        2 => poll_once(std::pin::pin!(async {
                            pool.submit_async(|| ()).await.unwrap().cancel()
                        }))
                        .is_ready()
                        .then(|| pool.submit(|| ()).unwrap()),
                        _ => Some(FORMS[thread % 3].submit(pool.task(), || ()).unwrap()),
                    };
                    thread::yield_now();
                    task.filter(|_| !workers_run).inspect(Task::cancel);
                }
            });
            assert!(pool.stats().submitted >= 5 * 500);
        }
    });
}

#[test]
fn no_more_run_than_threads_and_no_more_wait_than_the_capacity() {
    watchdog(|| {
        for (threads, capacity) in [(1, 1), (2, 100), (8, 16)] {
            let (pool, overlap) = (shared(bounded(threads, capacity)), Arc::<Overlap>::default());
            let (accepted, begun) = (Count::default(), Count::default());
            on_threads(4, |_| {
                for round in 0..3000 {
                    let (overlap, begins) = (Arc::clone(&overlap), begun.clone());
                    let work = move || match round % 500 {
                        0 => check_forks(),
                        1..10 => thread::yield_now(),
                        _ => {}
                    };
                    pool.submit(move || (begins.bump(), overlap.during(work))).unwrap();
                    // Each worker may hold one task that has left the queue and is yet to count.
                    let waiting = accepted.bump().saturating_sub(begun.get());
                    assert!(waiting <= capacity + threads, "{waiting} wait");
                }
            });
            assert_eq!(pool.shutdown().completed, 12_000);
            assert!(overlap.most() <= threads, "{} ran at once", overlap.most());
        }
    });
}

#[test]
fn every_snapshot_adds_up_and_keeps_the_bounds() {
    watchdog(|| {
        let (pool, done) = (shared(bounded(2, 4)), Count::default());
        on_threads(4, |thread| {
            if thread > 0 {
                (0..10_000).for_each(|_| _ = pool.submit(|| ()).unwrap());
                done.bump();
            }
            while thread == 0 && done.get() < 3 {
                let stats = pool.stats();
                let (queued, running) = (stats.queued, stats.running);
                assert_eq!(stats.submitted, queued + running + stats.completed);
                assert!(queued <= 4 && running <= 2, "{queued} queued, {running} running");
            }
        });
    });
}

#[test]
fn tasks_in_a_workers_batch_keep_their_places() {
    watchdog(|| {
        let (pool, _gate, rest) = mid_batch(bounded(1, 1000), |_| ());
        assert_eq!(pool.stats().queued, rest.len() as u64);
        assert_eq!(fill(&pool).len(), 1000 - rest.len());
        assert!(pool.try_submit(|| ()).is_err());
    });
}
