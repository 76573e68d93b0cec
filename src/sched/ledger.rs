//! Counts submitted tasks. Each worker has counters of its own, and a reader sums them.

use super::Registry;
use crate::task::admission::Total;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    /// Gave up its place in the queue, to run or not.
    Left,
    /// Ran on its submitter, and never had a place.
    Bypassed,
    Completed,
    Panicked,
    Cancelled,
    TimedOut,
    Discarded,
    /// Completed with an `Err`, and counted as completed too.
    Failed,
    Rejected,
}

#[derive(Default)]
pub(super) struct Ledger([Total; Entry::Rejected as usize + 1]);

impl Registry {
    #[inline]
    pub(crate) fn count(&self, entry: Entry) {
        match self.home().and_then(|home| home.desk.as_deref()) {
            Some(desk) => desk.ledger.0[entry as usize].bump(),
            None => self.ledger.0[entry as usize].bump_shared(),
        }
    }

    pub(crate) fn total(&self, entry: Entry) -> u64 {
        let ledgers = self.workers().map(|(_, desk)| &*desk.ledger).chain([&*self.ledger]);
        ledgers.map(|ledger| ledger.0[entry as usize].get()).sum()
    }

    /// Submitted tasks that hold a place in the queue.
    pub(crate) fn queued(&self) -> u64 {
        let left = self.total(Entry::Left);
        self.admission.entered() - left
    }

    /// Frees the place of one task.
    #[inline]
    pub(crate) fn free_place(&self) {
        self.count(Entry::Left);
        self.admission.announce_departure();
    }
}
