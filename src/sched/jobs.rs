//! Queues owned jobs, and takes them out again for other ends than running them.

use super::desk::Desk;
use super::tuning::INLINE_DEPTH;
use super::{Registry, current};
use crate::sched::idle::counts::{Counts, Work};
use crate::sched::injector::Injector;
use crate::sched::job::{Job, Standing};
use crate::sys::atomic::Ordering;

/// Which queued task starts first.
///
/// A worker starts at most 32 tasks in a row while one of a lower priority waits, so even under a
/// flood of both others, `Low` gets one start in 66.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Starts when nothing else waits.
    Low,
    /// The default, which detached tasks have too.
    #[default]
    Normal,
    /// Starts next.
    High,
}

impl Priority {
    pub(crate) const RISING: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
}

impl Registry {
    #[inline]
    pub(super) fn line(&self, priority: Priority) -> &Injector {
        &self.lines[priority as usize]
    }

    /// Queues a detached job: on the calling worker's own deque, or else in the injector.
    #[inline]
    pub(crate) fn spawn(&self, job: Job) {
        let Some(desk) = self.home().and_then(|home| home.desk.as_deref()) else {
            return self.inject(job, Priority::Normal);
        };
        self.use_trays();
        desk.local.owner.push(job);
        desk.note_peak();
        if !self.announce_job() {
            // A stop hook has spawned, on a worker that is dismissed already.
            self.run_stranded();
        }
    }

    /// Queues a job behind those of its priority. A pool without workers runs it at once.
    #[inline]
    pub(crate) fn inject(&self, job: Job, priority: Priority) {
        self.line(priority).push(job);
        if !self.wake_for_job(self.idle.counts_after_injecting()) {
            self.run_stranded();
        }
    }

    /// Follows the queueing of a job or call. False if no worker will come for it.
    #[inline]
    pub(super) fn announce_job(&self) -> bool {
        self.wake_for_job(self.idle.counts_after_publishing())
    }

    #[inline]
    fn wake_for_job(&self, counts: Counts) -> bool {
        self.rouse_if_all_wait(counts);
        !counts.needs_wake(Work::Job) || self.wake(Work::Job)
    }

    /// Runs the queued jobs of a pool without workers.
    #[cold]
    fn run_stranded(&self) {
        let own = || self.home()?.desk.as_ref()?.local.owner.pop();
        let next = || own().or_else(|| self.lines.iter().rev().find_map(|line| line.take(None)));
        // Past the limit, the loop of the enclosing call takes them.
        current::nest(self, INLINE_DEPTH, || {
            while let Some(job) = next() {
                self.as_job(&|| false, || self.guard(|| job.run()));
            }
            self.close_if_done();
        });
    }

    /// Whether work from outside the pool is queued.
    #[inline]
    pub(super) fn has_outside_work(&self) -> bool {
        self.lines.iter().any(|line| !line.is_empty()) || !self.calls.is_empty()
    }

    /// Precedes each push to a worker's deque. Until the first, nobody scans those.
    #[inline]
    pub(super) fn use_trays(&self) {
        if !self.trays_in_use() {
            // Relaxed: ordered like the push itself, by the fences of publisher and sleeper.
            self.has_used_trays.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(super) fn trays_in_use(&self) -> bool {
        // Relaxed: see `use_trays`.
        self.has_used_trays.load(Ordering::Relaxed)
    }

    pub(super) fn has_jobs(&self) -> bool {
        let is_loaded =
            |desk: &Desk| !desk.local.stealer.is_empty() || !desk.inbox.stealer.is_empty();
        self.has_outside_work()
            || (self.trays_in_use() && self.workers().any(|(_, desk)| is_loaded(desk)))
    }

    /// Drops, from the oldest on, up to `limit` jobs of this priority that `picks` accepts, and
    /// says how many.
    pub(crate) fn drop_jobs(
        &self,
        priority: Priority,
        limit: usize,
        picks: fn(Standing) -> bool,
    ) -> usize {
        let picked = self.line(priority).sift(limit, |job| picks(job.standing()));
        let count = picked.len();
        picked.into_iter().for_each(|job| self.guard(|| drop(job)));
        if !self.line(priority).is_empty() && !self.announce_job() {
            self.run_stranded();
        }
        count
    }

    /// Returns the jobs that workers have taken in batches to the injector.
    pub(crate) fn recall_batches(&self) {
        for (_, desk) in self.workers() {
            // Bounded, as the worker may refill it.
            for job in (0..desk.inbox.stealer.len()).map_while(|_| desk.inbox.steal()) {
                self.inject(job, Priority::Normal);
            }
        }
    }

    pub(crate) fn has_queued(&self, priority: Priority) -> bool {
        !self.line(priority).is_empty()
    }
}
