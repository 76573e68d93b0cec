//! A thread that takes the place of a sleeping waiter.

use crate::harness::{Gate, Model, Pool, Task, join, scope};
use crate::sched::current;
use crate::sys::clock;

/// Leaves this thread waiting for a stolen half, which blocks until `stranger` has run. Only this
/// thread's next `timeouts` naps end by themselves.
fn wait_beside(stranger: &Task, timeouts: usize) {
    let (started, released) = (Gate::default(), Gate::default());
    scope(|s| {
        s.spawn(|s| {
            let first = || {
                started.wait();
                s.spawn(|_| _ = (stranger.run(), released.open()));
                clock::allow_own_timeouts(timeouts);
            };
            join(first, || _ = (started.open(), released.wait()));
        });
    });
    stranger.assert_done();
}

#[test]
fn caller_lends_its_place_and_takes_it_back() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 2);
        pool.install(|| wait_beside(&Task::new(), 3));
        // A count that was too low would hide this one.
        assert_eq!(pool.idle.add_caller().callers(), 1);
        pool.idle.remove_caller();
        pool.finish();
    });
}

/// The pool closes meanwhile, and must wait for the deputy.
#[test]
fn worker_gets_a_deputy() {
    Model::bounded(2).check(|| {
        let (pool, stranger) = (Pool::asleep(2, 2), Task::new());
        let task = stranger.clone();
        pool.spawn(move || wait_beside(&task, 7));
        drop(pool);
        stranger.assert_done();
    });
}

/// The worker may come back at any moment, and then races with the deputy for the call.
#[test]
fn call_gets_a_deputy_or_its_worker() {
    Model::bounded(2).check(|| {
        let (pool, is_stuck, released) = (Pool::asleep(1, 1), Gate::default(), Gate::default());
        let gates = (is_stuck.clone(), released.clone());
        pool.spawn(move || {
            let _stuck = current::stuck();
            gates.0.open();
            gates.1.wait();
        });
        is_stuck.wait();
        let tasks = Task::many::<2>();
        clock::allow_own_timeouts(2);
        pool.run(|| _ = (tasks[0].run(), released.open()));
        pool.run(|| tasks[1].run());
        tasks.iter().for_each(Task::assert_done);
    });
}
