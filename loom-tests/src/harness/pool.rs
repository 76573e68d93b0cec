//! The real scheduler and worker loop, on loom's threads.

use std::io;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use loom::sync::atomic::{Ordering, fence};
use loom::thread::{self, JoinHandle};

use super::{Gate, unexplored};
use crate::sched::fork::{Scope, join_on, scope_on};
use crate::sched::idle::holder::Role;
use crate::sched::idle::roster::Phase;
use crate::sched::idle::suspend::{self, Lend};
use crate::sched::job::Job;
use crate::sched::wait::Waiter;
use crate::sched::{Host, Local, Registry, Settings, Worker, call, current, enter, jobs};
use crate::sys::clock::Nanos;
use crate::task::{Policy, Service, Submission, WhenFull};

/// What a pool is built with. Loom allows five threads in all.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) size: usize,
    /// The OS refuses the workers from this number on, and likewise the spares.
    pub(crate) workers: usize,
    pub(crate) spares: usize,
    pub(crate) expiry: Option<(usize, Nanos)>,
    pub(crate) capacity: usize,
    pub(crate) when_full: WhenFull,
}

impl Plan {
    /// A caller counts as a thread, so `(2, 1)` is the smallest pool that shares a caller's forks.
    pub(crate) fn new(size: usize, workers: usize) -> Plan {
        Plan { size, workers, spares: 0, expiry: None, capacity: 64, when_full: WhenFull::Block }
    }

    /// The workers are just starting, so the model races with their going to sleep.
    pub(crate) fn searching(self) -> Pool {
        let settings = Settings {
            expiry: self.expiry,
            ..Settings::new(self.size, self.size, loom::MAX_THREADS)
        };
        let policy = Policy { when_full: self.when_full, ..Policy::default() };
        let service = Arc::new(Service::new(settings, self.capacity, policy));
        let (handles, closed) = Default::default();
        let pool = Pool(Arc::new(Threads { service, plan: self, handles, closed }));
        pool.host.get_or_init(|| Arc::<Threads>::downgrade(&pool.0));
        pool.staff();
        pool
    }

    /// The workers have gone to sleep. How they got there is not explored.
    pub(crate) fn asleep(self) -> Pool {
        unexplored(|| {
            let pool = self.searching();
            pool.settle();
            pool
        })
    }
}

/// Dropping it closes the scheduler and joins the threads.
pub(crate) struct Pool(Arc<Threads>);

struct Threads {
    service: Arc<Service>,
    plan: Plan,
    /// Std's lock, which orders nothing in loom's eyes.
    handles: Mutex<Vec<JoinHandle<()>>>,
    closed: Gate,
}

impl Host for Threads {
    fn start_thread(self: Arc<Self>, role: Role, _: usize) -> io::Result<()> {
        let Plan { workers, spares, .. } = self.plan;
        if !matches!(role, Role::Worker(number) if number < workers)
            && !matches!(role, Role::Spare(number) if number < spares)
        {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.service.registry.prepare(role);
        let threads = Arc::clone(&self);
        let handle =
            thread::spawn(move || Worker::new(&threads.service.registry, role, None).run(|| ()));
        self.handles.lock().unwrap().push(handle);
        Ok(())
    }

    fn is_drained(&self) -> bool {
        self.service.queued() == 0
    }

    fn closed(&self) {
        self.closed.open();
    }
}

impl Pool {
    pub(crate) fn searching(size: usize, workers: usize) -> Pool {
        Plan::new(size, workers).searching()
    }

    pub(crate) fn asleep(size: usize, workers: usize) -> Pool {
        Plan::new(size, workers).asleep()
    }

    /// Waits until no thread holds a permit. For use while `unexplored`.
    pub(crate) fn settle(&self) {
        loop {
            thread::yield_now();
            // Pairs with the fence of each thread that gave one up.
            fence(Ordering::SeqCst);
            if self.permits.roster(|roster| roster.starting == 0)
                && self.permits.counts().held() == 0
            {
                return;
            }
        }
    }

    fn staff(&self) {
        let keep = self.settings.expiry.map_or(usize::MAX, |(keep, _)| keep);
        let start = |role, number| Arc::clone(&self.0).start_thread(role, number);
        let hired = self.permits.roster(|roster| roster.hire_workers(keep, self.size(), &start));
        assert!(hired.is_ok() || self.0.plan.workers < self.size());
    }

    pub(crate) fn resize(&self, size: usize) {
        self.permits.resize(size);
        self.staff();
        self.notify_pending(true);
    }

    /// Drops the pool in just one way, for a model that has checked all it is about.
    pub(crate) fn finish(self) {
        loom::skip_branch();
    }

    pub(crate) fn service(&self) -> &Arc<Service> {
        &self.0.service
    }

    pub(crate) fn install<R>(&self, f: impl FnOnce() -> R) -> R {
        enter::install(self, f)
    }

    pub(crate) fn run<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        call::run(self, f)
    }

    pub(crate) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        jobs::spawn(self, Job::new(task));
    }

    pub(crate) fn task(&self) -> Submission<'_> {
        Submission::new(self.service())
    }

    pub(crate) fn begin_closing(&self) {
        self.service().admission.close();
        self.service().admission.room.notify_all();
        self.permits.roster(|roster| {
            if roster.phase == Phase::Open {
                roster.phase = Phase::Closing;
            }
        });
    }

    /// Returns when the last thread has ended. With `abort`, it is `shutdown_now`.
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
        let threads = std::mem::take(&mut *self.0.handles.lock().unwrap());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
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
    /// Also checks that every permit and every place has been given back, once.
    fn drop(&mut self) {
        self.shut_down(false);
        // A count of callers that was too low would hide this one.
        let counts = self.permits.add_caller();
        assert_eq!((counts.held(), counts.reserved(), counts.searching()), (0, 0, 0));
        assert_eq!((counts.callers(), counts.has_ready()), (1, false));
    }
}

pub(crate) fn registry<'call>() -> &'call Registry {
    current::registry().expect("called in a task or in `install`")
}

pub(crate) fn current_num_threads() -> usize {
    registry().size()
}

pub(crate) fn with_local<R>(f: impl FnOnce(&Local) -> R) -> R {
    match current::local() {
        Some(local) => f(local),
        None => enter::visit(registry(), f),
    }
}

pub(crate) use self::with_local as with_working_local;

/// `leafcutter::join`, without a global pool to fall back on.
pub(crate) fn join<A, B: Send>(a: impl FnOnce() -> A, b: impl FnOnce() -> B + Send) -> (A, B) {
    with_local(|local| join_on::<Waiter, _, _>(local, a, b))
}

/// `leafcutter::scope`, likewise.
pub(crate) fn scope<'scope, R>(body: impl FnOnce(&Scope<'scope>) -> R) -> R {
    with_local(|local| scope_on::<Waiter, _>(local, body))
}

/// `leafcutter::spawn`, likewise.
pub(crate) fn spawn(task: impl FnOnce() + Send + 'static) {
    jobs::spawn(registry(), Job::new(task));
}

/// `leafcutter::blocking`, below the bound on spares.
pub(crate) fn blocking<R>(f: impl FnOnce() -> R) -> R {
    suspend::during(Lend::If(&|_| true), f)
}
