//! Decides whether a thread outside the pool spins for a result before it sleeps.
//!
//! A spin that succeeds saves a wake-up. One that fails may have kept a worker from the CPU for all
//! its length. So the thread then sits out some waits.

use std::cell::Cell;

use super::current;
use super::tuning::SPIN_FOR_RESULT;
use crate::sys::{self, clock::Nanos};

/// Waits in a row without a spin. Failed spins then cost each wait about a microsecond.
const MOST_SKIPPED: u8 = 31;

/// The waits that a thread sits out. Each failure doubles their number, and each success halves it.
pub(crate) struct Skips {
    after_failure: Cell<u8>,
    left: Cell<u8>,
}

impl Skips {
    pub(crate) const fn new() -> Skips {
        Skips { after_failure: Cell::new(0), left: Cell::new(0) }
    }

    /// Counts a wait, and says whether to spin in it.
    pub(crate) fn is_spin_due(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) == 0
    }

    pub(crate) fn note_spin(&self, has_succeeded: bool) {
        let skips = self.after_failure.get();
        if has_succeeded {
            self.after_failure.set(skips / 2);
        } else {
            self.after_failure.set(MOST_SKIPPED.min(2 * skips + 1));
            self.left.set(skips);
        }
    }
}

sys::local!(
    static SKIPS: Skips = Skips::new();
);

/// Calls `spin` with its budget, if that is likely to pay. It says whether the result came.
pub(crate) fn spin_for_result(spin: impl FnOnce(Nanos) -> bool) {
    if sys::SPINS && current::locals().next().is_none() && SKIPS.with(Skips::is_spin_due) {
        let has_succeeded = spin(SPIN_FOR_RESULT);
        SKIPS.with(|skips| skips.note_spin(has_succeeded));
    }
}
