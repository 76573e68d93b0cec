//! A locked value for each thread of a pool, so that threads seldom meet at one.

use crate::sys::{CachePadded, Mutex, MutexGuard};

/// One word has a bit for each. In a wider pool, a few threads share one.
const MOST_SHARDS: usize = u64::BITS as usize;

pub(crate) struct Shards<T>(Box<[CachePadded<Mutex<T>>]>);

impl<T: Default> Shards<T> {
    pub(crate) fn new(threads: usize) -> Self {
        // One more for the caller.
        let count = threads.saturating_add(1).min(MOST_SHARDS).next_power_of_two();
        Shards((0..count).map(|_| CachePadded::default()).collect())
    }

    /// The number of the shard of the thread with this id.
    #[inline]
    pub(crate) fn of(&self, thread: usize) -> usize {
        thread & (self.0.len() - 1)
    }

    #[inline]
    pub(crate) fn lock(&self, shard: usize) -> MutexGuard<'_, T> {
        self.0[shard].lock()
    }
}
