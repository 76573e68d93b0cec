//! A thread that wants the result of one task of a scope: it runs the task, or waits for it.
//!
//! The waiting rule holds. A joiner runs the task and what that forks, but not what it spawns into
//! the scope, as the result does not wait for those.

use std::mem::DropGuard;
use std::ptr;
use std::sync::Arc;

use super::fork::batch::ScopeLatch;
use super::fork::context::Context;
use super::fork::latch::Latch;
use super::fork::scope_frame::ScopeFrame;
use super::idle::suspend::{self, Lend, Sleeper};
use super::wait::Waiter;
use super::{Host, Local, Registry, call, current, enter, pause};
use crate::sys::stack;

/// Runs `task` so that a thread in `wait` for `mark` may run its forks. The latch counts nothing.
#[inline]
pub(crate) fn run_marked<R>(local: &Local, mark: &Latch, task: impl FnOnce() -> R) -> R {
    // SAFETY: the current context and the latch outlive this call.
    local.work_in(&unsafe { Context::marked(current::context_ptr(), mark) }, task)
}

/// Waits for a task that another thread runs under `mark`, until that `is_done`. It must wake the
/// `sleeper` then, if that has been asked for.
#[cold]
pub(crate) fn wait(mark: &Latch, is_done: &dyn Fn() -> bool, sleeper: &dyn Fn() -> Arc<Sleeper>) {
    let Some(local) = current::local() else {
        while let sleeper = sleeper()
            && !is_done()
        {
            sleeper.sleep(Lend::If(&|_| true), None);
        }
        return;
    };
    let _working = OutOfBody::begin(local);
    let (mut waiter, mut has_helped) = (Waiter::new(local.registry(), mark), false);
    while !is_done() {
        local.publish_if_any();
        pause::point();
        // Until it has run one of the task's forks, the thread's deque has only others.
        let own = has_helped.then(|| local.take_own(|fork| waiter.may_run(local, fork))).flatten();
        let own = own.map(|fork| (local, fork.into()));
        if let Some(found) = own.or_else(|| waiter.search(Some(local), is_done, sleeper)) {
            waiter.execute(found, || false);
            has_helped = true;
        }
    }
}

/// Keeps a caller's place in the pool while it works in the middle of a scope's body.
struct OutOfBody<'a>(&'a Local);

impl OutOfBody<'_> {
    #[inline(always)]
    fn begin(local: &Local) -> Option<OutOfBody<'_>> {
        (local.is_caller && local.is_in_body()).then(|| {
            local.body.bump(1);
            // The end of a body takes back a place that was lent.
            local.in_body(true, || ());
            OutOfBody(local)
        })
    }
}

impl Drop for OutOfBody<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.body.bump(1);
    }
}

/// The frame on top of the thread's private stack, if that is one of `scope`.
#[inline(always)]
pub(crate) fn top_frame(local: &Local, scope: *const ScopeLatch) -> Option<&ScopeFrame> {
    let top = local.top();
    // SAFETY: the frames of the thread's own stack outlive the running code, and one that is not a
    // join is a scope frame.
    let frame = unsafe { (!top.as_ref()?.is_join()).then(|| &*top.cast::<ScopeFrame>())? };
    (frame.scope_latch == scope).then_some(frame)
}

/// The right to run a task of a scope that has been taken out of turn. It keeps the scope running.
pub(crate) struct Joiner {
    /// Not a reference, as the scope may end once `count` is dropped.
    scope: *const ScopeLatch,
    /// For a thread that the scope would not wait for anyway.
    count: Option<Box<Count>>,
}

/// One count of a scope's latch.
struct Count {
    latch: *const Latch,
    /// Keeps the pool alive after the scope, for a thread that is not in it.
    host: Option<Arc<dyn Host>>,
}

impl Count {
    #[cold]
    fn add(latch: &Latch) -> Box<Count> {
        let registry = registry_of(latch);
        latch.add();
        let host = current::local_in(registry).is_none().then(|| registry.host()).flatten();
        Box::new(Count { latch, host })
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        // SAFETY: the count is given up once, and the pool outlives that.
        unsafe {
            let registry = registry_of(&*self.latch);
            if self.host.is_some() {
                // This thread has left the pool, and no other need come for what the task spawned.
                registry.waiters.wake(self.latch);
            }
            registry.finish(self.latch);
        }
    }
}

