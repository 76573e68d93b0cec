//! Shutting down and restarting.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use leafcutter::{BuildError, Fate, Pool, Refusal, ShutdownReport, State};

use crate::common::work::{Count, check_everything, check_forks, meet, scope_leaves};
use crate::common::{Gate, SIZES, Stuck, at_each_size, until, watchdog};
use crate::rig::*;

const CALLS: [fn(&Pool) -> ShutdownReport; 4] = [
    Pool::shutdown,
    Pool::shutdown_now,
    |pool| pool.shutdown_timeout(Duration::MAX),
    |pool| block_on(pool.shutdown_async()),
];

fn submit_chain(pool: &Arc<Pool>, length: usize) {
    if length > 0 {
        pool.submit(with(pool, move |pool| submit_chain(pool, length - 1))).unwrap();
    }
}

#[test]
fn shutdown_refuses_outsiders_and_drains_what_tasks_still_submit() {
    watchdog(|| {
        for threads in SIZES {
            let (pool, stuck) = busy(bounded(threads, 4));
            (0..3).for_each(|_| submit_chain(&pool, 100));
            assert_eq!(pool.state(), State::Running);
            let closer = thread::spawn(with(&pool, |pool| pool.shutdown()));
            until(|| pool.state() == State::ShuttingDown);
            for form in FORMS {
                assert_eq!(form.submit(pool.task(), || ()).err(), Some(Refusal::Closed));
            }
            assert!(matches!(pool.restart(), Err(BuildError::ShuttingDown)));
            drop(stuck);
            let report = closer.join().unwrap();
            assert_eq!((report.terminated, report.completed), (true, 300));
            assert_eq!((pool.state(), pool.stats().workers_alive), (State::Terminated, 0));
        }
    });
}

#[test]
fn a_closed_pool_refuses_under_every_policy() {
    watchdog(|| {
        for policy in POLICIES {
            let (pool, _stuck) = busy(bounded(1, 1).when_full(policy));
            fill(&pool);
            pool.shutdown_timeout(Duration::ZERO);
            assert_eq!(refusal(pool.submit(|| ())), Some(Refusal::Closed));
            assert_eq!(pool.stats().queued, 1);
        }
    });
}

#[test]
fn shutdown_now_discards_the_queue_and_waits_for_running_tasks() {
    watchdog(|| {
        let (pool, ran) = (shared(bounded(1, 10)), Count::default());
        let leaves = ran.clone();
        let running = started(
            pool.task(),
            with(&pool, move |pool| {
                scope_leaves(0..100, &|_| _ = (until_cancelled(), leaves.bump()));
                refusal(pool.submit(|| ()))
            }),
        );
        let (queued, detached) = (fill(&pool), ran.clone());
        pool.spawn(move || _ = detached.bump());
        let report = pool.shutdown_now();
        assert_eq!((report.terminated, report.completed, report.discarded), (true, 1, 10));
        assert_eq!((running.join().unwrap(), ran.get()), (Some(Refusal::Closed), 101));
        assert!(queued.into_iter().all(|task| fate(task) == Fate::Discarded));
    });
}

#[test]
fn shutdown_now_discards_a_stuck_workers_batch_and_overrules_a_shutdown() {
    watchdog(|| {
        let (pool, gate, rest) = mid_batch(bounded(1, 1000), |_| ());
        let report = pool.shutdown_timeout(SOON);
        assert_eq!((report.terminated, report.queued, report.running), (false, 200, 1));
        let closer = thread::spawn(with(&pool, |pool| pool.shutdown_now()));
        assert!(rest.into_iter().all(|task| fate(task) == Fate::Discarded));
        assert_eq!(pool.state(), State::ShuttingDown);
        drop(gate);
        assert!(closer.join().unwrap().terminated);
    });
}

#[test]
fn a_pool_goes_on_draining_after_shutdown_timeout_gives_up() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(2, 5));
        let queued = fill(&pool);
        assert_eq!(pool.shutdown_timeout(SOON).queued, 5);
        drop(stuck);
        until(|| pool.state() == State::Terminated);
        assert_eq!(join_all(queued).len(), 5);
    });
}

#[test]
fn shutdown_async_leaves_the_executor_free() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(2, 5));
        fill(&pool);
        let shutdown = pool.shutdown_async();
        assert_eq!(pool.state(), State::ShuttingDown);
        let report = block_on(async { tokio::join!(biased; shutdown, async { drop(stuck) }).0 });
        assert_eq!((report.terminated, report.completed), (true, 5));
    });
}

