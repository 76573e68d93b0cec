//! What one thread has done, for the statistics.

use crate::sys::clock::Nanos;
use crate::sys::{Hint, cpu};

#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) steals: Hint,
    pub(crate) tasks_stolen: Hint,
    pub(crate) parks: Hint,
    /// Twice the nanoseconds worked. While it works, plus one and minus twice the time it began.
    busy: Hint,
    /// The most that a reader has been told of it.
    reported: Hint,
    /// The `cpu::tag` of where the thread was last seen.
    cpu: Hint,
}

impl Usage {
    pub(super) fn note_cpu(&self) {
        self.cpu.set(cpu::tag(cpu::current()));
    }

    pub(crate) fn cpu(&self) -> Option<usize> {
        (self.cpu.get() as usize).checked_sub(1)
    }

    pub(super) fn begin_work(&self, now: Nanos) {
        self.note_cpu();
        self.busy.set(self.busy.get().wrapping_sub(2 * now) | 1);
    }

    pub(super) fn end_work(&self, now: Nanos) {
        self.busy.set(2 * self.busy_time(now));
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.get() % 2 == 1
    }

    fn busy_time(&self, now: Nanos) -> Nanos {
        let busy = self.busy.get();
        (busy.wrapping_add(busy % 2 * 2 * now) as i64 / 2).max(0) as u64
    }

    /// The time spent in tasks, and never less than before. A reader's clock can be ahead of the
    /// one that ends the work, and Prometheus takes a counter that falls for a restart.
    pub(crate) fn reported_busy_time(&self, now: Nanos) -> Nanos {
        self.reported.raise(self.busy_time(now))
    }
}
