//! The part of a thread's state in a pool that other threads may touch.

use std::ptr;
use std::sync::Arc;

use super::Registry;
use super::fork::deque::Deque;
use super::fork::private::Private;
use super::fork::signal::Signal;
use super::idle::holder::{Holder, Status};
use super::queues::Stealers;
use super::usage::Usage;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::{CachePadded, Hint, Mutex};
use crate::trace::timeline::Track;

/// Thieves poll the fields up to the deque's length. They share one cache line, which the owner
/// reads at each push and pop, and writes only when it publishes or begins other work.
#[repr(C, align(128))]
pub(crate) struct Remote {
    pub(crate) signal: Signal,
    /// False only if the thread has no jobs. Relaxed: the fences of publisher and sleeper order it.
    pub(super) may_have_jobs: AtomicBool,
    /// Whether the `Local` is for callers, which have no permit and take no jobs.
    pub(crate) is_caller: bool,
    /// Until then, thieves keep off.
    pub(super) ripe_at: Hint,
    /// These three follow the context of the work that the thread runs.
    pub(super) lineage: Hint,
    pub(super) call: Hint,
    pub(super) priority: Hint,
    pub(crate) deque: Deque,
    pub(crate) private: CachePadded<Private>,
    /// Odd while the owner is in the body of a scope, and different for each outermost body.
    pub(super) body: CachePadded<Hint>,
    pub(crate) usage: CachePadded<Usage>,
    /// Its place in the registry's list.
    pub(crate) id: usize,
    pub(crate) holder: Arc<Holder>,
    pub(super) jobs: Stealers,
    pub(crate) track: Track,
    /// Held by the worker or spare that has the `Local`, so that its successor waits for it.
    pub(super) tenant: Mutex<()>,
    pub(super) registry: *const Registry,
}

// SAFETY: the pointers are to the registry, and to frames that `Private` guards.
unsafe impl Sync for Remote {}

impl Remote {
    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        // SAFETY: the registry owns this, and does not move.
        unsafe { &*self.registry }
    }

    #[inline]
    pub(crate) fn is_in(&self, registry: &Registry) -> bool {
        ptr::eq(self.registry, registry)
    }

    /// What `Context::call` is for a call that this thread begins.
    #[inline]
    pub(super) fn own_call(&self) -> u32 {
        self.id as u32 + 1
    }

    /// Whether the thread may have private forks that it would not publish by itself.
    pub(crate) fn may_hide_forks(&self) -> bool {
        !self.signal.read().is_armed() && self.holder.status() != Status::Vacant
    }

    pub(super) fn has_jobs(&self) -> bool {
        self.may_have_jobs.load(Ordering::Relaxed) && !self.jobs.is_empty()
    }

    /// Whether the thread runs a task of this call, is about to, or is away from one.
    pub(super) fn has_task_of(&self, call: u64) -> bool {
        self.call.get() == call
            && (self.holder.status() == Status::Running || self.holder.is_away())
    }
}
