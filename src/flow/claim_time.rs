//! How long claims take, and so whether their producer should run them too.
//!
//! While it runs one, nothing is produced, and the threads that finish go idle. The longer the
//! claims and the more threads, the more that costs.

use crate::flow::helpers::Helpers;
use crate::sched::{Condition, Producer};
use crate::sys::Hint;
use crate::sys::clock::Nanos;

/// From this length the producer sleeps and leaves its place to a worker, at the price of a wake-up
/// of about 20 µs for each claim. The second applies from three threads on, as the one claim that
/// is queued can then no longer keep the others busy.
const LONG_FOR_TWO: Nanos = 250_000;
const LONG: Nanos = 80_000;

/// Helpers from which the producer does better to wait for them, even if nobody takes its place.
/// Each would idle for a quarter to a half of a claim that it ran.
const MANY_HELPERS: usize = 4;

/// The producer leaves a long claim to the workers for one in this many parts of the usual time,
/// and then runs it itself. That bounds the loss when no worker is free.
const PATIENCE_DIVISOR: u64 = 4;

/// Each claim's time counts for one part in this many of the usual time.
const SMOOTHING: u64 = 8;

#[derive(Default)]
pub(super) struct ClaimTime {
    /// A moving average of nanoseconds, and 0 before the first.
    usual: Hint,
}

impl ClaimTime {
    pub(super) fn get(&self) -> Nanos {
        self.usual.get()
    }

    pub(super) fn record(&self, time: Nanos) {
        let usual = Some(self.get()).filter(|&usual| usual > 0).unwrap_or(time);
        self.usual.set((usual * (SMOOTHING - 1) + time) / SMOOTHING);
    }

    /// Gives the helpers some time to finish `condition`, if they would miss the producer. `queued`
    /// claims are waiting for them.
    pub(super) fn hang_back(
        &self,
        producer: &Producer<'_>,
        condition: &impl Condition,
        helpers: &Helpers,
        queued: usize,
    ) {
        if producer.is_shallow() {
            return;
        }
        let (time, present) = (self.get(), helpers.present());
        let is_long = time >= if helpers.threads > 2 { LONG } else { LONG_FOR_TWO };
        let are_many = present >= MANY_HELPERS && queued < 2 * present;
        if is_long && (are_many || helpers.threads > 1 && producer.is_caller()) {
            producer.stand_aside(condition, time / PATIENCE_DIVISOR);
        } else if are_many {
            producer.spin_for(condition, time);
        }
    }
}
