//! Counts the pieces of a join or scope that have left their thread's private stack.

use crate::sched::fork::context::Context;
use crate::sys::atomic::{AtomicUsize, Ordering};

/// Set while the one thread that waits for the latch may be asleep.
const ASLEEP: usize = 1;
/// Set for good once a join has left its private stack.
const SHARED: usize = 2;
const ONE: usize = 4;

/// Open when its count is zero. The waiter may free it the moment that it sees so.
pub(crate) struct Latch {
    state: AtomicUsize,
    /// The context in which the join or scope began.
    pub(crate) context: *const Context,
}

impl Latch {
    #[inline(always)]
    pub(crate) fn new(context: *const Context) -> Latch {
        Latch { state: AtomicUsize::new(0), context }
    }

    /// Counts the one piece of a join, which is about to be published.
    pub(crate) fn mark_shared(&self) {
        // Relaxed: as in `add`.
        self.state.store(ONE | SHARED, Ordering::Relaxed);
    }

    /// For a join's owner. If it misses a rescuer's mark, it finds its signal raised.
    #[inline(always)]
    pub(crate) fn is_marked_shared(&self) -> bool {
        // Relaxed: the owner goes on to take its stack's lock, or made the mark itself.
        self.state.load(Ordering::Relaxed) != 0
    }

    /// Counts one more piece. The caller is the waiter, or keeps the latch closed meanwhile.
    pub(crate) fn add(&self) {
        // Relaxed: the piece is published afterwards, and that orders this before its `finish`.
        self.state.fetch_add(ONE, Ordering::Relaxed);
    }

    /// Counts a piece as done, and says whether the waiter must be woken.
    ///
    /// # Safety
    /// The caller holds a count, and touches neither the latch nor its frame afterwards.
    #[must_use]
    pub(crate) unsafe fn finish(this: *const Latch) -> bool {
        // Release: pairs with the Acquire in `is_open`, which shows the piece's writes to the
        // waiter.
        // SAFETY: the count keeps the latch alive up to this operation.
        unsafe { (*this).state.fetch_sub(ONE, Ordering::Release) & !SHARED == ONE | ASLEEP }
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        // Acquire: pairs with the Release in `finish`.
        self.state.load(Ordering::Acquire) < ONE
    }

    /// Asks the last `finish` for a wake-up. The waiter checks `is_open` again before it sleeps.
    pub(crate) fn expect_wake(&self) {
        // Relaxed: one word holds flag and count, so either `finish` sees the flag or the
        // waiter sees zero.
        self.state.fetch_or(ASLEEP, Ordering::Relaxed);
    }

    pub(crate) fn cancel_wake(&self) {
        // Relaxed: a stale flag only costs a needless wake-up.
        self.state.fetch_and(!ASLEEP, Ordering::Relaxed);
    }
}
