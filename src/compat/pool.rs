//! What the threads of one pool share: the work that is not on their deques, and the pool's end.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};
use std::{iter, ptr};

use super::sleepers::Sleepers;
use super::worker::{self, Unstarted, Worker};
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::context::Context;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::counts;
use crate::sched::idle::holder::Role;
use crate::sched::job::{Job, Packed};
use crate::sched::{self, Hook, Registry, Remote};
use crate::sys::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use crate::sys::deque::Injector;
use crate::sys::fork::Origin;
use crate::sys::{CachePadded, Mutex};

/// The most threads that a pool can have.
pub const MAX_THREADS: usize = counts::MAX_THREADS;

/// What a pool is built with.
pub struct Settings {
    /// The number of threads, from 1 to [`MAX_THREADS`].
    pub size: usize,
    /// Whether a thread runs the oldest of its spawned tasks first.
    pub is_breadth_first: bool,
    /// Receives the panics of detached tasks and of hooks.
    pub on_panic: Arc<dyn Fn(Box<dyn Any + Send>) + Send + Sync>,
}

/// One thread's queues besides its deque.
#[derive(Default)]
struct Queues {
    /// Relaxed: the fences of publisher and sleeper order it, and the lock orders the jobs.
    has_broadcasts: AtomicBool,
    broadcasts: Mutex<VecDeque<Job>>,
    /// The closures of `spawn_fifo`. For each there is a task that runs the oldest.
    fifo: OnceLock<Injector<Job>>,
}

/// A scheduler whose threads someone else provides.
pub struct Pool {
    pub(super) registry: Registry,
    pub(super) sleepers: Sleepers,
    /// All work from other threads, in the order of its arrival.
    pub(super) injector: Injector<Job>,
    queues: Box<[CachePadded<Queues>]>,
    /// Held to queue a broadcast, so that all threads run them in one order.
    broadcasting: CachePadded<Mutex<()>>,
    /// One for the `Handle`, and one for each detached task.
    holds: CachePadded<AtomicUsize>,
    has_ended: AtomicBool,
    /// The context of work from other threads, which inherits nothing.
    pub(super) root: Context,
    /// The scope of the tasks that workers detach. Nobody waits for it.
    pub(super) detached: CachePadded<ScopeLatch>,
    pub(super) is_breadth_first: bool,
}

// SAFETY: the pointers are to the pool's own fields, and never change.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

/// Keeps a pool's threads, which end once it is dropped and no detached task is left. In the child
/// of a `fork()`, which has none of them, it panics rather than give the pool out.
pub struct Handle(Arc<Pool>, Origin);

impl Handle {
    /// A pool, and its workers by index.
    pub fn new(settings: Settings) -> (Handle, impl Iterator<Item = Unstarted>) {
        worker::prepare_process();
        let Settings { size, is_breadth_first, on_panic } = settings;
        // Callers come on top of the pool's threads, so none of those counts on a CPU of its own.
        let (cpus, max_spares) = (0, 0);
        let mut settings = sched::Settings::new(size, cpus, max_spares);
        settings.on_panic = Some(on_panic);
        let pool = Arc::new_cyclic(|this: &Weak<Pool>| {
            let at = this.as_ptr();
            // SAFETY: the memory is allocated, and is not read.
            let (id, root) = unsafe { ((&raw const (*at).registry).cast(), &raw const (*at).root) };
            let (mut registry, mut context) = (Registry::new(settings), Context::ROOT);
            registry.hook = Some(this.clone());
            (context.pool, context.job_of) = (id, id);
            Pool {
                registry,
                sleepers: Sleepers::default(),
                injector: Injector::new(),
                queues: iter::repeat_with(Default::default).take(size).collect(),
                broadcasting: CachePadded::default(),
                holds: AtomicUsize::new(1).into(),
                has_ended: AtomicBool::new(false),
                root: context,
                detached: ScopeLatch::new(Latch::new(root)).into(),
                is_breadth_first,
            }
        });
        (0..size).for_each(|index| pool.registry.prepare(Role::Worker(index)));
        let handle = Handle(Arc::clone(&pool), Origin::here());
        (handle, (0..size).map(move |index| Unstarted { pool: Arc::clone(&pool), index }))
    }

    /// The number of threads, in any process.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Like [`Pool::with_worker`], in any process.
    #[inline]
    pub fn with_worker<R>(&self, f: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
        self.0.with_worker(f)
    }
}

impl Deref for Handle {
    type Target = Pool;

    #[inline]
    fn deref(&self) -> &Pool {
        self.1.check();
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.1.is_inherited() {
            // A `fork()` left the workers behind, and with them any lock that they held.
            return mem::forget(Arc::clone(&self.0));
        }
        self.release();
    }
}

impl Pool {
    /// The number of threads.
    #[inline]
    pub fn size(&self) -> usize {
        self.queues.len()
    }

