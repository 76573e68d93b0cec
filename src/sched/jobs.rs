//! Queues owned jobs, and takes them out again for other ends than running them.

use std::cell::Cell;
use std::mem::DropGuard;
use std::ptr;

use super::idle::counts::Work;
use super::injector::Injector;
use super::job::{Job, Standing};
use super::{Priority, Registry, current, enter, pause, queues};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::{self, CachePadded, Hint};

/// A pool's injected jobs.
pub(crate) struct Jobs {
    /// By `Priority`.
    injectors: [Injector; Priority::RISING.len()],
    /// Set for good before a job first goes on any worker's deque. Until then, nobody scans those.
    /// Relaxed: ordered like the push itself, by the fences of publisher and sleeper.
    may_be_local: AtomicBool,
    /// Running tasks of low priority.
    lows: CachePadded<Hint>,
    /// The highest priority of which work may be waiting for a pause. The lowest asks for none.
    pub(super) urgency: CachePadded<Hint>,
    /// About how many outgrown buffers of the workers' deques may wait to be freed.
    pub(super) retired: CachePadded<Hint>,
}

impl Jobs {
    pub(super) fn new() -> Jobs {
        Jobs {
            injectors: std::array::from_fn(|_| Injector::new()),
            may_be_local: AtomicBool::new(false),
            lows: CachePadded::default(),
            urgency: CachePadded::default(),
            retired: CachePadded::default(),
        }
    }

    #[inline]
    pub(crate) fn injector(&self, priority: Priority) -> &Injector {
        &self.injectors[priority as usize]
    }

    #[inline]
    pub(crate) fn has_queued(&self, priority: Priority) -> bool {
        !self.injector(priority).is_empty()
    }

    #[inline]
    pub(super) fn has_injected(&self) -> bool {
        self.injectors.iter().any(|injector| !injector.is_empty())
    }

    /// The oldest job of this priority. What is left of a cancelled task must not use up its turn.
    pub(super) fn take(&self, priority: Priority) -> Option<Job> {
        let injector = self.injector(priority);
        let mut jobs =
            std::iter::from_fn(|| (!injector.is_empty()).then(|| injector.take(true, None))?);
        jobs.find(|job| job.standing() != Standing::Spent)
    }

    /// The oldest job of the highest priority.
    pub(super) fn take_any(&self) -> Option<Job> {
        Priority::RISING.into_iter().rev().find_map(|priority| self.take(priority))
    }

    #[inline]
    pub(super) fn may_be_local(&self) -> bool {
        self.may_be_local.load(Ordering::Relaxed)
    }

    pub(super) fn note_local_jobs(&self) {
        if !self.may_be_local() {
            self.may_be_local.store(true, Ordering::Relaxed);
        }
    }

    /// Counts a task as running, until the result is dropped.
    pub(super) fn count_running(&self, priority: Priority) -> impl Sized {
        (priority == Priority::Low).then(|| {
            self.lows.add(1);
            DropGuard::new(&self.lows, |lows| lows.sub(1))
        })
    }

    /// Whether a job of this priority may be more urgent than a running task.
    #[inline]
    pub(super) fn may_outrank(&self, priority: Priority) -> bool {
        priority == Priority::High || (priority == Priority::Normal && self.lows.get() > 0)
    }
}

/// Queues a detached job: on the calling worker's own deque, or else in the injector.
#[inline]
pub(crate) fn spawn(registry: &Registry, job: Job) {
    #[cfg(feature = "adapter")]
    if let Some(hook) = registry.hook() {
        return hook.spawn(job);
    }
    // The urgent among injected jobs are found by work that pauses.
    let home = current::home_in(registry).filter(|_| !registry.jobs.may_outrank(Priority::Normal));
    let Some(home) = home else { return inject(registry, job, Priority::Normal) };
    home.expect_jobs();
    home.queues.spawned.push(job);
    home.queues.note_peak();
    notify(registry);
}

/// Queues a job behind those of its priority. A pool without threads runs it at once.
#[inline]
pub(crate) fn inject(registry: &Registry, job: Job, priority: Priority) {
    if current::home().is_none() {
        registry.reserve_cpu();
    }
    registry.jobs.injector(priority).push(job);
    let counts = registry.permits.counts_after_injecting();
    if !registry.notify(Work::Job, counts) {
        run_stranded(registry);
    } else {
        pause::request(registry, priority);
    }
}

/// Follows the queueing of a job. False if no thread will ever come for it.
#[inline]
pub(super) fn notify(registry: &Registry) -> bool {
    registry.notify(Work::Job, registry.permits.counts_after_publishing())
}

/// Runs the queued jobs of a pool without threads.
#[cold]
fn run_stranded(registry: &Registry) {
    /// Levels of jobs that run inside their spawner. Deeper ones wait for it to return, so that a
    /// job which respawns itself cannot overflow the stack.
    const INLINE_DEPTH: usize = 16;
    sys::local! {
        /// The pool of the innermost such call, and how many in a row are for it.
        static NESTING: Cell<(*const (), usize)> = Cell::new((ptr::null(), 0));
    }
    let outer = NESTING.with(Cell::get);
    let depth = if outer.0 == registry.id() { outer.1 } else { 0 };
    if depth < INLINE_DEPTH {
        NESTING.with(|nesting| nesting.set((registry.id(), depth + 1)));
        while let Some(job) = registry.jobs.take_any() {
            enter::as_job(registry, Priority::Normal, &|| false, || registry.guard(|| job.run()));
        }
        registry.close_if_done();
        NESTING.with(|nesting| nesting.set(outer));
    }
}

/// Drops, from the oldest on, up to `limit` jobs of this priority that `picks` accepts, and says
/// how many.
pub(crate) fn discard(
    registry: &Registry,
    priority: Priority,
    limit: usize,
    picks: fn(Standing) -> bool,
) -> usize {
    let picked = registry.jobs.injector(priority).sift(limit, |job| picks(job.standing()));
    let count = picked.len();
    picked.into_iter().for_each(|job| registry.guard(|| drop(job)));
    if registry.jobs.has_queued(priority) && !notify(registry) {
        run_stranded(registry);
    }
    count
}

/// Returns the jobs that workers have taken in batches to the injector.
pub(crate) fn recall_batches(registry: &Registry) {
    for batch in registry.remotes().map(|remote| &remote.jobs.batch) {
        // Bounded, as the worker may refill it.
        for job in (0..batch.len()).map_while(|_| queues::steal(batch)) {
            inject(registry, job, Priority::Normal);
        }
    }
}
