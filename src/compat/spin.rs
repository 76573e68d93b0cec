//! Polling, for a pool whose callers do not work: with them, there are more threads than CPUs.

use crate::sched::tuning::SPIN_AFTER_WAKE;
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, thread};

/// Calls `look`, with the time, until it finds something or `budget` is spent.
#[inline]
pub(super) fn spin<T>(budget: Nanos, mut look: impl FnMut(Nanos) -> Option<T>) -> Option<T> {
    let start = clock::now();
    let mut now = start;
    while sys::SPINS && now - start < budget {
        if let Some(found) = look(now) {
            return Some(found);
        }
        // The thread that it waits for may need this CPU.
        if now - start > SPIN_AFTER_WAKE / 2 {
            thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
        now = clock::now();
    }
    None
}
