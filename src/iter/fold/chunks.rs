//! `fold_chunks`, whose pieces have a given length.

use std::fmt;

use super::{Built, Cloned, Identity};
use crate::iter::engine::{Shape, Span};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, ParallelIterator};

/// See [`IndexedParallelIterator::fold_chunks`].
pub type FoldChunks<P, I, F> = FoldedChunks<P, Built<I>, F>;

/// See [`IndexedParallelIterator::fold_chunks_with`].
pub type FoldChunksWith<P, A, F> = FoldedChunks<P, Cloned<A>, F>;

/// Either kind of `fold_chunks`.
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct FoldedChunks<P, I, F> {
    base: P,
    /// The base's positions, and those in a piece.
    len: u64,
    size: u64,
    identity: I,
    f: F,
}

impl<P: IndexedParallelIterator, I, F> FoldedChunks<P, I, F> {
    #[track_caller]
    pub(in crate::iter) fn new(base: P, size: usize, identity: I, f: F) -> Self {
        assert!(size != 0, "chunk_size must not be zero");
        FoldedChunks { len: base.exact_len(), base, size: size as u64, identity, f }
    }

    #[inline]
    fn positions(&self, pieces: &Span) -> Span {
        let start_of = |piece: u64| piece.saturating_mul(self.size).min(self.len);
        start_of(pieces.start)..start_of(pieces.end)
    }
}

impl<P: fmt::Debug, I, F> fmt::Debug for FoldedChunks<P, I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("FoldChunks");
        fields.field("base", &self.base).field("chunk_size", &self.size).finish_non_exhaustive()
    }
}

impl<P, I, F> ParallelIterator for FoldedChunks<P, I, F>
where
    P: IndexedParallelIterator,
    I: Identity<Value: Send>,
    F: Fn(I::Value, P::Item) -> I::Value + Send + Sync,
{
    type Item = I::Value;
    type Local = (P::Local, I::Local);

    fn shape(&self) -> Shape {
        let Shape { min_len, max_len, .. } = self.base.shape();
        Shape {
            min_len: min_len.div_ceil(self.size),
            max_len: if max_len == u64::MAX { max_len } else { (max_len / self.size).max(1) },
            ..Shape::of(self.len.div_ceil(self.size))
        }
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.base.open(Self::positions(self, &(0..len)).end) }
    }

    #[inline]
    unsafe fn items(
        &self,
        (local, identity): &mut Self::Local,
        span: Span,
    ) -> impl Iterator<Item = I::Value> {
        let mut rest = Unvisited { source: &self.base, span: self.positions(&span) };
        let make = self.identity.maker(identity);
        span.map(move |_| {
            let rest = &mut rest;
            let Span { start, end } = rest.span;
            let positions = start..start + self.size.min(end - start);
            rest.span.start = positions.end;
            // SAFETY: the caller's promise, and the positions have just left `rest`.
            let items = unsafe { self.base.items(local, positions) };
            items.fold(make(), &self.f)
        })
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(self.positions(&span)) }
    }
}

impl<P: IndexedParallelIterator, I, F> IndexedParallelIterator for FoldedChunks<P, I, F> where
    Self: ParallelIterator
{
}
