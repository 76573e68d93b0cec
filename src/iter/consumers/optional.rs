//! Turns a filter's decisions into values, so that a consumer need not branch on them.

use crate::iter::ParallelIterator;
use crate::iter::engine::{Span, positions_of_base};
use crate::iter::indexed::Unvisited;

/// Yields an `Option` for each position of a pipeline that has at most one item there.
pub(super) struct Optional<P> {
    pub(super) base: P,
}

impl<P: ParallelIterator> ParallelIterator for Optional<P> {
    type Item = Option<P::Item>;
    type Local = P::Local;
    positions_of_base!();

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = Self::Item> {
        let mut rest = Unvisited { source: &self.base, span: span.clone() };
        span.map(move |position| {
            let rest = &mut rest;
            rest.span.start = position + 1;
            // SAFETY: the caller's promise, and the position has just left `rest`.
            unsafe { self.base.items(local, position..position + 1) }.last()
        })
    }
}
