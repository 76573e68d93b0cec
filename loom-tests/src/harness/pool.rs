//! The real scheduler and worker loop, on loom's threads.

use std::io;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use loom::sync::atomic::{Ordering, fence};
use loom::thread::{self, JoinHandle};

use super::{Gate, unexplored};
use crate::sched::fork::{Scope, join_on, scope_on};
use crate::sched::job::Job;
use crate::sched::{Host, Registry, Seat, Settings, Spot, Worker, current, public_index};
use crate::task::{Policy, Service, Submission};

/// Dropping it closes the scheduler and joins the workers. Loom allows five threads in all.
pub(crate) struct Pool(Arc<Crew>);

struct Crew {
    service: Arc<Service>,
    /// The OS refuses the workers from this index on.
    limit: usize,
    /// Std's lock, which orders nothing in loom's eyes.
    threads: Mutex<Vec<JoinHandle<()>>>,
    closed: Gate,
}

impl Host for Crew {
    fn start_worker(self: Arc<Self>, index: usize) -> io::Result<()> {
        if public_index(index) >= self.limit {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let crew = Arc::clone(&self);
        let work = move || Worker::new(&crew.service.registry, index, &|_| Spot::Anywhere).run();
        let thread = thread::spawn(work);
        self.threads.lock().unwrap().push(thread);
        Ok(())
    }

    fn closed(&self) {
        self.closed.open();
    }
}

impl Pool {
    /// Starts the workers that the pool keeps. No more than `limit` ever start.
    pub(crate) fn new(settings: Settings, policy: Policy, limit: usize) -> Pool {
        let service = Arc::new(Service::new(settings, policy));
        let crew = Crew { service, limit, threads: Mutex::default(), closed: Gate::default() };
        let pool = Pool(Arc::new(crew));
        pool.host.get_or_init(|| Arc::<Crew>::downgrade(&pool.0));
        pool.staff();
        pool
    }

    /// A pool of `size` threads that gets only `workers`. They are just starting, so the model
    /// races with their going to sleep.
    ///
    /// A caller counts as a thread, so `(2, 1)` is the smallest pool that shares a caller's forks.
    pub(crate) fn searching(size: usize, workers: usize) -> Pool {
        Pool::new(Settings::new(size, size), Policy::default(), workers)
    }

    /// Like `searching`, but the workers have gone to sleep.
    pub(crate) fn asleep(size: usize, workers: usize) -> Pool {
        Pool::settled(|| Pool::searching(size, workers))
    }

    /// Lets the workers of a new pool go to sleep. How they get there is not explored.
    pub(crate) fn settled(new: impl FnOnce() -> Pool) -> Pool {
        unexplored(|| {
            let pool = new();
            thread::yield_now();
            // Pairs with the fence of each worker that lay down.
            fence(Ordering::SeqCst);
            assert_eq!(pool.idle.counts().awake(), 0);
            pool
        })
    }

    fn staff(&self) {
        let keep = self.settings.expiry.map_or(usize::MAX, |(keep, _)| keep);
        let wanted = keep.min(self.idle.size()).min(self.0.limit);
        self.idle.hire(wanted, |index| Arc::clone(&self.0).start_worker(index)).unwrap();
    }

    pub(crate) fn resize(&self, size: usize) {
        self.idle.resize(size);
        self.staff();
        self.wake_for_leftovers(self.idle.counts_after_publishing());
    }

    /// Drops the pool in just one way, for a model that has checked all it is about.
    pub(crate) fn finish(self) {
        loom::skip_branch();
    }

    pub(crate) fn service(&self) -> &Arc<Service> {
        &self.0.service
    }

    pub(crate) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        Registry::spawn(self, Job::new(task));
    }

    pub(crate) fn task(&self) -> Submission<'_> {
        Submission::new(self.service())
    }

    /// Returns when the last worker has ended. With `abort`, it is `shutdown_now`.
    pub(crate) fn shut_down(&self, abort: bool) {
        if abort {
            self.service().set_aborting(true);
        }
        self.begin_closing();
        if abort {
            self.service().discard_queued();
        }
        self.close_if_done();
        self.0.closed.wait();
        let workers = std::mem::take(&mut *self.0.threads.lock().unwrap());
        workers.into_iter().for_each(|thread| thread.join().unwrap());
        self.service().timer.stop().into_iter().for_each(|thread| thread.join().unwrap());
    }
}

impl Deref for Pool {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.0.service.registry
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shut_down(false);
    }
}

pub(crate) fn registry<'call>() -> &'call Registry {
    current::registry().expect("called in a task or in `install`")
}

pub(crate) fn current_num_threads() -> usize {
    registry().idle.size()
}

fn on_seat<R>(f: impl FnOnce(&Seat) -> R) -> R {
    match current::seat() {
        Some(seat) => f(seat),
        None => registry().visit(f),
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

/// `leafcutter::spawn`, likewise.
pub(crate) fn spawn(task: impl FnOnce() + Send + 'static) {
    registry().spawn(Job::new(task));
}
