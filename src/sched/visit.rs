//! How a thread from outside joins a pool for the length of one call.

use std::ptr;

use super::current::{self, Restore};
use super::timeline::Activity;
use super::{Registry, Seat};
use crate::sched::fork::context::Context;
use crate::sched::idle::counts::Work;

/// Gives up a caller's seat.
struct Leave<'a>(&'a Seat);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.place.vacate() {
            // If that makes room for pending forks, the standby sees it.
            self.0.registry().idle.remove_caller();
        }
    }
}

impl Registry {
    /// Runs `f` with this as the pool of the free functions.
    #[inline]
    pub(crate) fn install<R>(&self, f: impl FnOnce() -> R) -> R {
        let mut context = current::child_context();
        if context.pool == self.id() {
            return f();
        }
        context.pool = self.id();
        context.workers_only = false;
        current::enter(self.held_seat(&context), &context, f)
    }

    /// Runs `f` as a job of this pool, which inherits no cancellation but `is_cancelled`.
    #[inline(always)]
    pub(crate) fn as_job<R>(
        &self,
        is_cancelled: &(dyn Fn() -> bool + Sync),
        f: impl FnOnce() -> R,
    ) -> R {
        // Still a child, as whoever waits for the calling task must hear of this seat's forks.
        let mut context = current::child_context();
        let seat =
            if context.pool == self.id() { current::seat() } else { self.held_seat(&context) };
        context.workers_only = seat.is_some_and(|seat| seat.desk.is_some());
        (context.pool, context.job_of, context.watch) = (self.id(), self.id(), ptr::null());
        current::watching(seat, &mut context, is_cancelled, f)
    }

    /// The seat that the thread holds in this pool, to go on with in `context`.
    #[inline]
    fn held_seat<'call>(&self, context: &Context) -> Option<&'call Seat> {
        let seat = current::seat().filter(|seat| seat.is_in(self)).or_else(|| self.home())?;
        self.wake_waiters(self.idle.counts(), context);
        Some(seat)
    }

    /// Runs `f` on a caller's seat. This is the context's pool, and the thread has no seat in it.
    #[inline]
    pub(crate) fn visit<R>(&self, f: impl FnOnce(&Seat) -> R) -> R {
        let leave = Leave(self.take_seat());
        let _running = leave.0.doing(Activity::Run);
        let _restore = Restore::after(Some(leave.0), current::context_ptr());
        f(leave.0)
    }

    fn take_seat(&self) -> &Seat {
        let last = self.seats.get(current::last_seat()).filter(|seat| seat.place.claim());
        let seat = last.unwrap_or_else(|| self.find_seat());
        seat.visit.bump(1);
        seat.private.signal.disarm();
        let counts = self.idle.add_caller();
        // A waiter may sleep above this call, if it comes from a task of this pool by way of
        // another.
        let may_be_awaited = counts.waiters() > 0 && !current::context_ptr().is_null();
        if counts.needs_wake(Work::Fork) || may_be_awaited {
            seat.private.signal.arm();
        }
        seat
    }

    #[cold]
    fn find_seat(&self) -> &Seat {
        let free = self.seats.iter().find(|seat| seat.place.claim());
        let seat = free.unwrap_or_else(|| self.seats.push(|index| Seat::new(self, index, None)));
        current::set_last_seat(seat.index);
        seat
    }
}
