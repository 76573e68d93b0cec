//! Which thread starts on which range of a loop.

use super::pace::SHORT_TIME;
use super::{Shape, Span};
use crate::sched::Local;
use crate::sys::clock::Nanos;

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
        Some(Team { leader: local.rank() as u16, permits: size, size, start: 0, end: size })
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

    /// About how long it takes to reach every member.
    pub(super) fn dealing_time(self) -> Nanos {
        SHORT_TIME * Nanos::from(self.size.ilog2())
    }

    pub(super) fn has(self, local: &Local) -> bool {
        let permits = usize::from(self.permits);
        let member = (local.rank() + permits - self.permit_of(0)) % permits;
        (self.start..self.end).contains(&(member as u16))
    }

    fn permit_of(self, member: u16) -> usize {
        (usize::from(self.leader) + usize::from(member)) % usize::from(self.permits)
    }

    pub(super) fn first_permit(self) -> usize {
        self.permit_of(self.start)
    }

    pub(super) fn last_permit(self) -> usize {
        self.permit_of(self.end - 1)
    }
}
