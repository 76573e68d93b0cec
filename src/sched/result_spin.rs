//! Decides whether a thread outside the pool spins for a result before it sleeps.
//!
//! A spin that succeeds saves a wake-up. One that fails may have kept a worker from the CPU for all
//! its length. So the thread then sits out some waits: each failure doubles their number, and
//! each success halves it.

use std::cell::Cell;

use super::current;
use super::tuning::SPIN_FOR_RESULT;
use crate::sys::{self, clock::Nanos};

/// Waits in a row without a spin. Failed spins then cost each wait about a microsecond.
const MOST_SKIPPED: u8 = 31;

sys::local! {
    /// The waits to skip after the next failure, and how many of them are left.
    static SKIPS: Cell<(u8, u8)> = Cell::new((0, 0));
}

/// Calls `spin` with its budget, if that is likely to pay. It says whether the result came.
pub(crate) fn spin_for_result(spin: impl FnOnce(Nanos) -> bool) {
    if sys::SPINS && current::locals().next().is_none() {
        let skips = match SKIPS.with(Cell::get) {
            (penalty, left @ 1..) => (penalty, left - 1),
            (penalty, _) if spin(SPIN_FOR_RESULT) => (penalty / 2, 0),
            (penalty, _) => (MOST_SKIPPED.min(2 * penalty + 1), penalty),
        };
        SKIPS.with(|cell| cell.set(skips));
    }
}
