//! Counts the forks of a join or scope that have left their thread's private stack.

use super::context::Context;
use crate::sys::atomic::{AtomicU64, Ordering};

/// Set while the one thread that waits for the latch may be asleep.
const ASLEEP: u64 = 1;
/// Set for good once a join has left its private stack.
const PUBLISHED: u64 = 2;
/// Set while the waiter sleeps, and has yet to hear of new forks under the latch.
const WANTS_WORK: u64 = 4;
const ONE: u64 = 8;
/// The bits from here up hold one more than the id of the latest thief.
const THIEF: u64 = 1 << 40;

/// Open when its count is zero. The waiter may free it the moment that it sees so.
pub(crate) struct Latch {
    state: AtomicU64,
    /// The context in which the join or scope began.
    pub(crate) context: *const Context,
}

// SAFETY: the context does not change, and outlives the latch.
unsafe impl Sync for Latch {}

impl Latch {
    #[inline(always)]
    pub(crate) fn new(context: *const Context) -> Latch {
        Latch { state: AtomicU64::new(0), context }
    }

    /// Counts the one fork of a join, which is about to be published.
    pub(crate) fn mark_published(&self) {
        // Relaxed: as in `add`.
        self.state.store(ONE | PUBLISHED, Ordering::Relaxed);
    }

    /// For a join's owner. If it misses a rescuer's mark, it finds its signal raised.
    #[inline(always)]
    pub(crate) fn is_published(&self) -> bool {
        // Relaxed: the owner goes on to take its stack's lock, or made the mark itself.
        self.state.load(Ordering::Relaxed) != 0
    }

    /// Counts one more fork. The caller is the waiter, or keeps the latch closed meanwhile.
    pub(crate) fn add(&self) {
        // Relaxed: the fork is published afterwards, and that orders this before its `finish`.
        self.state.fetch_add(ONE, Ordering::Relaxed);
    }

    /// Counts a fork as done, and says whether the waiter must be woken.
    ///
    /// # Safety
    /// The caller holds a count, and touches neither the latch nor its frame afterwards.
    #[must_use]
    pub(crate) unsafe fn finish(this: *const Latch) -> bool {
        // Release: pairs with the Acquire in `is_open`, which shows the fork's writes to the
        // waiter.
        // SAFETY: the count keeps the latch alive up to this operation.
        let before = unsafe { (*this).state.fetch_sub(ONE, Ordering::Release) };
        before & ASLEEP != 0 && before % THIEF < 2 * ONE
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        // Acquire: pairs with the Release in `finish`.
        self.state.load(Ordering::Acquire) % THIEF < ONE
    }

    pub(crate) fn counts_one(&self) -> bool {
        // Acquire: pairs with the Release in `finish`, the last use by any other holder.
        self.state.load(Ordering::Acquire) % THIEF / ONE == 1
    }

    /// Asks the last `finish` for a wake-up. The waiter looks at the latch again before it sleeps.
    pub(crate) fn expect_wake(&self) {
        // Acquire: pairs with the Release in `finish`. One word holds flag and count, so either
        // `finish` sees the flag, or the waiter sees the latch open.
        self.state.fetch_or(ASLEEP, Ordering::Acquire);
    }

    pub(crate) fn cancel_wake(&self) {
        // Relaxed: a stale flag only costs a needless wake-up.
        self.state.fetch_and(!(ASLEEP | WANTS_WORK), Ordering::Relaxed);
    }

    pub(crate) fn set_wants_work(&self, wants: bool) {
        // Relaxed: the fences of publisher and sleeper order it.
        match wants {
            true => self.state.fetch_or(WANTS_WORK, Ordering::Relaxed),
            false => self.state.fetch_and(!WANTS_WORK, Ordering::Relaxed),
        };
    }

    pub(crate) fn wants_work(&self) -> bool {
        // Relaxed: see `set_wants_work`.
        self.state.load(Ordering::Relaxed) & WANTS_WORK != 0
    }

    /// Tells the waiter where to look for work first. The caller holds a count.
    pub(crate) fn set_thief(&self, id: usize) {
        let update = |state| Some((state % THIEF) | (id as u64 + 1).wrapping_mul(THIEF));
        // Relaxed: a hint.
        let _ = self.state.try_update(Ordering::Relaxed, Ordering::Relaxed, update);
    }

    pub(crate) fn thief(&self) -> Option<usize> {
        // Relaxed: a hint.
        ((self.state.load(Ordering::Relaxed) / THIEF) as usize).checked_sub(1)
    }

    /// The latch's bits in a Bloom filter. See `Context::lineage`.
    pub(crate) fn fingerprint(&self) -> u64 {
        let hash = crate::sys::hash_address(std::ptr::from_ref(self).addr());
        (1 << (hash >> 58)) | (1 << ((hash >> 52) % 64))
    }
}
