//! The results of an unordered stream. Each thread adds to a box of its own, and one word says
//! which boxes have any. So the thread that takes them looks at no empty one.

use std::collections::VecDeque;

use super::shards::Shards;
use crate::sys::CachePadded;
use crate::sys::atomic::AtomicU64;
use crate::sys::atomic::Ordering::Relaxed;

pub(crate) struct Outboxes<R> {
    boxes: Shards<VecDeque<R>>,
    /// A bit for each box. Relaxed: it is set under the box's lock, and the notify orders it for a
    /// sleeping taker.
    filled: CachePadded<AtomicU64>,
}

impl<R> Outboxes<R> {
    pub(crate) fn new(threads: usize) -> Outboxes<R> {
        Outboxes { boxes: Shards::new(threads), filled: CachePadded::default() }
    }

    #[inline]
    pub(crate) fn push(&self, thread: usize, result: R) {
        let shard = self.boxes.of(thread);
        let mut results = self.boxes.lock(shard);
        if results.is_empty() {
            self.filled.fetch_or(1 << shard, Relaxed);
        }
        results.push_back(result);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.filled.load(Relaxed) == 0
    }

    /// Moves all results to the end of `taken`.
    pub(crate) fn drain_into(&self, taken: &mut VecDeque<R>) {
        let mut filled = if self.is_empty() { 0 } else { self.filled.swap(0, Relaxed) };
        while filled != 0 {
            taken.append(&mut self.boxes.lock(filled.trailing_zeros() as usize));
            filled &= filled - 1;
        }
    }
}
