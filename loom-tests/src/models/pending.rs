//! The look that follows each change which makes room, against publishers who saw none.

use crate::harness::{Gate, Model, Plan, Pool, Task, blocking, join, scope, unexplored};

/// Has a worker of `pool` busy, and lets it go on with `leave` while `publish` runs.
/// That must block until its work has run, which needs the room that `leave` makes.
fn making_room(pool: Pool, leave: fn(&Gate), publish: impl FnOnce(&Pool)) {
    let [started, released, ended] = [(); 3].map(|()| Gate::default());
    let gates = (started.clone(), released.clone(), ended.clone());
    unexplored(|| {
        pool.spawn(move || {
            gates.0.open();
            gates.1.wait();
            leave(&gates.2);
        });
        started.wait();
    });
    released.open();
    publish(&pool);
    loom::skip_branch();
    ended.open();
}

fn block(until: &Gate) {
    blocking(|| until.wait());
}

fn with_a_spare(size: usize) -> Pool {
    Plan { spares: 1, ..Plan::new(size, size) }.asleep()
}

fn job(pool: &Pool) {
    let (ran, task) = (Gate::default(), Task::new());
    let (opener, run) = (ran.clone(), task.runner());
    pool.spawn(move || _ = (run(), opener.open()));
    ran.wait();
    task.assert_done();
}

fn fork(pool: &Pool) {
    let ran = Gate::default();
    pool.install(|| join(|| ran.wait(), || ran.open()));
}

/// The first spawn disarms the caller, so the second needs a rescue or a request.
fn private_fork(pool: &Pool) {
    let ran = Gate::default();
    pool.install(|| {
        scope(|s| {
            s.spawn(|_| ());
            s.spawn(|_| ran.open());
            ran.wait();
        });
    });
}

#[test]
fn job_against_a_worker_that_ends_its_task() {
    Model::bounded(3).check(|| making_room(Pool::asleep(1, 1), |_| (), job));
}

#[test]
fn job_against_a_worker_that_blocks() {
    Model::bounded(3).check(|| making_room(with_a_spare(1), block, job));
}

#[test]
fn fork_against_a_worker_that_ends_its_task() {
    Model::bounded(1).check(|| making_room(Pool::asleep(2, 1), |_| (), fork));
}

/// The other worker is the monitor by then, or is about to be.
#[test]
fn fork_against_a_worker_that_blocks() {
    Model::bounded(1).check(|| making_room(Pool::asleep(2, 2), block, fork));
}

#[test]
fn private_fork_against_a_worker_that_blocks() {
    Model::bounded(1).check(|| making_room(Pool::asleep(2, 2), block, private_fork));
}
