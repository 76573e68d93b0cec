//! Work that some thread is blocked on.
//!
//! A thread that waits for another pool must not let its own start more of the same work, or that
//! would pile up with a thread each. So it *reserves* its permit, for the work that is listed here.

use std::collections::BTreeMap;

use super::Registry;
use super::fork::deque::Deque;
use super::idle::counts::{Counts, Work};
use super::injector::Injector;
use super::job::Job;
use crate::sys::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::sys::{CachePadded, Hint, Mutex};

/// The atomics are Relaxed: the fences of publisher and sleeper order them.
pub(crate) struct Awaited {
    /// The closures of `Pool::run`. It has no owner, so only its front is used.
    pub(crate) calls: CachePadded<Deque>,
    /// Set if a call has waited for so long that a worker may overdraw for it.
    is_overdue: AtomicBool,
    /// Tasks that a paused thread has passed on.
    pub(super) handed: Injector,
    pub(super) handed_at: Hint,
    /// For each queued task that is being joined, a job that runs it ahead of its turn.
    joined: CachePadded<Mutex<BTreeMap<usize, Job>>>,
    has_joined: AtomicBool,
    /// Threads that wait for the queue to drain.
    drains: AtomicUsize,
    /// Threads that sleep in a job, and have reserved their permits.
    pub(super) stuck_jobs: AtomicUsize,
}

/// Keeps work listed.
pub(crate) struct Demand<'a>(&'a Awaited, Option<usize>);

impl Drop for Demand<'_> {
    fn drop(&mut self) {
        match self.1 {
            Some(key) => drop(self.0.change_joined(|joined| joined.remove(&key))),
            None => _ = self.0.drains.fetch_sub(1, Ordering::Relaxed),
        }
    }
}

/// Lists `job`, which starts a queued task. `key` is unique to the task.
pub(crate) fn demand_task(registry: &Registry, key: usize, job: Job) -> Demand<'_> {
    registry.awaited.change_joined(|joined| joined.insert(key, job));
    // The task's own entry has seen to any permit that is not reserved.
    let counts = registry.permits.counts_after_publishing();
    if counts.reserved() > 0 {
        registry.notify(Work::Awaited, counts);
    }
    Demand(&registry.awaited, Some(key))
}

/// Lists all of the pool's jobs, up to a bound. The calling thread then suspends.
pub(crate) fn demand_drain(registry: &Registry) -> Demand<'_> {
    registry.awaited.drains.fetch_add(1, Ordering::Relaxed);
    registry.notify_pending(true);
    Demand(&registry.awaited, None)
}

impl Awaited {
    pub(super) fn new() -> Awaited {
        Awaited {
            calls: Deque::new().0.into(),
            is_overdue: AtomicBool::new(false),
            handed: Injector::new(),
            handed_at: Hint::default(),
            joined: CachePadded::default(),
            has_joined: AtomicBool::new(false),
            drains: AtomicUsize::new(0),
            stuck_jobs: AtomicUsize::new(0),
        }
    }

    fn change_joined<R>(&self, change: impl FnOnce(&mut BTreeMap<usize, Job>) -> R) -> R {
        let mut joined = self.joined.lock();
        let result = change(&mut joined);
        self.has_joined.store(!joined.is_empty(), Ordering::Relaxed);
        result
    }

    pub(super) fn take_joined(&self) -> Option<Job> {
        let take = || self.change_joined(|joined| joined.pop_first().map(|(_, job)| job));
        self.has_joined.load(Ordering::Relaxed).then(take)?
    }

    #[inline]
    pub(super) fn drains(&self) -> bool {
        self.drains.load(Ordering::Relaxed) > 0
    }

    /// Whether `more` threads could start jobs for a drain. Those may come to wait too, so twice
    /// the pool's size is the most that are under way.
    pub(crate) fn may_drain(&self, counts: Counts, more: usize) -> bool {
        counts.held() + self.stuck_jobs.load(Ordering::Relaxed) + more <= 2 * counts.size
    }

    /// Whether there is work that no other queue has.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.calls.is_empty() || !self.handed.is_empty()
    }

    /// Whether one more thread would find something here.
    pub(super) fn is_pending(&self, registry: &Registry, counts: Counts) -> bool {
        self.has_work()
            || self.has_joined.load(Ordering::Relaxed)
            || (self.drains() && self.may_drain(counts, 1) && registry.has_jobs())
    }

    pub(super) fn set_overdue(&self) {
        self.is_overdue.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_overdue(&self) -> bool {
        self.is_overdue.load(Ordering::Relaxed) && self.is_overdue.swap(false, Ordering::Relaxed)
    }
}
