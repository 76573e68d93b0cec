//! Where a worker's next task comes from. Every source gets its turn, however full the others are.

use std::cell::Cell;

use super::desk::{Desk, Tray};
use super::search::{EVERYONE, Taken, steal_fork};
use super::tuning::{
    BATCH_GAP, FAIRNESS_PERIOD, FORK_LOOK_GAP, LARGEST_BATCH, NEIGHBOURS, OVERTAKES, SHORT_JOB,
};
use super::{Priority, Worker};
use crate::sched::fork::deque::{Deque, End, Fork};
use crate::sched::job::{Job, Standing};
use crate::sys::clock::{self, Nanos};

/// The sources that `take_neglected` goes round. Forks are the last.
const SOURCES: u32 = 4;

pub(super) enum Found<'a> {
    Fork(Taken<'a>),
    Call(Fork),
    Job(Job),
}

/// What a worker remembers in order to be fair.
#[derive(Default)]
pub(super) struct Turns {
    tasks: Cell<u32>,
    /// High tasks taken in a row.
    highs: Cell<u32>,
    /// Other tasks taken while a low one waited.
    lows_overtaken: Cell<u32>,
    /// The size of the last batch from the injector, and when it was taken.
    batch: Cell<(usize, Nanos)>,
    is_batch_new: Cell<bool>,
    /// When the worker last left a scope to look at other threads' forks.
    paused_at: Cell<Nanos>,
}

