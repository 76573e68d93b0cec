//! Runs a loop as several, one after the other.

use std::mem;

use super::adaptor;
use crate::iter::engine::{Run, Shape, Sink, Span, Yield, without_positions};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, ParallelIterator};

adaptor!(IndexedParallelIterator::by_exponential_blocks -> ExponentialBlocks<P> {});
adaptor!(IndexedParallelIterator::by_uniform_blocks -> UniformBlocks<P> { size: u64 });

/// Positions in the first of the blocks that double. It is not the thread count, which floats would
/// show.
const FIRST_BLOCK: u64 = 64;

impl<P: IndexedParallelIterator> ParallelIterator for ExponentialBlocks<P> {
    type Item = P::Item;
    without_positions!();

    fn drive<S: Sink<P::Item>>(mut self, sink: &S, run: &mut Run<'_, S::Part>) {
        // SAFETY: this call owns the base.
        let mut blocks = unsafe { Blocks::of(&mut self.base) };
        while let Some(block) = blocks.next_doubled().filter(|_| !run.is_over(sink)) {
            sink.run(block, run);
        }
    }
}

impl<P: IndexedParallelIterator> ParallelIterator for UniformBlocks<P> {
    type Item = P::Item;
    without_positions!();

    fn drive<S: Sink<P::Item>>(mut self, sink: &S, run: &mut Run<'_, S::Part>) {
        // SAFETY: this call owns the base.
        let mut blocks = unsafe { Blocks::of(&mut self.base) };
        while let Some(block) = blocks.next(self.size).filter(|_| !run.is_over(sink)) {
            sink.run(block, run);
        }
    }
}

/// Cuts windows off the front of a pipeline that has positions.
pub(super) struct Blocks<'a, P: ParallelIterator> {
    rest: Unvisited<'a, P>,
    limits: Shape,
}

impl<'a, P: ParallelIterator> Blocks<'a, P> {
    /// # Safety
    /// Nothing else opens the pipeline, before or after.
    pub(super) unsafe fn of(source: &'a mut P) -> Self {
        let limits = source.shape();
        // SAFETY: the caller's promise, and the positions go to `rest`.
        unsafe { source.open(limits.len) };
        Blocks { rest: Unvisited { source, span: 0..limits.len }, limits }
    }

    pub(super) fn next(&mut self, size: u64) -> Option<Window<'a, P>> {
        let Unvisited { source, ref mut span } = self.rest;
        let end = span.start.saturating_add(size).min(span.end);
        let span = mem::replace(&mut span.start, end)..end;
        (!span.is_empty()).then(|| Window::new(Unvisited { source, span }, self.limits))
    }

    pub(super) fn next_doubled(&mut self) -> Option<Window<'a, P>> {
        self.next(self.rest.span.start.saturating_add(FIRST_BLOCK))
    }
}

/// Some positions of an open pipeline, as a pipeline of their own.
pub(super) struct Window<'a, P: ParallelIterator> {
    unopened: Unvisited<'a, P>,
    offset: u64,
    limits: Shape,
}

impl<'a, P: ParallelIterator> Window<'a, P> {
    pub(super) fn new(positions: Unvisited<'a, P>, limits: Shape) -> Self {
        Window { offset: positions.span.start, unopened: positions, limits }
    }

    #[inline]
    fn in_source(&self, span: Span) -> Span {
        self.offset + span.start..self.offset + span.end
    }
}

impl<P: ParallelIterator> ParallelIterator for Window<'_, P> {
    type Item = P::Item;
    type Local = P::Local;
    const YIELD: Yield = P::YIELD;

    fn is_spent(&self) -> bool {
        self.unopened.source.is_spent()
    }

    fn shape(&self) -> Shape {
        Shape { len: self.unopened.span.end - self.offset, ..self.limits }
    }

    unsafe fn open(&mut self, len: u64) {
        self.unopened.span.start += len;
    }

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = P::Item> {
        // SAFETY: the caller's promise.
        unsafe { self.unopened.source.items(local, self.in_source(span)) }
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.unopened.source.discard(self.in_source(span)) }
    }
}
