//! A worker's sleep.

use std::time::Duration;

use super::timeline::Activity;
use super::tuning::{FIRST_NAP, LONGEST_NAP, MOST_RETIRED};
use super::{Spot, Worker};
use crate::sched::idle::bed::Rest;
use crate::sched::idle::counts::Work;
use crate::sys::{self, clock, cpu};

impl Worker<'_> {
    /// Returns as a searcher again, or false if the worker is dismissed.
    pub(super) fn sleep(&self) -> bool {
        let (registry, bed) = (self.registry, &self.seat.bed);
        self.desk.shrink(&registry.retired);
        let counts = registry.idle.lie_down(bed);
        // A resize since the last look found this worker in no bed, and so could not wake it.
        self.is_wanted();
        let has_forks = || {
            registry.sweep();
            registry.has_shared_forks()
        };
        if self.seat.has_mail() {
            registry.idle.get_up(bed);
        }
        if counts.searching() > 0 {
            // The last of them takes the last look.
        } else if bed.rest() == Rest::Dismissed {
            registry.wake(Work::Job);
            registry.close_if_done();
        } else if registry.has_jobs() || (counts.has_room() && has_forks()) {
            // After the pool has shrunk, the workers that are still up may be all that it allows.
            if counts.awake() < registry.idle.size() && !registry.idle.get_up(bed) {
                // The bed may be lent.
                registry.wake(Work::Job);
            }
        } else if counts.awake() == 0 {
            // Only now can no worker be in a steal, which would hold them all back.
            let retired = registry.retired.get();
            if retired > 0 {
                registry.retired.set(0);
                sys::free_retired_buffers(retired.min(MOST_RETIRED));
            }
            registry.close_if_done();
        }
        match self.spot.get() {
            Spot::Home(cpu) if bed.rest() != Rest::Woken => cpu::pinned_during(cpu, || self.rest()),
            _ => self.rest(),
        }
    }

    fn rest(&self) -> bool {
        let (registry, bed) = (self.registry, &self.seat.bed);
        let (mut nap, mut next_watch) = (FIRST_NAP, None);
        let spare = registry.settings.expiry.filter(|&(keep, _)| registry.idle.workers() > keep);
        let mut expiry = spare.map(|(keep, after)| (keep, clock::now().saturating_add(after)));
        loop {
            let due = match bed.rest() {
                Rest::Woken => return true,
                Rest::Dismissed => return false,
                Rest::Asleep => {
                    self.seat.serve_borrower();
                    if let Some((keep, _)) = expiry.take_if(|(_, due)| clock::now() >= *due) {
                        registry.idle.expire(bed, keep);
                        continue;
                    }
                    expiry.map(|(_, due)| due)
                }
                Rest::Standby => {
                    let now = clock::now();
                    if next_watch.is_none_or(|due| now >= due) {
                        registry.lend_unused_places(now);
                        // Beside a searcher, the room is likely a gap between two calls. This
                        // worker may share the caller's CPU, and would then crowd out one that does
                        // not.
                        let counts = registry.idle.counts();
                        if next_watch.is_some() && counts.has_room() && counts.searching() == 0 {
                            registry.idle.get_up(bed);
                            continue;
                        }
                        next_watch = Some(now + nap);
                        nap = LONGEST_NAP.min(2 * nap);
                    }
                    next_watch
                }
            };
            self.seat.parks.bump(1);
            let _parked = self.seat.doing(Activity::Park);
            bed.parker.park(due.map(|due| Duration::from_nanos(due.saturating_sub(clock::now()))));
        }
    }
}
