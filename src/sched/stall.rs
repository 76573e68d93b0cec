//! Makes up for a thread that the waiting rule keeps asleep while other forks are pending.
//!
//! A scope's owner waits without a task if thieves took them all. It may not run a stranger's fork,
//! and that may be the very one for which the running tasks are blocked. So another thread takes
//! its place: a worker that a caller keeps asleep, or else a *deputy*.

use std::time::Duration;

use super::Seat;
use super::tuning::{DEPUTY_DELAY, STALL_LIMIT};

impl Seat {
    /// Sleeps until the bed is unparked.
    pub(super) fn park_as_waiter(&self) {
        let registry = self.registry();
        let (idle, mut nap, mut has_lent) = (&registry.idle, STALL_LIMIT, false);
        while !self.bed.parker.park(Some(Duration::from_nanos(nap))) {
            nap = (2 * nap).min(DEPUTY_DELAY);
            if !self.are_forks_stuck() {
                continue;
            }
            if idle.counts().awake() < idle.size() {
                if !has_lent && !self.place.is_lent() {
                    has_lent = true;
                    idle.remove_caller();
                    registry.wake_for_leftovers(idle.counts_after_publishing());
                }
            } else if let Some(desk) = self.desk.as_ref().filter(|_| nap == DEPUTY_DELAY) {
                // A caller needs none: every worker is up, and so runs a task or gets here too.
                registry.relieve_waiter(desk.index);
            }
        }
        if has_lent {
            idle.add_caller();
        }
    }

    fn are_forks_stuck(&self) -> bool {
        let (registry, counts) = (self.registry(), self.registry().idle.counts());
        // In rayon's place, waiters give way instead: see `duties`.
        if registry.settings.has_roles || counts.searching() > 0 || counts.has_room() {
            return false;
        }
        registry.sweep();
        registry.has_shared_forks()
    }
}
