//! How a thread enters a pool: to direct calls at it, to run one, or to run a job.

use std::cell::Cell;
use std::ptr;

use super::fork::context::Context;
use super::idle::counts::Work;
use super::idle::holder::Status;
use super::{Local, Priority, Registry, current};
use crate::sys;
use crate::trace::timeline::Activity;

sys::local! {
    /// The id that this thread last had as a caller.
    static LAST_ID: Cell<usize> = Cell::new(0);
}

/// Runs `f` with this as the pool of the free functions.
#[inline]
pub(crate) fn install<R>(registry: &Registry, f: impl FnOnce() -> R) -> R {
    let mut context = current::child_context();
    if context.pool == registry.id() {
        return f();
    }
    context.workers_only = false;
    switch(registry, &mut context, f)
}

/// Runs `f` in `context`, which this moves to the pool, on any `Local` that the thread has there.
#[inline]
pub(crate) fn switch<R>(registry: &Registry, context: &mut Context, f: impl FnOnce() -> R) -> R {
    let local = current::local_in(registry);
    context.pool = registry.id();
    context.call = local.map_or(0, |local| local.call.get() as u32);
    match local {
        Some(local) => local.work_in(context, f),
        None => current::enter(None, context, f),
    }
}

/// Runs `f` as a job of this pool, which inherits no cancellation but `is_cancelled`.
#[inline(always)]
pub(crate) fn as_job<R>(
    registry: &Registry,
    priority: Priority,
    is_cancelled: &(dyn Fn() -> bool + Sync),
    f: impl FnOnce() -> R,
) -> R {
    // Still a child, as whoever waits for the calling task must hear of this thread's forks.
    let mut context = current::child_context();
    let is_usual = context.pool == registry.id() && context.priority == priority;
    let local = if is_usual { current::local() } else { current::local_in(registry) };
    context.workers_only = local.is_some_and(|local| !local.is_caller);
    (context.job_of, context.priority, context.watch) = (registry.id(), priority, ptr::null());
    if is_usual {
        return current::watching(local, &mut context, is_cancelled, f);
    }
    let _counted = registry.jobs.count_running(priority);
    switch(registry, &mut context, || {
        current::watching(local, &mut current::child_context(), is_cancelled, f)
    })
}

/// Ends a caller's visit.
struct Leave<'a>(&'a Local);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.registry().depart(self.0);
        self.0.registry().permits.remove_caller(&self.0.holder);
    }
}

/// Runs `f` as a caller. This is the context's pool, and the thread has no `Local` in it.
#[inline]
pub(crate) fn visit<R>(registry: &Registry, f: impl FnOnce(&Local) -> R) -> R {
    let local = registry.claim_caller(LAST_ID.with(Cell::get));
    LAST_ID.with(|last| last.set(local.id));
    let (counts, _leave) = (registry.permits.add_caller(), Leave(local));
    let mut context = current::child_context();
    (context.pool, context.call) = (registry.id(), local.own_call());
    local.lineage.update(context.lineage);
    local.is_fresh.set(true);
    local.is_shallow.set(false);
    // With a lineage the call comes from a fork, for which a thread of this pool may be asleep.
    if counts.needs_wake(Work::Fork) || context.lineage != 0 {
        local.signal.arm();
    }
    let _running = local.track.doing(Activity::Run);
    current::holding(local, &context, || f(local))
}

/// Like `visit`, for a thread with too little stack for the pool's tasks. Its `Local` only gives a
/// scope a deque: the thread is not counted, and to the code in `f` it is still outside the pool.
#[cold]
pub(crate) fn visit_shallow<R>(registry: &Registry, f: impl FnOnce(&Local) -> R) -> R {
    let local = registry.claim_caller(LAST_ID.with(Cell::get));
    let _leave = Leave(local);
    registry.permits.add_caller();
    registry.permits.lend_place(&local.holder, Status::Blocked);
    registry.notify_pending(false);
    local.is_shallow.set(true);
    local.signal.arm();
    let mut context = current::child_context();
    (context.pool, context.call) = (registry.id(), local.own_call());
    current::enter(None, &context, || f(local))
}
