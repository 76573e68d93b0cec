//! How a submitter waits for room in a queue that drains quickly.
//!
//! Waking a thread for each free place would cost the workers more than the tasks do. So one
//! blocked submitter keeps time by itself and comes back for many places, while the others sleep.

use std::future;

use super::{Service, block_on};
use crate::sched::idle::suspend::Lend;
use crate::sys;
use crate::sys::clock::{self, Nanos};

/// About what a sleep and a wake-up cost.
const SPIN: Nanos = 10_000;

/// A shorter sleep is mostly timer slack, and a longer one would show as latency.
const SHORTEST_NAP: Nanos = 100_000;
const LONGEST_NAP: Nanos = 500_000;

impl Service {
    /// The estimate falls at once and rises slowly, as a nap that is too long idles the workers.
    pub(super) fn note_task_time(&self, time: Nanos) {
        self.task_time.set(time.min(2 * self.task_time.get() + 1));
    }

    /// Waits until about half of the queue is free, if that comes soon, and at most to `deadline`.
    pub(super) fn let_queue_drain(&self, deadline: Option<Nanos>) {
        let pace = (self.task_time.get() / self.registry.size() as Nanos).max(1);
        let half = self.admission.capacity() as u64 / 2;
        let time_to_half = || pace.saturating_mul(self.queued().saturating_sub(half));
        let wait = time_to_half();
        let naps = wait >= SHORTEST_NAP;
        // A spin must free a place, and a nap several.
        let is_worth_it = wait > 0 && pace <= if naps { LONGEST_NAP / 4 } else { SPIN };
        let pacing = (sys::SPINS && is_worth_it).then(|| self.admission.pace());
        let Some(_pacing) = pacing.flatten() else { return };
        let after = |time: Nanos| deadline.unwrap_or(Nanos::MAX).min(clock::now() + time);
        if naps {
            block_on(future::pending::<()>(), Lend::Nowhere, Some(after(wait.min(LONGEST_NAP))));
        } else {
            // Each look costs the workers a cache miss, so it comes only when the room is due.
            let (until, mut wait) = (after(SPIN), wait);
            while wait > 0 && clock::now() < until {
                clock::spin_until(until.min(after(wait)));
                wait = time_to_half();
            }
        }
    }
}
