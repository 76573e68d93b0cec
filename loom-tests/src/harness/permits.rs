//! Checks that a permit's number has one running thread at a time.

use std::sync::Arc;

use loom::cell::Cell;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sched::current;

/// What a program might keep for each `worker_index`. Clones are the same, and order nothing.
#[derive(Clone)]
pub(crate) struct PerPermit(Arc<[Slot]>);

#[derive(Default)]
struct Slot {
    is_in_use: AtomicBool,
    uses: Cell<usize>,
}

// SAFETY: loom runs one thread at a time, and reports a race on the cell.
unsafe impl Sync for Slot {}

impl PerPermit {
    pub(crate) fn new(size: usize) -> PerPermit {
        PerPermit((0..size).map(|_| Slot::default()).collect())
    }

    /// Runs `f`. It fails if another thread uses `permit` meanwhile, or is not ordered with this
    /// one.
    pub(crate) fn with<R>(&self, permit: Option<usize>, f: impl FnOnce() -> R) -> R {
        let slot = &self.0[permit.expect("the thread has overdrawn")];
        assert!(!slot.is_in_use.swap(true, Relaxed), "two threads run with one permit");
        slot.uses.set(slot.uses.get() + 1);
        let result = f();
        slot.is_in_use.swap(false, Relaxed);
        result
    }

    /// Uses the calling worker's permit for a moment.
    pub(crate) fn touch(&self) {
        self.with(current::home().expect("called on a worker").holder.permit(), || ());
    }
}
