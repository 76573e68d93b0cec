//! Which thread starts on which range of a loop.

use super::pace::{Pace, SHORT_TIME};
use super::{Shape, Span};
use crate::sched::Local;
use crate::sched::tuning::WORK_PER_WAKE;
use crate::sys::clock::Nanos;

/// Members to try for each deal. Each costs a cache miss, and in a cold pool all are in vain.
const CANDIDATES: u16 = 4;

/// Threads with consecutive permits. The loop has equal ranges for its `size` members, of whom
/// the thread that began it is number 0. The fields are small, as each fork carries them.
#[derive(Clone, Copy)]
pub(super) struct Team {
    leader: u16,
    permits: u16,
    size: u16,
    /// A span is to be divided among the members in `start..end`.
    start: u16,
    end: u16,
    /// Whether the span has had to wait for a thief, so that the other members have theirs.
    is_late: bool,
}

/// A team in two halves, and the position at which their spans meet.
pub(super) struct Halves {
    pub(super) cut: u64,
    pub(super) front: Team,
    pub(super) back: Team,
}

impl Team {
    /// The whole pool, unless its threads are likely to be busy or off their CPUs.
    #[inline]
    pub(super) fn led_by(local: &Local) -> Option<Team> {
        let permits = local.registry().size();
        let is_free = permits <= local.registry().settings.cpus && local.is_outermost();
        let size = u16::try_from(permits).ok().filter(|_| is_free)?;
        let leader = local.rank() as u16;
        Some(Team { leader, permits: size, size, start: 0, end: size, is_late: false })
    }

    /// The members that a loop of `len` positions repays. It wakes as many threads, as the range
    /// of one that is absent has to wait for another's.
    pub(super) fn muster(self, local: &Local, pace: Pace, len: u64) -> Team {
        let team = self.at_most(len.min(pace.time_for(len) / SHORT_TIME));
        local.registry().expect_work(Nanos::from(team.size) * WORK_PER_WAKE);
        team
    }

    /// No more than `most` members. A power of two, so that noise seldom changes the ranges.
    pub(super) fn at_most(self, most: u64) -> Team {
        let size = if most >= self.size.into() { self.size } else { 1 << most.max(1).ilog2() };
        Team { size, end: size, ..self }
    }

    pub(super) fn halve(self, shape: &Shape, span: &Span) -> Option<Halves> {
        let middle = Some(self.start.midpoint(self.end)).filter(|&middle| middle > self.start)?;
        let (before, size) = (u64::from(middle), u64::from(self.size));
        let wanted = shape.len / size * before + shape.len % size * before / size;
        let cut = shape.cut_on_grain(span, wanted, shape.len / size / 8)?;
        Some(Halves {
            cut,
            front: Team { end: middle, ..self },
            back: Team { start: middle, ..self },
        })
    }

    /// About how long it may yet take to reach every member.
    pub(super) fn dealing_time(self) -> Nanos {
        if self.is_late { 0 } else { SHORT_TIME * Nanos::from(self.size.ilog2()) }
    }

    pub(super) fn has(self, local: &Local) -> bool {
        let permits = usize::from(self.permits);
        let member = (local.rank() + permits - self.permit_of(0)) % permits;
        (self.start..self.end).contains(&(member as u16))
    }

    fn permit_of(self, member: u16) -> usize {
        (usize::from(self.leader) + usize::from(member)) % usize::from(self.permits)
    }

    /// Chooses the member to deal to, and returns its permit. That is the first that polls, or one
    /// absent thread would hold up the ranges of all.
    pub(super) fn receiver(&mut self, local: &Local, from_end: bool) -> usize {
        let member = |nth| if from_end { self.end - 1 - nth } else { self.start + nth };
        let candidates = 0..CANDIDATES.min(self.end - self.start);
        let polls = |permit: &usize| {
            local.registry().mailbox(*permit).is_some_and(|mailbox| !mailbox.has_mail())
        };
        let found = candidates.map(|nth| self.permit_of(member(nth))).find(polls);
        let permit = found.unwrap_or(self.permit_of(member(0)));
        self.is_late |= found.is_none();
        permit
    }
}
