//! Who holds a seat, and whether that thread counts as one of the pool's.

use crate::sys::atomic::{AtomicU8, Ordering};

const FREE: u8 = 0;
/// A caller that counts against the pool's size.
const CALLER: u8 = 1;
/// A caller that is blocked or lingers, and whose place a worker may fill.
const LENT: u8 = 2;
const WORKER: u8 = 3;

pub(crate) struct Place(AtomicU8);

impl Place {
    pub(crate) fn held_by_worker() -> Place {
        Place(AtomicU8::new(WORKER))
    }

    pub(crate) fn held_by_caller() -> Place {
        Place(AtomicU8::new(CALLER))
    }

    #[inline]
    fn is(&self, state: u8) -> bool {
        // Relaxed: a sleeper's look is ordered by the idle state, which a caller changes next.
        self.0.load(Ordering::Relaxed) == state
    }

    #[inline]
    fn change(&self, from: u8, to: u8, success: Ordering) -> bool {
        self.is(from) && self.0.compare_exchange(from, to, success, Ordering::Relaxed).is_ok()
    }

    /// Makes the calling thread the owner of a free seat.
    #[inline]
    pub(crate) fn claim(&self) -> bool {
        // Acquire: pairs with the Release in `vacate`, and hands over the seat's owner-only state.
        self.change(FREE, CALLER, Ordering::Acquire)
    }

    /// Frees a caller's seat, and says whether the caller still counted.
    #[inline]
    pub(crate) fn vacate(&self) -> bool {
        // Release: pairs with the Acquire in `claim`.
        self.0.swap(FREE, Ordering::Release) == CALLER
    }

    /// Stops counting the caller. True if this call did it.
    pub(crate) fn lend(&self) -> bool {
        // Relaxed: it decides only who adjusts the count.
        self.change(CALLER, LENT, Ordering::Relaxed)
    }

    /// Counts the caller again. True if it was lent.
    #[inline]
    pub(crate) fn take_back(&self) -> bool {
        // Relaxed: as in `lend`.
        self.change(LENT, CALLER, Ordering::Relaxed)
    }

    pub(crate) fn is_free(&self) -> bool {
        self.is(FREE)
    }

    #[inline]
    pub(crate) fn is_lent(&self) -> bool {
        self.is(LENT)
    }

    pub(crate) fn is_counted_caller(&self) -> bool {
        self.is(CALLER)
    }
}
