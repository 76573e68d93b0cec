//! How a thread from outside joins a pool for the length of one call.

use super::current::{self, Restore};
use super::{Scheduler, Seat};
use crate::raw::idle::Work;

/// Gives up a caller's seat.
struct Leave<'a>(&'a Seat);

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.place.vacate() {
            // If that makes room for pending forks, the standby sees it.
            self.0.scheduler().idle.remove_caller();
        }
    }
}

impl Scheduler {
    /// Runs `f` with this as the pool of the free functions.
    #[inline]
    pub(crate) fn install<R>(&self, f: impl FnOnce() -> R) -> R {
        let mut context = current::child_context();
        if context.pool == self.id() {
            return f();
        }
        context.pool = self.id();
        context.workers_only = false;
        let own_seat = |seat: &&Seat| seat.is_in(self);
        let seat = current::seat().filter(own_seat).or_else(|| current::home().filter(own_seat));
        if seat.is_some() {
            self.wake_waiters(self.idle.counts(), &context);
        }
        current::enter(seat, &context, f)
    }

    /// Runs `f` on a caller's seat. This is the context's pool, and the thread has no seat in it.
    #[inline]
    pub(crate) fn visit<R>(&self, f: impl FnOnce(&Seat) -> R) -> R {
        let leave = Leave(self.take_seat());
        let _restore = Restore::after(Some(leave.0), current::context_ptr());
        f(leave.0)
    }

    fn take_seat(&self) -> &Seat {
        let last = self.seats.get(current::last_seat()).filter(|seat| seat.place.claim());
        let seat = last.unwrap_or_else(|| self.find_seat());
        seat.visit.bump(1);
        seat.private.signal.disarm();
        let counts = self.idle.add_caller();
        // A waiter may sleep above this call, if it comes from a task of this pool by way of another.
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
