//! The sequential inner loops.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Span;
use crate::iter::ParallelIterator;
use crate::sched::fork::signal::{Reading, Signal};
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering};

/// Where a loop has been stopped. Nobody writes to it before that.
pub(super) struct Stop {
    /// No result depends on the positions from here on.
    limit: AtomicU64,
    has_panicked: AtomicBool,
}

impl Stop {
    #[inline]
    pub(super) fn new() -> Stop {
        Stop { limit: AtomicU64::new(u64::MAX), has_panicked: AtomicBool::new(false) }
    }

    pub(super) fn at(&self, position: u64) {
        // Release: pairs with the Acquire in `spares`, so that `has_panicked` is seen with it.
        self.limit.fetch_min(position, Ordering::Release);
    }

    pub(super) fn for_panic(&self) {
        // Relaxed: see `at`.
        self.has_panicked.store(true, Ordering::Relaxed);
        self.at(0);
    }

    /// Whether the position is still to be run.
    #[inline]
    pub(super) fn spares(&self, position: u64) -> bool {
        // Acquire: pairs with the Release in `at`.
        position < self.limit.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn has_panicked(&self) -> bool {
        // Relaxed: see `at`.
        self.has_panicked.load(Ordering::Relaxed)
    }
}

/// A chunk without its types.
pub(super) struct Cursor<'a> {
    /// The positions that have not been handed to an iterator.
    pub(super) span: Span,
    /// Positions between two polls.
    pub(super) block: u64,
    pub(super) poll: Poll<'a>,
}

/// What ends a chunk early: a change of the thread's signal, or a stop.
#[derive(Clone, Copy)]
pub(super) struct Poll<'a> {
    pub(super) signal: &'a Signal,
    pub(super) seen: Reading,
    pub(super) stop: &'a Stop,
}

impl Poll<'_> {
    #[inline(always)]
    fn interrupts(self, position: u64) -> bool {
        // Relaxed: the runner goes on to `spares`.
        self.signal.peek() != self.seen || position >= self.stop.limit.load(Ordering::Relaxed)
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
        let stop = self.cursor.poll.stop;
        let found = self.walk(u64::MAX, (), |source, local, span, ()| {
            let position = span.start;
            // SAFETY: `walk` gives up each span as it passes it here.
            let mut items = unsafe { source.items(local, span) };
            // An inner iterator may be endless, where the sequential loop would never reach it.
            let found = if const { P::YIELD.is_any() } {
                items.take_while(|_| stop.spares(position)).find_map(&mut f)
            } else {
                items.find_map(&mut f)
            };
            found.map_or(Continue(()), Break)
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
        let mut front = Front { at: span.start, home: &mut span.start };
        assert!(front.at < end);
        // With its constant length, this loop is as tight as a plain scalar one.
        if const { P::YIELD.is_any() } || block == 1 {
            loop {
                acc = visit(source, local, front.advance(1), acc)?;
                if front.at >= end || poll.interrupts(front.at) {
                    return Continue(acc);
                }
            }
        }
        loop {
            acc = visit(source, local, front.advance(block.min(end - front.at)), acc)?;
            if front.at >= end || poll.interrupts(front.at) {
                return Continue(acc);
            }
        }
    }
}

/// Keeps the start of a span in a register, and writes it back even after a panic.
struct Front<'a> {
    at: u64,
    home: &'a mut u64,
}

impl Front<'_> {
    #[inline(always)]
    fn advance(&mut self, count: u64) -> Span {
        self.at += count;
        self.at - count..self.at
    }
}

impl Drop for Front<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home = self.at;
    }
}
