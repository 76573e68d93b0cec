//! Counts submitted tasks. Each worker has counters of its own, and a reader sums them.

use crate::sys::atomic::{AtomicU64, Ordering};
use crate::sys::{CachePadded, List};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Count {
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

type Row = CachePadded<[AtomicU64; Count::Rejected as usize + 1]>;

#[derive(Default)]
pub(crate) struct Counters {
    /// By the id of a worker, which is its one writer.
    own: List<Row>,
    /// For all other threads.
    shared: Row,
}

impl Counters {
    /// `worker` is the id of the calling thread, if it is one of the pool's own.
    #[inline]
    pub(crate) fn add(&self, worker: Option<usize>, count: Count) {
        // Release: pairs with the Acquire in `total`. Relaxed: the writer's own value.
        match worker.map(|id| self.own.get(id).unwrap_or_else(|| self.add_rows(id))) {
            Some(row) => {
                let own = &row[count as usize];
                own.store(own.load(Ordering::Relaxed) + 1, Ordering::Release);
            }
            None => _ = self.shared[count as usize].fetch_add(1, Ordering::Release),
        }
    }

    #[cold]
    fn add_rows(&self, id: usize) -> &Row {
        while self.own.len() <= id {
            self.own.push(|_| Row::default());
        }
        self.own.get(id).expect("the list is long enough")
    }

    pub(crate) fn total(&self, count: Count) -> u64 {
        // Acquire: pairs with the Release in `add`. Who sees a task leave has seen it enter.
        let rows = self.own.iter().chain([&self.shared]);
        rows.map(|row| row[count as usize].load(Ordering::Acquire)).sum()
    }
}
