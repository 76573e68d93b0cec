//! A thread of a pool, from its start to its end.

use std::cell::{Cell, OnceCell};
use std::mem::DropGuard;
use std::ptr;
use std::sync::Arc;

use super::call::Watch;
use super::pool::Pool;
use super::wait::{AnyTask, Goal};
use crate::sched::fork::join_on;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::idle::holder::{Role, Status};
use crate::sched::idle::suspend::{self, Lend};
use crate::sched::{Local, current, enter};
use crate::sys;
use crate::sys::fork::Handlers;

sys::local! {
    /// The calling thread as a worker, or null.
    static WORKER: Cell<*const Worker<'static>> = Cell::new(ptr::null());
}
sys::local! {
    /// Its `Local`, which saves each join a load.
    static LOCAL: Cell<*const Local> = Cell::new(ptr::null());
}

/// Has the child of any later `fork()` start as no pool's worker.
pub(super) fn prepare_process() {
    extern "C" fn leave_pool() {
        Worker::forget();
    }
    static LEAVE_POOL: Handlers = Handlers::in_child(leave_pool);
    LEAVE_POOL.register();
    crate::pool::prepare_process();
}

/// A worker that has no thread yet.
pub struct Unstarted {
    pub(super) pool: Arc<Pool>,
    pub(super) index: usize,
}

/// The calling thread, as one of a pool's own.
pub struct Worker<'a> {
    pub(super) pool: &'a Pool,
    pub(super) local: &'a Local,
    /// That of the innermost call from outside which the thread is running, or null.
    pub(super) watch: Cell<*const Watch>,
    /// Whether it has left a wake-up to that call's caller.
    pub(super) has_deferred: Cell<bool>,
    /// Whether it has just ended a call within its watch.
    pub(super) expects_call: Cell<bool>,
    /// A frame for detached tasks.
    pub(super) detached: OnceCell<Box<ScopeFrame>>,
}

/// Proves that the calling thread is a worker.
#[derive(Clone, Copy)]
pub struct Active<'a>(pub(super) &'a Local);

impl Unstarted {
    /// The worker's index.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Makes the calling thread this worker until the pool ends.
    ///
    /// # Panics
    /// If it is a worker already.
    pub fn run(self, on_start: impl FnOnce(), on_stop: impl FnOnce()) {
        assert!(WORKER.with(Cell::get).is_null(), "this thread already works for a pool");
        let (pool, registry) = (&*self.pool, &self.pool.registry);
        // To a pool of leafcutter's own that provides the thread, it is blocked.
        suspend::during(Lend::If(&|_| true), || {
            let worker = Worker::new(pool, self.index);
            worker.become_current();
            // Nothing here unwinds.
            current::holding(worker.local, &pool.root, || {
                registry.guard(on_start);
                worker.work_for(Goal::PoolEnd);
                registry.guard(on_stop);
                worker.local.publish_if_any();
            });
            worker.local.signal.arm();
            Worker::forget();
        });
    }

    /// Whether the calling thread is in no pool, so that it can be adopted.
    pub fn can_adopt() -> bool {
        WORKER.with(Cell::get).is_null() && current::locals().next().is_none()
    }

    /// Makes the calling thread this worker for good. It runs tasks only while it waits or yields.
    ///
    /// # Panics
    /// Unless it [`can_adopt`](Self::can_adopt).
    pub fn adopt_current_thread(self) {
        assert!(Self::can_adopt(), "this thread already works for a pool");
        let pool: &'static Pool = Box::leak(Box::new(self.pool));
        let worker = Box::leak(Box::new(Worker::new(pool, self.index)));
        worker.become_current();
        current::hold_for_good(worker.local, &pool.root);
    }
}

