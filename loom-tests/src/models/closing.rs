//! Dropping a pool, against work that is on its way in.

use crate::harness::{Model, Pool, Task, race, spawn};

fn drop_against(submit: fn(&Pool, &Task)) {
    let (pool, task) = (Pool::asleep(1, 1), Task::new());
    race(&[&|| pool.shut_down(false), &|| submit(&pool, &task)]);
    task.assert_done();
}

#[test]
fn drop_against_spawn() {
    Model::bounded(3).check(|| drop_against(|pool, task| pool.spawn(task.runner())));
}

#[test]
fn drop_against_run() {
    Model::bounded(3).check(|| drop_against(|pool, task| pool.run(task.runner())));
}

#[test]
fn drop_waits_for_what_a_job_spawns() {
    Model::bounded(1).check(|| {
        let (pool, task) = (Pool::asleep(2, 2), Task::new());
        let run = task.runner();
        pool.spawn(|| spawn(run));
        drop(pool);
        task.assert_done();
    });
}
