//! Reserved permits: awaited work gets one, and other work does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::harness::{Gate, Model, PerPermit, Plan, Pool, Task};
use crate::sched::awaited::demand_drain;
use crate::sched::idle::suspend::{self, Lend};
use crate::task::Submission;

fn one_and_a_spare() -> Pool {
    Plan { spares: 1, ..Plan::new(1, 1) }.asleep()
}

/// Runs `meanwhile` against the only worker's reserving its permit, which lasts until that ends.
fn against_reserving(meanwhile: impl FnOnce(&Pool, &PerPermit)) {
    let (pool, used) = (one_and_a_spare(), PerPermit::new(1));
    let [started, released, ended] = [(); 3].map(|()| Gate::default());
    let job = (started.clone(), released.clone(), ended.clone(), used.clone());
    pool.spawn(move || {
        job.0.open();
        job.3.touch();
        suspend::during(Lend::Nowhere, || job.1.wait());
        job.3.touch();
        job.2.open();
    });
    started.wait();
    meanwhile(&pool, &used);
    released.open();
    ended.wait();
    pool.finish();
}

#[test]
fn call_gets_a_reserved_permit() {
    Model::bounded(1).check(|| against_reserving(|pool, used| pool.run(|| used.touch())));
}

#[test]
fn joined_task_gets_a_reserved_permit() {
    Model::bounded(1).check(|| {
        against_reserving(|pool, used| {
            let used = used.clone();
            pool.task().submit(move || used.touch()).unwrap().join().unwrap();
        });
    });
}

#[test]
fn drain_gets_a_reserved_permit() {
    Model::bounded(1).check(|| {
        against_reserving(|pool, used| {
            let spawn = || {
                let (ran, used) = (Gate::default(), used.clone());
                let opener = ran.clone();
                pool.spawn(move || _ = (used.touch(), opener.open()));
                ran
            };
            // One job comes before the demand, and one after.
            let (earlier, _drain) = (spawn(), demand_drain(pool));
            earlier.wait();
            spawn().wait();
        });
    });
}

/// Not even from the spare that is up for a call. The job runs once the permit is free.
#[test]
fn job_gets_no_reserved_permit() {
    Model::bounded(1).check(|| {
        // Std's, so that it orders nothing in loom's eyes.
        let (is_reserved, task) = (Arc::new(AtomicBool::new(true)), Task::new());
        against_reserving(|pool, _| {
            let (seen, run) = (Arc::clone(&is_reserved), task.runner());
            pool.spawn(move || {
                assert!(!seen.load(Relaxed));
                run();
            });
            pool.run(|| ());
            is_reserved.store(false, Relaxed);
        });
        task.assert_done();
    });
}

/// Each pool's only worker waits for a task of the other.
#[test]
fn two_pools_join_each_others_tasks() {
    Model::bounded(1).check(|| {
        let (first, second, task) = (one_and_a_spare(), Pool::asleep(1, 1), Task::new());
        let (home, other) = (Arc::clone(first.service()), Arc::clone(second.service()));
        let run = task.runner();
        let back = move || Submission::new(&home).submit(run).unwrap().join().unwrap();
        let out = move || Submission::new(&other).submit(back).unwrap().join().unwrap();
        first.run(out);
        task.assert_done();
        first.finish();
    });
}
