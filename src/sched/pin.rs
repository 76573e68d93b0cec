//! Keeps a worker's thread on the CPU that goes with its permit.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Remote;
use super::idle::holder::Role;
use crate::sys::clock::{self, Nanos};
use crate::sys::cpu;

/// How long a worker sleeps before it goes home. That costs a wake-up and four system calls, or
/// about 0.2% of this. After a shorter sleep the OS still finds the thread its last core.
const LONG_SLEEP: Nanos = 10_000_000;

/// Where a worker's thread belongs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Spot {
    #[default]
    Anywhere,
    Pinned(usize),
    /// Anywhere, but pinned to a CPU of its own for each long sleep.
    Home,
}

/// Moves the calling thread, as the holder of a permit in a pool of the given size.
pub(crate) trait Placer {
    fn settle(&self, permit: usize, size: usize) -> Spot;

    /// Pins a thread whose spot is `Home`, and says to which CPU.
    fn go_home(&self, permit: usize, size: usize) -> Option<usize>;

    fn leave_home(&self);
}

pub(crate) type Settle = Rc<dyn Placer>;

#[derive(Default)]
pub(super) struct Pin {
    placer: RefCell<Option<Settle>>,
    /// The permit and the size that `spot` is for.
    settled: Cell<Option<(usize, usize)>>,
    spot: Cell<Spot>,
}

impl Pin {
    /// For a thread that arrives, or with `None` for one that leaves.
    pub(super) fn reset(&self, placer: Option<Settle>) {
        self.placer.replace(placer);
        self.settled.take();
        self.spot.take();
    }

    /// Moves the thread to the spot of the permit that it holds now, or else of the one that it
    /// prefers.
    #[inline]
    pub(super) fn follow_permit(&self, own: &Remote) {
        let holder = &own.holder;
        // A spare would first need a turn on the CPU of its last permit, and then have to move. No
        // pool has the size 0, so only a list of CPUs pins it.
        let size = if let Role::Spare(_) = holder.role { 0 } else { own.registry().size() };
        if let Some(permit) = holder.permit().or(holder.role.number())
            && self.settled.replace(Some((permit, size))) != Some((permit, size))
            && let Some(placer) = &*self.placer.borrow()
        {
            self.spot.set(placer.settle(permit, size));
            own.usage.note_cpu();
            holder.cpu.set(cpu::tag(match self.spot.get() {
                Spot::Pinned(cpu) => Some(cpu),
                Spot::Anywhere | Spot::Home => None,
            }));
        }
    }

    /// Begins an idle worker's sleep, which lasts until the result is dropped.
    pub(super) fn sleep<'a>(&'a self, own: &'a Remote) -> Sleep<'a> {
        self.follow_permit(own);
        let long_at = (self.spot.get() == Spot::Home).then(|| {
            own.holder.cpu.update(cpu::tag(cpu::current()));
            clock::now() + LONG_SLEEP
        });
        Sleep { pin: self, own, long_at, is_home: false }
    }
}

pub(super) struct Sleep<'a> {
    pin: &'a Pin,
    own: &'a Remote,
    /// When the thread is to go home.
    long_at: Option<Nanos>,
    is_home: bool,
}

impl Sleep<'_> {
    /// Parks until the thread is unparked, or until `due`. It may return early.
    pub(super) fn park(&mut self, due: Option<Nanos>) {
        if self.long_at.take_if(|at| clock::now() >= *at).is_some()
            && let Some((placer, (permit, size))) =
                self.pin.placer.borrow().as_ref().zip(self.pin.settled.get())
            && let Some(home) = placer.go_home(permit, size)
        {
            self.is_home = true;
            self.own.holder.cpu.update(cpu::tag(Some(home)));
        }
        self.own.holder.parker.park([due, self.long_at].into_iter().flatten().min());
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        if self.is_home {
            self.pin.placer.borrow().iter().for_each(|placer| placer.leave_home());
        }
    }
}
