//! Keeps a worker's thread on the CPU that goes with its permit.

use std::cell::{Cell, RefCell};

use super::Remote;
use super::idle::holder::Role;
use crate::sys::cpu;

/// Where a worker's thread belongs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Spot {
    #[default]
    Anywhere,
    Pinned(usize),
    /// The worker pins itself to this CPU for each sleep.
    Home(usize),
}

/// Moves the calling thread to the spot of a permit, in a pool of the given size.
pub(crate) type Settle = Box<dyn Fn(usize, usize) -> Spot>;

#[derive(Default)]
pub(super) struct Pin {
    settle: RefCell<Option<Settle>>,
    /// The permit and the size that `spot` is for.
    settled: Cell<Option<(usize, usize)>>,
    spot: Cell<Spot>,
}

impl Pin {
    /// For a thread that arrives, or with `None` for one that leaves.
    pub(super) fn reset(&self, settle: Option<Settle>) {
        self.settle.replace(settle);
        self.settled.take();
        self.spot.take();
    }

    /// Moves the thread to the spot of the permit that it holds now, or else of the one that it
    /// prefers, and returns that.
    #[inline]
    pub(super) fn follow_permit(&self, own: &Remote) -> Spot {
        let holder = &own.holder;
        // A spare would first need a turn on the CPU of its last permit, and then have to move. No
        // pool has the size 0, so only a list of CPUs pins it.
        let size = if let Role::Spare(_) = holder.role { 0 } else { own.registry().size() };
        if let Some(permit) = holder.permit().or(holder.role.number())
            && self.settled.replace(Some((permit, size))) != Some((permit, size))
            && let Some(settle) = &*self.settle.borrow()
        {
            self.spot.set(settle(permit, size));
            own.usage.note_cpu();
            holder.cpu.set(cpu::tag(match self.spot.get() {
                Spot::Anywhere => None,
                Spot::Pinned(cpu) | Spot::Home(cpu) => Some(cpu),
            }));
        }
        self.spot.get()
    }
}
