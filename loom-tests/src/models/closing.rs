//! Dropping a pool, against work that is on its way in.

use std::sync::Arc;

use crate::harness::{Model, Pool, Task, race};
use crate::raw::job::Job;
use crate::sched::Scheduler;

/// One thread drops the pool while another, which has only its scheduler, submits.
fn drop_against(submit: fn(&Scheduler, &Task)) {
    let (pool, task) = (Pool::searching(1, 1), Task::new());
    let scheduler = Arc::clone(&pool);
    let pool = std::cell::Cell::new(Some(pool));
    race(&[&|| drop(pool.take()), &|| submit(&scheduler, &task)]);
    task.assert_done();
}

#[test]
fn drop_against_spawn() {
    Model::bounded(3).check(|| drop_against(|pool, task| pool.spawn(Job::new(task.runner()))));
}

#[test]
fn drop_against_run() {
    Model::bounded(3).check(|| drop_against(|pool, task| pool.run(task.runner())));
}

#[test]
fn drop_waits_for_what_a_job_spawns() {
    Model::bounded(1).check(|| {
        let (pool, task) = (Pool::searching(2, 2), Task::new());
        let (scheduler, run) = (Arc::clone(&pool), task.runner());
        pool.spawn(move || scheduler.spawn(Job::new(run)));
        drop(pool);
        task.assert_done();
    });
}
