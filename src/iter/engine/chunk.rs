//! The sequential inner loops.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};

use super::Span;
use super::stop::Stop;
use crate::iter::ParallelIterator;
use crate::sched::fork::signal::{Reading, Signal};

/// A chunk without its types.
pub(super) struct Cursor<'a> {
    /// The positions that have not been handed to an iterator.
    pub(super) span: Span,
    /// Positions between two polls.
    pub(super) block: u32,
    pub(super) poll: Poll<'a>,
}

/// What ends a chunk early: a change of the thread's signal, or a stop.
#[derive(Clone, Copy)]
pub(super) struct Poll<'a> {
    pub(super) signal: &'a Signal,
    pub(super) seen: Reading,
    pub(super) stop: &'a Stop<'a>,
}

impl Poll<'_> {
    #[inline(always)]
    fn interrupts(self, position: u64) -> bool {
        self.signal.peek() != self.seen || self.stop.excludes(position)
    }
}

/// Items that one thread runs in a row.
pub(in crate::iter) struct Chunk<'a, 'b, P: ParallelIterator> {
    pub(super) source: &'a P,
    pub(super) local: &'a mut P::Local,
    pub(super) cursor: &'a mut Cursor<'b>,
}

impl<P: ParallelIterator> Chunk<'_, '_, P> {
    pub(in crate::iter) fn position(&self) -> u64 {
        self.cursor.span.start
    }

    pub(in crate::iter) fn len(&self) -> u64 {
        self.cursor.span.end - self.cursor.span.start
    }

    pub(in crate::iter) fn is_over(&self) -> bool {
        self.cursor.span.is_empty() || self.cursor.poll.interrupts(self.position())
    }

    /// Says that no later item can change the result.
    pub(in crate::iter) fn stop_later_items(&self) {
        self.cursor.poll.stop.at(self.position());
    }

    /// Says that no other item can change the result.
    pub(in crate::iter) fn stop_all_items(&self) {
        self.cursor.poll.stop.at(0);
    }

    #[inline(always)]
    pub(in crate::iter) fn fold<A>(&mut self, init: A, f: impl FnMut(A, P::Item) -> A) -> A {
        self.fold_until(u64::MAX, init, f)
    }

    /// Folds the items before `end`, which lies after the current position.
    #[inline(always)]
    pub(in crate::iter) fn fold_until<A>(
        &mut self,
        end: u64,
        init: A,
        mut f: impl FnMut(A, P::Item) -> A,
    ) -> A {
        let folded = self.walk(end, init, |source, local, span, acc| {
            // SAFETY: `walk` gives up each span as it passes it here.
            Continue::<Infallible, A>(unsafe { source.items(local, span) }.fold(acc, &mut f))
        });
        let Continue(acc) = folded;
        acc
    }

    /// Passes the items on a block at a time, so that the target can see how many there are.
    #[inline(always)]
    pub(in crate::iter) fn extend(&mut self, target: &mut impl Extend<P::Item>) {
        let Continue(()) = self.walk(u64::MAX, (), |source, local, span, ()| {
            // SAFETY: `walk` gives up each span as it passes it here.
            target.extend(unsafe { source.items(local, span) });
            Continue::<Infallible>(())
        });
    }

    /// Like `fold_until` from the first item, but it ends with the first block that has any.
    #[inline(always)]
    pub(in crate::iter) fn reduce_until(
        &mut self,
        end: u64,
        mut f: impl FnMut(P::Item, P::Item) -> P::Item,
    ) -> Option<P::Item> {
        let reduced = self.walk(end, (), |source, local, span, ()| {
            // SAFETY: `walk` gives up each span as it passes it here.
            unsafe { source.items(local, span) }.reduce(&mut f).map_or(Continue(()), Break)
        });
        reduced.break_value()
    }

    /// Like `fold_until`, up to the first `Break`. That drops the rest of its block.
    #[inline(always)]
    pub(in crate::iter) fn try_fold_until<A, R>(
        &mut self,
        end: u64,
        init: A,
        mut f: impl FnMut(A, P::Item) -> ControlFlow<R, A>,
    ) -> ControlFlow<R, A> {
        let stop = self.cursor.poll.stop;
        self.walk(end, init, |source, local, span, acc| {
            let position = span.start;
            // SAFETY: `walk` gives up each span as it passes it here.
            let mut items = unsafe { source.items(local, span) };
            // An inner iterator may be endless, where the sequential loop would never reach it.
            if const { P::YIELD.is_any() } {
                items.take_while(|_| stop.wants(position)).try_fold(acc, &mut f)
            } else {
                items.try_fold(acc, &mut f)
            }
        })
    }

    /// Calls `f` until it returns something. The consumer must then stop the later items.
    #[inline(always)]
    pub(in crate::iter) fn find_map<R>(
        &mut self,
        mut f: impl FnMut(P::Item) -> Option<R>,
    ) -> Option<R> {
        let test = |(), item| f(item).map_or(Continue(()), Break);
        self.try_fold_until(u64::MAX, (), test).break_value()
    }

    /// Like `find_map`, but gives the last value of the block that has the first.
    #[inline(always)]
    pub(in crate::iter) fn find_map_last_of_block<R>(
        &mut self,
        mut f: impl FnMut(P::Item) -> Option<R>,
    ) -> Option<R> {
        let found = self.walk(u64::MAX, (), |source, local, span, ()| {
            // SAFETY: `walk` gives up each span as it passes it here.
            let items = unsafe { source.items(local, span) };
            items.filter_map(&mut f).last().map_or(Continue(()), Break)
        });
        found.break_value()
    }

    /// Passes at least one position to `visit`. Each is out of the cursor before `visit` sees it.
    #[inline(always)]
    fn walk<A, R>(
        &mut self,
        end: u64,
        mut acc: A,
        mut visit: impl FnMut(&P, &mut P::Local, Span, A) -> ControlFlow<R, A>,
    ) -> ControlFlow<R, A> {
        let (source, local) = (self.source, &mut *self.local);
        let Cursor { ref mut span, block, poll } = *self.cursor;
        let end = end.min(span.end);
        let mut start = Start { at: span.start, home: &mut span.start };
        assert!(start.at < end);
        // With its constant length, this loop is as tight as a plain scalar one.
        if block == 1 {
            loop {
                acc = visit(source, local, start.advance(1), acc)?;
                if start.at >= end || poll.interrupts(start.at) {
                    return Continue(acc);
                }
            }
        }
        loop {
            acc = visit(source, local, start.advance(u64::from(block).min(end - start.at)), acc)?;
            if start.at >= end || poll.interrupts(start.at) {
                return Continue(acc);
            }
        }
    }
}

/// Keeps the start of a span in a register, and writes it back even after a panic.
struct Start<'a> {
    at: u64,
    home: &'a mut u64,
}

impl Start<'_> {
    #[inline(always)]
    fn advance(&mut self, count: u64) -> Span {
        self.at += count;
        self.at - count..self.at
    }
}

impl Drop for Start<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.at;
    }
}
