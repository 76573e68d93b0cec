//! Notices when tasks are submitted so fast that the pool's habits would cost more than they do.

use super::Registry;
use crate::sys::clock::Nanos;
use crate::sys::{Hint, cpu};

/// How long a report stands: a few times the gap between two at the rates that matter.
const FRESH_FOR: Nanos = 300_000;

#[derive(Default)]
pub(crate) struct Flood {
    reported_at: Hint,
    /// The `cpu::tag` of where a submitter was last.
    cpu: Hint,
}

impl Flood {
    /// For a submitter, now and then, while the flood lasts.
    pub(crate) fn report(&self, now: Nanos) {
        self.reported_at.set(now);
        self.cpu.set(cpu::tag(cpu::current()));
    }

    pub(super) fn is_on(&self, now: Nanos) -> bool {
        self.cpu.get() != 0 && now < self.reported_at.get() + FRESH_FOR
    }

    /// Whether the calling thread is on the submitter's CPU.
    pub(super) fn is_in_the_way(&self) -> bool {
        self.cpu.get() != 0 && self.cpu.get() == cpu::tag(cpu::current())
    }
}

impl Registry {
    /// Ends the doze of every worker that keeps out of a submitter's way.
    pub(crate) fn rouse_dozers(&self) {
        let dozers = self.workers().filter(|(_, desk)| desk.dozes.get() != 0);
        dozers.for_each(|(seat, _)| seat.bed.parker.unpark());
    }
}
