//! A whole small pool from start to drop: the real worker loop, `join` and `scope`.

use crate::harness::{Model, Pool, Task, join, race, scope};
use crate::sched::current;
use crate::sys::barrier::Mode;
use crate::sys::clock;

fn in_pool<const N: usize>(pool: Pool, program: impl FnOnce(&[Task; N])) {
    let tasks = Task::many();
    pool.install(|| program(&tasks));
    tasks.iter().for_each(Task::assert_done);
}

fn nested_joins([a, b, c]: &[Task; 3]) {
    join(|| join(|| a.run(), || b.run()), || c.run());
}

fn scope_with_a_join([a, b, c]: &[Task; 3]) {
    scope(|s| {
        s.spawn(|_| _ = join(|| a.run(), || b.run()));
        s.spawn(|_| c.run());
    });
}

#[test]
fn joins_with_one_worker() {
    Model::bounded(1)
        .barriers(&[Mode::SeqCst, Mode::Fenced, Mode::Paired])
        .check(|| in_pool(Pool::asleep(2, 1), nested_joins));
}

#[test]
fn scope_with_one_worker() {
    Model::bounded(1).check(|| in_pool(Pool::asleep(2, 1), scope_with_a_join));
}

#[test]
fn joins_with_two_workers() {
    Model::bounded(1).check(|| in_pool(Pool::asleep(3, 2), nested_joins));
}

#[test]
fn scope_with_two_workers() {
    Model::bounded(1).check(|| in_pool(Pool::asleep(3, 2), scope_with_a_join));
}

#[test]
fn joins_on_workers_only() {
    Model::bounded(1).check(|| {
        let (pool, [a, b]) = (Pool::asleep(2, 2), Task::many());
        pool.run(|| join(|| a.run(), || b.run()));
        a.assert_done();
        b.assert_done();
    });
}

/// Does to an unarmed thread what a polling thief would.
#[test]
fn local_publishes_when_asked() {
    Model::bounded(1).check(|| {
        in_pool(Pool::asleep(2, 1), |tasks| {
            let nested = || {
                current::local().unwrap().signal.ask();
                scope_with_a_join(tasks);
            };
            join(nested, || ());
        });
    });
}

/// With time on the clock, the thread has credit to publish unasked.
#[test]
fn local_publishes_when_eager() {
    Model::bounded(1).check(|| {
        clock::advance(1_000_000);
        in_pool(Pool::asleep(2, 1), nested_joins);
    });
}

#[test]
fn call_that_comes_back_through_another_pool() {
    Model::bounded(1).check(|| {
        let (pools, task) = ([Pool::asleep(1, 1), Pool::asleep(1, 1)], Task::new());
        let [first, second] = &pools;
        first.run(|| second.run(|| first.run(|| task.run())));
        task.assert_done();
    });
}

#[test]
fn spawn_from_a_thread_outside_the_pool() {
    Model::bounded(3).check(|| {
        in_pool(Pool::searching(1, 0), |[a, b, c]| {
            scope(|s| {
                let outsider = || [b, c].into_iter().for_each(|task| s.spawn(|_| task.run()));
                race(&[&|| s.spawn(|_| a.run()), &outsider]);
            });
        });
    });
}
