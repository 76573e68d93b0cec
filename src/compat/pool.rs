//! What the threads of one pool share: the work that is not on their deques, and the pool's end.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};
use std::{iter, ptr};

use super::sleepers::Sleepers;
use super::worker::{Unstarted, Worker};
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::context::Context;
use crate::sched::fork::deque::{Fork, settle};
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::idle::counts;
use crate::sched::idle::holder::Role;
use crate::sched::job::Job;
use crate::sched::{self, Hook, Registry, Remote};
use crate::sys::atomic::{AtomicBool, Ordering, fence};
use crate::sys::deque::Injector;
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
    /// Relaxed: the fences of publisher and sleeper order it, and the lock orders the forks.
    has_broadcasts: AtomicBool,
    broadcasts: Mutex<VecDeque<Fork>>,
    /// The closures of `spawn_fifo`. For each there is a task that runs the oldest.
    fifo: OnceLock<Injector<Job>>,
}

/// A scheduler whose threads someone else provides.
pub struct Pool {
    pub(super) registry: Registry,
    pub(super) sleepers: Sleepers,
    /// All work from other threads, in the order of its arrival.
    pub(super) injector: Injector<Fork>,
    queues: Box<[CachePadded<Queues>]>,
    /// Held to queue a broadcast, so that all threads run them in one order.
    broadcasting: CachePadded<Mutex<()>>,
    /// Detached tasks are those of this scope, whose body is the life of the `Handle`.
    detached: CachePadded<ScopeLatch>,
    /// Relaxed: a thread that ends reads nothing that it has not synchronised with otherwise.
    has_ended: AtomicBool,
    /// The context of work from other threads, which inherits nothing.
    pub(super) root: Context,
    pub(super) is_breadth_first: bool,
}

// SAFETY: the pointers are to the pool's own fields, and never change.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

/// Keeps a pool's threads, which end once it is dropped and no detached task is left.
pub struct Handle(Arc<Pool>);

impl Handle {
    /// A pool, and its workers by index.
    pub fn new(settings: Settings) -> (Handle, impl Iterator<Item = Unstarted>) {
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
                detached: ScopeLatch::new(Latch::new(root)).into(),
                has_ended: AtomicBool::new(false),
                root: context,
                is_breadth_first,
            }
        });
        pool.detached.latch.add();
        (0..size).for_each(|index| pool.registry.prepare(Role::Worker(index)));
        let handle = Handle(Arc::clone(&pool));
        (handle, (0..size).map(move |index| Unstarted { pool: Arc::clone(&pool), index }))
    }
}

impl Deref for Handle {
    type Target = Pool;

    #[inline]
    fn deref(&self) -> &Pool {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the count that `new` took. No thread waits for this latch.
        let _ = unsafe { Latch::finish(&self.detached.latch) };
        self.end_if_done();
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

    /// Queues a detached task, as the calling worker's newest or else behind all from outside.
    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.push(self.detach(traced(task)));
    }

    /// Like `spawn`, but one thread's tasks start in the order in which it spawned them.
    pub fn spawn_fifo(&self, task: impl FnOnce() + Send + 'static) {
        let Some(index) = self.with_worker(|worker| worker.map(Worker::index)) else {
            return self.spawn(task);
        };
        self.queues[index].fifo.get_or_init(Injector::new).push(Job::new(traced(task)));
        self.push(self.detach(move || {
            Worker::with(|worker| {
                let fifo = worker.and_then(|worker| worker.pool.queues[index].fifo.get());
                fifo.and_then(|fifo| settle(|| fifo.steal()))
                    .expect("a closure for each task")
                    .run();
            });
        }));
    }

    /// Queues a detached task for each thread, which passes its index.
    pub fn spawn_broadcast(&self, task: impl Fn(usize) + Send + Sync + 'static) {
        let task = Arc::new(task);
        self.push_to_each(|index| {
            let task = Arc::clone(&task);
            self.detach(traced(move || task(index)))
        });
    }

    fn detach(&self, task: impl FnOnce() + Send + 'static) -> Fork {
        let frame = self.frame_for(&self.detached);
        // SAFETY: the task is static, and a thread that runs it keeps the pool and its latch alive.
        unsafe { crate::Scope::<'static>::of(&frame) }
            .fork(|scope| scope.owner().registry().guard(task))
    }

    /// A frame of this pool that stays off every stack, and so never holds a task.
    #[inline]
    pub(super) fn frame_for(&self, scope: &ScopeLatch) -> ScopeFrame {
        let any_remote = self.registry.remote(0).expect("a pool has a worker");
        ScopeFrame::new(ptr::from_ref(any_remote).cast(), ptr::null(), scope)
    }

    pub(super) fn push(&self, fork: Fork) {
        self.with_worker(|worker| match worker {
            Some(worker) => {
                // What is private is older, so it goes first.
                worker.local.publish_if_any();
                worker.local.push_public(iter::once(fork));
            }
            None => {
                self.injector.push(fork);
                self.sleepers.notify_after_injecting();
            }
        });
    }

    pub(super) fn push_to_each(&self, fork: impl FnMut(usize) -> Fork) {
        // Making a fork may call a subscriber, which must not run under the lock.
        let forks = Vec::from_iter((0..self.size()).map(fork));
        let in_order = self.broadcasting.lock();
        for (queues, fork) in iter::zip(&self.queues, forks) {
            let mut broadcasts = queues.broadcasts.lock();
            broadcasts.push_back(fork);
            queues.has_broadcasts.store(true, Ordering::Relaxed);
        }
        drop(in_order);
        self.sleepers.wake_all();
    }

    #[inline]
    pub(super) fn take_broadcast(&self, index: usize) -> Option<Fork> {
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
    pub(super) fn is_detached(&self, fork: &Fork) -> bool {
        ptr::eq(fork.latch(), &self.detached.latch)
    }

    /// Follows the end of a detached task, or of the handle.
    #[inline]
    pub(super) fn end_if_done(&self) {
        if self.detached.latch.is_open() {
            self.has_ended.store(true, Ordering::Relaxed);
            self.sleepers.wake_all();
        }
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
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
        self.push(self.detach(|| job.run()));
    }
}

/// Makes `task` run in the current span, if the `tracing` feature is on.
#[inline]
pub(super) fn traced<R>(task: impl FnOnce() -> R) -> impl FnOnce() -> R {
    #[cfg(feature = "tracing")]
    let task = crate::trace::span::carry(task);
    task
}
