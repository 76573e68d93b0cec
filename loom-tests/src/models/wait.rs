//! Publishing against a waiter that goes to sleep, and the waiting rule.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::harness::{Gate, Model, Pool, Task, join, scope, unexplored, with_local};
use crate::sched::Local;
use crate::sys::barrier::Mode;

/// Has the pool's only worker run `stolen` while the caller waits for it.
fn while_the_caller_waits(stolen: impl FnOnce() + Send) {
    let (pool, started) = (Pool::asleep(2, 1), Gate::default());
    let second = || {
        started.open();
        stolen();
    };
    pool.install(|| join(|| started.wait(), second));
    pool.finish();
}

/// Blocks until another thread has taken a fork.
fn need_help() {
    let (gate, task) = (Gate::default(), Task::new());
    join(
        || gate.wait(),
        || {
            task.run();
            gate.open();
        },
    );
    task.assert_done();
}

#[test]
fn finish_against_a_waiter_lying_down() {
    Model::bounded(3).check(|| while_the_caller_waits(|| ()));
}

#[test]
fn published_fork_against_a_waiter_lying_down() {
    Model::bounded(2).check(|| while_the_caller_waits(need_help));
}

/// The first join disarms the thief, so the second stays private unless the waiter acts.
#[test]
fn private_fork_against_a_waiter_lying_down() {
    Model::bounded(1).barriers(&[Mode::Fenced, Mode::Paired]).check(|| {
        let get_help = || {
            need_help();
            loom::skip_branch();
        };
        while_the_caller_waits(|| _ = join(get_help, || ()));
    });
}

/// The inner scope's task lies between two of the outer scope's, which its waiter must not run.
#[test]
fn waiter_passes_over_foreign_tasks() {
    Model::bounded(1).check(|| {
        let (pool, tasks) = (Pool::asleep(2, 1), Task::many::<3>());
        // Std's, so that it orders nothing in loom's eyes.
        let is_waiting = AtomicBool::new(false);
        let caller = loom::thread::current().id();
        let foreign = |task: &Task| {
            assert!(!(is_waiting.load(Relaxed) && loom::thread::current().id() == caller));
            task.run();
        };
        pool.install(|| {
            scope(|outer| {
                outer.spawn(|_| foreign(&tasks[0]));
                is_waiting.store(true, Relaxed);
                scope(|inner| {
                    inner.spawn(|_| {
                        tasks[1].run();
                        outer.spawn(|_| foreign(&tasks[2]));
                    });
                });
                is_waiting.store(false, Relaxed);
            });
        });
        tasks.iter().for_each(Task::assert_done);
        pool.finish();
    });
}

/// A batch is in no deque while its thief halves it, and the older task needs the newer.
#[test]
fn rest_of_a_batch_against_a_waiter_lying_down() {
    Model::bounded(2).check(|| {
        let (pool, [started, freed, ran]) = (Pool::asleep(2, 1), [(); 3].map(|()| Gate::default()));
        pool.install(|| {
            scope(|s| {
                unexplored(|| {
                    s.spawn(|_| _ = (started.open(), freed.wait()));
                    started.wait();
                    // This answers the thief, so that the next two stay together.
                    join(|| (), || ());
                    s.spawn(|_| ran.wait());
                    s.spawn(|_| _ = (ran.open(), loom::skip_branch()));
                    with_local(Local::publish_if_any);
                });
                freed.open();
            });
        });
        pool.finish();
    });
}
