//! The sequential inner loops.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Span;
use super::board::Board;
use crate::iter::ParallelIterator;

/// Positions between two looks at the alerts, in a chunk that does not poll. Setting up a vector
/// loop and finishing its remainder cost about 1% of the cheapest block of this size.
const BLOCK: u64 = 4096;

/// Positions that one thread has claimed. An alert ends the chunk early.
pub(in crate::iter) struct Chunk<'a, P: ParallelIterator> {
    pub(super) source: &'a P,
    pub(super) local: &'a mut P::Local,
    pub(super) board: &'a Board,
    /// The positions that this thread owns, and has not yet handed to an iterator.
    pub(super) claim: &'a mut Span,
    pub(super) alerts_seen: u64,
    /// Whether to look at the alerts after each position, which keeps a loop from vectorising.
    pub(super) polls: bool,
}

impl<P: ParallelIterator> Chunk<'_, P> {
    pub(in crate::iter) fn position(&self) -> u64 {
        self.claim.start
    }

    pub(in crate::iter) fn is_over(&self) -> bool {
        self.claim.is_empty() || self.board.alerts.get() != self.alerts_seen
    }

    /// Says that no later item can change the result.
    pub(in crate::iter) fn stop_later_items(&self) {
        self.board.stop_at(self.position());
    }

    /// Says that no other item can change the result.
    pub(in crate::iter) fn stop_all_items(&self) {
        self.board.stop_at(0);
    }

    #[inline]
    pub(in crate::iter) fn fold<A>(&mut self, init: A, f: impl FnMut(A, P::Item) -> A) -> A {
        self.fold_until(u64::MAX, init, f)
    }

    /// Folds the items before `end`, which lies after the current position.
    #[inline]
    pub(in crate::iter) fn fold_until<A>(
        &mut self,
        end: u64,
        init: A,
        mut f: impl FnMut(A, P::Item) -> A,
    ) -> A {
        let folded = self.walk(end, init, |source, local, span, acc| {
            // SAFETY: `walk` gives up each span as it passes it here.
            Continue::<std::convert::Infallible, A>(
                unsafe { source.items(local, span) }.fold(acc, &mut f),
            )
        });
        let Continue(acc) = folded;
        acc
    }

    /// Calls `f` until it returns something. The consumer must then stop the later items.
    #[inline]
    pub(in crate::iter) fn find_map<R>(
        &mut self,
        mut f: impl FnMut(P::Item) -> Option<R>,
    ) -> Option<R> {
        let found = self.walk(u64::MAX, (), |source, local, span, ()| {
            // SAFETY: `walk` gives up each span as it passes it here.
            unsafe { source.items(local, span) }.find_map(&mut f).map_or(Continue(()), Break)
        });
        found.break_value()
    }

    /// Passes at least one position to `visit`. Each is out of the claim before `visit` sees it.
    #[inline(always)]
    fn walk<A, R>(
        &mut self,
        end: u64,
        mut acc: A,
        mut visit: impl FnMut(&P, &mut P::Local, Span, A) -> ControlFlow<R, A>,
    ) -> ControlFlow<R, A> {
        let (source, local, claim) = (self.source, &mut *self.local, &mut *self.claim);
        let (alerts, seen) = (&self.board.alerts, self.alerts_seen);
        let (mut at, end) = (claim.start, end.min(claim.end));
        assert!(at < end);
        if const { P::YIELD.is_any() } || self.polls {
            loop {
                claim.start = at + 1;
                acc = visit(source, local, at..at + 1, acc)?;
                at += 1;
                if at >= end || alerts.get() != seen {
                    return Continue(acc);
                }
            }
        }
        loop {
            let block = at..at + (end - at).min(BLOCK);
            at = block.end;
            claim.start = at;
            acc = visit(source, local, block, acc)?;
            if at >= end || alerts.get() != seen {
                return Continue(acc);
            }
        }
    }
}
