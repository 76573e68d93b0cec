//! The queues of owned jobs. Only workers at the top of their loop take from them.

use std::cell::Cell;

use super::tuning::SHRINK_ABOVE_JOBS;
use super::{Scheduler, Seat, current};
use crate::raw::idle::{Phase, Work};
use crate::raw::job::Job;
use crate::raw::shared::settle;
use crate::sys::deque::{self, Stealer};
use crate::sys::{self, Hint};

/// One deque of jobs. The seat's owner alone uses `owner`.
struct Tray {
    owner: deque::Worker<Job>,
    stealer: Stealer<Job>,
}

impl Tray {
    fn new(owner: deque::Worker<Job>) -> Tray {
        Tray { stealer: owner.stealer(), owner }
    }
}

/// What a worker's seat has beyond a caller's.
pub(crate) struct Desk {
    pub(crate) index: usize,
    /// Jobs that this worker spawned, newest first.
    local: Tray,
    /// A batch from the injector, oldest first. Kept apart, so that local jobs cannot bury it.
    inbox: Tray,
    /// The most jobs that `local` has held since it last shrank.
    peak: Cell<usize>,
    /// Non-zero while the worker runs a job or a call, and not just another thread's forks.
    pub(super) leads: Hint,
}

impl Desk {
    pub(super) fn new(index: usize) -> Desk {
        Desk {
            index,
            local: Tray::new(deque::Worker::new_lifo()),
            inbox: Tray::new(deque::Worker::new_fifo()),
            peak: Cell::new(0),
            leads: Hint::default(),
        }
    }

    #[inline]
    pub(super) fn newest_local(&self) -> Option<Job> {
        self.local.owner.pop()
    }

    pub(super) fn oldest_local(&self) -> Option<Job> {
        (!self.local.owner.is_empty()).then(|| settle(|| self.local.stealer.steal()))?
    }

    fn note_peak(&self) {
        self.peak.set(self.peak.get().max(self.local.owner.len()));
    }

    /// Returns the memory of a burst. The deque is empty.
    pub(super) fn shrink(&self) {
        let peak = self.peak.take();
        if peak > SHRINK_ABOVE_JOBS {
            // A deque halves its buffer only when its owner pops and something remains.
            for _ in 0..=peak.ilog2() {
                (0..2).for_each(|_| self.local.owner.push(Job::new(|| ())));
                while self.local.owner.pop().is_some() {}
            }
            sys::free_retired_buffers();
        }
    }
}

impl Scheduler {
    pub(crate) fn workers(&self) -> impl Iterator<Item = (&Seat, &Desk)> {
        self.seats.iter().filter_map(|seat| Some((seat, seat.desk.as_deref()?)))
    }

    /// Queues a job that never unwinds. A pool without workers runs it at once.
    #[inline]
    pub(crate) fn spawn(&self, job: Job) {
        match current::home().filter(|home| home.is_in(self)).and_then(|home| home.desk.as_deref())
        {
            Some(desk) => {
                desk.local.owner.push(job);
                desk.note_peak();
            }
            None => self.injector.push(job),
        }
        if !self.announce_job() {
            self.run_stranded_jobs();
        }
    }

    /// Follows the queueing of a job or call. False if no worker will come for it.
    #[inline]
    pub(super) fn announce_job(&self) -> bool {
        !self.idle.counts_after_publishing().needs_wake(Work::Job)
            || self.idle.wake(Work::Job) != Phase::Closed
    }

    #[cold]
    fn run_stranded_jobs(&self) {
        while let Some(job) = settle(|| self.injector.steal()) {
            current::enter(None, &self.root_context(), || self.guard(|| job.run()));
        }
    }

    /// Whether work from outside the pool is queued.
    #[inline]
    pub(super) fn has_outside_work(&self) -> bool {
        !self.injector.is_empty() || !self.calls.is_empty()
    }

    pub(super) fn has_jobs(&self) -> bool {
        let is_loaded =
            |desk: &Desk| !desk.local.stealer.is_empty() || !desk.inbox.stealer.is_empty();
        self.has_outside_work() || self.workers().any(|(_, desk)| is_loaded(desk))
    }

    /// Whether the worker at `desk` has put off work from outside, or could take some.
    #[inline]
    pub(super) fn has_outside_work_for(&self, desk: &Desk) -> bool {
        !desk.inbox.owner.is_empty() || self.has_outside_work()
    }

    /// The oldest job from outside that the worker at `desk` can reach.
    #[inline]
    pub(super) fn take_injected(&self, desk: &Desk) -> Option<Job> {
        desk.inbox.owner.pop().or_else(|| {
            if self.injector.is_empty() {
                return None;
            }
            let job = settle(|| self.injector.steal_batch_and_pop(&desk.inbox.owner))?;
            self.announce_moved(&desk.inbox);
            Some(job)
        })
    }

    /// A batch is invisible while it moves, so a worker may have gone to sleep meanwhile.
    fn announce_moved(&self, tray: &Tray) {
        if !tray.owner.is_empty() {
            self.announce_job();
        }
    }
}

impl Seat {
    /// Takes half of another worker's jobs, and returns the oldest.
    pub(super) fn steal_jobs(&self, desk: &Desk) -> Option<Job> {
        self.others().find_map(|victim| {
            let theirs = victim.desk.as_deref()?;
            let pairs = [(&theirs.inbox, &desk.inbox), (&theirs.local, &desk.local)];
            pairs.into_iter().find_map(|(from, to)| {
                let half = from.stealer.len().div_ceil(2);
                let oldest = (half > 0).then(|| settle(|| from.stealer.steal()))??;
                if half > 1 {
                    settle(|| from.stealer.steal_batch_with_limit(&to.owner, half - 1));
                }
                self.count_steal(Some(victim), 1 + to.owner.len());
                desk.note_peak();
                self.scheduler().announce_moved(to);
                Some(oldest)
            })
        })
    }
}
