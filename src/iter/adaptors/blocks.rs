//! Runs a loop as several, one after the other.

use std::mem;

use super::adaptor;
use crate::iter::engine::{Run, Shape, Sink, Span, without_positions};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, ParallelIterator};

adaptor!(IndexedParallelIterator::by_exponential_blocks -> ExponentialBlocks<P> {});
adaptor!(IndexedParallelIterator::by_uniform_blocks -> UniformBlocks<P> { size: u64 });

/// Positions in the first exponential block. It is not the thread count, which floats would show.
const FIRST_BLOCK: u64 = 64;

impl<P: IndexedParallelIterator> ParallelIterator for ExponentialBlocks<P> {
    type Item = P::Item;
    without_positions!();

    fn drive<S: Sink<P::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        in_blocks(self.base, |done| done.saturating_add(FIRST_BLOCK), sink, run);
    }
}

impl<P: IndexedParallelIterator> ParallelIterator for UniformBlocks<P> {
    type Item = P::Item;
    without_positions!();

    fn drive<S: Sink<P::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        in_blocks(self.base, |_| self.size, sink, run);
    }
}

fn in_blocks<P: IndexedParallelIterator, S: Sink<P::Item>>(
    mut base: P,
    size_after: impl Fn(u64) -> u64,
    sink: &S,
    run: &mut Run<'_, S::Part>,
) {
    let shape = base.shape();
    // SAFETY: the only call, and its positions go to `rest`.
    unsafe { base.open(shape.len) };
    let mut rest = Unvisited { source: &base, span: 0..shape.len };
    while !rest.span.is_empty() && !run.is_over(sink) {
        let end = rest.span.start.saturating_add(size_after(rest.span.start)).min(shape.len);
        let span = mem::replace(&mut rest.span.start, end)..end;
        sink.run(Window::new(Unvisited { source: &base, span }, shape), run);
    }
}

/// Some positions of an open, indexed pipeline, as a pipeline of their own.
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
