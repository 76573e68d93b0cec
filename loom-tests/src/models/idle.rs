//! Publishing against workers that go to sleep. Each model blocks until another thread has run
//! its work, so a lost wake-up is a deadlock.

use crate::harness::{Gate, Model, Pool, Task, join, race, scope, spawn};
use crate::sys::barrier::Mode;

/// Two halves, of which the first ends only after the second has run.
fn pair() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let (gate, task) = (Gate::default(), Task::new());
    let (opener, run) = (gate.clone(), task.runner());
    let wait = move || {
        gate.wait();
        task.assert_done();
    };
    (wait, move || {
        run();
        opener.open();
    })
}

#[test]
fn job_against_a_worker_lying_down() {
    Model::bounded(3).check(|| {
        let (pool, (wait, open)) = (Pool::searching(1, 1), pair());
        pool.spawn(open);
        wait();
        pool.finish();
    });
}

#[test]
fn job_against_two_workers_lying_down() {
    Model::bounded(1).check(|| {
        let (pool, (wait, open)) = (Pool::searching(2, 2), pair());
        pool.spawn(open);
        wait();
        pool.finish();
    });
}

#[test]
fn searcher_wakes_a_successor() {
    Model::bounded(1).check(|| {
        let (pool, (wait, open), (wait_for_both, end)) = (Pool::asleep(2, 2), pair(), pair());
        pool.spawn(|| {
            wait();
            end();
        });
        pool.spawn(open);
        wait_for_both();
        pool.finish();
    });
}

#[test]
fn local_job_of_a_blocked_worker() {
    Model::bounded(2).check(|| {
        let (pool, (wait_for_both, end)) = (Pool::asleep(2, 2), pair());
        pool.spawn(move || {
            let (wait, open) = pair();
            spawn(open);
            wait();
            end();
        });
        wait_for_both();
        pool.finish();
    });
}

#[test]
fn join_against_a_worker_lying_down() {
    Model::bounded(1).barriers(&[Mode::Fenced, Mode::Paired]).check(|| {
        let (pool, (wait, open)) = (Pool::searching(2, 1), pair());
        pool.install(|| join(wait, open));
        pool.finish();
    });
}

/// The first fork is published and the second stays private, so the worker must rescue it.
#[test]
fn private_task_of_a_blocked_caller() {
    Model::bounded(1).barriers(&[Mode::Fenced, Mode::Paired]).check(|| {
        let (pool, (wait, open)) = (Pool::asleep(2, 1), pair());
        pool.install(|| {
            scope(|s| {
                s.spawn(|_| ());
                s.spawn(|_| open());
                wait();
            });
        });
        pool.finish();
    });
}

/// The caller's `Local` was armed when the worker last looked, and the first call disarms it.
#[test]
fn second_visit_against_a_worker_lying_down() {
    Model::bounded(1).check(|| {
        let (pool, (wait, open)) = (Pool::searching(2, 1), pair());
        pool.install(|| {
            join(|| (), || ());
            join(wait, open)
        });
        pool.finish();
    });
}

#[test]
fn call_against_a_worker_lying_down() {
    Model::bounded(3).check(|| {
        let (pool, task) = (Pool::searching(1, 1), Task::new());
        pool.run(|| task.run());
        task.assert_done();
        pool.finish();
    });
}

#[test]
fn spawn_from_outside_wakes_a_worker() {
    Model::bounded(1).check(|| {
        let (pool, (wait, open)) = (Pool::asleep(2, 1), pair());
        let open = std::cell::Cell::new(Some(open));
        pool.install(|| {
            scope(|s| {
                race(&[&|| (), &|| open.take().into_iter().for_each(|open| s.spawn(|_| open()))]);
                wait();
            });
        });
        pool.finish();
    });
}

#[test]
fn task_spawned_last_wakes_a_worker() {
    Model::bounded(1).check(|| {
        let (pool, (wait, open)) = (Pool::asleep(2, 1), pair());
        pool.install(|| scope(|s| _ = (s.spawn_last(|_| open()), wait())));
        pool.finish();
    });
}
