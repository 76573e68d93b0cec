//! Detached tasks. Those that a worker spawns belong to a scope that never ends, so they have their
//! place in its order and cost what a scope's tasks do.

use std::ptr;
use std::sync::Arc;

use super::pool::{Pool, traced};
use super::scope::Scope;
use super::worker::Worker;
use crate::sched::fork::deque::settle;
use crate::sched::job::Job;
use crate::sys::deque::Injector;

impl Pool {
    /// Queues a detached task, as the calling worker's newest or else behind all from outside.
    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.with_worker(|worker| match worker {
            Some(worker) => {
                let task = self.detach(task);
                worker.detached_scope().spawn(move |_| task());
            }
            None => {
                let task = traced(self.detach(task));
                self.inject(Job::new(|| (wake_successor(), task()).1));
            }
        });
    }

    /// Like `spawn`, but one thread's tasks start in the order in which it spawned them.
    pub fn spawn_fifo(&self, task: impl FnOnce() + Send + 'static) {
        let Some(index) = self.with_worker(|worker| worker.map(Worker::index)) else {
            return self.spawn(task);
        };
        self.fifo(index).get_or_init(Injector::new).push(Job::new(traced(task)));
        self.spawn(move || {
            let take = |worker: &Worker<'_>| {
                let fifo = worker.pool.fifo(index).get()?;
                settle(|| fifo.steal())
            };
            Worker::current(take).expect("a closure for each task").run();
        });
    }

    /// Queues a detached task for each thread, which passes its index.
    pub fn spawn_broadcast(&self, task: impl Fn(usize) + Send + Sync + 'static) {
        let task = Arc::new(task);
        self.push_to_each(|index| {
            let task = Arc::clone(&task);
            Job::new(traced(self.detach(move || task(index))))
        });
    }

    /// Makes `task` keep the pool's threads until it has run, and report its panic to the pool.
    fn detach<F: FnOnce() + Send>(&self, task: F) -> impl FnOnce() + Send + use<F> {
        self.hold();
        move || {
            Worker::current(|worker| {
                worker.pool.registry.guard(task);
                worker.pool.release();
            });
        }
    }
}

/// A spawner often sleeps until its task has started, and then polls for results. A thread that is
/// woken before that gets the spawner's idle CPU, and one that the task's first fork wakes would
/// share this thread's.
fn wake_successor() {
    Worker::current(|worker| {
        if worker.pool.sleepers.needs_wake() {
            worker.pool.sleepers.wake_one();
        }
    });
}

impl Worker<'_> {
    /// The frame on top if that is one for detached tasks, or else the worker's own. No call drains
    /// that one: it leaves the stack when the thread publishes, as it does before any wait.
    #[inline]
    fn detached_scope(&self) -> &Scope<'static> {
        let scope = &*self.pool.detached;
        let top = self.top_frame().filter(|top| ptr::eq(top.scope_latch, scope));
        let frame = top.unwrap_or_else(|| {
            self.detached.get_or_init(|| Box::new(self.local.scope_frame(scope)))
        });
        // SAFETY: the pool's threads keep the latch alive, and its tasks are static.
        unsafe { Scope::of_frame(frame) }
    }
}
