//! Where one thread sleeps, and what it should do when it wakes.

use crate::sys::atomic::{AtomicU8, Ordering};
use crate::sys::{Hint, Parker};

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Rest {
    Asleep,
    Standby,
    /// Counted as awake and searching.
    Woken,
    /// No longer one of the pool's workers.
    Dismissed,
}

pub(crate) struct Bed {
    pub(crate) parker: Parker,
    /// The index of the worker, if it is one.
    pub(crate) worker: usize,
    /// The `cpu::tag` of where the worker wakes.
    pub(crate) cpu: Hint,
    /// A `Rest`, written under the lock of the sleepers.
    rest: AtomicU8,
}

impl Bed {
    pub(crate) fn new(worker: usize) -> Bed {
        let rest = AtomicU8::new(Rest::Woken as u8);
        Bed { parker: Parker::default(), worker, cpu: Hint::default(), rest }
    }

    pub(crate) fn rest(&self) -> Rest {
        // Acquire: pairs with the Release in `set`, so a woken worker sees why it was woken.
        let rest = self.rest.load(Ordering::Acquire);
        [Rest::Asleep, Rest::Standby, Rest::Woken, Rest::Dismissed][usize::from(rest)]
    }

    pub(crate) fn set(&self, rest: Rest) {
        // Release: pairs with the Acquire in `rest`.
        self.rest.store(rest as u8, Ordering::Release);
    }
}
