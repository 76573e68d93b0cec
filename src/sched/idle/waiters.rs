//! The threads that may be asleep on a latch.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use super::suspend::Sleeper;
use crate::sched::Registry;
use crate::sched::fork::context::Context;
use crate::sched::fork::latch::Latch;
use crate::sys::atomic::{AtomicU64, Ordering};
use crate::sys::{CachePadded, Mutex};

struct Entry {
    sleeper: Arc<Sleeper>,
    /// The latch's fingerprint, until the thread has heard of new work under it. Then 0.
    interest: u64,
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// By the address of the latch.
    entries: CachePadded<Mutex<BTreeMap<usize, Entry>>>,
    /// The union of the interests, which keeps unrelated work off the lock. Relaxed: the fences of
    /// publisher and sleeper order it.
    interests: CachePadded<AtomicU64>,
}

impl Waiters {
    fn change<R>(&self, change: impl FnOnce(&mut BTreeMap<usize, Entry>) -> R) -> R {
        let mut entries = self.entries.lock();
        let result = change(&mut entries);
        let interests = entries.values().fold(0, |all, entry| all | entry.interest);
        if self.interests.load(Ordering::Relaxed) != interests {
            self.interests.store(interests, Ordering::Relaxed);
        }
        result
    }

    /// A fence and a look for work must follow, if the thread `wants_work`.
    pub(crate) fn insert(&self, latch: &Latch, sleeper: &Arc<Sleeper>, wants_work: bool) {
        let interest = if wants_work { latch.fingerprint() } else { 0 };
        let entry = Entry { sleeper: Arc::clone(sleeper), interest };
        self.change(|entries| entries.insert(ptr::from_ref(latch).addr(), entry));
    }

    pub(crate) fn remove(&self, latch: &Latch) {
        self.change(|entries| entries.remove(&ptr::from_ref(latch).addr()));
    }

    /// False if no sleeping thread wants the forks that are made in `context`.
    #[inline]
    pub(crate) fn may_want(&self, context: &Context) -> bool {
        self.interests.load(Ordering::Relaxed) & context.lineage != 0
    }

    /// The latch is only a key: if another has taken its address, that one's waiter wakes for
    /// nothing.
    #[cold]
    pub(crate) fn wake(&self, latch: *const Latch) {
        if let Some(entry) = self.change(|entries| entries.remove(&latch.addr())) {
            entry.sleeper.wake();
        }
    }

    /// Tells every thread that waits for the task in `context` that it has new forks.
    #[cold]
    pub(crate) fn wake_above(&self, registry: &Registry, context: &Context) {
        let sleepers: Vec<_> = self.change(|entries| {
            let take = |latch: *const Latch| {
                let entry = entries.get_mut(&latch.addr())?;
                (std::mem::take(&mut entry.interest) != 0).then(|| Arc::clone(&entry.sleeper))
            };
            context.latches().filter_map(take).collect()
        });
        sleepers.iter().for_each(|sleeper| sleeper.offer_work(registry));
    }
}
