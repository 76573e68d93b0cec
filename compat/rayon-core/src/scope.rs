//! Scopes.

use std::fmt;
use std::sync::Arc;

use crossbeam_deque::Injector;
use leafcutter::adapter::{self, active_index};

use crate::broadcast::BroadcastContext;
use crate::global::{self, in_worker};

type Native<'scope> = leafcutter::Scope<'scope>;

/// Spawns tasks that may borrow whatever outlives `'scope`. A thread runs its own newest first.
pub struct Scope<'scope> {
    /// Outlives this value, which is only ever lent to a closure.
    native: *const Native<'scope>,
    threads: usize,
}

// SAFETY: it stands for a shared reference to a `Sync` scope.
unsafe impl Sync for Scope<'_> {}
// SAFETY: as above.
unsafe impl Send for Scope<'_> {}

impl<'scope> Scope<'scope> {
    #[inline]
    pub(crate) fn lend<R>(
        native: &Native<'scope>,
        threads: usize,
        to: impl FnOnce(&Scope<'scope>) -> R,
    ) -> R {
        to(&Scope { native, threads })
    }

    #[inline]
    fn native(&self) -> &Native<'scope> {
        // SAFETY: the field's invariant.
        unsafe { &*self.native }
    }

    /// Queues `body` to run before the scope ends.
    #[inline]
    pub fn spawn<BODY: FnOnce(&Scope<'scope>) + Send + 'scope>(&self, body: BODY) {
        let threads = self.threads;
        self.native().spawn(move |native| Scope::lend(native, threads, body));
    }

    /// Queues `body` to run once on each of the pool's threads before the scope ends.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let (body, threads) = (Arc::new(body), self.threads);
        for index in 0..threads {
            let body = Arc::clone(&body);
            adapter::spawn_on(self.native(), index, move |native| {
                Scope::lend(native, threads, |scope| {
                    body(scope, BroadcastContext::new(index, threads))
                });
            });
        }
    }
}

type Queued<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

/// Like [`Scope`], but the tasks that one thread spawns start in that order.
pub struct ScopeFifo<'scope> {
    scope: Scope<'scope>,
    /// One for each thread, and a last one for outsiders. Each task of `scope` runs the oldest
    /// closure of its spawner's.
    queues: Arc<[Injector<Queued<'scope>>]>,
}

impl<'scope> ScopeFifo<'scope> {
    pub(crate) fn over<R>(scope: &Scope<'scope>, body: impl FnOnce(&ScopeFifo<'scope>) -> R) -> R {
        ScopeFifo::lend(scope, (0..=scope.threads).map(|_| Injector::new()).collect(), body)
    }

    fn lend<R>(
        scope: &Scope<'scope>,
        queues: Arc<[Injector<Queued<'scope>>]>,
        to: impl FnOnce(&ScopeFifo<'scope>) -> R,
    ) -> R {
        to(&ScopeFifo { scope: Scope { ..*scope }, queues })
    }

    /// Queues `body` behind the tasks that this thread has spawned in the scope.
    pub fn spawn_fifo<BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope>(&self, body: BODY) {
        let (queues, threads) = (Arc::clone(&self.queues), self.scope.threads);
        let spawner = active_index().map_or(threads, |index| index.min(threads));
        queues[spawner].push(Box::new(body));
        self.scope.spawn(move |scope| {
            // There are as many closures as tasks, so a steal can only have lost a race.
            let oldest =
                std::iter::repeat_with(|| queues[spawner].steal().success()).flatten().next();
            oldest
                .into_iter()
                .for_each(|oldest| ScopeFifo::lend(scope, Arc::clone(&queues), oldest));
        });
    }

    /// Queues `body` to run once on each of the pool's threads before the scope ends.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let queues = Arc::clone(&self.queues);
        self.scope.spawn_broadcast(move |scope, context| {
            ScopeFifo::lend(scope, Arc::clone(&queues), |scope| body(scope, context));
        });
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("num_threads", &self.threads).finish_non_exhaustive()
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo")
            .field("num_threads", &self.scope.threads)
            .finish_non_exhaustive()
    }
}

/// A scope on a thread whose forks go to its own pool.
#[inline]
pub(crate) fn scope_here<'scope, R>(op: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let threads = leafcutter::current_num_threads();
    leafcutter::scope(|native| Scope::lend(native, threads, op))
}

/// Runs `op` in the pool, and returns when all tasks that it spawned have ended. Then one of their
/// panics, if any, resumes.
#[inline]
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    if active_index().is_some() { scope_here(op) } else { in_worker(|_| scope_here(op)) }
}

/// Like [`scope`], with a [`ScopeFifo`].
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    scope(|scope| ScopeFifo::over(scope, op))
}

/// Like [`scope`], but `op` runs on the calling thread. One from outside the pool runs no task.
pub fn in_place_scope<'scope, OP: FnOnce(&Scope<'scope>) -> R, R>(op: OP) -> R {
    adapter::with_current(|current| match current {
        Some((crew, _)) => crew.enter(|| scope_here(op)),
        None => global::pool().in_place_scope(op),
    })
}

/// Like [`in_place_scope`], with a [`ScopeFifo`].
pub fn in_place_scope_fifo<'scope, OP: FnOnce(&ScopeFifo<'scope>) -> R, R>(op: OP) -> R {
    in_place_scope(|scope| ScopeFifo::over(scope, op))
}
