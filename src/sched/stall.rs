//! Makes up for a thread that the waiting rule keeps asleep while other forks are pending.
//!
//! A scope's owner waits without a task if thieves took them all. It may not run a stranger's fork,
//! and that may be the very one for which the running tasks are blocked.

use std::time::Duration;

use super::Seat;
use super::tuning::{DEADLOCK_PATIENCE, STALL_LIMIT};
use crate::sys::clock::{self, Nanos};
use crate::sys::process;

/// The process counts as blocked while it gets less than one part in this many of a CPU.
const BLOCKED_SHARE: u64 = 10;

impl Seat {
    /// Sleeps until the bed is unparked.
    pub(super) fn park_as_waiter(&self) {
        let (idle, mut nap) = (&self.scheduler().idle, STALL_LIMIT);
        let (mut has_lent, mut blocked_since) = (false, None);
        while !self.bed.parker.park(Some(Duration::from_nanos(nap))) {
            nap = (2 * nap).min(DEADLOCK_PATIENCE);
            let counts = idle.counts();
            if !self.are_forks_stuck() {
                blocked_since = None;
            } else if counts.awake() >= idle.size() {
                self.break_deadlock(&mut blocked_since);
            } else if !has_lent && !self.place.is_lent() {
                // A caller keeps a worker asleep, who can have this thread's place.
                has_lent = true;
                idle.remove_caller();
                self.scheduler().wake_for_leftovers(idle.counts_after_publishing());
            }
        }
        if has_lent {
            idle.add_caller();
        }
    }

    fn are_forks_stuck(&self) -> bool {
        let (scheduler, counts) = (self.scheduler(), self.scheduler().idle.counts());
        // In rayon's place, waiters give way instead: see `duties`.
        if scheduler.settings.has_roles || counts.searching() > 0 || counts.has_room() {
            return false;
        }
        scheduler.sweep();
        scheduler.has_shared_forks()
    }

    /// Starts a stand-in, but only if nothing computes, as its index is beyond the pool's size.
    /// `since` is the time and the CPU time at which that was first suspected.
    fn break_deadlock(&self, since: &mut Option<(Nanos, Nanos)>) {
        let (scheduler, now) = (self.scheduler(), clock::now());
        let Some(used) = process::cpu_time() else { return };
        let (then, used_then) = *since.get_or_insert((now, used));
        if now - then < DEADLOCK_PATIENCE {
            return;
        }
        *since = Some((now, used));
        if (used - used_then) * BLOCKED_SHARE < now - then {
            let most = scheduler.idle.size() + scheduler.idle.counts().waiters();
            scheduler
                .idle
                .hire_stand_in(|workers| workers < most, |index| scheduler.start_worker(index));
        }
    }
}
