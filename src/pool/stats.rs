//! Counters, kept by each thread and summed on demand.

use std::ops::Sub;
use std::time::Duration;

use super::threads::Threads;
use crate::sched::idle::bed::Rest;
use crate::sched::{Entry, Registry, Seat};
use crate::sys::clock;
use crate::task::Histogram;

/// A snapshot of a pool's counters.
///
/// In a snapshot, `submitted` is the sum of `queued`, `running` and the five fates: `completed`,
/// `panicked`, `cancelled`, `timed_out` and `discarded`. These count only submitted tasks, and not
/// joins, scopes, loops or detached tasks.
///
/// It prints as a table. Subtracting an earlier snapshot leaves what happened in between, with the
/// later one's levels, such as `queued`.
///
/// ```
/// let pool = leafcutter::Pool::builder().threads(2).build()?;
/// pool.submit(|| "warm up")?.join()?;
/// let before = pool.stats();
/// pool.submit(|| "measure")?.join()?;
/// let job = pool.stats() - before;
/// assert_eq!(job.completed, 1);
/// println!("{job}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// See [`Builder::name`](super::Builder::name).
    pub name: String,
    /// The time that the counts cover: the pool's age, or the gap between two snapshots.
    pub elapsed: Duration,

    /// Worker threads that exist.
    pub workers_alive: u64,
    /// Workers that are running a task.
    pub workers_active: u64,
    /// Workers that are asleep for want of work.
    pub workers_parked: u64,
    /// Time that workers have spent in tasks.
    pub busy_time: Duration,
    /// Every worker that the pool has had, by rising index.
    pub workers: Vec<WorkerStats>,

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

/// One worker's part of [`Stats`]. A thread that replaces a worker carries its counts on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerStats {
    /// What [`worker_index`](crate::worker_index) gives on it, plus a multiple of 4,096 for a
    /// deputy.
    pub index: usize,
    /// What it is doing.
    pub state: WorkerState,
    /// The CPU on which it was last seen. It looks when it starts to work, and every few dozen
    /// tasks. `None` if it is gone, or on other systems than Linux.
    pub cpu: Option<usize>,
    /// Time that it has spent in tasks, whether they computed or waited.
    pub busy_time: Duration,
    /// Times that it took work from another thread.
    pub steals: u64,
    /// Tasks that those steals moved.
    pub tasks_stolen: u64,
    /// Times that it went to sleep.
    pub parks: u64,
}

/// What a worker is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerState {
    /// It is in a task.
    Active,
    /// It is awake, and looks for work.
    Searching,
    /// It is asleep for want of work.
    Parked,
    /// Its thread has left, as the pool shrank or shut down.
    Gone,
}

impl WorkerStats {
    fn all(registry: &Registry) -> Vec<WorkerStats> {
        let workers = registry.workers().map(|(seat, desk)| {
            let state = match seat.bed.rest() {
                Rest::Woken if desk.is_busy() => WorkerState::Active,
                Rest::Woken if desk.is_deputy() => WorkerState::Gone,
                Rest::Woken => WorkerState::Searching,
                Rest::Asleep | Rest::Standby => WorkerState::Parked,
                Rest::Dismissed => WorkerState::Gone,
            };
            WorkerStats {
                index: desk.index,
                state,
                cpu: desk.cpu().filter(|_| state != WorkerState::Gone),
                busy_time: Duration::from_nanos(desk.reported_busy_time(clock::now())),
                steals: seat.steals.get(),
                tasks_stolen: seat.tasks_stolen.get(),
                parks: seat.parks.get(),
            }
        });
        let mut workers: Vec<_> = workers.collect();
        workers.sort_unstable_by_key(|worker| worker.index);
        workers
    }
}

impl Stats {
    pub(super) fn of(threads: &Threads) -> Stats {
        let (service, registry) = (&threads.service, threads.registry());
        let sum = |counter: fn(&Seat) -> u64| registry.seats.iter().map(counter).sum();
        // Earliest stage first, so that a task which moves meanwhile can only make `queued` and
        // `running` too low, and never takes them past their bounds.
        let bypassed = registry.total(Entry::Bypassed);
        let entered = bypassed + registry.admission.entered();
        let left = bypassed + registry.total(Entry::Left);
        let failed = registry.total(Entry::Failed);
        let fates = [
            Entry::Completed,
            Entry::Panicked,
            Entry::Cancelled,
            Entry::TimedOut,
            Entry::Discarded,
        ];
        let fates = fates.map(|fate| registry.total(fate));
        let [completed, panicked, cancelled, timed_out, discarded] = fates;
        let ended = fates.iter().sum();
        let left = left.max(ended);
        let (submitted, running) = (entered.max(left), left - ended);

        let workers = WorkerStats::all(registry);
        let deputies = registry.workers().filter(|(_, desk)| desk.is_deputy() && desk.is_busy());
        let active = workers.iter().filter(|worker| worker.state == WorkerState::Active);
        Stats {
            name: threads.identity.name.to_string(),
            elapsed: Duration::from_nanos(clock::now() - threads.identity.built_at),
            workers_alive: (registry.idle.workers() + deputies.count()) as u64,
            workers_active: active.count() as u64,
            workers_parked: registry.idle.sleepers() as u64,
            busy_time: workers.iter().map(|worker| worker.busy_time).sum(),
            workers,
            submitted,
            queued: submitted - left,
            queue_capacity: registry.admission.capacity() as u64,
            running,
            completed,
            failed,
            panicked,
            cancelled,
            timed_out,
            discarded,
            rejected: registry.total(Entry::Rejected),
            submitters_blocked: registry.admission.blocked() as u64,
            blocked_time: Duration::from_nanos(service.blocked_time.get()),
            queue_wait: service.queue_wait.snapshot(),
            run_time: service.run_time.snapshot(),
            steals: sum(|seat| seat.steals.get()),
            tasks_stolen: sum(|seat| seat.tasks_stolen.get()),
            parks: sum(|seat| seat.parks.get()),
            wakes: registry.idle.wakes.get(),
            barriers: registry.barriers.get(),
        }
    }
}

/// Takes the named counts of `$earlier` from those of `$later`, and stops at zero.
macro_rules! subtract {
    ($later:ident, $earlier:ident: $($count:ident),*) => {
        $($later.$count = $later.$count.saturating_sub($earlier.$count);)*
    };
}

/// What happened since an earlier snapshot. Counts stop at zero if that is in fact the later one.
impl Sub<&Stats> for Stats {
    type Output = Stats;

    fn sub(mut self, earlier: &Stats) -> Stats {
        subtract!(self, earlier: elapsed, busy_time, blocked_time, submitted, rejected);
        subtract!(self, earlier: completed, failed, panicked, cancelled, timed_out, discarded);
        subtract!(self, earlier: steals, tasks_stolen, parks, wakes, barriers);
        self.queue_wait = &self.queue_wait - &earlier.queue_wait;
        self.run_time = &self.run_time - &earlier.run_time;
        for worker in &mut self.workers {
            if let Ok(at) = earlier.workers.binary_search_by_key(&worker.index, |then| then.index) {
                let then = &earlier.workers[at];
                subtract!(worker, then: busy_time, steals, tasks_stolen, parks);
            }
        }
        self
    }
}

impl Sub for Stats {
    type Output = Stats;

    fn sub(self, earlier: Stats) -> Stats {
        self - &earlier
    }
}

impl Sub for &Stats {
    type Output = Stats;

    fn sub(self, earlier: &Stats) -> Stats {
        self.clone() - earlier
    }
}
