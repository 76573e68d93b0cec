//! Where a worker's next task comes from. Every source gets its turn, however full the others are.

use std::cell::{Cell, RefCell};

use super::fork::deque::End;
use super::idle::counts::{Counts, Work};
use super::job::Job;
use super::steal::{self, Taken, Thief};
use super::tuning::{FAIRNESS_PERIOD, LARGEST_BATCH, LONGEST_NAP, OVERTAKES, SHORT_JOB};
use super::{Local, Priority, Registry, Remote, jobs, queues};
use crate::sys::clock::{self, Nanos};

/// The sources that `take_neglected` goes round. Forks are the last.
const SOURCES: u32 = 4;

pub(super) enum Found<'a> {
    Fork(Taken<'a>),
    Job(Job),
}

/// What a worker remembers in order to be fair.
pub(super) struct Turns<'a> {
    registry: &'a Registry,
    local: &'a Local,
    tasks: Cell<u32>,
    /// High tasks taken in a row.
    highs: Cell<u32>,
    /// Other tasks taken while a low one waited.
    lows_overtaken: Cell<u32>,
    /// The size of the last batch from the injector, and when it was taken.
    batch: Cell<(usize, Nanos)>,
    /// When the worker last left a scope to look at other threads' forks.
    paused_at: Cell<Nanos>,
    /// For those looks.
    thief: RefCell<Thief>,
}

impl<'a> Turns<'a> {
    pub(super) fn new(local: &'a Local) -> Turns<'a> {
        let (tasks, highs, lows_overtaken, batch, paused_at) = Default::default();
        let (registry, thief) = (local.registry(), RefCell::default());
        Turns { registry, local, tasks, highs, lows_overtaken, batch, paused_at, thief }
    }

    #[inline]
    fn counts(&self) -> Counts {
        self.registry.permits.counts()
    }

    /// The next task of a busy worker.
    #[inline]
    pub(super) fn take_turn(&self) -> Option<Found<'a>> {
        let turn = self.tasks.get().wrapping_add(1);
        self.tasks.set(turn);
        self.take_nearest(Some(turn))
    }

    /// Runs jobs straight from the batch, for as long as no other source could have the next turn.
    #[inline]
    pub(super) fn run_batch(&self) {
        let (registry, local) = (self.registry, self.local);
        while !local.queues.batch.is_empty() {
            let turn = self.tasks.get().wrapping_add(1);
            let has_rival = turn.is_multiple_of(FAIRNESS_PERIOD)
                || self.has_ranked_jobs()
                || registry.awaited.has_work()
                || !(local.queues.spawned.is_empty() && local.deque.is_empty());
            if has_rival || !self.counts().allows(Work::Job) {
                return;
            }
            self.tasks.set(turn);
            local.leave_call();
            local.is_fresh.set(true);
            local.is_in_job.set(true);
            registry.guard(|| Job::run_if_any(local.queues.batch.pop()));
        }
    }

    /// Whether a worker that is between the tasks of a scope should stop for a turn.
    #[inline]
    pub(super) fn has_turn_due(&self) -> bool {
        let (registry, counts) = (self.registry, self.counts());
        if counts.searching() > 0 || counts.has_room(Work::Job) {
            return !counts.allows(Work::Fork);
        }
        let turn = self.tasks.get().wrapping_add(1);
        let is_due = !counts.allows(Work::Fork)
            || !self.local.queues.batch.is_empty()
            || self.has_outside_work()
            || (turn.is_multiple_of(FAIRNESS_PERIOD)
                && (registry.has_jobs() || self.are_forks_due(turn)));
        if !is_due {
            self.tasks.set(turn);
        }
        is_due
    }

    #[inline]
    fn has_outside_work(&self) -> bool {
        self.registry.jobs.has_injected() || self.registry.awaited.has_work()
    }

    #[inline]
    fn has_ranked_jobs(&self) -> bool {
        self.registry.jobs.has_queued(Priority::High)
            || self.registry.jobs.has_queued(Priority::Low)
    }

