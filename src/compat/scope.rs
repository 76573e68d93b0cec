//! Scopes whose tasks take their place among all of a thread's tasks, in order of age.

use std::sync::Arc;
use std::{iter, panic, ptr};

use super::pool::Pool;
use super::wait::AnyTask;
use super::worker::{Active, Worker};
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::deque::Fork;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_on;
use crate::sys::Mutex;
use crate::unwind;

/// A scope of a [`Pool`].
#[repr(transparent)]
pub struct Scope<'scope>(crate::Scope<'scope>);

// SAFETY: no value of this type is ever handed out, only shared references.
unsafe impl Send for Scope<'_> {}

impl<'scope> Scope<'scope> {
    /// For a scope that this file has begun.
    #[inline(always)]
    fn of<'a>(scope: &'a crate::Scope<'scope>) -> &'a Scope<'scope> {
        // SAFETY: it is a transparent wrapper.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    /// The pool that runs its tasks.
    #[inline]
    pub fn pool(&self) -> &Pool {
        // SAFETY: the scope began in a pool, and only that one's threads have frames for it.
        unsafe { Pool::of(self.0.owner().registry()) }
    }

    /// Queues `task`, as the calling worker's newest or else behind all from outside.
    #[inline]
    pub fn spawn(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        if self.is_on_top() {
            self.0.spawn(move |scope| task(Scope::of(scope)));
        } else {
            self.spawn_in_public(task);
        }
    }

    /// Whether a task in this frame would be the calling thread's newest, after publishing any
    /// younger frames.
    #[inline(always)]
    fn is_on_top(&self) -> bool {
        self.0.as_owner().is_some_and(|local| {
            local.top() == self.0.frame().as_frame() && !self.pool().is_breadth_first
                || self.try_raise()
        })
    }

    #[cold]
    fn try_raise(&self) -> bool {
        let is_own = !self.pool().is_breadth_first;
        self.0.as_owner().filter(|_| is_own).map(|local| local.publish_if_any()).is_some()
    }

    #[inline(never)]
    fn spawn_in_public(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        self.pool().push(self.fork(task));
    }

    fn fork(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) -> Fork {
        #[cfg(feature = "tracing")]
        let task = {
            let span = crate::trace::span::Carried::new(true);
            move |scope: &Scope<'scope>| span.run(|| task(scope))
        };
        self.0.fork(move |scope| task(Scope::of(scope)))
    }

    /// Queues `task` for each thread, which passes its index.
    pub fn spawn_broadcast(&self, task: impl Fn(&Scope<'scope>, usize) + Send + Sync + 'scope) {
        let task = Arc::new(task);
        self.pool().push_to_each(|index| {
            let task = Arc::clone(&task);
            self.fork(move |scope| task(scope, index))
        });
    }

    /// Runs the body. Its panic competes with those of the tasks, and the earliest wins.
    #[inline(always)]
    fn begin<R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> Option<R> {
        // SAFETY: a borrowed frame keeps its scope running.
        let record = |payload| unsafe { (*self.0.frame().scope_latch).record_panic(payload) };
        unwind::catch(|| body(self)).map_err(record).ok()
    }
}

const NO_PANIC: &str = "a panic of the body has resumed";

impl Active<'_> {
    /// Runs `body`, and returns when all tasks of the scope have ended.
    #[inline(always)]
    pub fn scope<'scope, R>(self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        scope_on::<AnyTask, _>(self.0, |scope| Scope::of(scope).begin(body)).expect(NO_PANIC)
    }
}

impl Pool {
    /// A scope of this pool, whose body runs on the calling thread.
    #[inline]
    pub fn scope_here<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        self.with_worker(|worker: Option<&Worker<'_>>| match worker {
            Some(worker) => worker.enter(|active| active.scope(body)),
            None => self.scope_outside(body),
        })
    }

    #[inline(never)]
    fn scope_outside<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        let scope = ScopeLatch::new(Latch::new(&self.root));
        // SAFETY: nothing here unwinds, so the latch is open before it goes.
        let (result, panic) = unsafe {
            let result = Scope::of(crate::Scope::of(&self.frame_for(&scope))).begin(body);
            self.wait_outside(&scope.latch);
            (result, scope.take_panic())
        };
        unwind::conclude(Ok(result), panic).expect(NO_PANIC)
    }

    /// Runs `task` on each thread, which passes its index. The panic of the lowest index wins.
    pub fn broadcast<R: Send>(&self, task: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let slots = Vec::from_iter(iter::repeat_with(Mutex::default).take(self.size()));
        let run = |index: usize| *slots[index].lock() = Some(unwind::catch(|| task(index)));
        self.scope_here(|scope| self.push_to_each(|index| scope.fork(move |_| run(index))));
        let outcomes = slots.iter().filter_map(|slot| slot.lock().take());
        outcomes.collect::<Result<_, _>>().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
