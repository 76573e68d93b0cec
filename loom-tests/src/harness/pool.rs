//! The real scheduler and worker loop, on loom's threads.

use std::ops::Deref;
use std::sync::Arc;

use loom::sync::atomic::{Ordering, fence};
use loom::thread::{self, JoinHandle};

use super::unexplored;
use crate::fork::{Scope, join_on, scope_on};
use crate::raw::job::Job;
use crate::sched::{Scheduler, Seat, Worker, current};

/// Dropping it closes the scheduler and joins the workers. Loom allows five threads in all.
pub(crate) struct Pool {
    scheduler: Arc<Scheduler>,
    workers: Vec<JoinHandle<()>>,
}

impl Pool {
    /// A pool of `size` threads, of whose workers only `started` ever arrive. They are about to
    /// search, so the model races with their going to sleep.
    ///
    /// A caller counts as a thread, so `(2, 1)` is the smallest pool that shares a caller's forks.
    pub(crate) fn searching(size: usize, started: usize) -> Pool {
        let scheduler = Arc::new(Scheduler::new(size, size, None));
        // SAFETY: each worker's thread keeps the scheduler alive.
        let borrowed = unsafe { &*Arc::as_ptr(&scheduler) };
        let workers: Vec<_> = (0..started).map(|index| Worker::new(borrowed, index)).collect();
        let start = |mut worker: Worker<'static>| {
            let scheduler = Arc::clone(&scheduler);
            thread::spawn(move || {
                worker.run();
                drop(scheduler);
            })
        };
        Pool { workers: workers.into_iter().map(start).collect(), scheduler }
    }

    /// Like `searching`, but the workers have gone to sleep. How they got there is not explored.
    pub(crate) fn asleep(size: usize, started: usize) -> Pool {
        unexplored(|| {
            let pool = Pool::searching(size, started);
            thread::yield_now();
            // Pairs with the fence of each worker that lay down.
            fence(Ordering::SeqCst);
            assert_eq!(pool.idle.counts().awake(), 0);
            pool
        })
    }

    /// Drops the pool in just one way, for a model that has checked all it is about.
    pub(crate) fn finish(self) {
        loom::skip_branch();
    }

    pub(crate) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.scheduler.spawn(Job::new(task));
    }
}

impl Deref for Pool {
    type Target = Arc<Scheduler>;

    fn deref(&self) -> &Arc<Scheduler> {
        &self.scheduler
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.scheduler.close();
        self.workers.drain(..).for_each(|worker| worker.join().unwrap());
    }
}

fn on_seat<R>(f: impl FnOnce(&Seat) -> R) -> R {
    match current::seat() {
        Some(seat) => f(seat),
        None => current::scheduler().expect("called in a task or in `install`").visit(f),
    }
}

/// `leafcutter::join`, without a global pool to fall back on.
pub(crate) fn join<A, B: Send>(a: impl FnOnce() -> A, b: impl FnOnce() -> B + Send) -> (A, B) {
    on_seat(|seat| join_on(seat, a, b))
}

/// `leafcutter::scope`, likewise.
pub(crate) fn scope<'scope, R>(body: impl FnOnce(&Scope<'scope>) -> R) -> R {
    on_seat(|seat| scope_on(seat, body))
}
