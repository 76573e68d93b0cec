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

/// Helpers from which the producer may do better to wait for them, even if nobody takes its place.
/// Each would idle for up to half of a claim that it ran.
const MANY_HELPERS: usize = 4;

/// What it takes to pass a claim to an idle helper: a few cache misses.
const HANDOVER: Nanos = 250;

/// The producer leaves a long claim to the workers for one in this many parts of the usual time,
/// and then runs it itself. That bounds the loss when no worker is free.
const PATIENCE_DIVISOR: u64 = 4;

/// Each claim's time counts for one part in this many of the usual time.
const SMOOTHING: u64 = 8;

#[derive(Default)]
pub(super) struct ClaimTime {
    /// A moving average of nanoseconds, and 0 before the first.
    usual: Hint,
    /// The same of how far a claim's time is from the usual.
    spread: Hint,
}

impl ClaimTime {
    pub(super) fn get(&self) -> Nanos {
        self.usual.get()
    }

    pub(super) fn record(&self, time: Nanos) {
        let usual = Some(self.get()).filter(|&usual| usual > 0).unwrap_or(time);
        let smooth = |average, new| (average * (SMOOTHING - 1) + new) / SMOOTHING;
        self.usual.set(smooth(usual, time));
        self.spread.set(smooth(self.spread.get(), time.abs_diff(usual)));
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
        // Equal claims keep the threads in step, so a helper idles only until its turn. Times lie
        // within about two spreads to either side of the usual.
        let idling = 4 * self.spread.get() + HANDOVER * present as Nanos;
        let are_many =
            present >= MANY_HELPERS && present as Nanos * idling > time && queued < 2 * present;
        if is_long && (are_many || helpers.threads > 1 && producer.is_caller()) {
            producer.stand_aside(condition, time / PATIENCE_DIVISOR);
        } else if are_many {
            producer.spin_until(|| condition.is_done(), time);
        } else if present > 1 {
            // Starting last, it finds the others' slots free when it is back.
            let is_last = || condition.is_done() || helpers.are_all_running();
            producer.spin_until(is_last, time / PATIENCE_DIVISOR);
        }
    }
}
