//! The results of an unordered stream. Each thread has a queue of its own, so that adding one takes
//! no locked instruction, and one thread takes from them all.

use crate::sched::fork::deque::settle;
use crate::sys::deque::{Stealer, Worker};
use crate::sys::{CachePadded, Hint, List};

struct Outbox<R> {
    owner: usize,
    results: Worker<R>,
    stealer: Stealer<R>,
}

// SAFETY: only the owner uses `results`, by the contract of `Outboxes::push`.
unsafe impl<R: Send> Sync for Outbox<R> {}

/// Dropping it drops the results that it still holds.
pub(crate) struct Outboxes<R> {
    boxes: List<Outbox<R>>,
    is_flagged: CachePadded<Hint>,
    fetched: Worker<R>,
}

// SAFETY: only the taker uses `fetched`.
unsafe impl<R: Send> Sync for Outboxes<R> {}

impl<R> Outboxes<R> {
    pub(crate) fn new() -> Outboxes<R> {
        Outboxes {
            boxes: List::default(),
            fetched: Worker::new_fifo(),
            is_flagged: CachePadded::default(),
        }
    }

    /// # Safety
    /// The calls for one `owner` happen one after another.
    #[inline]
    pub(crate) unsafe fn push(&self, owner: usize, result: R) {
        let add = |_| {
            let results = Worker::new_fifo();
            Outbox { owner, stealer: results.stealer(), results }
        };
        let own = self.boxes.iter().find(|outbox| outbox.owner == owner);
        own.unwrap_or_else(|| self.boxes.push(add)).results.push(result);
    }

    /// # Safety
    /// Only one thread calls this and `take`.
    pub(crate) unsafe fn is_empty(&self) -> bool {
        self.fetched.is_empty() && self.boxes.iter().all(|outbox| outbox.stealer.is_empty())
    }

    /// Has the next `take` look into the boxes. A taker that looked for every result would take
    /// each cache line from its writer while it is still being filled.
    #[inline]
    pub(crate) fn flag(&self) {
        if self.is_flagged.get() == 0 {
            self.is_flagged.set(1);
        }
    }

    /// A result, if one was there at the last `flag`.
    ///
    /// # Safety
    /// As for `is_empty`.
    #[inline]
    pub(crate) unsafe fn take(&self) -> Option<R> {
        self.fetched.pop().or_else(|| (self.is_flagged.get() != 0).then(|| self.fetch())?)
    }

    fn fetch(&self) -> Option<R> {
        self.is_flagged.set(0);
        for Outbox { stealer, .. } in self.boxes.iter() {
            let wanted = self.fetched.len() + stealer.len();
            while let missing @ 1.. = wanted - self.fetched.len() {
                settle(|| stealer.steal_batch_with_limit(&self.fetched, missing));
            }
        }
        self.fetched.pop()
    }
}

impl<R> Drop for Outboxes<R> {
    fn drop(&mut self) {
        self.flag();
        // Gathered first, so that a result whose destructor panics leaks no other.
        // SAFETY: no other thread has the boxes any more.
        drop(std::iter::from_fn(|| unsafe { self.take() }).collect::<Vec<_>>());
    }
}
