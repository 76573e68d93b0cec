//! The word that decides between a task's stub and its handle: who runs it, and who frees its cell.
//!
//! ```text
//! QUEUED -- claim --> CLAIMED -- leave --> SPENT      the handle runs it, and the stub frees
//! QUEUED -- start --> RUNNING -- finish --> DONE      the stub runs it, and the handle frees
//! QUEUED or RUNNING -- abandon --> ABANDONED          the stub does both
//! ```
//!
//! A joiner that is about to sleep puts its sleeper in the place of `RUNNING`.

use std::ptr;
use std::sync::Arc;

use crate::sched::idle::suspend::Sleeper;
use crate::sys::Backoff;
use crate::sys::atomic::{AtomicPtr, Ordering};

const QUEUED: *mut Sleeper = ptr::null_mut();
/// The handle is moving the closure out. The stub waits, and so keeps the scope running.
const CLAIMED: *mut Sleeper = ptr::without_provenance_mut(1);
const SPENT: *mut Sleeper = ptr::without_provenance_mut(2);
const RUNNING: *mut Sleeper = ptr::without_provenance_mut(3);
const DONE: *mut Sleeper = ptr::without_provenance_mut(4);
const ABANDONED: *mut Sleeper = ptr::without_provenance_mut(5);

/// What a stub has found.
#[derive(PartialEq)]
pub(crate) enum Start {
    /// It runs the task, and then calls `finish`.
    Running,
    /// It runs the task, and has the cell to itself.
    Abandoned,
    /// It only frees the cell.
    Spent,
}

#[derive(Default)]
pub(crate) struct State(AtomicPtr<Sleeper>);

impl State {
    #[inline]
    fn leave_queue(&self, next: *mut Sleeper) -> bool {
        // Relaxed: stub and handle have each seen the closure since they were made.
        self.0.compare_exchange(QUEUED, next, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    /// For the stub.
    #[inline]
    pub(crate) fn start(&self) -> Start {
        let backoff = Backoff::new();
        loop {
            // Acquire: pairs with the Release in `leave` and `abandon`, the handle's last uses.
            match self.0.load(Ordering::Acquire) {
                SPENT => return Start::Spent,
                ABANDONED => return Start::Abandoned,
                QUEUED if self.leave_queue(RUNNING) => return Start::Running,
                _ => backoff.snooze(),
            }
        }
    }

    /// For the stub, which may then free the cell.
    pub(crate) fn is_spent(&self) -> bool {
        // Acquire: pairs with the Release in `leave`.
        self.0.load(Ordering::Acquire) == SPENT
    }

    /// For the stub, once it has stored the outcome. True if the cell is now its own, and otherwise
    /// the handle may free it at once.
    #[inline]
    pub(crate) fn finish(&self) -> bool {
        // Release: pairs with the Acquire in `is_done` and `abandon`, and shows the outcome.
        // Acquire: pairs with the Release in `abandon` and `expect_wake`.
        match self.0.swap(DONE, Ordering::AcqRel) {
            RUNNING => false,
            ABANDONED => true,
            sleeper => {
                // SAFETY: `expect_wake` has left this reference.
                unsafe { Arc::from_raw(sleeper) }.wake();
                false
            }
        }
    }

    /// For the handle. If this is true, it must `leave` without delay.
    #[inline]
    pub(crate) fn claim(&self) -> bool {
        // Relaxed: it only saves a write to a cache line that another thread is using.
        self.0.load(Ordering::Relaxed) == QUEUED && self.leave_queue(CLAIMED)
    }

    /// Gives the cell to the stub, which may free it at once.
    #[inline]
    pub(crate) fn leave(&self) {
        // Release: pairs with the Acquire in `start` and `is_spent`.
        self.0.store(SPENT, Ordering::Release);
    }

    /// For the handle, which then has the cell to itself.
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        // Acquire: pairs with the Release in `finish`.
        self.0.load(Ordering::Acquire) == DONE
    }

    /// For a handle that could not `claim`, once. It must check `is_done` before it sleeps.
    pub(crate) fn expect_wake(&self, sleeper: &Arc<Sleeper>) {
        let sleeper = Arc::into_raw(Arc::clone(sleeper)).cast_mut();
        // Release: pairs with the Acquire in `finish`, which uses the sleeper.
        if self.0.compare_exchange(RUNNING, sleeper, Ordering::Release, Ordering::Relaxed).is_err()
        {
            // SAFETY: the reference was not published.
            drop(unsafe { Arc::from_raw(sleeper) });
        }
    }

    /// For a handle that is dropped. True if the task is done, and the cell is the handle's.
    #[inline]
    pub(crate) fn abandon(&self) -> bool {
        // Release: pairs with the Acquire in `start` and `finish`. Acquire: as in `is_done`.
        self.0.swap(ABANDONED, Ordering::AcqRel) == DONE
    }
}
