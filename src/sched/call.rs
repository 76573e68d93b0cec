//! Borrowed closures that only workers may run: `Pool::run`, and the calls of a shallow caller.

use std::{iter, panic, ptr};

use super::fork::deque::{End, Fork};
use super::fork::frame::Join;
use super::fork::latch::Latch;
use super::idle::counts::Work;
use super::result_spin::spin_for_result;
use super::tuning::PATIENCE;
use super::wait::Waiter;
use super::{Local, Registry, current, enter, pause};
use crate::sys::clock;

pub(crate) fn run<R: Send>(registry: &Registry, f: impl FnOnce() -> R + Send) -> R {
    hand_over(registry, registry.may_await_caller(), f)
}

/// Has a worker run `f` for a caller with too little stack. Like a caller, that worker goes beyond
/// the pool's size if it must. A pool that has no threads leaves `f` to the caller after all.
#[cold]
pub(crate) fn stand_in<R: Send>(registry: &Registry, f: impl FnOnce(&Local) -> R + Send) -> R {
    /// Compiled once, and not for each join and loop of a program.
    fn untyped(registry: &Registry, f: &mut (dyn FnMut(&Local) + Send)) {
        let on_any_local = || match current::local() {
            Some(local) => f(local),
            None => enter::visit(registry, f),
        };
        #[cfg(feature = "tracing")]
        let on_any_local = crate::trace::span::carry(on_any_local);
        hand_over(registry, true, on_any_local);
    }
    let (mut f, mut result) = (Some(f), None);
    untyped(registry, &mut |local| result = f.take().map(|f| f(local)));
    result.expect("the call has run")
}

/// The call `is_suspect` if the pool's threads may all be blocked until it returns.
fn hand_over<R: Send>(registry: &Registry, is_suspect: bool, f: impl FnOnce() -> R + Send) -> R {
    let mut context = current::child_context();
    (context.workers_only, context.job_of) = (true, registry.id());
    if current::home_in(registry).is_some() {
        return enter::switch(registry, &mut context, f);
    }
    (context.pool, context.call) = (registry.id(), 0);
    let call = Join::new(f, ptr::null(), &context);
    // SAFETY: `await_call` returns only once the call has run or is this thread's again.
    unsafe {
        if await_call(registry, Fork::of_join(call.head()), &(*call.head()).latch, is_suspect) {
            call.take_outcome().unwrap_or_else(|payload| panic::resume_unwind(payload))
        } else {
            enter::install(registry, call.take_closure())
        }
    }
}

/// Has a worker run `call`. False if the pool has no threads left.
fn await_call(registry: &Registry, call: Fork, latch: &Latch, mut is_suspect: bool) -> bool {
    let (calls, is_ours) = (&registry.awaited.calls, |call: &Fork| call.is_join_of(latch));
    registry.reserve_cpu();
    calls.push_newest(iter::once(call));
    registry.notify_waiters(current::context());
    if !registry.notify(Work::Awaited, registry.permits.counts())
        && calls.take_if(End::Newest, is_ours).is_some()
    {
        return false;
    }
    pause::request(registry, current::context().priority);
    let mut waiter = Waiter::new(registry, latch);
    spin_for_result(|budget| registry.spin(budget, |_| latch.is_open().then_some(())).is_some());
    if !latch.is_open() {
        registry.release_cpu();
    }
    while !latch.is_open() {
        waiter.deadline = is_suspect.then(|| clock::now() + PATIENCE);
        waiter.help_until_deadline();
        is_suspect &= !latch.is_open() && calls.any(is_ours);
        if is_suspect {
            registry.awaited.set_overdue();
            registry.wake(Work::Awaited, |_| true);
        }
    }
    true
}
