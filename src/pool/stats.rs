//! Counters, kept by each thread and summed on demand.

use crate::sched::{Scheduler, Seat};

/// A snapshot of a pool's counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Times that a thread took work from another.
    pub steals: u64,
    /// Tasks that those steals moved.
    pub tasks_stolen: u64,
    /// Times that a thread went to sleep.
    pub parks: u64,
    /// Times that a sleeping worker was woken.
    pub wakes: u64,
    /// Process-wide memory barriers, each issued to take work from threads in long tasks.
    pub barriers: u64,
}

impl Stats {
    pub(super) fn of(scheduler: &Scheduler) -> Stats {
        let sum = |counter: fn(&Seat) -> u64| scheduler.seats.iter().map(counter).sum();
        Stats {
            steals: sum(|seat| seat.steals.get()),
            tasks_stolen: sum(|seat| seat.tasks_stolen.get()),
            parks: sum(|seat| seat.parks.get()),
            wakes: scheduler.idle.wakes.get(),
            barriers: scheduler.barriers.get(),
        }
    }
}