#[test]
fn every_call_may_be_repeated_and_concurrent() {
    watchdog(|| {
        for threads in SIZES {
            let ended = Count::default();
            let hook = ended.clone();
            let pool = shared(bounded(threads, 50).on_terminate(move || _ = hook.bump()));
            for life in 1..=20 {
                (0..50).for_each(|_| _ = pool.submit(thread::yield_now).unwrap());
                let reports = on_threads(8, |index| CALLS[(index + life) % 4](&pool));
                let last = pool.shutdown();
                assert!(reports.iter().chain(&CALLS.map(|call| call(&pool))).all(|&r| r == last));
                assert_eq!(
                    (last.completed + last.discarded, ended.get()),
                    (50 * life as u64, life)
                );
                on_threads(3, |_| pool.restart().unwrap());
                assert_eq!(pool.stats().workers_alive, threads as u64);
            }
        }
    });
}

#[test]
fn every_call_is_safe_from_the_pools_own_work() {
    type Place = fn(&Arc<Pool>, Box<dyn FnOnce() + Send>);
    const PLACES: [Place; 5] = [
        |pool, call| pool.submit(call).unwrap().join().unwrap(),
        |pool, call| pool.spawn(call),
        |pool, call| pool.run(call),
        |pool, call| pool.scope(|s| s.spawn(|_| call())),
        |pool, call| pool.submit(|| shared(bounded(1, 1)).run(call)).unwrap().join().unwrap(),
    ];
    watchdog(|| {
        for threads in SIZES {
            for (call, place) in CALLS.into_iter().flat_map(|call| PLACES.map(|at| (call, at))) {
                let (pool, returned) = (shared(bounded(threads, 4)), Gate::default());
                let opener = Opener(returned.clone());
                place(
                    &pool,
                    Box::new(with(&pool, move |pool| _ = (call(pool), call(pool), opener))),
                );
                returned.wait();
                until(|| pool.state() == State::Terminated);
            }
        }
    });
}

#[test]
fn a_terminated_pool_runs_forks_and_spawns_on_the_caller() {
    at_each_size(|pool, _| {
        pool.shutdown_now();
        let (here, log) = (|| thread::current().id(), Log::new());
        assert_eq!((pool.join(here, here), pool.run(here)), ((here(), here()), here()));
        pool.scope(|s| s.spawn(|_| log.push(here())));
        let spawned = log.clone();
        pool.spawn(move || spawned.push(here()));
        assert_eq!(log.take(), [here(); 2]);
        pool.install(check_everything);
    });
}

#[test]
fn a_scope_that_spans_a_shutdown_loses_nothing() {
    at_each_size(|pool, _| {
        for call in CALLS.repeat(5) {
            on_threads(3, |index| match index {
                0 => _ = call(pool),
                1 => pool.install(check_everything),
                _ => pool.run(check_forks),
            });
            pool.restart().unwrap();
        }
    });
}

#[test]
fn restart_brings_back_workers_and_deadlines() {
    at_each_size(|pool, threads| {
        for (life, call) in CALLS.into_iter().enumerate() {
            call(pool);
            pool.restart().unwrap();
            assert_eq!(pool.state(), State::Running);
            let task = pool.submit(move || (meet(threads), leafcutter::checkpoint()).1);
            task.unwrap().join().unwrap().unwrap();
            let _stuck = Stuck::workers(pool, threads);
            assert_eq!(fate(pool.task().timeout(SOON).submit(|| ()).unwrap()), Fate::TimedOut);
            assert_eq!(pool.stats().submitted, 2 * (life as u64 + 1));
        }
    });
}

#[test]
fn dropping_the_pool_finishes_accepted_tasks() {
    watchdog(|| {
        let pool = bounded(2, 500).build().unwrap();
        let tasks: Vec<_> = (0..500).map(|_| pool.submit(thread::yield_now).unwrap()).collect();
        drop(pool);
        assert!(tasks.into_iter().all(|task| task.is_finished() && task.join().is_ok()));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn no_thread_outlives_a_pool() {
    use crate::common::linux::{threads, until_threads_are};
    crate::common::child::in_child(|| {
        let before = threads().len();
        let pool = shared(bounded(2, 4).autoscale(leafcutter::Autoscale::between(1, 4)));
        pool.task().timeout(NEVER).submit(|| ()).unwrap();
        pool.shutdown();
        until_threads_are(before);
        // A detached task still runs, and what it submits sets an alarm.
        pool.spawn(with(&pool, |pool| _ = pool.task().timeout(NEVER).submit(|| ())));
        drop(pool);
        until_threads_are(before);
    });
}

#[test]
fn shutdown_now_async_discards_at_the_call_and_waits_for_running_tasks() {
    watchdog(|| {
        let (pool, gate) = (shared(bounded(1, 2)), Gate::default());
        let hold = held_by(&gate);
        started(pool.task(), || (until_cancelled(), hold()));
        let queued = fill(&pool);
        let mut closing = std::pin::pin!(pool.shutdown_now_async());
        assert!(queued.iter().all(|task| task.is_finished()));
        assert!(poll_once(closing.as_mut()).is_pending());
        gate.open();
        let report = block_on(closing);
        assert_eq!((report.terminated, report.completed, report.discarded), (true, 1, 2));
    });
}