    /// Looks once everywhere.
    pub(super) fn look(&self) -> Option<Found<'a>> {
        let (registry, first) = (self.registry, self.registry.waker.get() as usize);
        self.take_nearest(None)
            .or_else(|| {
                let job = self.may_take_jobs(self.counts()).then(|| self.steal_jobs())?;
                job.map(Found::Job)
            })
            .or_else(|| {
                let may_fork = registry.permits.counts().allows(Work::Fork);
                self.keep_if_allowed(
                    may_fork.then(|| steal::from_any(self.local, first, |_| true))??,
                )
            })
    }

    /// Looks at the shared queues and at one victim. It reads the counts only if there is work.
    pub(super) fn poll(
        &self,
        thief: &mut Thief,
        victim: &'a Remote,
        now: Nanos,
    ) -> Option<Found<'a>> {
        if (self.has_outside_work() || !self.local.deque.is_empty())
            && let Some(found) = self.take_nearest(None)
        {
            return Some(found);
        }
        if victim.has_jobs()
            && self.may_take_jobs(self.counts())
            && let Some(job) = self.steal_jobs_of(victim)
        {
            return Some(Found::Job(job));
        }
        let take =
            |victim: &Remote| self.counts().allows(Work::Fork).then(|| victim.deque.try_steal())?;
        self.keep_if_allowed(thief.probe(self.local, victim, now, take)?)
    }

    /// The counts from before the fork was taken may be older than its call, or than the return of
    /// its caller. A caller that returns later finds this thread in the call.
    fn keep_if_allowed(&self, taken: Taken<'a>) -> Option<Found<'a>> {
        self.local.call.update(taken.fork.call().into());
        if self.registry.permits.counts_after_publishing().allows(Work::Fork) {
            return Some(Found::Fork(taken));
        }
        self.local.leave_call();
        self.local.put_back(taken.fork);
        None
    }

    #[inline]
    fn may_take_jobs(&self, counts: Counts) -> bool {
        counts.allows(Work::Job)
            || (counts.allows(Work::Awaited)
                && self.registry.awaited.drains()
                && self.registry.awaited.may_drain(counts, 0))
    }

    /// Takes from the worker's own queues and the shared ones. A busy worker says which `turn` it
    /// is.
    #[inline]
    pub(super) fn take_nearest(&self, turn: Option<u32>) -> Option<Found<'a>> {
        let (awaited, counts) = (&self.registry.awaited, self.counts());
        if !counts.allows(Work::Awaited) {
            return None;
        }
        let take_normal = || {
            let out_of_order = match turn {
                Some(turn) if turn.is_multiple_of(FAIRNESS_PERIOD) => {
                    self.take_neglected(turn / FAIRNESS_PERIOD, counts)
                }
                Some(turn) if turn.is_multiple_of(2) => self.take_outside_work(),
                _ => None,
            };
            out_of_order.or_else(|| self.take_own(counts)).or_else(|| self.take_outside_work())
        };
        let handed = (!awaited.handed.is_empty()).then(|| awaited.handed.take(false, None));
        let found = handed.flatten().map(Found::Job).or_else(|| match self.may_take_jobs(counts) {
            true if self.has_ranked_jobs() => self.rank(&take_normal),
            true => take_normal(),
            false => self.take_call(),
        });
        found.or_else(|| awaited.take_joined().map(Found::Job))
    }

    #[cold]
    fn rank(&self, take_normal: &dyn Fn() -> Option<Found<'a>>) -> Option<Found<'a>> {
        let (Turns { highs, lows_overtaken, .. }, jobs) = (self, &self.registry.jobs);
        let take = |priority| jobs.take(priority).map(Found::Job);
        let take_low = || take(Priority::Low).inspect(|_| lows_overtaken.set(0));
        let has_high = jobs.has_queued(Priority::High);
        let streak = highs.replace(0);
        if has_high
            && streak < OVERTAKES
            && let Some(high) = take(Priority::High)
        {
            highs.set(if jobs.has_queued(Priority::High) { streak + 1 } else { 0 });
            return Some(high);
        }
        // The turns that a flood of high tasks gives up go to the other two alternately.
        let overtaken = lows_overtaken.get() + if has_high { OVERTAKES } else { 1 };
        lows_overtaken.set(if jobs.has_queued(Priority::Low) { overtaken } else { 0 });
        let due = (overtaken > OVERTAKES).then(take_low).flatten();
        due.or_else(take_normal)
            .or_else(|| self.steal_jobs().map(Found::Job))
            .or_else(take_low)
            .or_else(|| take(Priority::High))
    }

    #[cold]
    fn take_neglected(&self, round: u32, counts: Counts) -> Option<Found<'a>> {
        self.local.usage.note_cpu();
        match round % SOURCES {
            0 => queues::steal(&self.local.jobs.spawned).map(Found::Job),
            1 => self.take_injected().map(Found::Job),
            // An idle worker would come for what others hold, or is kept from it on purpose.
            _ if counts.searching() > 0 || counts.has_room(Work::Job) => None,
            2 => self.steal_jobs().map(Found::Job),
            _ if !counts.allows(Work::Fork) => None,
            _ => {
                // From another thread each time, as one may never run out.
                let first = (round / SOURCES) as usize % self.registry.id_bound();
                let (mut thief, now) = (self.thief.borrow_mut(), clock::now());
                let probe =
                    |victim| thief.probe(self.local, victim, now, |it| it.deque.try_steal());
                self.registry
                    .remotes_from(first)
                    .find_map(probe)
                    .and_then(|taken| self.keep_if_allowed(taken))
            }
        }
    }

    /// Whether this turn is the one for other threads' forks, and a scope has gone long enough
    /// without stopping for it. That can cost a rescue, and so is as rare as the monitor's looks.
    #[cold]
    fn are_forks_due(&self, turn: u32) -> bool {
        turn / FAIRNESS_PERIOD % SOURCES == SOURCES - 1 && {
            let now = clock::now();
            let is_due = now >= self.paused_at.get() + LONGEST_NAP;
            is_due.then(|| self.paused_at.set(now)).is_some()
        }
    }

    #[inline]
    fn take_own(&self, counts: Counts) -> Option<Found<'a>> {
        let fork = counts.allows(Work::Fork).then(|| self.local.take_own(|_| true)).flatten();
        let fork = fork.and_then(|fork| self.keep_if_allowed(fork.into()));
        fork.or_else(|| self.local.queues.spawned.pop().map(Found::Job))
    }

    #[inline]
    fn take_outside_work(&self) -> Option<Found<'a>> {
        self.take_call().or_else(|| self.take_injected().map(Found::Job))
    }

    #[inline]
    fn take_call(&self) -> Option<Found<'a>> {
        let call = self.registry.awaited.calls.take_if(End::Oldest, |_| true);
        call.map(|call| Found::Fork(call.into()))
    }

    #[inline]
    fn take_injected(&self) -> Option<Job> {
        self.local.queues.batch.pop().or_else(|| self.refill_batch())
    }

    fn refill_batch(&self) -> Option<Job> {
        let (injector, batch) =
            (self.registry.jobs.injector(Priority::Normal), &self.local.queues.batch);
        if injector.is_empty() {
            return None;
        }
        let (batches, (size, taken_at), now) =
            (self.registry.settings.batches, self.batch.get(), clock::now());
        let were_short = now - taken_at < SHORT_JOB * size as Nanos;
        let more = (were_short && batches).then(|| {
            self.local.expect_jobs();
            (batch, (2 * size).min(LARGEST_BATCH - 1))
        });
        let job = injector.take(!batches || self.registry.size() == 1, more)?;
        self.batch.set((1 + batch.len(), now));
        if !batch.is_empty() {
            // A batch is invisible while it moves, so a worker may have gone to sleep meanwhile.
            jobs::notify(self.registry);
        }
        Some(job)
    }

    fn steal_jobs(&self) -> Option<Job> {
        let victims = self
            .registry
            .jobs
            .may_be_local()
            .then(|| self.registry.remotes_from(self.local.id + 1))?;
        victims.filter(|victim| victim.has_jobs()).find_map(|victim| self.steal_jobs_of(victim))
    }

    /// Takes half of another worker's jobs, and returns the oldest.
    fn steal_jobs_of(&self, victim: &Remote) -> Option<Job> {
        let (local, had) = (self.local, self.local.queues.len());
        (victim.id != local.id).then(|| local.expect_jobs())?;
        let oldest = local.queues.steal_half(&victim.jobs, &self.registry.jobs.retired)?;
        local.count_steal(Some(victim), 1 + local.queues.len().saturating_sub(had));
        if local.queues.len() > 0 {
            // As in `refill_batch`.
            jobs::notify(self.registry);
        }
        Some(oldest)
    }
}