impl<'a> Worker<'a> {
    fn new(pool: &'a Pool, index: usize) -> Worker<'a> {
        // There is one `Unstarted` for each role, so the `Local` has no other tenant.
        let local = pool.registry.occupy(Role::Worker(index)).0;
        // With no spares, nobody else ever takes this permit.
        pool.registry.permits.arrive(&local.holder);
        let (has_deferred, expects_call, detached) = Default::default();
        Worker { pool, local, watch: Cell::new(ptr::null()), has_deferred, expects_call, detached }
    }

    fn become_current(&self) {
        WORKER.with(|current| current.set(ptr::from_ref(self).cast()));
        LOCAL.with(|local| local.set(self.local));
    }

    fn forget() {
        WORKER.with(|current| current.set(ptr::null()));
        LOCAL.with(|local| local.set(ptr::null()));
    }

    /// Calls `f` with the calling thread, if it is a worker of any pool.
    #[inline]
    pub fn with<R>(f: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
        // SAFETY: `run` clears the pointer before the worker goes, and `f` returns before that.
        f(unsafe { WORKER.with(Cell::get).as_ref() })
    }

    /// Like `with`, in code that only workers run.
    #[inline]
    pub(super) fn current<R>(f: impl FnOnce(&Worker<'_>) -> R) -> R {
        Worker::with(|worker| f(worker.expect("the thread is a worker")))
    }

    /// The thread's pool.
    #[inline]
    pub fn pool(&self) -> &Pool {
        self.pool
    }

    /// The thread's index in it.
    #[inline]
    pub fn index(&self) -> usize {
        self.local.id
    }

    /// Whether the thread has queued tasks that have not started.
    pub fn has_pending_tasks(&self) -> bool {
        // SAFETY: this is the owner.
        !self.local.deque.is_empty() || unsafe { self.local.private.has_work() }
    }

    /// The top of the private stack, if that is a scope's frame. It must not be kept beyond the
    /// calling function.
    #[inline]
    pub(super) fn top_frame(&self) -> Option<&ScopeFrame> {
        let top = self.local.top();
        // SAFETY: a frame on the stack belongs to an enclosing call, or to this worker.
        unsafe { top.as_ref().filter(|top| !top.is_join()).map(|_| &*top.cast()) }
    }

    /// Runs `f` with the thread in its own pool, as the core sees it.
    #[inline]
    pub(super) fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        if self.is_in_own_pool() { f() } else { self.come_back(f) }
    }

    #[inline]
    pub(super) fn is_in_own_pool(&self) -> bool {
        current::local().is_some_and(|local| ptr::eq(local, self.local))
    }

    /// For a thread that is in another pool's `install`, or in `blocking`.
    #[cold]
    #[inline(never)]
    pub(super) fn come_back<R>(&self, f: impl FnOnce() -> R) -> R {
        let (local, registry) = (self.local, &self.pool.registry);
        if current::home_in(registry).is_some() {
            return enter::switch(registry, &mut current::child_context(), f);
        }
        suspend::during(Lend::If(&|_| true), || {
            registry.permits.resume(&local.holder, None);
            registry.permits.await_permit(&local.holder, |_| ());
            let _blocked = DropGuard::new(&local.holder, |holder| {
                registry.permits.block(holder, Status::Reserved)
            });
            current::holding(local, &self.pool.root, f)
        })
    }
}

impl Active<'_> {
    /// Calls `f` with the proof, if there is one.
    #[inline(always)]
    pub fn with<R>(f: impl FnOnce(Option<Active<'_>>) -> R) -> R {
        // SAFETY: as in `Worker::with`.
        f(unsafe { LOCAL.with(Cell::get).as_ref() }.map(Active))
    }

    /// A number, not 0, that is the same in a join's second half only if the join itself runs that.
    #[inline(always)]
    pub fn task() -> usize {
        current::context_ptr().addr()
    }

    /// Runs both closures, in parallel if a thread is free.
    #[inline(always)]
    pub fn join<A, B: Send>(self, a: impl FnOnce() -> A, b: impl FnOnce() -> B + Send) -> (A, B) {
        join_on::<AnyTask, _, _>(self.0, a, b)
    }
}
