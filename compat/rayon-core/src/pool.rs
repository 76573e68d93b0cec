//! A pool that the user built.

use std::fmt;

use leafcutter::compat::{Handle, Worker};

use crate::broadcast::{broadcast_in, spawn_broadcast_in};
use crate::{BroadcastContext, Scope, ScopeFifo, Yield};

/// A set of threads, which alone run its work. Dropping it returns at once, and the threads end
/// when they have finished that work.
pub struct ThreadPool {
    pub(crate) handle: Handle,
}

impl ThreadPool {
    /// Runs `op` on one of the pool's threads, so that the parallel calls inside use this pool.
    pub fn install<OP: FnOnce() -> R + Send, R: Send>(&self, op: OP) -> R {
        self.handle.install(|_| op())
    }

    /// [`broadcast`](crate::broadcast) in this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast_in(&self.handle, op)
    }

    /// The number of threads.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.handle.size()
    }

    /// The calling thread's index, if it is one of this pool's.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.handle.with_worker(|worker| worker.map(Worker::index))
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), on one of
    /// this pool's threads.
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.current_thread_index().and_then(|_| crate::current_thread_has_pending_tasks())
    }

    /// [`join`](crate::join) in this pool.
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join(oper_a, oper_b))
    }

    /// [`scope`](crate::scope) in this pool.
    pub fn scope<'scope, OP: FnOnce(&Scope<'scope>) -> R + Send, R: Send>(&self, op: OP) -> R {
        self.install(|| crate::scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo) in this pool.
    pub fn scope_fifo<'scope, OP: FnOnce(&ScopeFifo<'scope>) -> R + Send, R: Send>(
        &self,
        op: OP,
    ) -> R {
        self.install(|| crate::scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope) in this pool.
    pub fn in_place_scope<'scope, OP: FnOnce(&Scope<'scope>) -> R, R>(&self, op: OP) -> R {
        self.handle.scope_here(|scope| op(Scope::of(scope)))
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo) in this pool.
    pub fn in_place_scope_fifo<'scope, OP: FnOnce(&ScopeFifo<'scope>) -> R, R>(&self, op: OP) -> R {
        self.handle.scope_fifo_here(|scope| op(ScopeFifo::of(scope)))
    }

    /// [`spawn`](crate::spawn) in this pool.
    pub fn spawn<OP: FnOnce() + Send + 'static>(&self, op: OP) {
        self.handle.spawn(op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo) in this pool.
    pub fn spawn_fifo<OP: FnOnce() + Send + 'static>(&self, op: OP) {
        self.handle.spawn_fifo(op);
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) in this pool.
    pub fn spawn_broadcast<OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static>(&self, op: OP) {
        spawn_broadcast_in(&self.handle, op);
    }

    /// [`yield_now`](crate::yield_now), on one of this pool's threads.
    pub fn yield_now(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| crate::yield_now())
    }

    /// [`yield_local`](crate::yield_local), on one of this pool's threads.
    pub fn yield_local(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| crate::yield_local())
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("num_threads", &self.current_num_threads())
            .finish_non_exhaustive()
    }
}
