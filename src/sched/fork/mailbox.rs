//! Where a fork is *dealt* straight to one idle thread.
//!
//! The receiver keeps its mailbox open only while it polls, and closing takes whatever is inside.
//! So a dealt fork needs no wake-up. Until then the dealer can take it back, so a receiver that has
//! lost its CPU holds nothing up.
//!
//! An open mailbox also shows that a thread is idle, and can be alerted instead of waking another.

use std::ptr;

use super::deque::Fork;
use super::frame::JoinHead;
use crate::sys::atomic::{AtomicPtr, Ordering};

const CLOSED: *mut JoinHead = ptr::null_mut();
const OPEN: *mut JoinHead = ptr::without_provenance_mut(1);
const ALERTED: *mut JoinHead = ptr::without_provenance_mut(2);

pub(crate) enum Mail {
    Dealt(Fork),
    /// The receiver is to become a searcher.
    Alert,
}

#[derive(Default)]
pub(crate) struct Mailbox(AtomicPtr<JoinHead>);

impl Mailbox {
    /// For the receiver, which must `close` it before it does anything but poll.
    pub(crate) fn open(&self) {
        // Relaxed: nobody else writes to a closed mailbox.
        self.0.store(OPEN, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        // Relaxed: `close` decides.
        self.0.load(Ordering::Relaxed) != OPEN
    }

    pub(crate) fn close(&self) -> Option<Mail> {
        // Acquire: pairs with the Release in `deal` and `alert`, and shows the frame or the work.
        match self.0.swap(CLOSED, Ordering::Acquire) {
            OPEN => None,
            ALERTED => Some(Mail::Alert),
            head => Some(Mail::Dealt(Fork::Join(head))),
        }
    }

    /// True if the receiver is polling, and so will look everywhere for work.
    pub(crate) fn alert(&self) -> bool {
        // Release: pairs with the Acquire in `close`.
        !self.has_mail()
            && self.0.compare_exchange(OPEN, ALERTED, Ordering::Release, Ordering::Relaxed).is_ok()
    }

    /// Hands the join to the receiver, if that is polling.
    ///
    /// # Safety
    /// The join is marked as published, and this is its one fork.
    pub(super) unsafe fn deal(&self, head: *const JoinHead) -> bool {
        // Release: pairs with the Acquire in `close`.
        self.0.compare_exchange(OPEN, head.cast_mut(), Ordering::Release, Ordering::Relaxed).is_ok()
    }

    /// Takes a dealt join back, if the receiver has not got to it.
    pub(super) fn reclaim(&self, head: *const JoinHead) -> bool {
        // Relaxed: the frame has not left the dealer.
        let (head, relaxed) = (head.cast_mut(), Ordering::Relaxed);
        self.0.load(relaxed) == head
            && self.0.compare_exchange(head, OPEN, relaxed, relaxed).is_ok()
    }
}
