//! A worker's two deques of jobs: those that it spawned, and a batch from the injector.

use std::cell::Cell;

use super::fork::deque::settle;
use super::job::Job;
use crate::sys::deque::{Stealer, Worker};
use crate::sys::{self, Hint};

/// Jobs that a new deque has room for.
const FIRST_CAPACITY: usize = 64;

/// The ends that only the worker may use.
pub(super) struct Queues {
    /// Newest first.
    pub(super) spawned: Worker<Job>,
    /// Oldest first. Kept apart, so that spawned jobs cannot bury it.
    pub(super) batch: Worker<Job>,
    /// The most jobs that `spawned` has held since it last shrank.
    peak: Cell<usize>,
}

/// The ends that any thread may use.
pub(super) struct Stealers {
    pub(super) spawned: Stealer<Job>,
    pub(super) batch: Stealer<Job>,
}

pub(super) fn steal(stealer: &Stealer<Job>) -> Option<Job> {
    (!stealer.is_empty()).then(|| settle(|| stealer.steal()))?
}

impl Stealers {
    pub(super) fn steal(&self) -> Option<Job> {
        steal(&self.batch).or_else(|| steal(&self.spawned))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.spawned.is_empty() && self.batch.is_empty()
    }
}

impl Queues {
    pub(super) fn new() -> (Queues, Stealers) {
        let (spawned, batch) = (Worker::new_lifo(), Worker::new_fifo());
        let stealers = Stealers { spawned: spawned.stealer(), batch: batch.stealer() };
        (Queues { spawned, batch, peak: Cell::new(0) }, stealers)
    }

    pub(super) fn len(&self) -> usize {
        self.spawned.len() + self.batch.len()
    }

    #[inline]
    pub(super) fn note_peak(&self) {
        self.peak.set(self.peak.get().max(self.spawned.len()));
    }

    /// Takes half of the jobs in one of the victim's deques, and returns the oldest. The buffers
    /// that this outgrows are added to `retired`.
    pub(super) fn steal_half(&self, victim: &Stealers, retired: &Hint) -> Option<Job> {
        let pairs = [(&victim.batch, &self.batch), (&victim.spawned, &self.spawned)];
        pairs.into_iter().find_map(|(from, to)| {
            let oldest = steal(from)?;
            // A steal reserves room for all that it asks, but ends early if another thread takes a
            // job meanwhile. So the steals double, which keeps that room in step with the loot.
            let (mut wanted, mut step) = (from.len() / 2, FIRST_CAPACITY);
            while wanted > 0 {
                let (had, limit) = (to.len(), step.min(wanted));
                settle(|| from.steal_batch_with_limit(to, limit));
                if to.len() < had + limit {
                    break;
                }
                (wanted, step) = (wanted - limit, 2 * step);
                retired.add(2);
            }
            self.note_peak();
            Some(oldest)
        })
    }

    /// Returns the memory of a burst, if that is over. What cannot be freed yet is added to
    /// `retired`.
    pub(super) fn shrink(&self, retired: &Hint) {
        /// More buffers than growing and shrinking one deque retires.
        const BUFFERS: u64 = 64;
        if self.peak.get() > 8 * FIRST_CAPACITY && self.spawned.is_empty() {
            // A deque halves its buffer only when its owner pops and something remains.
            for _ in 0..=self.peak.take().ilog2() {
                (0..2).for_each(|_| self.spawned.push(Job::new(|| ())));
                while self.spawned.pop().is_some() {}
            }
            sys::free_retired_buffers(BUFFERS);
            retired.add(BUFFERS);
        }
    }
}
