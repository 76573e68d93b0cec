//! The state of one submitted task: who gives it its fate, and who frees it.

use crate::sys::atomic::{AtomicUsize, Ordering, fence};
use crate::sys::thread;

/// Someone has won the right to resolve the task.
const CLAIMED: usize = 1;
/// The claimer is not the queue, and still needs the pool that the queue's entry keeps alive.
const PINNED: usize = 2;
/// The outcome is stored.
const RESOLVED: usize = 4;
const CANCEL_REQUESTED: usize = 8;
/// The handle has left a waker, which is the resolver's to take.
const AWAITED: usize = 16;
/// The handle needs the pool for a moment, as a claimer does under `PINNED`.
const BORROWED: usize = 32;
const REFERENCE: usize = 64;

pub(crate) struct TaskState(AtomicUsize);

impl TaskState {
    /// With two references: the handle's and the queue's.
    #[inline]
    pub(crate) fn new() -> TaskState {
        TaskState(AtomicUsize::new(2 * REFERENCE))
    }

    /// The queue's claim. It returns once no other thread needs the pool.
    #[inline]
    pub(crate) fn claim(&self) -> bool {
        // Relaxed: the closure came with the reference.
        let won = self.0.fetch_or(CLAIMED, Ordering::Relaxed) & CLAIMED == 0;
        // Acquire: pairs with the Release in `hold`.
        while self.0.load(Ordering::Acquire) & (PINNED | BORROWED) != 0 {
            thread::yield_now();
        }
        won
    }

    /// Anyone else's claim. If it wins, `hold_pool` runs while the queue's entry is kept from
    /// going.
    pub(crate) fn claim_pinned<T>(&self, hold_pool: impl FnOnce() -> T) -> Option<T> {
        self.hold(CLAIMED, PINNED, hold_pool)
    }

    /// Like `claim_pinned`, but leaves the task in the queue. For the handle.
    pub(crate) fn borrow_pool<T>(&self, hold_pool: impl FnOnce() -> T) -> Option<T> {
        self.hold(0, BORROWED, hold_pool)
    }

    fn hold<T>(
        &self,
        for_good: usize,
        meanwhile: usize,
        hold_pool: impl FnOnce() -> T,
    ) -> Option<T> {
        let mark = |state| (state & CLAIMED == 0).then_some(state | for_good | meanwhile);
        // Relaxed: as in `claim`.
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, mark).ok()?;
        let held = hold_pool();
        // Release: pairs with the Acquire in `claim`.
        self.0.fetch_and(!meanwhile, Ordering::Release);
        Some(held)
    }

    pub(crate) fn is_claimed(&self) -> bool {
        // Relaxed: it never turns false again.
        self.0.load(Ordering::Relaxed) & CLAIMED != 0
    }

    /// Publishes the outcome, and says whether the caller must take the waker.
    #[inline]
    pub(crate) fn resolve(&self) -> bool {
        // AcqRel: pairs with `is_resolved` for the outcome, and with `expect_wake` for the waker.
        self.0.fetch_or(RESOLVED, Ordering::AcqRel) & AWAITED != 0
    }

    #[inline]
    pub(crate) fn is_resolved(&self) -> bool {
        // Acquire: pairs with the Release in `resolve`.
        self.0.load(Ordering::Acquire) & RESOLVED != 0
    }

    /// Hands the waker to the resolver. False if the task has resolved, and the handle keeps it.
    pub(crate) fn expect_wake(&self) -> bool {
        // Release: pairs with `resolve`. The outcome is read only after `is_resolved`.
        self.0.fetch_or(AWAITED, Ordering::Release) & RESOLVED == 0
    }

    /// Undoes `expect_wake`. False if the task has resolved, and the resolver keeps the waker.
    pub(crate) fn withdraw_waker(&self) -> bool {
        // Relaxed: one word decides, and only the handle has written the waker.
        self.0.fetch_and(!AWAITED, Ordering::Relaxed) & RESOLVED == 0
    }

    pub(crate) fn request_cancel(&self) {
        // Release: pairs with the Acquire in `is_cancel_requested`.
        self.0.fetch_or(CANCEL_REQUESTED, Ordering::Release);
    }

    #[inline]
    pub(crate) fn is_cancel_requested(&self) -> bool {
        // Acquire: pairs with the Release in `request_cancel`, and shows what came before it.
        self.0.load(Ordering::Acquire) & CANCEL_REQUESTED != 0
    }

    pub(crate) fn add_reference(&self) {
        // Relaxed: the caller has one already.
        self.0.fetch_add(REFERENCE, Ordering::Relaxed);
    }

    /// Gives up a reference, and says whether it was the last.
    ///
    /// # Safety
    /// The caller has a reference, and touches the task afterwards only to free it.
    #[inline]
    pub(crate) unsafe fn release(this: *const TaskState) -> bool {
        // SAFETY: the reference keeps the state alive up to the subtraction.
        let state = unsafe { &(*this).0 };
        // Acquire: pairs with the Release below, of those who left before.
        if state.load(Ordering::Acquire) < 2 * REFERENCE {
            return true;
        }
        // Release: pairs with the Acquire of whoever is last.
        let is_last = state.fetch_sub(REFERENCE, Ordering::Release) < 2 * REFERENCE;
        if is_last {
            // Acquire: pairs with the Release above.
            fence(Ordering::Acquire);
        }
        is_last
    }
}
