//! Counts and times the items that a stream pulls from its source.

use std::mem;

use super::pipe::Pipe;
use super::run::{LAP, RUN_SPAN};
use crate::sys::clock::{self, Nanos};

/// Items are *sparse* if they come so many times their own time apart. Another thread could then
/// gain 6% at most, and would have to be woken or to spin for each.
const SPARSENESS: u64 = 16;

pub(super) struct Pulls {
    total: u64,
    /// The totals at which the lap began and ends, and the time at which it began.
    lap: (u64, u64, Nanos),
    /// The time for each item in the last lap, which includes the sink's.
    gap: Nanos,
    /// The time up to which an item is sparse, if they were in the last lap.
    sparse_up_to: Option<Nanos>,
}

impl Pulls {
    pub(super) fn new() -> Pulls {
        Pulls { total: 0, lap: (0, 1, clock::now()), gap: 0, sparse_up_to: None }
    }

    #[inline]
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    /// Whether the caller should run each item itself. One slow item ends that.
    #[inline]
    pub(super) fn are_sparse(&self, pipe: &Pipe<'_>) -> bool {
        self.sparse_up_to.is_some_and(|time| pipe.item_time() <= time)
    }

    /// Counts an item. True if the source has turned too slow for the window.
    #[inline(always)]
    pub(super) fn count(&mut self, pipe: &Pipe<'_>) -> bool {
        self.total += 1;
        self.total == self.lap.1 && self.end_lap(pipe)
    }

    fn end_lap(&mut self, pipe: &Pipe<'_>) -> bool {
        // The first laps are short, so that a trickle is known for one after a few items.
        let (now, next_end) = (clock::now(), self.total + self.total.min(LAP));
        let (first, _, began) = mem::replace(&mut self.lap, (self.total, next_end, now));
        let (items, time) = (self.total - first, now - began);
        // The lesser of two laps, as one may have met a pause.
        let gap = mem::replace(&mut self.gap, time / items).min(self.gap);
        // Items that take longer than a wake-up are never sparse, nor are those of unknown time.
        let most = (gap / SPARSENESS).min(RUN_SPAN / 4);
        self.sparse_up_to = (pipe.item_time() <= most).then_some(most);
        pipe.brake.charge(items, time)
    }

    /// Takes a wait that has ended out of the source's time.
    #[inline]
    pub(super) fn leave_out(&mut self, wait: Nanos) {
        self.lap.2 += wait;
    }
}
