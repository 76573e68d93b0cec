//! The circuit breaker on a live pool. Its timing has unit tests.

use std::pin::pin;
use std::time::Duration;

use leafcutter::{Builder, CircuitBreaker, Fate, Pool, Refusal, SubmitError};

use crate::common::work::throw;
use crate::common::{Stuck, until, watchdog};
use crate::rig::*;

fn guarded(capacity: usize, cool_down: Duration) -> Builder {
    let mut breaker = CircuitBreaker::default();
    (breaker.window, breaker.cool_down) = (NEVER, cool_down);
    bounded(1, capacity).circuit_breaker(breaker)
}

/// Runs a fallible task to its end, unless it is refused.
fn call(pool: &Pool, outcome: Result<(), ()>) -> bool {
    let submitted = pool.task().fallible().submit(move || outcome);
    submitted.map(|task| assert_eq!(task.join().unwrap(), outcome)).is_ok()
}

fn trip(pool: &Pool) {
    assert!((0..20).all(|_| call(pool, Err(()))));
}

#[test]
fn panics_time_outs_and_fallible_errors_open_it() {
    watchdog(|| {
        let pool = shared(guarded(4, NEVER));
        assert!((0..4).all(|_| call(&pool, Ok(()))) && (0..6).all(|_| call(&pool, Err(()))));
        for _ in 0..5 {
            assert_eq!(fate(pool.submit(|| throw(())).unwrap()), Fate::Panicked);
            let late = pool.task().timeout(Duration::ZERO).submit(|| ());
            assert_eq!(fate(late.unwrap()), Fate::TimedOut);
        }
        let Err(SubmitError::CircuitOpen(task)) = pool.try_submit(|| 7) else { panic!("closed") };
        assert_eq!(task(), 7);
        for form in FORMS {
            assert_eq!(form.submit(pool.task(), || ()).err(), Some(Refusal::CircuitOpen));
        }
        let stats = pool.stats();
        assert_eq!((fates(&stats), stats.failed, stats.rejected), ([10, 5, 0, 5, 0], 6, 4));
        assert_eq!(pool.run(|| leafcutter::join(|| 1, || 2)), (1, 2));
        pool.shutdown();
        assert_eq!(refusal(pool.submit(|| ())), Some(Refusal::Closed));
    });
}

#[test]
fn plain_errors_cancellations_and_refusals_do_not() {
    watchdog(|| {
        let (pool, stuck) = busy(guarded(1, NEVER));
        for _ in 0..50 {
            let _queued = pool.submit(|| ()).unwrap().cancel_on_drop();
            assert_eq!(refusal(pool.try_submit(|| ())), Some(Refusal::Full));
        }
        drop(stuck);
        assert!((0..50).all(|_| pool.submit(|| Err::<(), _>(())).unwrap().join().is_ok()));
        assert_eq!(pool.stats().failed, 0);
    });
}

#[test]
fn it_is_off_by_default() {
    watchdog(|| {
        let pool = shared(bounded(1, 1));
        assert!((0..100).all(|_| call(&pool, Err(()))));
        assert_eq!(pool.stats().failed, 100);
    });
}

#[test]
fn trials_close_or_reopen_it() {
    watchdog(|| {
        let pool = shared(guarded(10, Duration::ZERO));
        let admitted_at_once = || {
            let stuck = Stuck::workers(&pool, 1);
            let tasks: Vec<_> = (0..10).filter_map(|_| pool.submit(|| ()).ok()).collect();
            drop(stuck);
            join_all(tasks).len()
        };
        trip(&pool);
        assert!(call(&pool, Ok(())) && call(&pool, Ok(())) && call(&pool, Err(())));
        assert_eq!([admitted_at_once(), admitted_at_once()], [3, 10]);
    });
}

#[test]
fn trials_that_never_run_are_replaced() {
    watchdog(|| {
        let pool = shared(guarded(1, SOON));
        trip(&pool);
        until(|| call(&pool, Ok(())));
        let stuck = Stuck::workers(&pool, 1);
        for _ in 0..10 {
            let _queued = pool.submit(|| ()).unwrap().cancel_on_drop();
            assert_eq!(refusal(pool.try_submit(|| ())), Some(Refusal::Full));
            assert!(poll_once(pin!(pool.submit_async(|| ()))).is_pending());
        }
        drop(stuck);
        assert!((0..10).all(|_| call(&pool, Ok(()))));
    });
}

#[test]
fn bad_settings_are_named() {
    let mut cases =
        ["failure_rate", "window", "trials"].map(|name| (CircuitBreaker::default(), name));
    (cases[0].0.failure_rate, cases[1].0.window, cases[2].0.trials) = (80.0, Duration::ZERO, 0);
    for (breaker, name) in cases {
        let error = Pool::builder().circuit_breaker(breaker).build().unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
