//! Scopes.

use std::{fmt, ptr};

use leafcutter::compat::{self, Active};

use crate::broadcast::BroadcastContext;
use crate::global::{in_worker, with_pool};

/// Spawns tasks that may borrow whatever outlives `'scope`. A thread runs its own newest first.
#[repr(transparent)]
pub struct Scope<'scope>(compat::Scope<'scope>);

/// Like [`Scope`], but the tasks that one thread spawns start in that order.
#[repr(transparent)]
pub struct ScopeFifo<'scope>(compat::ScopeFifo<'scope>);

/// What the two kinds of scope have in common.
macro_rules! scope_type {
    ($type:ident) => {
        impl<'scope> $type<'scope> {
            #[inline(always)]
            pub(crate) fn of<'a>(scope: &'a compat::$type<'scope>) -> &'a $type<'scope> {
                // SAFETY: it is a transparent wrapper.
                unsafe { &*ptr::from_ref(scope).cast() }
            }

            /// Queues `body` to run once on each of the pool's threads before the scope ends.
            pub fn spawn_broadcast<BODY>(&self, body: BODY)
            where
                BODY: Fn(&$type<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
            {
                self.0.spawn_broadcast(move |scope, index| {
                    body($type::of(scope), BroadcastContext::new(index, scope.pool().size()));
                });
            }
        }

        impl fmt::Debug for $type<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let threads = self.0.pool().size();
                f.debug_struct(stringify!($type))
                    .field("num_threads", &threads)
                    .finish_non_exhaustive()
            }
        }
    };
}
scope_type!(Scope);
scope_type!(ScopeFifo);

impl<'scope> Scope<'scope> {
    /// Queues `body` to run before the scope ends.
    #[inline]
    pub fn spawn<BODY: FnOnce(&Scope<'scope>) + Send + 'scope>(&self, body: BODY) {
        self.0.spawn(move |scope| body(Scope::of(scope)));
    }
}

impl<'scope> ScopeFifo<'scope> {
    /// Queues `body` behind the tasks that this thread has spawned in the scope.
    pub fn spawn_fifo<BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope>(&self, body: BODY) {
        self.0.spawn_fifo(move |scope| body(ScopeFifo::of(scope)));
    }
}

/// Runs `op` in the pool, and returns when all tasks that it spawned have ended. Then the earliest
/// of their panics, if any, resumes.
#[inline]
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    Active::with(|active| match active {
        Some(active) => active.scope(|scope| op(Scope::of(scope))),
        None => in_worker(|_| scope(op)),
    })
}

/// Like [`scope`], with a [`ScopeFifo`].
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    with_pool(|pool| pool.install(|_| in_place_scope_fifo(op)))
}

/// Like [`scope`], but `op` runs on the calling thread. One from outside the pool runs no task.
pub fn in_place_scope<'scope, OP: FnOnce(&Scope<'scope>) -> R, R>(op: OP) -> R {
    with_pool(|pool| pool.scope_here(|scope| op(Scope::of(scope))))
}

/// Like [`in_place_scope`], with a [`ScopeFifo`].
pub fn in_place_scope_fifo<'scope, OP: FnOnce(&ScopeFifo<'scope>) -> R, R>(op: OP) -> R {
    with_pool(|pool| pool.scope_fifo_here(|scope| op(ScopeFifo::of(scope))))
}
