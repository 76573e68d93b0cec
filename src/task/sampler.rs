//! Chooses the tasks whose times are measured: all of them, until the clock's cost would show.

use crate::sys::Hint;
use crate::sys::clock::{self, Nanos};

/// If this many tasks come within `BURST_TIME`, only one in `SPARSE` is timed from then on.
/// That is 125,000 a second, where timing all would take 2% of a core.
const BURST_TASKS: u64 = 1024;
const BURST_TIME: Nanos = 8_000_000;
const SPARSE: u64 = 256;

/// When a task was accepted, and how many tasks its times stand for.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) accepted_at: Nanos,
    pub(super) weight: u64,
}

#[derive(Default)]
pub(super) struct Sampler {
    /// A task is timed if its number has none of these bits.
    skip_mask: Hint,
    /// When the last task was timed, if they are sparse, or else when the last burst began.
    mark: Hint,
}

impl Sampler {
    #[inline]
    pub(super) fn sample(&self, number: u64) -> Option<Sample> {
        let mask = self.skip_mask.get();
        (number & mask == 0).then(|| self.take(number, mask + 1, clock::now()))
    }

    /// Whether tasks come so fast that only a few are timed.
    #[inline]
    pub(super) fn is_flooded(&self) -> bool {
        self.skip_mask.get() != 0
    }

    #[inline(never)]
    fn take(&self, number: u64, weight: u64, now: Nanos) -> Sample {
        let span = if weight == 1 { BURST_TASKS } else { SPARSE };
        if number.is_multiple_of(span) {
            let elapsed = now.saturating_sub(self.mark.get());
            let is_fast = number > 0 && elapsed < BURST_TIME / BURST_TASKS * span;
            self.mark.set(now);
            if is_fast != (weight > 1) {
                self.skip_mask.set(if is_fast { SPARSE - 1 } else { 0 });
            }
        }
        Sample { accepted_at: now, weight }
    }
}
