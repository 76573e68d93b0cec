//! A scope's task against its handle. Loom watches the cell, which here has an allocation of its
//! own, as that of a large closure does.

use std::hint::black_box;

use crate::harness::{Gate, Model, Pool, Task, fail_on_purpose, join, scope};
use crate::sched::fork::Scope;
use crate::scope_task::ScopeTask;
use crate::unwind;

/// Too large for a slab, whose count would order what the cell's state must.
fn unslabbed<'s, T: Send + 's>(s: &Scope<'s>, f: impl FnOnce() -> T + Send + 's) -> ScopeTask<T> {
    let ballast = [0u8; 256];
    s.task(move |_| {
        black_box(ballast);
        f()
    })
}

/// Runs a scope on a caller, beside one worker.
fn beside_a_thief<'s>(body: impl FnOnce(&Scope<'s>)) {
    let pool = Pool::asleep(2, 1);
    pool.install(|| scope(body));
    pool.finish();
}

#[test]
fn join_against_a_thief_starting_the_task() {
    Model::bounded(1).check(|| {
        let task = Task::new();
        beside_a_thief(|s| {
            unslabbed(s, || task.run()).join();
            task.assert_done();
        });
    });
}

#[test]
fn finish_against_a_joiner_lying_down() {
    Model::bounded(2).check(|| {
        let (started, task) = (Gate::default(), Task::new());
        beside_a_thief(|s| {
            let handle = unslabbed(s, || (started.open(), task.run()));
            started.wait();
            handle.join();
            task.assert_done();
        });
    });
}

#[test]
fn fork_of_the_task_against_a_joiner_lying_down() {
    Model::bounded(1).check(|| {
        let [started, helped] = [(); 2].map(|()| Gate::default());
        beside_a_thief(|s| {
            let handle =
                unslabbed(s, || (started.open(), join(|| helped.wait(), || helped.open())));
            started.wait();
            handle.join();
        });
    });
}

#[test]
fn dropped_handle_against_the_task() {
    struct RunsOnDrop(Task);
    impl Drop for RunsOnDrop {
        fn drop(&mut self) {
            self.0.run();
        }
    }
    Model::bounded(2).check(|| {
        let (dropped, after) = (Task::new(), Gate::default());
        beside_a_thief(|s| {
            let handle = unslabbed(s, || RunsOnDrop(dropped.clone()));
            s.spawn(|_| after.open());
            drop(handle);
            after.wait();
        });
        dropped.assert_done();
    });
}

/// The joiner is in no pool, and has no part in the scope.
#[test]
fn outsider_against_the_end_of_the_scope() {
    Model::bounded(2).check(|| {
        let (pool, task) = (Pool::asleep(1, 0), Task::new());
        let outsider = pool.install(|| {
            scope(|s| {
                let handle = unslabbed(s, || task.run());
                loom::thread::spawn(|| handle.join())
            })
        });
        task.assert_done();
        outsider.join().unwrap();
        pool.finish();
    });
}

#[test]
fn panic_reaches_the_scope_whenever_the_handle_is_dropped() {
    Model::bounded(2).check(|| {
        let (pool, mut outsider) = (Pool::asleep(1, 0), None);
        let body = |s: &Scope<'_>| {
            let handle = unslabbed(s, fail_on_purpose);
            outsider = Some(loom::thread::spawn(|| drop(handle)));
        };
        assert!(unwind::catch(|| pool.install(|| scope(body))).is_err());
        outsider.unwrap().join().unwrap();
        pool.finish();
    });
}
