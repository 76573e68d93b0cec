//! How a submitter waits for room in a queue that drains quickly.
//!
//! Waking a thread for each free place would cost the workers more than the tasks do. So one
//! blocked submitter keeps time by itself and comes back for many places, while the others sleep.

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
    /// Waits until about half of the queue is free, if that comes soon, and at most to `deadline`.
    pub(super) fn let_queue_drain(&self, deadline: Option<Nanos>) {
        let Some(pace) = self.sampler.pace().filter(|_| sys::SPINS) else { return };
        let surplus = self.queued().saturating_sub(self.admission.capacity() as u64 / 2);
        let wait = pace.saturating_mul(surplus);
        let naps = wait >= SHORTEST_NAP;
        let longest = if naps { LONGEST_NAP } else { SPIN };
        // A wait that frees one place saves no wake-up, unless it is a spin.
        if surplus == 0 || pace > if naps { longest / 4 } else { longest } {
            return;
        }
        let Some(_pacing) = self.admission.pace() else { return };
        let until = deadline.unwrap_or(Nanos::MAX).min(clock::now() + wait.min(longest));
        if naps {
            block_on(std::future::pending::<()>(), Lend::Nowhere, Some(until));
        } else {
            clock::spin_until(until);
        }
    }
}
