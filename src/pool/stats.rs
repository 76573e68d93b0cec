//! Counters, kept by each thread and summed on demand.

use std::ops::Sub;
use std::time::Duration;

use super::threads::Threads;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sched::idle::holder::{Role, Status};
use crate::sched::{Registry, Remote};
use crate::sys::clock;
use crate::task::{Count, Histogram};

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

    /// Worker threads that exist, spares included.
    pub workers_alive: u64,
    /// Those of them that were started to work in the place of a blocked one.
    pub spares_alive: u64,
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
    /// A worker's number, which it has as its [`worker_index`](crate::worker_index) whenever that
    /// is free. Spares are numbered from 4,096.
    pub index: usize,
    /// Whether it was started to work in the place of a blocked thread.
    pub is_spare: bool,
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
    /// It is in a task, but sleeps in a wait or is in [`blocking`](crate::blocking).
    Blocked,
    /// It is awake, and looks for work.
    Searching,
    /// It is asleep for want of work.
    Parked,
    /// Its thread has left, as the pool shrank or shut down.
    Gone,
}

impl WorkerStats {
    fn all(registry: &Registry) -> Vec<WorkerStats> {
        let workers = registry.all_remotes().filter_map(|Remote { holder, usage, .. }| {
            let index = match holder.role {
                Role::Caller => return None,
                Role::Worker(number) => number,
                Role::Spare(number) => MAX_THREADS + number,
            };
            let state = match holder.status() {
                Status::Running if usage.is_busy() => WorkerState::Active,
                Status::Running => WorkerState::Searching,
                Status::Blocked | Status::Reserved | Status::Ready => WorkerState::Blocked,
                Status::Idle | Status::Monitor => WorkerState::Parked,
                Status::Vacant | Status::Lingering => WorkerState::Gone,
            };
            Some(WorkerStats {
                index,
                is_spare: index >= MAX_THREADS,
                state,
                cpu: usage.cpu().filter(|_| state != WorkerState::Gone),
                busy_time: Duration::from_nanos(usage.reported_busy_time(clock::now())),
                steals: usage.steals.get(),
                tasks_stolen: usage.tasks_stolen.get(),
                parks: usage.parks.get(),
            })
        });
        let mut workers: Vec<_> = workers.collect();
        workers.sort_unstable_by_key(|worker| worker.index);
        workers
    }
}

impl Stats {
    pub(super) fn of(threads: &Threads) -> Stats {
        let (service, registry) = (&threads.service, threads.registry());
        let sum = |counter: fn(&Remote) -> u64| registry.all_remotes().map(counter).sum();
        // Earliest stage first, so that a task which moves meanwhile can only make `queued` and
        // `running` too low, and never takes them past their bounds.
        let bypassed = service.counters.total(Count::Bypassed);
        let entered = bypassed + service.admission.entered();
        let left = bypassed + service.counters.total(Count::Left);
        let failed = service.counters.total(Count::Failed);
        let fates = [
            Count::Completed,
            Count::Panicked,
            Count::Cancelled,
            Count::TimedOut,
            Count::Discarded,
        ];
        let fates = fates.map(|fate| service.counters.total(fate));
        let [completed, panicked, cancelled, timed_out, discarded] = fates;
        let ended = fates.iter().sum();
        let left = left.max(ended);
        let (submitted, running) = (entered.max(left), left - ended);

        let workers = WorkerStats::all(registry);
        let [alive, spares, parked] =
            registry.permits.roster(|it| [it.workers(), it.spares(), it.parked()]);
        let active = workers.iter().filter(|worker| worker.state == WorkerState::Active);
        Stats {
            name: threads.identity.name.to_string(),
            elapsed: Duration::from_nanos(clock::now() - threads.identity.built_at),
            workers_alive: (alive + spares) as u64,
            spares_alive: spares as u64,
            workers_active: active.count() as u64,
            workers_parked: parked as u64,
            busy_time: workers.iter().map(|worker| worker.busy_time).sum(),
            workers,
            submitted,
            queued: submitted - left,
            queue_capacity: service.admission.capacity() as u64,
            running,
            completed,
            failed,
            panicked,
            cancelled,
            timed_out,
            discarded,
            rejected: service.counters.total(Count::Rejected),
            submitters_blocked: service.admission.blocked() as u64,
            blocked_time: Duration::from_nanos(service.blocked_time.get()),
            queue_wait: service.queue_wait.snapshot(),
            run_time: service.run_time.snapshot(),
            steals: sum(|remote| remote.usage.steals.get()),
            tasks_stolen: sum(|remote| remote.usage.tasks_stolen.get()),
            parks: sum(|remote| remote.usage.parks.get()),
            wakes: registry.permits.wakes.get(),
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
