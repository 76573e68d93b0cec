//! Counters, kept by each thread and summed on demand.

use std::time::Duration;

use crate::sched::{Entry, Seat};
use crate::sys::clock;
use crate::task::{Histogram, Service};

/// A snapshot of a pool's counters.
///
/// `submitted` is always the sum of `queued`, `running` and the five fates: `completed`,
/// `panicked`, `cancelled`, `timed_out` and `discarded`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Worker threads that exist.
    pub workers_alive: u64,
    /// Workers that are running a task.
    pub workers_active: u64,
    /// Workers that are asleep for want of work.
    pub workers_parked: u64,
    /// Time that workers have spent in tasks.
    pub busy_time: Duration,

    /// Tasks that were accepted.
    pub submitted: u64,
    /// Accepted tasks that have not started.
    pub queued: u64,
    /// The most that may be queued.
    pub queue_capacity: u64,
    /// Accepted tasks that have started and not ended.
    pub running: u64,
    /// Tasks that returned.
    pub completed: u64,
    /// Those of the completed tasks that were fallible and returned an `Err`.
    pub failed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks that were cancelled before they started.
    pub cancelled: u64,
    /// Tasks whose deadline passed before they started.
    pub timed_out: u64,
    /// Tasks that were dropped from the queue.
    pub discarded: u64,
    /// Submissions that were refused, for any reason.
    pub rejected: u64,
    /// Submitters that are waiting for room.
    pub submitters_blocked: u64,
    /// Time that submitters have waited for room, counted when each wait ends.
    pub blocked_time: Duration,
    /// From acceptance to start, for tasks that have run.
    pub queue_wait: Histogram,
    /// From start to end.
    pub run_time: Histogram,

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
    pub(super) fn of(service: &Service) -> Stats {
        let scheduler = &service.scheduler;
        let sum = |counter: fn(&Seat) -> u64| scheduler.seats.iter().map(counter).sum();
        // Latest stage first, so that a task which moves meanwhile is not counted twice.
        let failed = scheduler.total(Entry::Failed);
        let fates = [
            Entry::Completed,
            Entry::Panicked,
            Entry::Cancelled,
            Entry::TimedOut,
            Entry::Discarded,
        ];
        let fates = fates.map(|fate| scheduler.total(fate));
        let [completed, panicked, cancelled, timed_out, discarded] = fates;
        let (bypassed, left) = (scheduler.total(Entry::Bypassed), scheduler.total(Entry::Left));
        let (submitted, ended) = (bypassed + scheduler.admission.entered(), fates.iter().sum());
        let running = (bypassed + left).saturating_sub(ended);

        let (now, alive) = (clock::now(), scheduler.idle.workers() as u64);
        let desks = || scheduler.workers().map(|(_, desk)| desk);
        Stats {
            workers_alive: alive,
            workers_active: desks().filter(|desk| desk.is_busy()).count() as u64,
            workers_parked: scheduler.idle.sleepers() as u64,
            busy_time: desks().map(|desk| Duration::from_nanos(desk.busy_time(now))).sum(),
            submitted,
            queued: submitted - ended - running,
            queue_capacity: scheduler.admission.capacity() as u64,
            running,
            completed,
            failed,
            panicked,
            cancelled,
            timed_out,
            discarded,
            rejected: scheduler.total(Entry::Rejected),
            submitters_blocked: scheduler.admission.blocked() as u64,
            blocked_time: Duration::from_nanos(service.blocked_time.get()),
            queue_wait: service.queue_wait.snapshot(),
            run_time: service.run_time.snapshot(),
            steals: sum(|seat| seat.steals.get()),
            tasks_stolen: sum(|seat| seat.tasks_stolen.get()),
            parks: sum(|seat| seat.parks.get()),
            wakes: scheduler.idle.wakes.get(),
            barriers: scheduler.barriers.get(),
        }
    }
}