impl<'a> Worker<'a> {
    /// The next task of a busy worker.
    #[inline]
    pub(super) fn take_turn(&self) -> Option<Found<'a>> {
        let turn = self.turns.tasks.get().wrapping_add(1);
        self.turns.tasks.set(turn);
        self.by_priority(|| {
            let out_of_order = match turn {
                _ if turn.is_multiple_of(FAIRNESS_PERIOD) => {
                    self.take_neglected(turn / FAIRNESS_PERIOD)
                }
                _ if turn.is_multiple_of(2) => self.take_outside_work(),
                _ => None,
            };
            out_of_order.or_else(|| self.take_nearest(NEIGHBOURS))
        })
    }

    /// Runs jobs straight from the inbox, for as long as no other source could have the next turn.
    #[inline]
    pub(super) fn run_batch(&self) {
        let (registry, desk) = (self.registry, self.desk);
        loop {
            let turn = self.turns.tasks.get().wrapping_add(1);
            let has_rival = turn.is_multiple_of(FAIRNESS_PERIOD)
                || registry.has_queued(Priority::High)
                || registry.has_queued(Priority::Low)
                || !(desk.local.owner.is_empty()
                    && self.seat.shared.is_empty()
                    && registry.calls.is_empty());
            if has_rival || desk.inbox.owner.is_empty() || !self.is_wanted() {
                return;
            }
            self.turns.tasks.set(turn);
            desk.leads.set(1);
            registry.guard(|| Job::run_if_any(desk.inbox.owner.pop()));
        }
    }

    /// Whether a worker that is between the tasks of a scope should stop for a turn.
    #[inline]
    pub(super) fn has_turn_due(&self) -> bool {
        let turn = self.turns.tasks.get().wrapping_add(1);
        let is_due = !self.desk.inbox.owner.is_empty()
            || self.registry.has_outside_work()
            || (turn.is_multiple_of(FAIRNESS_PERIOD)
                && (self.registry.has_jobs() || self.are_forks_due(turn)));
        if !is_due {
            self.turns.tasks.set(turn);
        }
        is_due
    }

    /// Looks once everywhere.
    pub(super) fn look(&self) -> Option<Found<'a>> {
        self.look_within(EVERYONE)
    }

    /// Like `look`, but steals only from the next `reach` seats.
    pub(super) fn look_within(&self, reach: usize) -> Option<Found<'a>> {
        self.by_priority(|| self.take_nearest(reach))
    }

    #[inline]
    fn by_priority(&self, take_normal: impl Fn() -> Option<Found<'a>>) -> Option<Found<'a>> {
        let is_waiting = |priority| self.registry.has_queued(priority);
        if let Some(job) = self.seat.take_mail() {
            Some(Found::Job(job))
        } else if is_waiting(Priority::High) || is_waiting(Priority::Low) {
            self.rank(&take_normal)
        } else {
            take_normal()
        }
    }

    #[cold]
    fn rank(&self, take_normal: &dyn Fn() -> Option<Found<'a>>) -> Option<Found<'a>> {
        let Turns { highs, lows_overtaken, .. } = &self.turns;
        // What is left of a cancelled task must not use up its priority's turn.
        let take = |priority| {
            let mut jobs = std::iter::from_fn(|| self.registry.line(priority).take(None));
            jobs.find(|job| job.standing() != Standing::Spent).map(Found::Job)
        };
        let take_low = || take(Priority::Low).inspect(|_| lows_overtaken.set(0));
        let has_high = self.registry.has_queued(Priority::High);
        let streak = highs.replace(0);
        if has_high
            && streak < OVERTAKES
            && let Some(high) = take(Priority::High)
        {
            highs.set(if self.registry.has_queued(Priority::High) { streak + 1 } else { 0 });
            return Some(high);
        }
        // The turns that a flood of high tasks gives up go to the other two alternately.
        let overtaken = lows_overtaken.get() + if has_high { OVERTAKES } else { 1 };
        lows_overtaken.set(if self.registry.has_queued(Priority::Low) { overtaken } else { 0 });
        let due = (overtaken > OVERTAKES).then(take_low).flatten();
        due.or_else(take_normal).or_else(take_low).or_else(|| take(Priority::High))
    }

    #[cold]
    fn take_neglected(&self, round: u32) -> Option<Found<'a>> {
        self.desk.note_cpu();
        match round % SOURCES {
            0 => self.desk.local.steal().map(Found::Job),
            1 => self.take_injected().map(Found::Job),
            // An idle worker would come for what others hold, or is kept from it on purpose.
            _ if self.registry.idle.counts().has_idle_workers() => None,
            2 => self.steal_jobs(EVERYONE).map(Found::Job),
            _ => {
                // From another seat each time, as one may never run out.
                let first = round as usize / SOURCES as usize % self.registry.seats.len();
                let victims = self.seat.others().skip(first).chain(self.seat.others().take(first));
                self.seat.press_others(clock::now());
                steal_fork(victims, Deque::steal).map(Found::Fork)
            }
        }
    }

    /// Whether this turn is the one for other threads' forks, and a scope has gone long enough
    /// without stopping for it.
    #[cold]
    fn are_forks_due(&self, turn: u32) -> bool {
        turn / FAIRNESS_PERIOD % SOURCES == SOURCES - 1 && {
            let now = clock::now();
            let is_due = now >= self.turns.paused_at.get() + FORK_LOOK_GAP;
            is_due.then(|| self.turns.paused_at.set(now)).is_some()
        }
    }

    #[inline]
    fn take_nearest(&self, reach: usize) -> Option<Found<'a>> {
        let (seat, may_fork) = (self.seat, || !self.registry.idle.counts().is_crowded());
        if !seat.shared.is_empty()
            && may_fork()
            // SAFETY: this is the owner.
            && let Some(fork) = unsafe { seat.shared.take_newest() }
        {
            return Some(Found::Fork(fork.into()));
        }
        let job = self.desk.local.owner.pop().map(Found::Job);
        job.or_else(|| self.take_outside_work())
            .or_else(|| self.steal_jobs(reach).map(Found::Job))
            .or_else(|| {
                (self.was_woken.get() && may_fork())
                    .then(|| seat.steal_from_last_sharer())?
                    .map(Found::Fork)
            })
            .or_else(|| {
                steal_fork(seat.others().take(reach), |shared| {
                    may_fork().then(|| shared.steal())?
                })
                .map(Found::Fork)
            })
    }

    #[inline]
    fn take_outside_work(&self) -> Option<Found<'a>> {
        self.take_call().or_else(|| self.take_injected().map(Found::Job))
    }

    #[inline]
    pub(super) fn take_call(&self) -> Option<Found<'a>> {
        let calls = &self.registry.calls;
        (!calls.is_empty()).then(|| calls.take_if(End::Oldest, |_| true))?.map(Found::Call)
    }

    #[inline]
    fn take_injected(&self) -> Option<Job> {
        self.desk.inbox.owner.pop().or_else(|| self.refill_inbox())
    }

    fn refill_inbox(&self) -> Option<Job> {
        let (line, inbox) = (self.registry.line(Priority::Normal), &self.desk.inbox);
        let (size, taken_at) = self.turns.batch.get();
        if (2..LARGEST_BATCH / 2).contains(&size) && self.turns.is_batch_new.take() {
            clock::spin_until(taken_at + BATCH_GAP);
        }
        if line.is_empty() {
            return None;
        }
        let now = clock::now();
        let were_short = now - taken_at < SHORT_JOB * size as Nanos;
        let more = if were_short && self.registry.settings.batches { 2 * size } else { 0 };
        self.registry.use_trays();
        let job = line.take(Some((&inbox.owner, more.min(LARGEST_BATCH - 1))))?;
        self.turns.batch.set((1 + inbox.owner.len(), now));
        self.turns.is_batch_new.set(true);
        self.announce_moved(inbox);
        Some(job)
    }

    /// Takes half of another worker's jobs, and returns the oldest.
    fn steal_jobs(&self, reach: usize) -> Option<Job> {
        let desk = self.registry.trays_in_use().then_some(self.desk)?;
        self.seat.others().take(reach).find_map(|victim| {
            let theirs: &Desk = victim.desk.as_deref()?;
            let pairs = [(&theirs.inbox, &desk.inbox), (&theirs.local, &desk.local)];
            pairs.into_iter().find_map(|(from, to)| {
                let (oldest, had) = (from.steal()?, to.owner.len());
                let retired = to.take_half_of(from);
                if retired > 0 {
                    self.registry.retired.add(retired);
                }
                self.seat.count_steal(Some(victim), 1 + to.owner.len().saturating_sub(had));
                desk.note_peak();
                self.announce_moved(to);
                Some(oldest)
            })
        })
    }

    /// A batch is invisible while it moves, so a worker may have gone to sleep meanwhile.
    fn announce_moved(&self, tray: &Tray) {
        if !tray.owner.is_empty() {
            self.registry.announce_job();
        }
    }
}
