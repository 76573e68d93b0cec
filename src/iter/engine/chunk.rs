//! The sequential inner loops.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Span;
use super::board::Board;
use crate::iter::ParallelIterator;

/// Positions that one thread has claimed.
pub(super) struct Claim<'a> {
    pub(super) board: &'a Board,
    /// Those that it has not yet handed to an iterator.
    pub(super) span: Span,
    pub(super) alerts_seen: u64,
    /// Positions between two looks at the alerts.
    pub(super) block: u64,
}

impl Claim<'_> {
    #[inline]
    pub(super) fn is_alerted(&self) -> bool {
        self.board.alerts.get() != self.alerts_seen
    }
}

/// The items of a claim. An alert ends the chunk early.
pub(in crate::iter) struct Chunk<'a, 'b, P: ParallelIterator> {
    pub(super) source: &'a P,
    pub(super) local: &'a mut P::Local,
    pub(super) claim: &'a mut Claim<'b>,
}

impl<P: ParallelIterator> Chunk<'_, '_, P> {
    pub(in crate::iter) fn position(&self) -> u64 {
        self.claim.span.start
    }

    pub(in crate::iter) fn len(&self) -> u64 {
        self.claim.span.end - self.claim.span.start
    }

    pub(in crate::iter) fn is_over(&self) -> bool {
        self.claim.span.is_empty() || self.claim.is_alerted()
    }

    /// Says that no later item can change the result.
    pub(in crate::iter) fn stop_later_items(&self) {
        self.claim.board.stop_at(self.position());
    }

    /// Says that no other item can change the result.
    pub(in crate::iter) fn stop_all_items(&self) {
        self.claim.board.stop_at(0);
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
        let board = self.claim.board;
        let found = self.walk(u64::MAX, (), |source, local, span, ()| {
            let position = span.start;
            // SAFETY: `walk` gives up each span as it passes it here.
            let mut items = unsafe { source.items(local, span) };
            // An inner iterator may be endless, where the sequential loop would never reach it.
            let found = if const { P::YIELD.is_any() } {
                items.take_while(|_| board.needs(position)).find_map(&mut f)
            } else {
                items.find_map(&mut f)
            };
            found.map_or(Continue(()), Break)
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
        let (source, local) = (self.source, &mut *self.local);
        let Claim { board, span: ref mut claim, alerts_seen: seen, block } = *self.claim;
        let (alerts, end) = (&board.alerts, end.min(claim.end));
        let mut cursor = Cursor { at: claim.start, home: &mut claim.start };
        assert!(cursor.at < end);
        // With its constant length, this loop is as tight as a plain scalar one.
        if const { P::YIELD.is_any() } || block == 1 {
            loop {
                acc = visit(source, local, cursor.advance(1), acc)?;
                if cursor.at >= end || alerts.get() != seen {
                    return Continue(acc);
                }
            }
        }
        loop {
            acc = visit(source, local, cursor.advance(block.min(end - cursor.at)), acc)?;
            if cursor.at >= end || alerts.get() != seen {
                return Continue(acc);
            }
        }
    }
}

/// Keeps the start of a claim in a register, and writes it back even after a panic.
struct Cursor<'a> {
    at: u64,
    home: &'a mut u64,
}

impl Cursor<'_> {
    #[inline(always)]
    fn advance(&mut self, count: u64) -> Span {
        self.at += count;
        self.at - count..self.at
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.at;
    }
}
