//! How a submitter waits when a flood of tiny tasks has filled the queue.
//!
//! Waking it for each free place would cost the workers more than the tasks do. So while the queue
//! drains quickly, it keeps time by itself and comes back for many places at once.

use super::{Service, block_on};
use crate::sched::idle::suspend::Lend;
use crate::sys::clock::{self, Nanos};

/// A spin that is shorter than any sleep, and the places that it must yield to be worth it.
const SPIN: Nanos = 8_000;
const PLACES_PER_SPIN: u64 = 32;
/// Spins that may go by before that: about the cost of a sleep.
const MOST_SPINS: usize = 4;

/// A shorter sleep is all timer slack, and a longer one would show as latency.
const SHORTEST_NAP: Nanos = 20_000;
const LONGEST_NAP: Nanos = 500_000;

/// Naps after which a submitter that others keep overtaking joins the ordinary line.
const MOST_NAPS: usize = 16;

impl Service {
    /// Returns when there is room, when the flood has stalled, or at `deadline`.
    pub(super) fn let_flood_drain(&self, deadline: Option<Nanos>) {
        let Some(mut pace) = self.sampler.pace() else { return };
        let deadline = deadline.unwrap_or(Nanos::MAX);
        let capacity = self.admission.capacity() as u64;
        let room = || capacity.saturating_sub(self.queued());
        let has_tiny_tasks = pace * PLACES_PER_SPIN <= 2 * SPIN;
        if has_tiny_tasks && self.has_spinner.get() == 0 {
            self.has_spinner.set(1);
            let enough = PLACES_PER_SPIN.min(capacity);
            let places = most_freed_in_a_spin(room, enough, deadline);
            self.has_spinner.set(0);
            if places >= enough {
                return;
            }
            // The tasks are slower than their submitting. This CPU will about double their rate.
            pace = pace.max(SPIN.checked_div(2 * places).unwrap_or(0));
        }
        for _ in 0..MOST_NAPS {
            // Between them, the submitters come back about when the queue is half empty.
            let nap =
                pace.saturating_mul(capacity / 2).saturating_mul(self.admission.blocked() as u64);
            if nap < SHORTEST_NAP {
                return;
            }
            let entered = self.admission.entered();
            block_on(
                std::future::pending::<()>(),
                Lend::Nowhere,
                Some(deadline.min(clock::now() + nap.min(LONGEST_NAP))),
            );
            if room() > 0 || self.admission.entered() == entered || clock::now() >= deadline {
                return;
            }
        }
    }
}

/// Spins at a full queue until one spin frees `enough` places, or it is clear that none will.
fn most_freed_in_a_spin(room: impl Fn() -> u64, enough: u64, deadline: Nanos) -> u64 {
    let (mut before, mut most) = (0, 0);
    for _ in 0..MOST_SPINS {
        clock::spin_until(deadline.min(clock::now() + SPIN));
        let now = room();
        // The first that frees any may have seen only a worker's start.
        let is_second = most > 0;
        most = most.max(now.saturating_sub(std::mem::replace(&mut before, now)));
        if most >= enough || is_second {
            break;
        }
    }
    most
}
