//! Tells sleeping threads about new work and finished latches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Registry;
use crate::sched::fork::context::Context;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::bed::Bed;
use crate::sched::idle::counts::{Counts, Work};
use crate::sys::Mutex;

/// The threads that may be asleep on a latch, by its address.
#[derive(Default)]
pub(super) struct Waiters(Mutex<BTreeMap<usize, Waiter>>);

struct Waiter {
    bed: Arc<Bed>,
    /// Whether new work under the latch should wake it. Cleared once it has.
    wants_work: bool,
    /// Whether its last look has found nothing.
    is_parked: bool,
}

impl Waiter {
    fn sleeps(&self) -> bool {
        self.wants_work && self.is_parked
    }

    /// The bed to unpark.
    fn rouse(&mut self) -> Arc<Bed> {
        self.wants_work = false;
        Arc::clone(&self.bed)
    }
}

impl Waiters {
    pub(super) fn insert(&self, latch: &Latch, bed: &Arc<Bed>, wants_work: bool) {
        let waiter = Waiter { bed: Arc::clone(bed), wants_work, is_parked: false };
        self.0.lock().insert(std::ptr::from_ref(latch).addr(), waiter);
    }

    pub(super) fn remove(&self, latch: &Latch) {
        self.0.lock().remove(&std::ptr::from_ref(latch).addr());
    }

    /// Notes that the waiter for `latch` has nothing to do, and says how many have not.
    pub(super) fn mark_parked(&self, latch: &Latch) -> usize {
        let mut waiters = self.0.lock();
        waiters
            .entry(std::ptr::from_ref(latch).addr())
            .and_modify(|waiter| waiter.is_parked = true);
        waiters.values().filter(|waiter| waiter.sleeps()).count()
    }

    /// Wakes one waiter, if at least `count` have nothing to do.
    #[cold]
    pub(super) fn wake_one_if_parked(&self, count: usize) {
        let mut waiters = self.0.lock();
        if let Some(waiter) = waiters.values_mut().filter(|waiter| waiter.sleeps()).nth(count - 1) {
            waiter.rouse().parker.unpark();
        }
    }

    /// Wakes every thread that waits for the task in `context`. Each of them then finds work,
    /// or arms the seats again.
    #[cold]
    fn wake_above(&self, context: &Context) {
        let mut beds = Vec::new();
        let mut waiters = self.0.lock();
        for latch in context.latches() {
            if let Some(waiter) = waiters.get_mut(&latch.addr())
                && waiter.wants_work
            {
                beds.push(waiter.rouse());
            }
        }
        drop(waiters);
        beds.iter().for_each(|bed| bed.parker.unpark());
    }
}

impl Registry {
    /// Follows the sharing of forks that were made in or above `context`.
    pub(super) fn announce_forks(&self, context: &Context) {
        let counts = self.idle.counts_after_publishing();
        self.wake_waiters(counts, context);
        if counts.needs_wake(Work::Fork) {
            self.wake(Work::Fork);
        }
    }

    /// Wakes a worker if there may be work that nobody was woken for. `counts` follow a fence.
    pub(crate) fn wake_for_leftovers(&self, counts: Counts) {
        if counts.needs_wake(Work::Job) && self.has_jobs() {
            self.wake(Work::Job);
        } else if counts.needs_wake(Work::Fork) && self.may_have_forks() {
            self.wake(Work::Fork);
        }
    }

    /// For a worker that was woken and found a fork: wakes a second successor, so that a wide pool
    /// wakes as a tree and not as a chain.
    pub(super) fn fan_out(&self) {
        if self.idle.counts().needs_wake(Work::Plenty) && self.may_have_forks() {
            self.wake(Work::Plenty);
        }
    }

    /// Follows the sharing of a fork of `latch`, which the caller keeps closed.
    pub(super) fn announce_fork_of(&self, latch: &Latch) {
        // SAFETY: a closed latch keeps its context alive.
        self.announce_forks(&unsafe { Context::for_task(latch) });
    }

    #[inline]
    pub(super) fn wake_waiters(&self, counts: Counts, context: &Context) {
        if counts.waiters() > 0 {
            self.waiters.wake_above(context);
        }
    }

    /// Gives up one count of `latch`.
    ///
    /// # Safety
    /// As for `Latch::finish`.
    pub(super) unsafe fn finish(&self, latch: *const Latch) {
        // SAFETY: the caller's promise. Afterwards the latch is only a key: if another has taken
        // its address, that one's waiter wakes for nothing.
        if unsafe { Latch::finish(latch) } {
            let bed = self.waiters.0.lock().get_mut(&latch.addr()).map(Waiter::rouse);
            if let Some(bed) = bed {
                bed.parker.unpark();
            }
        }
    }
}
