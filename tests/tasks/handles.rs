//! Joining, awaiting and dropping handles.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use leafcutter::{Builder, Fate, Task, TaskError};

use crate::common::work::{Count, caught, throw};
use crate::common::{Gate, at_each_size, until, watchdog};
use crate::rig::*;

#[test]
fn join_timeout_gives_the_handle_back() {
    at_each_size(|pool, _| {
        let gate = Gate::default();
        let wait = held_by(&gate);
        let task = pool.submit(|| (wait(), 7).1).unwrap();
        let task = task.join_timeout(Duration::ZERO).unwrap_err().join_timeout(SOON).unwrap_err();
        assert!(!task.is_finished());
        gate.open();
        assert_eq!(task.join_timeout(Duration::MAX).unwrap().unwrap(), 7);
    });
}

#[test]
fn a_handle_outlives_its_pool_and_changes_its_waiter() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(1, 2));
        let [mut polled, kept] = [1, 2].map(|value| pool.submit(move || value).unwrap());
        assert!(poll_once(pin!(&mut polled)).is_pending());
        let polled = polled.join_timeout(SOON).unwrap_err();
        let both = async { tokio::join!(biased; polled, async { drop(stuck) }).0 };
        assert_eq!(block_on(both).unwrap(), 1);
        drop(pool);
        kept.cancel();
        assert_eq!(kept.join().unwrap(), 2);
    });
}

#[test]
fn tokio_tasks_submit_and_await() {
    watchdog(|| {
        let pool = shared(bounded(2, 2));
        let request = |value: u64| {
            let pool = Arc::clone(&pool);
            async move { anyhow::Ok(pool.submit_async(move || value).await?.await?) }
        };
        let serve = || async {
            let requests: tokio::task::JoinSet<_> = (0..2000).map(request).collect();
            requests.join_all().await.into_iter().map(Result::unwrap).sum::<u64>()
        };
        assert_eq!(block_on(serve()), 1999 * 1000);
        assert_eq!(tokio::runtime::Runtime::new().unwrap().block_on(serve()), 1999 * 1000);
        assert!(block_on(pool.shutdown_async()).terminated);
    });
}

#[test]
fn errors_work_with_anyhow() {
    fn is_portable<E: Error + Send + Sync + 'static>() {}
    is_portable::<TaskError>();
    watchdog(|| {
        let pool = shared(bounded(1, 1));
        let call = || anyhow::Ok(pool.submit(|| throw(format!("row {}", 7)))?.join()?);
        let error = call().unwrap_err();
        assert_eq!(error.to_string(), "the task panicked: row 7");
        assert!(matches!(error.downcast(), Ok(TaskError::Panicked(_))));
        pool.shutdown();
        assert!(call().unwrap_err().to_string().contains("shut down"));
    });
}

fn logging_panics(log: &Log<u32>) -> Builder {
    let log = log.clone();
    bounded(1, 4).on_panic(move |payload| log.push(*payload.downcast().unwrap()))
}

#[test]
fn a_panic_reaches_the_handle_or_else_on_panic() {
    watchdog(|| {
        let log = Log::new();
        let (pool, stuck) = busy(logging_panics(&log));
        let [joined, early, late] = [1u32, 2, 3].map(|n| pool.submit(move || throw(n)).unwrap());
        drop((early, stuck));
        let Err(TaskError::Panicked(panic)) = joined.join() else { panic!("no panic") };
        assert_eq!(caught::<u32, ()>(|| panic.resume()), 1);
        assert_eq!((pool.shutdown().panicked, log.take()), (3, vec![2]));
        drop(late);
        assert_eq!(log.take(), [3]);
    });
}

#[test]
fn destructors_that_panic_lose_no_task() {
    struct Bomb(u32);
    impl Drop for Bomb {
        fn drop(&mut self) {
            throw(self.0);
        }
    }
    watchdog(|| {
        let log = Log::new();
        let (pool, stuck) = busy(logging_panics(&log));
        let holding = |bomb: Bomb| move || drop(bomb);
        let cancelled = pool.submit(holding(Bomb(1))).unwrap();
        cancelled.cancel();
        assert_eq!(fate(cancelled), Fate::Cancelled);
        let late = pool.task().timeout(SOON).submit(holding(Bomb(2))).unwrap();
        assert_eq!(fate(late), Fate::TimedOut);
        drop((pool.submit(|| Bomb(3)).unwrap(), stuck));
        assert_eq!(fate(pool.submit(|| ()).unwrap()), Fate::Completed);
        assert_eq!(log.take(), [1, 2, 3]);
    });
}

#[test]
fn a_dropped_handle_detaches_and_the_value_is_dropped_once() {
    at_each_size(|pool, _| {
        let drops = Count::default();
        for round in 0..3000 {
            let value = Tracked(drops.clone());
            let task = pool.submit(move || value).unwrap();
            if round % 100 == 0 {
                until(|| task.is_finished());
            }
        }
        assert_eq!((pool.shutdown().completed, drops.get()), (3000, 3000));
    });
}

/// Tasks in a flood are allocated together, and here their handles outlive the submitter.
#[test]
fn a_flood_of_mixed_sizes_delivers_every_value() {
    #[repr(align(64))]
    struct Aligned(usize);
    at_each_size(|pool, _| {
        let submit = |i: usize| {
            let (medium, large, aligned) = ([i; 9], [i; 99], Aligned(i));
            match i % 16 {
                0 => pool.submit(move || large[98]).unwrap(),
                1 => pool.submit(move || std::hint::black_box(&aligned).0).unwrap(),
                2..6 => pool.submit(move || medium[8]).unwrap(),
                _ => pool.submit(move || i).unwrap(),
            }
        };
        let flood = |_| (0..20_000).map(submit).step_by(3).collect::<Vec<_>>();
        for tasks in on_threads(2, flood) {
            assert!(join_all(tasks).into_iter().eq((0..20_000).step_by(3)));
        }
    });
}

#[test]
fn cancel_on_drop_stops_an_abandoned_request() {
    watchdog(|| {
        let pool = shared(bounded(1, 1));
        let abandon = |task: Task<()>| {
            block_on(async { tokio::time::timeout(SOON, task.cancel_on_drop()).await }).unwrap_err()
        };
        let running = started(pool.task(), until_cancelled);
        abandon(pool.submit(|| ()).unwrap());
        assert_eq!(fates(&pool.stats()), [0, 0, 1, 0, 0]);
        abandon(running);
        assert_eq!(pool.submit(|| 7).unwrap().cancel_on_drop().join().unwrap(), 7);
    });
}
