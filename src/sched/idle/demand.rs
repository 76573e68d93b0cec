//! Wakes a cold pool for work whose size is known.
//!
//! A searcher wakes others only once it has found work. Short loops end before it can, so a wide
//! pool would take many of them to get up. This is all a hint: no wake-up depends on it.

use super::counts::Work;
use super::permits::Permits;
use crate::sched::tuning::{WAKE_BATCH, WORK_PER_WAKE};
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint};

/// How many more sleepers the latest work would repay waking.
#[derive(Default)]
pub(crate) struct Demand(CachePadded<Hint>);

impl Demand {
    /// Precedes the forking of so much work.
    pub(crate) fn raise(&self, permits: &Permits, work: Nanos) {
        let counts = permits.counts();
        if counts.has_room(Work::Fork) {
            let wanted = (work / WORK_PER_WAKE).min(counts.size as u64);
            self.0.update(wanted.saturating_sub(counts.held() as u64));
        }
    }

    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        self.0.get() > 0
    }

    /// For a worker that has no work yet. Those that it wakes do the same.
    pub(crate) fn meet(&self, permits: &Permits) {
        // If the lock is busy, another thread is at it.
        while let wanted @ 1.. = self.0.get()
            && !permits.is_contended()
        {
            let batch = wanted.min(WAKE_BATCH);
            self.0.set(wanted - batch);
            if !permits.wake_several(batch) {
                self.0.set(0);
            }
        }
    }
}
