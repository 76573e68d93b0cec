//! Which thread starts on which range of a loop.

use std::ops::Range;

use super::{Shape, Span};
use crate::sched::Local;

/// Threads with consecutive permits. The loop has equal ranges for its `size` members, of whom
/// the thread that began it is number 0.
#[derive(Clone)]
pub(super) struct Team {
    leader: usize,
    permits: usize,
    size: usize,
    /// Those among whom a span is to be divided.
    members: Range<usize>,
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
        is_free.then(|| Team { leader: local.rank(), permits, size: permits, members: 0..permits })
    }

    /// No more than `most` members. A power of two, so that noise seldom changes the ranges.
    pub(super) fn at_most(self, most: u64) -> Team {
        let size = if most >= self.size as u64 { self.size } else { 1 << most.max(1).ilog2() };
        Team { size, members: 0..size, ..self }
    }

    pub(super) fn halve(&self, shape: &Shape, span: &Span) -> Option<Halves> {
        let Range { start, end } = self.members;
        let middle = Some(start.midpoint(end)).filter(|&middle| middle > start)?;
        let (share, spare) = (shape.len / self.size as u64, shape.len % self.size as u64);
        let wanted = share * middle as u64 + spare * middle as u64 / self.size as u64;
        let half = |members| Team { members, ..*self };
        let cut = shape.cut(span, wanted, share / 8)?;
        Some(Halves { cut, front: half(start..middle), back: half(middle..end) })
    }

    pub(super) fn has(&self, local: &Local) -> bool {
        self.members.contains(&((local.rank() + self.permits - self.leader) % self.permits))
    }

    pub(super) fn first_permit(&self) -> usize {
        (self.leader + self.members.start) % self.permits
    }

    pub(super) fn last_permit(&self) -> usize {
        (self.leader + self.members.end - 1) % self.permits
    }
}
