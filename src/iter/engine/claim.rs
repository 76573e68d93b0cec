//! Settles who runs a range that is on offer.

use super::Span;
use crate::sys::Hint;
use crate::sys::atomic::AtomicU64;
use crate::sys::atomic::Ordering::Relaxed;

/// Positions that go to whoever asks first. So their owner can take some without ending the offer,
/// and knows before it waits for the fork whether that has anything to do.
///
/// Each change is one read-modify-write, so no position is handed out twice. All are Relaxed, as
/// the items and the results travel with the fork.
pub(super) struct Claim {
    start: AtomicU64,
    end: u64,
    /// Set once a thief is through with what it took.
    pub(super) is_done: Hint,
}

impl Claim {
    #[inline]
    pub(super) fn new(Span { start, end }: Span) -> Claim {
        Claim { start: AtomicU64::new(start), end, is_done: Hint::default() }
    }

    /// Takes all that is left, if anything.
    #[inline]
    pub(super) fn take_all(&self) -> Option<Span> {
        Some(self.start.swap(self.end, Relaxed)..self.end).filter(|span| !span.is_empty())
    }

    /// Takes `front`, if that is the front of what is left, and not all of it.
    #[inline]
    pub(super) fn take(&self, front: &Span) -> bool {
        (front.start..self.end).contains(&front.end)
            && self.start.compare_exchange(front.start, front.end, Relaxed, Relaxed).is_ok()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.start.load(Relaxed) == self.end
    }
}
