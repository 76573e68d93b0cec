//! The threads that may be asleep on a latch.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use super::suspend::Sleeper;
use crate::sched::Registry;
use crate::sched::fork::context::Context;
use crate::sched::fork::latch::Latch;
use crate::sys::atomic::{AtomicUsize, Ordering};
use crate::sys::{CachePadded, Mutex};

struct Entry {
    sleeper: Arc<Sleeper>,
    /// Whether the thread has yet to hear of new work under the latch, in this pool.
    wants_work: bool,
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// By the address of the latch.
    entries: CachePadded<Mutex<BTreeMap<usize, Entry>>>,
    /// The entries that want work. Relaxed: the fences of publisher and sleeper order it.
    wanting: CachePadded<AtomicUsize>,
}

impl Waiters {
    /// Follows the end of an entry's wish for work.
    fn uncount(&self, wanted_work: bool) {
        if wanted_work {
            self.wanting.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// A fence and a look for work must follow, if the thread `wants_work`.
    pub(crate) fn insert(&self, latch: &Latch, sleeper: &Arc<Sleeper>, wants_work: bool) {
        if wants_work {
            sleeper.expect_offers();
            latch.set_wants_work(true);
            self.wanting.fetch_add(1, Ordering::Relaxed);
        }
        let entry = Entry { sleeper: Arc::clone(sleeper), wants_work };
        let replaced = self.entries.lock().insert(ptr::from_ref(latch).addr(), entry);
        self.uncount(replaced.is_some_and(|entry| entry.wants_work));
    }

    pub(crate) fn remove(&self, latch: *const Latch) -> Option<Arc<Sleeper>> {
        let entry = self.entries.lock().remove(&latch.addr())?;
        self.uncount(entry.wants_work);
        Some(entry.sleeper)
    }

    /// False if no sleeping thread wants the forks that are made in `context`.
    #[inline]
    pub(crate) fn may_want(&self, context: &Context) -> bool {
        self.wanting.load(Ordering::Relaxed) > 0 && context.latches().any(Latch::wants_work)
    }

    /// The latch is only a key: if another has taken its address, that one's waiter wakes for
    /// nothing.
    #[cold]
    pub(crate) fn wake(&self, latch: *const Latch) {
        if let Some(sleeper) = self.remove(latch) {
            sleeper.wake();
        }
    }

    /// Tells every thread that waits for the task in `context` that it has new forks. It wakes
    /// at most one whose place another thread could take as well.
    #[cold]
    pub(crate) fn wake_above(&self, registry: &Registry, context: &Context) {
        let take = |latch: &Latch| {
            let mut entries = self.entries.lock();
            let entry = entries.get_mut(&ptr::from_ref(latch).addr()).filter(|it| it.wants_work)?;
            self.uncount(std::mem::take(&mut entry.wants_work));
            latch.set_wants_work(false);
            Some(Arc::clone(&entry.sleeper))
        };
        let sleepers = context.latches().filter(|latch| latch.wants_work()).filter_map(take);
        let mut is_needed = registry.permits.counts().searching() == 0 && !registry.has_poller();
        for sleeper in sleepers {
            is_needed &= !sleeper.offer_work(registry, is_needed);
        }
    }
}
