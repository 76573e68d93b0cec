//! The latch, and the counting of a scope's tasks.

use std::ptr;

use crate::harness::{Gate, Model, Pool, Task, fail_on_purpose, race, scope};
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::latch::Latch;
use crate::sys::Parker;

/// The waiter frees the latch the moment that it sees the latch open.
#[test]
fn finish_against_the_waiter_freeing_its_frame() {
    Model::bounded(3).check(|| {
        let scope_latch = Box::into_raw(Box::new(ScopeLatch::new(Latch::new(ptr::null()))));
        let (parker, tasks) = (Parker::default(), Task::many::<2>());
        tasks.iter().for_each(|_| unsafe { (*scope_latch).latch.add() });
        let work = |task: &Task| unsafe {
            task.run();
            (*scope_latch).record_panic(Box::new(task.clone()));
            if Latch::finish(&raw const (*scope_latch).latch) {
                parker.unpark();
            }
        };
        let wait = || unsafe {
            (*scope_latch).latch.expect_wake();
            while !(*scope_latch).latch.is_open() {
                parker.park(None);
            }
            assert!(Box::from_raw(scope_latch).take_panic().is_some());
            tasks.iter().for_each(Task::assert_done);
        };
        race(&[&wait, &|| work(&tasks[0]), &|| work(&tasks[1])]);
    });
}

#[test]
fn scope_counts_what_a_stolen_task_spawns() {
    Model::bounded(1).check(|| {
        let (pool, stolen, tasks) = (Pool::asleep(2, 1), Gate::default(), Task::many::<3>());
        pool.install(|| {
            scope(|s| {
                s.spawn(|s| {
                    stolen.open();
                    s.spawn(|_| tasks[0].run());
                    s.spawn(|_| tasks[1].run());
                    tasks[2].run();
                });
                stolen.wait();
            });
        });
        tasks.iter().for_each(Task::assert_done);
        pool.finish();
    });
}

#[test]
fn scope_outlasts_a_panic() {
    Model::bounded(1).check(|| {
        let (pool, task) = (Pool::asleep(2, 1), Task::new());
        let outcome = crate::unwind::catch(|| {
            pool.install(|| {
                scope(|s| {
                    s.spawn(|_| fail_on_purpose());
                    s.spawn(|_| task.run());
                });
            });
        });
        assert!(outcome.is_err());
        task.assert_done();
        pool.finish();
    });
}
