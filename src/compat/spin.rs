//! Polling, for a pool whose callers do not work: with them, there are more threads than CPUs.

use crate::sys::clock::{self, Nanos};
use crate::sys::{self, thread};

/// The time in which a thread that has a CPU answers another: that of moving a few cache lines.
pub(super) const HAND_OVER: Nanos = 1_500;

/// Calls `look`, with the time, until it finds something or `budget` is spent. After `greed` it
/// yields between looks, as the thread that it waits for may need this CPU.
#[inline]
pub(super) fn spin<T>(
    budget: Nanos,
    greed: Nanos,
    mut look: impl FnMut(Nanos) -> Option<T>,
) -> Option<T> {
    let start = clock::now();
    let mut now = start;
    while sys::SPINS && now - start < budget {
        if let Some(found) = look(now) {
            return Some(found);
        }
        if now - start >= greed {
            thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
        now = clock::now();
    }
    None
}
