//! `fold`, whose positions are pieces of its base.

use super::ParallelIterator;
use super::adaptors::adaptor;
use super::engine::{Shape, Span, Yield};
use super::indexed::Unvisited;

/// Bounds on the number of pieces. Each costs an accumulator and a merge, which may be those of
/// a large map, and their number cannot follow the thread count without changing float results.
const FEWEST_PIECES: u64 = 64;
const MOST_PIECES: u64 = 1024;

/// Positions in a piece between those bounds: enough to outweigh a costly merge.
const PIECE: u64 = 1 << 18;

adaptor!(ParallelIterator::fold -> Fold<P, I, F> { pieces: Pieces, identity: I, f: F });

/// A cut into pieces of nearly equal length that depends only on the shape.
#[derive(Clone)]
pub(super) struct Pieces {
    count: u64,
    length: u64,
    /// How many of the first pieces have one position more.
    longer: u64,
}

impl Pieces {
    pub(super) fn of(Shape { len, min_len, max_len, .. }: Shape) -> Pieces {
        let wanted = (len / PIECE).clamp(FEWEST_PIECES, MOST_PIECES);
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

impl<P, I, F, A> ParallelIterator for Fold<P, I, F>
where
    P: ParallelIterator,
    I: Fn() -> A + Send + Sync,
    F: Fn(A, P::Item) -> A + Send + Sync,
    A: Send,
{
    type Item = A;
    type Local = P::Local;
    const YIELD: Yield = Yield::Any;

    fn shape(&self) -> Shape {
        // Pieces that the length or the user asked for are each worth sharing.
        let is_fine = self.pieces.count > FEWEST_PIECES || self.base.shape().max_len < u64::MAX;
        Shape { max_len: if is_fine { 1 } else { u64::MAX }, ..Shape::of(self.pieces.count) }
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.base.open(self.pieces.start_of(len)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = A> {
        let mut rest = Unvisited { source: &self.base, span: self.pieces.positions(&span) };
        span.map(move |piece| {
            let rest = &mut rest;
            let positions = self.pieces.positions(&(piece..piece + 1));
            rest.span.start = positions.end;
            // SAFETY: the caller's promise, and the positions have just left `rest`.
            let items = unsafe { self.base.items(local, positions) };
            items.fold((self.identity)(), &self.f)
        })
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(self.pieces.positions(&span)) }
    }
}
