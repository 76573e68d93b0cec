//! A group's limit, and the tasks that wait to start.
//!
//! While `spawn` waits for slots, its task lies at the end of the queue, and the count of free
//! slots is below zero. Whoever brings that back to zero admits the task, so it can start even if
//! the body's thread is busy with another. A thread takes an admission, and then the oldest task.

use crate::sched::fork::deque::settle;
use crate::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sys::atomic::{AtomicI64, AtomicUsize};
use crate::sys::deque::{Stealer, Worker};

/// A larger limit or weight counts as this, so that no sum of them overflows.
const MOST_SLOTS: i64 = i64::MAX / 8;

fn count(slots: usize) -> i64 {
    i64::try_from(slots).map_or(MOST_SLOTS, |slots| slots.min(MOST_SLOTS))
}

/// The end of the queue that the body has. Each task comes with its weight.
pub(crate) type Back<T> = Worker<(T, usize)>;

pub(crate) struct Slots<T> {
    /// AcqRel: each change pairs with the later ones and with `is_full`, so a task and the body see
    /// what freed its slots.
    free: AtomicI64,
    /// The number of queued tasks that have their slots.
    ready: AtomicUsize,
    tasks: Stealer<(T, usize)>,
}

impl<T> Slots<T> {
    pub(crate) fn new(limit: usize) -> (Slots<T>, Back<T>) {
        let (free, back) = (AtomicI64::new(count(limit)), Worker::new_fifo());
        (Slots { free, ready: AtomicUsize::new(0), tasks: back.stealer() }, back)
    }

    pub(crate) fn ready(&self) -> usize {
        // Relaxed: the helpers' fences order it.
        self.ready.load(Relaxed)
    }

    /// Whether the newest task lacks its slots.
    pub(crate) fn is_full(&self) -> bool {
        self.free.load(Acquire) < 0
    }

    /// Adds a task, and says whether it got its slots. If not, no other may follow until it has.
    pub(crate) fn push(&self, back: &Back<T>, task: T, weight: usize) -> bool {
        back.push((task, weight));
        let fits = self.free.fetch_sub(count(weight), AcqRel) >= count(weight);
        self.admit_if(fits);
        fits
    }

    /// The oldest task that has its slots, and their number.
    pub(crate) fn pop(&self) -> Option<(T, usize)> {
        // Acquire: pairs with the Release in `admit_if`.
        self.ready.try_update(Acquire, Relaxed, |ready| ready.checked_sub(1)).ok()?;
        Some(settle(|| self.tasks.steal()).expect("an admitted task is queued"))
    }

    pub(crate) fn release(&self, weight: usize) {
        let before = self.free.fetch_add(count(weight), AcqRel);
        self.admit_if((-count(weight)..0).contains(&before));
    }

    /// Admits every task that is queued, and one that is being pushed.
    pub(crate) fn lift_limit(&self) {
        self.admit_if(self.free.swap(MOST_SLOTS, AcqRel) < 0);
    }

    fn admit_if(&self, has_slots: bool) {
        if has_slots {
            // Release: pairs with the Acquire in `pop`, and shows the task and what freed its
            // slots.
            self.ready.fetch_add(1, Release);
        }
    }
}
