//! One thread's standing with one pool's permits.

use std::sync::Arc;

use crate::sys::atomic::{AtomicU8, Ordering};
use crate::sys::{Hint, Parker};

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Status {
    /// A worker that holds a permit, or a caller that is counted.
    Running,
    /// A worker asleep for want of work.
    Idle,
    /// An idle worker that watches the callers.
    Monitor,
    /// In a wait or in `blocking`. Any work may use its permit.
    Blocked,
    /// In a wait. Only awaited work may use its permit.
    Reserved,
    /// Its wait is over, and it needs a permit.
    Ready,
    /// A caller that lingers in a scope's body, and is not counted.
    Lingering,
    /// No thread, or one that has yet to arrive or is dismissed.
    Vacant,
}

/// What kind of thread it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Role {
    /// A thread from outside, for the length of one call. It counts, but needs no permit.
    Caller,
    /// One of the pool's own threads. It prefers the permit with its number.
    Worker(usize),
    /// A further thread, for a permit whose worker is blocked.
    Spare(usize),
}

impl Role {
    /// A worker's number.
    #[inline]
    pub(crate) fn number(self) -> Option<usize> {
        if let Role::Worker(number) = self { Some(number) } else { None }
    }
}

pub(crate) struct Holder {
    pub(crate) role: Role,
    pub(crate) parker: Arc<Parker>,
    /// A worker's changes under the lock of the permits, and a caller's by compare-and-swap.
    status: AtomicU8,
    /// One more than the number of the permit, or 0. Written under that lock, before `status`.
    permit: Hint,
    /// Whether the thread sleeps, and keeps its place from all but awaited work.
    is_away: Hint,
    /// The `cpu::tag` of where the thread wakes.
    pub(crate) cpu: Hint,
}

impl Holder {
    pub(crate) fn new(role: Role, status: Status) -> Holder {
        let (parker, permit, is_away, cpu) = Default::default();
        Holder { role, parker, status: AtomicU8::new(status as u8), permit, is_away, cpu }
    }

    /// Whether this is a worker that a pool of `size` does not have.
    #[inline]
    pub(crate) fn is_beyond(&self, size: usize) -> bool {
        self.role.number().is_some_and(|number| number >= size)
    }

    #[inline]
    pub(crate) fn status(&self) -> Status {
        use Status::*;
        // Acquire: pairs with the Release in `set`, so a woken thread sees why it was woken.
        let status = self.status.load(Ordering::Acquire);
        const ALL: &[Status; 8] =
            &[Running, Idle, Monitor, Blocked, Reserved, Ready, Lingering, Vacant];
        ALL[usize::from(status) % 8]
    }

    pub(super) fn set(&self, status: Status) {
        // Release: pairs with the Acquire in `status`.
        self.status.store(status as u8, Ordering::Release);
    }

    /// True if this call made the change.
    #[inline]
    pub(super) fn change(&self, from: Status, to: Status) -> bool {
        let (from, to) = (from as u8, to as u8);
        // Acquire: pairs with the Release in `vacate`, and hands over the last caller's `Local`.
        self.status.load(Ordering::Relaxed) == from
            && self.status.compare_exchange(from, to, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Lets another caller have this place, and says whether the last one still counted.
    #[inline]
    pub(super) fn vacate(&self) -> bool {
        // Release: pairs with the Acquire in `change`.
        self.status.swap(Status::Vacant as u8, Ordering::Release) == Status::Running as u8
    }

    /// `None` for a caller and for an overdraft.
    #[inline]
    pub(crate) fn permit(&self) -> Option<usize> {
        (self.permit.get() as usize).checked_sub(1)
    }

    pub(crate) fn is_away(&self) -> bool {
        self.is_away.get() != 0
    }

    pub(super) fn set_away(&self, is_away: bool) {
        self.is_away.update(is_away.into());
    }

    pub(super) fn set_permit(&self, permit: Option<usize>) {
        self.permit.set(permit.map_or(0, |number| number as u64 + 1));
    }
}
