//! Workers that are hired, expire and are dismissed while work arrives.

use crate::harness::{Gate, Model, Plan, Pool, Task, join};
use crate::sys::clock;

/// Starts its workers on demand, and lets each go after its first timeout.
fn elastic(size: usize, workers: usize) -> Pool {
    Plan { expiry: Some((0, 1)), ..Plan::new(size, workers) }.searching()
}

fn spawn_and_wait(pool: &Pool, meanwhile: impl FnOnce()) {
    let (ran, task) = (Gate::default(), Task::new());
    let (opener, run) = (ran.clone(), task.runner());
    pool.spawn(move || {
        run();
        opener.open();
    });
    meanwhile();
    ran.wait();
    task.assert_done();
}

/// Occupies a worker until the result is opened.
fn block_a_worker(pool: &Pool) -> Gate {
    let (started, release) = (Gate::default(), Gate::default());
    let gates = (started.clone(), release.clone());
    pool.spawn(move || {
        gates.0.open();
        gates.1.wait();
    });
    started.wait();
    release
}

#[test]
fn job_against_an_expiring_worker() {
    Model::bounded(2).check(|| {
        let pool = elastic(1, 1);
        clock::allow_timeouts(1);
        (0..2).for_each(|_| spawn_and_wait(&pool, || ()));
        pool.finish();
    });
}

#[test]
fn fork_hires_a_worker() {
    Model::bounded(2).check(|| {
        let (pool, ran) = (elastic(2, 1), Gate::default());
        pool.install(|| join(|| ran.wait(), || ran.open()));
        pool.finish();
    });
}

#[test]
fn job_against_shrinking() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 2);
        spawn_and_wait(&pool, || pool.resize(1));
        spawn_and_wait(&pool, || ());
    });
}

#[test]
fn successor_takes_over_a_dismissed_workers_local() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 2);
        pool.resize(1);
        let release = block_a_worker(&pool);
        pool.resize(2);
        spawn_and_wait(&pool, || ());
        release.open();
    });
}

#[test]
fn growing_an_elastic_pool_serves_the_queue() {
    Model::bounded(1).check(|| {
        let pool = elastic(1, 2);
        let release = block_a_worker(&pool);
        spawn_and_wait(&pool, || pool.resize(2));
        release.open();
        pool.finish();
    });
}
