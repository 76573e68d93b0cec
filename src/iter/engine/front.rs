//! Keeps all the threads of a search near its front.

use super::Span;
use crate::sys::atomic::{AtomicU64, Ordering};

/// The first position that no thread has had.
///
/// Such a loop is dealt, halved and stolen like any other, but its spans are *tickets*: they only
/// say how many positions their owner must take from here. It takes a chunk's worth at a time.
pub(super) struct Front(AtomicU64);

impl Front {
    #[inline]
    pub(super) fn new() -> Front {
        Front(AtomicU64::new(0))
    }

    /// There are as many tickets as positions, so each position is handed out once.
    pub(super) fn redeem(&self, tickets: Span) -> Span {
        let count = tickets.end - tickets.start;
        // Relaxed: the items and the results travel with the forks.
        let start = self.0.fetch_add(count, Ordering::Relaxed);
        start..start + count
    }
}
