//! Scopes in which the tasks that one thread spawns start in that order.

use std::iter;
use std::sync::OnceLock;

use super::pool::Pool;
use super::scope::Scope;
use super::worker::Worker;
use crate::sched::fork::deque::settle;
use crate::sys::deque::Injector;

type Queued<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

/// For each thread, the closures that it has spawned. Each has a task that runs the oldest.
type Queues<'scope> = Vec<OnceLock<Box<Injector<Queued<'scope>>>>>;

/// Points to what outlives all tasks of the scope.
#[derive(Clone, Copy)]
struct Shared<'scope>(*const Queues<'scope>);

// SAFETY: it stands for a shared reference to `Sync` queues.
unsafe impl Send for Shared<'_> {}
// SAFETY: as above.
unsafe impl Sync for Shared<'_> {}

/// A FIFO scope of a [`Pool`]. It is only ever lent to a closure.
pub struct ScopeFifo<'scope> {
    /// Outlives that closure.
    scope: *const Scope<'scope>,
    queues: Shared<'scope>,
}

// SAFETY: it stands for shared references to what is `Sync`.
unsafe impl Send for ScopeFifo<'_> {}
// SAFETY: as above.
unsafe impl Sync for ScopeFifo<'_> {}

impl<'scope> Shared<'scope> {
    fn beside(self, scope: &Scope<'scope>) -> ScopeFifo<'scope> {
        ScopeFifo { scope, queues: self }
    }
}

impl<'scope> ScopeFifo<'scope> {
    fn scope(&self) -> &Scope<'scope> {
        // SAFETY: the field's invariant.
        unsafe { &*self.scope }
    }

    fn queue(&self, index: usize) -> &Injector<Queued<'scope>> {
        // SAFETY: the invariant of `Shared`.
        let queues = unsafe { &*self.queues.0 };
        queues[index].get_or_init(Box::default)
    }

    /// The pool that runs its tasks.
    pub fn pool(&self) -> &Pool {
        self.scope().pool()
    }

    /// Queues `task` behind those that the calling thread has spawned in the scope.
    pub fn spawn_fifo(&self, task: impl FnOnce(&ScopeFifo<'scope>) + Send + 'scope) {
        let queues = self.queues;
        let Some(index) = self.pool().with_worker(|worker| worker.map(Worker::index)) else {
            return self.scope().spawn(move |scope| task(&queues.beside(scope)));
        };
        #[cfg(feature = "tracing")]
        let task = {
            let span = crate::trace::span::Carried::new(true);
            move |scope: &ScopeFifo<'scope>| span.run(|| task(scope))
        };
        self.queue(index).push(Box::new(task));
        self.scope().spawn(move |scope| {
            let scope = queues.beside(scope);
            settle(|| scope.queue(index).steal()).expect("a closure for each task")(&scope);
        });
    }

    /// Queues `task` for each thread, which passes its index.
    pub fn spawn_broadcast(&self, task: impl Fn(&ScopeFifo<'scope>, usize) + Send + Sync + 'scope) {
        let queues = self.queues;
        self.scope().spawn_broadcast(move |scope, index| task(&queues.beside(scope), index));
    }
}

impl Pool {
    /// A FIFO scope of this pool, whose body runs on the calling thread.
    pub fn scope_fifo_here<'scope, R>(&self, body: impl FnOnce(&ScopeFifo<'scope>) -> R) -> R {
        let queues: Queues<'scope> = iter::repeat_with(OnceLock::new).take(self.size()).collect();
        self.scope_here(|scope| body(&Shared(&queues).beside(scope)))
    }
}
