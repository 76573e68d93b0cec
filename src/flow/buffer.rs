//! Where a stream's items and results wait, which depends on the order of delivery.

use std::ops::Range;

use crate::raw::outbox::Outboxes;
use crate::raw::window::Window;

#[allow(clippy::large_enum_variant, reason = "a stream has one, on its stack")]
pub(super) enum Buffer<T, R> {
    /// Each result takes its item's slot.
    InOrder(Window<T, R>),
    /// A runner moves its items out at once, so that a slow one holds on to no slot.
    Unordered(Window<T, ()>, Outboxes<R>),
}

impl<T, R> Buffer<T, R> {
    pub(super) fn new(is_unordered: bool, slots: usize) -> Self {
        match is_unordered {
            true => Buffer::Unordered(Window::new(slots), Outboxes::new()),
            false => Buffer::InOrder(Window::new(slots)),
        }
    }

    /// Leaves the item at `position`. `vacated` is this function's own count, from 0.
    ///
    /// # Safety
    /// One thread at a time calls this, for each position in turn. `delivered` results were taken
    /// before.
    #[inline(always)]
    pub(super) unsafe fn push(&self, position: u64, item: T, delivered: u64, vacated: &mut u64) {
        // SAFETY: the caller's promise. Only this function takes the `()` of a vacated slot.
        unsafe {
            match self {
                Buffer::InOrder(window) => window.open(position, delivered, item),
                Buffer::Unordered(window, _) => {
                    while window.slot(*vacated).take_result().is_some() {
                        *vacated += 1;
                    }
                    window.open(position, *vacated, item);
                }
            }
        }
    }

    #[inline]
    pub(super) fn unclaimed_items(&self) -> u64 {
        match self {
            Buffer::InOrder(window) => window.unclaimed_items(),
            Buffer::Unordered(window, _) => window.unclaimed_items(),
        }
    }

    /// See `Window::claim_items`.
    pub(super) fn claim_items(&self, share: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        match self {
            Buffer::InOrder(window) => window.claim_items(share),
            Buffer::Unordered(window, _) => window.claim_items(share),
        }
    }

    /// Whether `take` has a result, which it then is sure to find.
    ///
    /// # Safety
    /// As for `take`.
    pub(super) unsafe fn is_ready(&self, delivered: u64) -> bool {
        match self {
            Buffer::InOrder(window) => window.slot(delivered).is_ready(),
            Buffer::Unordered(_, outboxes) => {
                // SAFETY: the caller's promise.
                let is_ready = !unsafe { outboxes.is_empty() };
                is_ready.then(|| outboxes.flag()).is_some()
            }
        }
    }

    /// # Safety
    /// One thread takes all results, and has taken `delivered`.
    #[inline(always)]
    pub(super) unsafe fn take(&self, delivered: u64) -> Option<R> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Buffer::InOrder(window) => window.slot(delivered).take_result(),
                Buffer::Unordered(_, outboxes) => outboxes.take(),
            }
        }
    }
}