#[inline(always)]
fn context_of(scope: &Latch) -> &Context {
    // SAFETY: a scope begins in a context, which outlives it.
    unsafe { &*scope.context }
}

fn registry_of<'pool>(scope: &Latch) -> &'pool Registry {
    // SAFETY: a scope begins on a `Local`, which belongs to its context's pool.
    unsafe { &*context_of(scope).pool.cast() }
}

impl Joiner {
    /// # Safety
    /// The thread has one of the scope's frames.
    #[inline(always)]
    pub(crate) unsafe fn inside(scope: *const ScopeLatch) -> Joiner {
        Joiner { scope, count: None }
    }

    /// # Safety
    /// The scope cannot end during this call.
    #[inline(always)]
    pub(crate) unsafe fn new(scope: *const ScopeLatch) -> Joiner {
        // SAFETY: the caller's promise.
        let (latch, context) = (unsafe { &(*scope).latch }, current::context());
        // A context is current on one thread only, so the first is the thread of the body.
        let is_inside =
            ptr::eq(context, latch.context) || context.latches().any(|above| ptr::eq(above, latch));
        Joiner { scope, count: (!is_inside).then(|| Count::add(latch)) }
    }

    /// Runs `task` with all that a task of the scope inherits, and a frame to spawn into.
    #[inline(always)]
    pub(crate) fn run<R: Send>(self, task: impl FnOnce(&ScopeFrame) -> R + Send) -> R {
        // SAFETY: the scope waits for this thread, or for its count.
        let scope = unsafe { &*self.scope };
        let (context, wanted) = (current::context(), context_of(&scope.latch));
        let inherits = |it: &Context| (it.pool, it.watch, it.priority, it.workers_only);
        if let Some(local) = current::local()
            && self.count.is_none()
            && (ptr::eq(context, wanted) || inherits(context) == inherits(wanted))
            && !stack::is_low()
        {
            return run_here(local, scope, task);
        }
        let (mut task, mut result) = (Some(task), None);
        run_elsewhere(scope, &mut |frame| result = task.take().map(|task| task(frame)));
        result.expect("the task has run")
    }
}

#[inline(always)]
fn run_here<R>(local: &Local, scope: &ScopeLatch, task: impl FnOnce(&ScopeFrame) -> R) -> R {
    // The tasks of an outer body may need the place.
    let _working = if scope.is_nested { None } else { OutOfBody::begin(local) };
    match top_frame(local, scope) {
        Some(frame) => task(frame),
        None => in_new_frame(local, scope, task),
    }
}

/// What the task spawns is published, as the joiner may not run it.
#[inline(never)]
fn in_new_frame<R>(local: &Local, scope: &ScopeLatch, task: impl FnOnce(&ScopeFrame) -> R) -> R {
    let frame = local.scope_frame(scope);
    // On an empty stack the first spawn pushes it.
    if !local.top().is_null() {
        // SAFETY: the guard takes the frame off the stack.
        unsafe { local.private.push_scope(&frame, None) };
    }
    let _leave = DropGuard::new(&frame, |frame| {
        if frame.newest().is_some() {
            local.publish_if_any();
        }
        // SAFETY: younger frames have ended. This one is empty, so nothing runs.
        unsafe { local.drain(frame, || false) };
    });
    task(&frame)
}

/// For a joiner that is in another context or pool, or is short of stack.
#[cold]
#[inline(never)]
fn run_elsewhere(scope: &ScopeLatch, task: &mut (dyn FnMut(&ScopeFrame) + Send)) {
    let (registry, workers_only) =
        (registry_of(&scope.latch), context_of(&scope.latch).workers_only);
    let mut run = |local: &Local| {
        // SAFETY: the joiner keeps the scope running.
        let context = unsafe { local.context_for(&scope.latch) };
        local.work_in(&context, || run_here(local, scope, &mut *task));
    };
    match current::local_in(registry) {
        // Each task of a chain may join the next, so it goes on on another thread's stack.
        Some(_) if stack::is_low() && registry.permits.may_block() => {
            suspend::during(Lend::In(registry), || call::stand_in(registry, run));
        }
        Some(local) if !(workers_only && local.is_caller) => run(local),
        None if !workers_only && stack::has_left(registry.settings.stack_size) => {
            enter::visit(registry, run);
        }
        _ => call::stand_in(registry, run),
    }
}
