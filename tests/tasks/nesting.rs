//! Tasks that submit to their own pool, and wait for each other.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use leafcutter::{CancelToken, Pool, Refusal, checkpoint, join};

use crate::common::work::{Count, scope_leaves};
use crate::common::{Gate, SIZES, Stuck, until, watchdog};
use crate::rig::*;

fn fibonacci(pool: &Arc<Pool>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let submit = |n| pool.submit(with(pool, move |pool| fibonacci(pool, n))).unwrap();
    join_all([submit(n - 1), submit(n - 2)]).into_iter().sum()
}

#[test]
fn tasks_submit_and_join_at_any_size_and_capacity() {
    watchdog(|| {
        for (threads, capacity) in SIZES.into_iter().flat_map(|size| [(size, 1), (size, 50)]) {
            assert_eq!(fibonacci(&shared(bounded(threads, capacity)), 15), 610);
            assert_eq!(fibonacci(&shared(bounded(threads, capacity).min_threads(0)), 12), 144);
        }
    });
}

#[test]
fn a_task_is_let_past_the_bound_when_no_worker_can_drain() {
    watchdog(|| {
        for (threads, form) in SIZES.into_iter().flat_map(|size| FORMS.map(|form| (size, form))) {
            let (pool, all) = (shared(bounded(threads, 2)), Arc::new(Barrier::new(threads)));
            let flood = |all: Arc<Barrier>| {
                with(&pool, move |pool| {
                    all.wait();
                    (0..20).for_each(|_| _ = form.submit(pool.task(), || ()).unwrap());
                })
            };
            let tasks: Vec<_> =
                (0..threads).map(|_| pool.submit(flood(Arc::clone(&all))).unwrap()).collect();
            join_all(tasks);
            assert_eq!(pool.shutdown().completed, 21 * threads as u64);
        }
    });
}

/// Submits ten tasks, and returns once the first that finds the queue full has stayed blocked.
fn assert_waits(pool: &Arc<Pool>, go: &Gate) {
    go.open();
    until(|| pool.stats().submitters_blocked == 1 || pool.stats().queued > 2);
    thread::sleep(SOON);
    assert_eq!(pool.stats().queued, 2);
}

fn flood_after(pool: &Arc<Pool>, go: &Gate) -> impl FnOnce() + Send + use<> {
    let go = go.clone();
    with(pool, move |pool| {
        go.wait();
        (0..10).for_each(|_| _ = pool.submit(|| ()).unwrap());
    })
}

#[test]
fn a_task_waits_while_another_worker_can_drain() {
    watchdog(|| {
        let (pool, go) = (shared(bounded(2, 2)), Gate::default());
        let other = Stuck::workers(&pool, 1);
        let task = started(pool.task(), flood_after(&pool, &go));
        assert_waits(&pool, &go);
        drop(other);
        task.join().unwrap();
    });
}

#[test]
fn a_task_on_a_surplus_worker_waits_too() {
    watchdog(|| {
        let (pool, go) = (shared(bounded(1, 2)), Gate::default());
        let first = Stuck::workers(&pool, 1);
        pool.resize(2).unwrap();
        let task = started(pool.task(), flood_after(&pool, &go));
        pool.resize(1).unwrap();
        assert_waits(&pool, &go);
        drop(first);
        task.join().unwrap();
    });
}

#[test]
fn a_call_gets_past_a_surplus_worker_that_waits_for_it() {
    watchdog(|| {
        let (pool, other, go) = (shared(bounded(1, 2)), shared(bounded(1, 2)), Gate::default());
        let (first, wait) = (Stuck::workers(&pool, 1), held_by(&go));
        pool.resize(2).unwrap();
        let caller = other.submit(with(&pool, |pool| (wait(), pool.run(|| 7)).1)).unwrap();
        let task = started(pool.task(), || caller.join().unwrap());
        pool.resize(1).unwrap();
        drop(first);
        until(|| pool.stats().workers_parked == 1);
        go.open();
        assert_eq!(task.join().unwrap(), 7);
    });
}

#[test]
fn a_blocked_task_notices_that_the_last_other_worker_now_waits_for_it() {
    watchdog(|| {
        let (pool, go, late) = (shared(bounded(2, 2)), Gate::default(), Gate::default());
        let (flooder, wait) = (started(pool.task(), flood_after(&pool, &go)), held_by(&late));
        let joiner = started(pool.task(), move || (wait(), flooder.join().unwrap()));
        assert_waits(&pool, &go);
        late.open();
        joiner.join().unwrap();
    });
}

#[test]
fn forks_and_detached_tasks_may_flood_their_pool() {
    watchdog(|| {
        for threads in SIZES {
            let (pool, ran) = (shared(bounded(threads, 1)), Count::default());
            let flood = || {
                let ran = ran.clone();
                with(&pool, move |pool| {
                    scope_leaves(0..100, &|_| _ = pool.submit(tracked(&ran)).unwrap());
                })
            };
            pool.spawn(flood());
            pool.submit(flood()).unwrap();
            pool.run(flood());
            pool.install(flood());
            ran.wait_for(400);
        }
    });
}

#[test]
fn try_submit_from_a_task_keeps_the_bound() {
    watchdog(|| {
        let pool = shared(bounded(1, 2));
        let task = pool.submit(with(&pool, |pool| (fill(pool), refusal(pool.try_submit(|| ()))).1));
        assert_eq!(task.unwrap().join().unwrap(), Some(Refusal::Full));
    });
}

#[test]
fn a_join_on_a_worker_runs_the_task_under_its_own_token() {
    watchdog(|| {
        let pool = shared(bounded(1, 4));
        let (outer, inner) = (CancelToken::new(), CancelToken::new());
        let options = pool.task().token(outer.clone());
        let task = options.submit(with(&pool, move |pool| {
            let options = pool.task().token(inner.clone());
            let task = options.submit(move || (inner.cancel(), join(checkpoint, checkpoint)).1);
            let (left, right) = task.unwrap().join().unwrap();
            assert!(left.is_err() && right.is_err() && checkpoint().is_ok());
            outer.cancel();
            assert!(pool.submit(checkpoint).unwrap().join().unwrap().is_ok());
            assert!(checkpoint().is_err());
        }));
        task.unwrap().join().unwrap();
        assert_eq!(fates(&pool.stats()), [3, 0, 0, 0, 0]);
    });
}

#[test]
fn only_an_untimed_join_on_the_pools_own_worker_runs_the_task() {
    watchdog(|| {
        let (pool, other) = (shared(bounded(1, 4)), shared(bounded(1, 4)));
        let timed = |pool: &Arc<Pool>| {
            let task = pool.submit(|| thread::current().id()).unwrap();
            task.join_timeout(Duration::MAX).unwrap().unwrap() != thread::current().id()
        };
        let lone = shared(bounded(1, 4));
        assert!(lone.submit(with(&lone, timed)).unwrap().join().unwrap());

        let (worker, stuck) = (pool.run(|| thread::current().id()), Stuck::workers(&pool, 1));
        let task = pool.submit(|| thread::current().id()).unwrap();
        let foreign = started(other.task(), || task.join().unwrap());
        thread::sleep(SOON);
        drop(stuck);
        assert_eq!(foreign.join().unwrap(), worker);
    });
}
