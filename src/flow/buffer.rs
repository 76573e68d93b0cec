//! Where a stream's items and results wait, which depends on the order of delivery.

use std::ops::Range;

use crate::flow::outbox::Outboxes;
use crate::flow::window::Window;
use crate::sys::{CachePadded, Mutex};

#[allow(clippy::large_enum_variant, reason = "a stream has one, on its stack")]
pub(super) enum Buffer<T, R> {
    /// Each result takes its item's slot.
    InOrder(Window<T, R>),
    /// A claim moves its items out, so that a slow one holds on to no slot. It does so under the
    /// lock, or the ring would grow for as long as one claimer stalls.
    Unordered(Window<T, ()>, CachePadded<Mutex<()>>, Outboxes<R>),
}

/// What a thread has claimed from each kind of buffer. It is never empty.
pub(super) enum Claim<T> {
    Positions(Range<u64>),
    Items(Vec<T>),
}

impl<T, R> Buffer<T, R> {
    pub(super) fn new(is_unordered: bool, slots: usize) -> Self {
        match is_unordered {
            true => Buffer::Unordered(Window::new(slots), CachePadded::default(), Outboxes::new()),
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
                Buffer::Unordered(window, ..) => {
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
            Buffer::Unordered(window, ..) => window.unclaimed_items(),
        }
    }

    /// See `Window::claim_items`.
    pub(super) fn claim(&self, share: impl Fn(u64) -> u64) -> Option<Claim<T>> {
        let (window, claiming) = match self {
            Buffer::InOrder(window) => return window.claim_items(share).map(Claim::Positions),
            Buffer::Unordered(window, claiming, _) => (window, claiming),
        };
        let _claiming = (window.unclaimed_items() > 0).then(|| claiming.lock())?;
        let vacate = |position| {
            let slot = window.slot(position);
            // SAFETY: the slot was just claimed.
            unsafe {
                let item = slot.take_item();
                slot.put_result(());
                slot.publish();
                item
            }
        };
        Some(Claim::Items(window.claim_items(share)?.map(vacate).collect()))
    }

    /// Whether `take` has a result, which it then is sure to find.
    ///
    /// # Safety
    /// As for `take`.
    pub(super) unsafe fn is_ready(&self, delivered: u64) -> bool {
        match self {
            Buffer::InOrder(window) => window.slot(delivered).is_ready(),
            Buffer::Unordered(.., outboxes) => {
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
                Buffer::Unordered(.., outboxes) => outboxes.take(),
            }
        }
    }
}
