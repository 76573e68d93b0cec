//! A whole small pool from start to drop: the real worker loop, `join` and `scope`.

use crate::harness::{Model, Pool, Task, join, scope};
use crate::sys::barrier::Mode;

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
    Model::bounded(2)
        .barriers(&[Mode::SeqCst, Mode::Fenced, Mode::Paired])
        .check(|| in_pool(Pool::asleep(2, 1), nested_joins));
}

#[test]
fn scope_with_one_worker() {
    Model::bounded(2).check(|| in_pool(Pool::asleep(2, 1), scope_with_a_join));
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
    Model::bounded(2).check(|| {
        let (pool, [a, b]) = (Pool::asleep(2, 2), Task::many());
        pool.run(|| join(|| a.run(), || b.run()));
        a.assert_done();
        b.assert_done();
    });
}