    /// The calling thread, if it is one of this pool's.
    #[inline]
    pub fn with_worker<R>(&self, f: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
        Worker::with(|worker| f(worker.filter(|worker| ptr::eq(worker.pool, self))))
    }

    pub(super) fn fifo(&self, index: usize) -> &OnceLock<Injector<Job>> {
        &self.queues[index].fifo
    }

    #[inline]
    pub(super) fn inject(&self, job: Job) {
        self.injector.push(job);
        self.sleepers.notify_after_injecting();
    }

    pub(super) fn push_to_each(&self, job: impl FnMut(usize) -> Job) {
        // Making a job may call a subscriber, which must not run under the lock.
        let jobs = Vec::from_iter((0..self.size()).map(job));
        let in_order = self.broadcasting.lock();
        for (queues, job) in iter::zip(&self.queues, jobs) {
            let mut broadcasts = queues.broadcasts.lock();
            broadcasts.push_back(job);
            queues.has_broadcasts.store(true, Ordering::Relaxed);
        }
        drop(in_order);
        self.sleepers.wake_all();
    }

    #[inline]
    pub(super) fn take_broadcast(&self, index: usize) -> Option<Job> {
        let Queues { has_broadcasts, broadcasts, .. } = &*self.queues[index];
        let mut broadcasts = has_broadcasts.load(Ordering::Relaxed).then(|| broadcasts.lock())?;
        has_broadcasts.store(broadcasts.len() > 1, Ordering::Relaxed);
        broadcasts.pop_front()
    }

    /// The look of a thread that others have counted on: it wakes a sleeper for any work that is
    /// pending or may be hidden.
    pub(super) fn notify_pending(&self) {
        // SeqCst: pairs with the fences of publishers.
        fence(Ordering::SeqCst);
        // The signal first: a thread is armed only after its forks were published.
        let may_have = |remote: &Remote| remote.may_hide_forks() || !remote.deque.is_empty();
        if self.sleepers.needs_wake()
            && (!self.injector.is_empty() || self.registry.remotes().any(may_have))
        {
            self.sleepers.wake_one();
        }
    }

    #[inline]
    pub(super) fn hold(&self) {
        // Relaxed: the calling thread borrows the handle, or runs work that a holder waits for.
        self.holds.fetch_add(1, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn release(&self) {
        // AcqRel: pairs with itself, so the last holder has seen the work of all.
        if self.holds.fetch_sub(1, Ordering::AcqRel) == 1 {
            // Release: pairs with the Acquire in `has_ended`, and shows that work to the stop
            // hooks.
            self.has_ended.store(true, Ordering::Release);
            self.sleepers.wake_all();
        }
    }

    /// Grows by one for each detached task that has not ended.
    pub(super) fn holds(&self) -> usize {
        // Relaxed: a hint.
        self.holds.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        // Acquire: pairs with the Release in `release`.
        self.has_ended.load(Ordering::Acquire)
    }

    /// The pool that `registry` is part of.
    ///
    /// # Safety
    /// It is part of one.
    pub(super) unsafe fn of(registry: &Registry) -> &Pool {
        // SAFETY: the hook of such a registry is the pool around it.
        unsafe { &*registry.hook.as_ref().unwrap_unchecked().as_ptr().cast() }
    }
}

impl Hook for Pool {
    fn notify(&self) {
        let is_deferred = || self.with_worker(|worker| worker.is_some_and(Worker::defers_wake));
        if self.sleepers.needs_wake() && !is_deferred() {
            self.sleepers.wake_one();
        }
    }

    fn spawn(&self, job: Job) {
        Pool::spawn(self, || job.run());
    }
}

/// A job for a pool's thread, which keeps `latch` closed until `never_unwinds` has run.
///
/// # Safety
/// The job is queued, and the latch and all that the closure borrows stay until the latch is open.
#[inline]
pub(super) unsafe fn counted_job<F: FnOnce() + Send>(latch: &Latch, never_unwinds: F) -> Job {
    /// Without references, as what they point to may be gone before the job returns.
    struct Counted<F>(*const Latch, MaybeUninit<F>);
    // SAFETY: any thread may finish a latch.
    unsafe impl<F: Send> Send for Counted<F> {}
    latch.add();
    let counted = Counted(latch, MaybeUninit::new(never_unwinds));
    // SAFETY: the job runs once, and holds the count taken above. The rest is the caller's promise.
    unsafe {
        mem::transmute::<Packed<'_, 3>, Job>(Packed::new(move || {
            let counted = &counted;
            counted.1.assume_init_read()();
            Worker::current(|worker| worker.pool.registry.finish(counted.0));
        }))
    }
}

/// Makes `task` run in the current span, if the `tracing` feature is on.
#[inline]
pub(super) fn traced<R>(task: impl FnOnce() -> R) -> impl FnOnce() -> R {
    #[cfg(feature = "tracing")]
    let task = crate::trace::span::carry(task);
    task
}
