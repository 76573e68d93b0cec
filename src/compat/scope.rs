//! Scopes whose tasks take their place among all of a thread's tasks, in order of age.

use std::sync::Arc;
use std::{iter, panic, ptr};

use super::pool::{Pool, counted_job, traced};
use super::wait::AnyTask;
use super::worker::{Active, Worker};
use crate::sched::current;
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::job::Job;
use crate::sched::wait::Rule;
use crate::sys::Mutex;
use crate::sys::atomic::AtomicPtr;
use crate::unwind;

/// A scope of a [`Pool`].
#[repr(transparent)]
pub struct Scope<'scope>(crate::Scope<'scope>);

// SAFETY: no value of this type is ever handed out, only shared references.
unsafe impl Send for Scope<'_> {}

impl<'scope> Scope<'scope> {
    /// For a scope of a pool.
    #[inline(always)]
    fn of<'a>(scope: &'a crate::Scope<'scope>) -> &'a Scope<'scope> {
        // SAFETY: it is a transparent wrapper.
        unsafe { &*ptr::from_ref(scope).cast() }
    }

    /// # Safety
    /// The frame is of a pool's scope, which `'scope` outlives.
    #[inline(always)]
    pub(super) unsafe fn of_frame(frame: &ScopeFrame) -> &Scope<'scope> {
        // SAFETY: the caller's promise.
        Scope::of(unsafe { crate::Scope::of(frame) })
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
        if self.takes_task() {
            self.0.spawn(move |scope| task(Scope::of(scope)));
        } else {
            self.spawn_in_public(task);
        }
    }

    /// Whether a task may go into this frame. It must be the calling thread's newest there, so this
    /// publishes any younger frames.
    #[inline(always)]
    fn takes_task(&self) -> bool {
        let owner = self.0.as_owner().filter(|_| !self.pool().is_breadth_first);
        owner
            .inspect(|owner| {
                if owner.top() != self.0.frame().as_frame() {
                    owner.publish_if_any();
                }
            })
            .is_some()
    }

    #[inline(never)]
    fn spawn_in_public(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        self.pool().with_worker(|worker| {
            let Some(Worker { local, .. }) = worker else {
                return self.pool().inject(self.job(task));
            };
            #[cfg(feature = "tracing")]
            let task = {
                let span = crate::trace::span::Carried::new(true);
                move |scope: &Scope<'scope>| span.run(|| task(scope))
            };
            let fork = self.0.fork(move |scope| task(Scope::of(scope)));
            // What is private is older, so it goes first.
            local.publish_if_any();
            local.push_public(iter::once(fork));
        });
    }

    /// A job that the caller must queue.
    fn job(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) -> Job {
        // Atomic only to be `Send`.
        let scope = AtomicPtr::new(self.0.frame().scope_latch.cast_mut());
        let run = move || {
            Worker::current(|worker| {
                let frame = worker.local.scope_frame(scope.into_inner());
                // SAFETY: the job's count keeps the scope running.
                unsafe { Scope::of_frame(&frame) }.begin(task);
                // A spawn puts the frame on the stack, and this takes it off.
                worker.local.publish_if_any();
            });
        };
        // SAFETY: the scope waits for its latch, and `begin` catches the panic.
        unsafe { counted_job(self.0.latch(), traced(run)) }
    }

    /// Queues `task` for each thread, which passes its index.
    pub fn spawn_broadcast(&self, task: impl Fn(&Scope<'scope>, usize) + Send + Sync + 'scope) {
        let task = Arc::new(task);
        self.pool().push_to_each(|index| {
            let task = Arc::clone(&task);
            self.job(move |scope| task(scope, index))
        });
    }

    /// Runs the body or a job. Its panic competes with those of the tasks, and the earliest wins.
    #[inline(always)]
    fn begin<R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> Option<R> {
        // SAFETY: a borrowed frame keeps its scope running.
        let record = |payload| unsafe { (*self.0.frame().scope_latch).record_panic(payload) };
        unwind::catch(|| body(self)).map_err(record).ok()
    }
}

/// # Safety
/// The latch is open for good, and `result` is that of `begin`.
#[inline]
unsafe fn conclude<R>(result: Option<R>, scope: &ScopeLatch) -> R {
    // SAFETY: the caller's promise.
    unwind::conclude(Ok(result), unsafe { scope.take_panic() }).expect("the body's panic resumes")
}

impl Active<'_> {
    /// Runs `body`, and returns when all tasks of the scope have ended.
    #[inline]
    pub fn scope<'scope, R>(self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        let (local, scope) = (self.0, ScopeLatch::new(Latch::new(current::context_ptr())));
        let frame = local.scope_frame(&scope);
        // SAFETY: nothing unwinds before the frame is drained and the latch is open.
        unsafe {
            local.private.push_scope(&frame, None);
            let result = current::nested(|| Scope::of_frame(&frame).begin(body));
            local.drain(&frame, || false);
            if !scope.latch.is_open() {
                AnyTask::wait(local, &scope.latch);
            }
            conclude(result, &scope)
        }
    }
}

impl Pool {
    /// A scope of this pool, whose body runs on the calling thread.
    #[inline]
    pub fn scope_here<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        self.with_worker(|worker: Option<&Worker<'_>>| match worker {
            Some(worker) => Active(worker.local).scope(body),
            None => self.scope_outside(body),
        })
    }

    #[inline(never)]
    fn scope_outside<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        let scope = ScopeLatch::new(Latch::new(&self.root));
        // It stays off every stack, and so never holds a task.
        let any_remote = self.registry.remote(0).expect("a pool has a worker");
        let frame = ScopeFrame::new(ptr::from_ref(any_remote).cast(), ptr::null(), &scope);
        // SAFETY: nothing unwinds before the latch is open.
        unsafe {
            let result = Scope::of_frame(&frame).begin(body);
            self.wait_outside(&scope.latch);
            conclude(result, &scope)
        }
    }

    /// Runs `task` on each thread, which passes its index. The panic of the lowest index wins.
    pub fn broadcast<R: Send>(&self, task: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let slots = Vec::from_iter(iter::repeat_with(Mutex::default).take(self.size()));
        let run = |index: usize| *slots[index].lock() = Some(unwind::catch(|| task(index)));
        self.scope_here(|scope| self.push_to_each(|index| scope.job(move |_| run(index))));
        let outcomes = slots.iter().filter_map(|slot| slot.lock().take());
        outcomes.collect::<Result<_, _>>().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
