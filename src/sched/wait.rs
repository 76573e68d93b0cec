//! The waiting rule: a thread that waits for a latch runs only forks that the latch waits for.

use std::ptr;
use std::time::Duration;

use super::search::{Taken, steal_fork};
use super::timeline::Activity;
use super::tuning::{SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use super::{Seat, current};
use crate::sched::fork::context::Context;
use crate::sched::fork::deque::{End, Fork};
use crate::sched::fork::latch::Latch;

#[derive(PartialEq)]
pub(crate) enum Waited {
    Open,
    /// The latch's own join was still queued. The caller now holds it, and runs its closure.
    Reclaimed,
    TimedOut,
}

impl Seat {
    /// Helps until `latch` opens. Never unwinds.
    #[cold]
    #[inline(never)]
    pub(crate) fn wait(&self, latch: &Latch) -> Waited {
        self.wait_for(latch, None)
    }

    /// Like `wait`, but gives up after one sleep of at most `timeout`.
    pub(super) fn wait_for(&self, latch: &Latch, timeout: Option<Duration>) -> Waited {
        let mut budget = SPIN_AFTER_WORK;
        loop {
            // This answers a rescue, and lets others have what lies below, out of this wait's
            // reach.
            self.share_if_any();
            if latch.is_open() {
                return Waited::Open;
            }
            if self.has_mail() {
                self.do_duties(false);
                continue;
            }
            let is_due = || latch.is_open() || self.has_mail();
            let found = self.find_anywhere(latch).or_else(|| {
                self.private.signal.arm();
                let look = || {
                    if is_due() { Some(None) } else { self.find_anywhere(latch).map(Some) }
                };
                self.spin(budget, look).unwrap_or_else(|| self.sleep_on(latch, timeout, is_due))
            });
            match found {
                Some((_, Taken { fork: fork @ Fork::Join(_), .. }))
                    if ptr::eq(fork.latch(), latch) =>
                {
                    return Waited::Reclaimed;
                }
                Some((seat, taken)) => {
                    seat.execute(taken, || false);
                    budget = SPIN_AFTER_WORK;
                }
                None if timeout.is_some() && !latch.is_open() => return Waited::TimedOut,
                None => budget = SPIN_AFTER_WAKE,
            }
        }
    }

    /// This seat and, for a worker that is calling another pool, its own seat too: what it waits
    /// for may come back to its pool, and need it there.
    fn posts(&self) -> impl Iterator<Item = &Seat> {
        std::iter::once(self).chain(current::home().filter(|&home| !ptr::eq(home, self)))
    }

    /// A fork that `latch` waits for, and the seat to run it on.
    pub(super) fn find_anywhere(&self, latch: &Latch) -> Option<(&Seat, Taken<'_>)> {
        self.posts().find_map(|seat| Some((seat, seat.find(latch)?)))
    }

    pub(super) fn may_run(&self, fork: &Fork, awaited: &Latch) -> bool {
        // SAFETY: the fork is held, or is under the lock of its shelf.
        let context = unsafe { Context::for_task(fork.latch()) };
        (self.desk.is_some() || !context.workers_only)
            && context.latches().any(|latch| ptr::eq(latch, awaited))
    }

    fn find(&self, latch: &Latch) -> Option<Taken<'_>> {
        self.take_own(latch).or_else(|| self.steal_under(latch))
    }

    fn take_own(&self, latch: &Latch) -> Option<Taken<'_>> {
        if self.shared.is_empty() {
            return None;
        }
        // SAFETY: this is the owner.
        match unsafe { self.shared.pop() } {
            Some(fork) if self.may_run(&fork, latch) => return Some(fork.into()),
            Some(fork) => self.set_aside(fork),
            None => {}
        }
        self.shared.take_if(End::Newest, |fork| self.may_run(fork, latch)).map(Taken::from)
    }

    /// Returns a fork that this thread popped but may not run.
    #[cold]
    fn set_aside(&self, fork: Fork) {
        let latch: *const Latch = fork.latch();
        // SAFETY: the extra count keeps the latch closed after the fork has left this thread.
        unsafe {
            (*latch).add();
            self.shared.shelve_newest(std::iter::once(fork));
            self.registry().announce_fork_of(&*latch);
            self.registry().finish(latch);
        }
    }

    pub(super) fn steal_under(&self, latch: &Latch) -> Option<Taken<'_>> {
        let wanted = |fork: &Fork| self.may_run(fork, latch);
        let calls = &self.registry().calls;
        steal_fork(self.others(), |shared| shared.take_if(End::Oldest, wanted)).or_else(|| {
            let may_take = self.desk.is_some() && !calls.is_empty();
            may_take.then(|| calls.take_if(End::Oldest, wanted))?.map(Taken::from)
        })
    }

    /// Sleeps until the latch opens or gets new work, unless a last look finds some or `is_over`.
    pub(super) fn sleep_on(
        &self,
        latch: &Latch,
        timeout: Option<Duration>,
        is_over: impl FnOnce() -> bool,
    ) -> Option<(&Seat, Taken<'_>)> {
        let _searching = self.doing(Activity::Search);
        for registry in self.posts().map(Seat::registry) {
            registry.waiters.insert(latch, &self.bed, true);
            registry.idle.add_waiter();
            registry.sweep();
        }
        latch.expect_wake();
        let found = self.find_anywhere(latch);
        let is_idle = found.is_none() && !is_over();
        let gives_way = is_idle && self.must_give_way(latch);
        if is_idle && !gives_way {
            self.parks.bump(1);
            let _parked = self.doing(Activity::Park);
            let _stuck = current::stuck();
            match timeout {
                Some(_) => _ = self.bed.parker.park(timeout),
                None => self.park_as_waiter(),
            }
        }
        latch.cancel_wake();
        for registry in self.posts().map(Seat::registry) {
            registry.idle.remove_waiter();
            registry.waiters.remove(latch);
        }
        if gives_way {
            self.do_duties(true);
        }
        found
    }
}
