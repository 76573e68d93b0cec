//! A `fold` of plain data, whose positions are pieces of its base.

use std::ops::ControlFlow::{Break, Continue};

use super::{Folded, Step, ranges};
use crate::iter::engine::{Run, Shape, Sink, Span, StopTest, Wrap, Yield, with_stop_test, wrapped};
use crate::iter::indexed::Unvisited;
use crate::iter::{IntoParallelIterator, ParallelIterator};
use crate::sys::atomic::{AtomicBool, Ordering::Relaxed};

/// Bounds on the number of pieces. Each costs an accumulator and a merge, and their number cannot
/// follow the thread count without changing float results.
const FEWEST_PIECES: u64 = 64;
const FEWEST_INNER_PIECES: u64 = 8;
const MOST_PIECES: u64 = 1024;

/// Positions in a piece between those bounds: enough to outweigh a costly merge.
const PIECE: u64 = 1 << 18;

/// The most positions between two looks of a piece that may fail at whether its loop has stopped.
/// One for each item would slow a cheap loop by a quarter.
const LONGEST_BLOCK: u64 = 256;

/// A cut into pieces of nearly equal length that depends only on the shape.
#[derive(Clone, Default)]
pub(super) struct Pieces {
    count: u64,
    length: u64,
    /// How many of the first pieces have one position more.
    longer: u64,
}

impl Pieces {
    pub(super) fn of(shape: Shape) -> Pieces {
        Pieces::at_least(FEWEST_PIECES, shape)
    }

    /// An inner loop of a `flat_map` is likely to be short, cheap, and one of many.
    #[inline]
    fn of_inner_loop(shape: Shape) -> Pieces {
        Pieces::at_least(
            shape.len.min(FEWEST_PIECES.pow(2)).isqrt().max(FEWEST_INNER_PIECES),
            shape,
        )
    }

    #[inline]
    fn at_least(fewest: u64, Shape { len, min_len, max_len, .. }: Shape) -> Pieces {
        let wanted = (len / PIECE).clamp(fewest, MOST_PIECES);
        let count = wanted.max(len.div_ceil(max_len)).min(len / min_len).max(1);
        Pieces { count, length: len / count, longer: len % count }
    }

    fn start_of(&self, piece: u64) -> u64 {
        piece * self.length + piece.min(self.longer)
    }

    fn positions(&self, pieces: &Span) -> Span {
        self.start_of(pieces.start)..self.start_of(pieces.end)
    }
}

impl<P: ParallelIterator, F: Step<P::Item>> ParallelIterator for Folded<P, F> {
    type Item = F::Value;
    type Local = P::Local;
    const IS_FLAT: bool = P::IS_FLAT && !F::OWNS_MEMORY;
    const YIELD: Yield = Yield::Any;

    #[inline]
    fn drive<S: Sink<F::Value>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        if const { Self::IS_FLAT } {
            sink.run(self, run);
        } else if const { F::OWNS_MEMORY } {
            ranges::drive(self.base, &self.step, sink, run);
        } else {
            let each = EachLoop { step: &self.step, has_run: AtomicBool::new(false) };
            wrapped(self.base, &each, sink, run);
            if !each.has_run.load(Relaxed) {
                sink.run(each.wrap(Vec::new().into_par_iter()), run);
            }
        }
    }

    fn shape(&self) -> Shape {
        // Pieces that the length or the user asked for are each worth sharing.
        let is_fine = self.pieces.count > FEWEST_PIECES || self.base.shape().max_len < u64::MAX;
        Shape { max_len: if is_fine { 1 } else { u64::MAX }, ..Shape::of(self.pieces.count) }
    }

    fn is_spent(&self) -> bool {
        self.base.is_spent()
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.base.open(self.pieces.start_of(len)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = F::Value> {
        let mut rest = Unvisited { source: &self.base, span: self.pieces.positions(&span) };
        span.filter_map(move |piece| {
            let rest = &mut rest;
            let (end, value) = (self.pieces.start_of(piece + 1), self.step.start());
            if const { F::MAY_FAIL } {
                return with_stop_test(|test| {
                    try_fold(&self.step, value, (rest, local), end, test)
                });
            }
            let positions = std::mem::replace(&mut rest.span.start, end)..end;
            // SAFETY: the caller's promise, and the positions have just left `rest`.
            let items = unsafe { self.base.items(local, positions) };
            Some(items.fold(value, |value, item| self.step.add(value, item)))
        })
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(self.pieces.positions(&span)) }
    }
}

/// Folds what `rest` has before `end`, up to a failure. It is `None` if the loop has stopped.
#[inline]
fn try_fold<P: ParallelIterator, F: Step<P::Item>>(
    step: &F,
    mut value: F::Value,
    (rest, local): (&mut Unvisited<'_, P>, &mut P::Local),
    end: u64,
    test: StopTest<'_>,
) -> Option<F::Value> {
    let start = std::mem::replace(&mut rest.span.start, end);
    let mut piece = Unvisited { source: rest.source, span: start..end };
    while !piece.span.is_empty() {
        // Blocks double, so a stop waits for no more items than the piece has run already.
        let block = (piece.span.start - start).clamp(1, LONGEST_BLOCK);
        let block_end = end.min(piece.span.start.saturating_add(block));
        let positions = std::mem::replace(&mut piece.span.start, block_end)..block_end;
        let add = |value, item| match step.add(value, item) {
            value if F::is_failure(&value) => Break(Some(value)),
            // An inner iterator may be endless.
            _ if P::YIELD.is_any() && test.is_stopped() => Break(None),
            value => Continue(value),
        };
        // SAFETY: the positions have just left `piece`.
        match unsafe { piece.source.items(local, positions) }.try_fold(value, add) {
            Continue(_) if test.is_stopped() => return None,
            Continue(so_far) => value = so_far,
            Break(failure) => return failure,
        }
    }
    Some(value)
}

/// Cuts each inner loop of a `flat_map` into its own pieces.
struct EachLoop<'a, F> {
    step: &'a F,
    /// Set once there has been one. A fold of no items has an accumulator too. It is
    /// Relaxed, as the loops have ended before it counts.
    has_run: AtomicBool,
}

impl<T, F: Step<T>> Wrap<T> for EachLoop<'_, F> {
    type Item = F::Value;

    #[inline]
    fn wrap<P: ParallelIterator<Item = T>>(
        &self,
        flat: P,
    ) -> impl ParallelIterator<Item = F::Value> {
        if !self.has_run.load(Relaxed) {
            self.has_run.store(true, Relaxed);
        }
        Folded { pieces: Pieces::of_inner_loop(flat.shape()), base: flat, step: self.step }
    }
}
