//! Two pipelines with one type of item: one after the other, or either of them.

use either::Either::{self, Left, Right};
use either::for_both;

use super::{adaptor, items_of_both, open_both, total};
use crate::iter::engine::{Run, Shape, Sink, Span, Yield, nest};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

adaptor!(ParallelIterator::chain -> Chain<P, Q> { other: Q, seam: u64 });

impl<P, Q> Chain<P, Q> {
    /// The positions of each side. `open` sets `seam` to those of the first.
    #[inline]
    fn sides(&self, Span { start, end }: Span) -> (Span, Span) {
        let seam = self.seam;
        (start.min(seam)..end.min(seam), start.saturating_sub(seam)..end.saturating_sub(seam))
    }
}

impl<P: ParallelIterator, Q: ParallelIterator<Item = P::Item>> ParallelIterator for Chain<P, Q> {
    type Item = P::Item;
    type Local = (P::Local, Q::Local);
    const YIELD: Yield = super::looser(P::YIELD, Q::YIELD);
    const IS_FLAT: bool = P::IS_FLAT && Q::IS_FLAT;

    fn shape(&self) -> Shape {
        let (first, second) = (self.base.shape(), self.other.shape());
        Shape { len: total(first.len, second.len), ..first.and(second) }
    }

    unsafe fn open(&mut self, len: u64) {
        self.seam = self.base.shape().len.min(len);
        // SAFETY: the caller's promise.
        unsafe { open_both((&mut self.base, self.seam), (&mut self.other, len - self.seam)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut Self::Local, span: Span) -> impl Iterator<Item = P::Item> {
        let (first, second) = self.sides(span);
        // SAFETY: the caller's promise.
        let both = unsafe { items_of_both((&self.base, first), (&self.other, second), local) };
        both.0.chain(both.1)
    }

    unsafe fn discard(&self, span: Span) {
        let (first, second) = self.sides(span);
        let _first = Unvisited { source: &self.base, span: first };
        let _second = Unvisited { source: &self.other, span: second };
    }

    #[inline]
    fn drive<S: Sink<P::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        if const { Self::IS_FLAT } {
            sink.run(self, run);
        } else {
            nest([Left(self.base), Right(self.other)].into_par_iter(), sink, run, |side| side);
        }
    }
}

impl<P, Q> IndexedParallelIterator for Chain<P, Q>
where
    P: IndexedParallelIterator,
    Q: IndexedParallelIterator<Item = P::Item>,
{
    fn exact_len(&self) -> u64 {
        total(self.base.exact_len(), self.other.exact_len())
    }
}

impl<L: ParallelIterator, R: ParallelIterator<Item = L::Item>> ParallelIterator for Either<L, R> {
    type Item = L::Item;
    type Local = (L::Local, R::Local);
    const YIELD: Yield = super::looser(L::YIELD, R::YIELD);
    const IS_FLAT: bool = L::IS_FLAT && R::IS_FLAT;

    fn shape(&self) -> Shape {
        for_both!(self, side => side.shape())
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { for_both!(self, side => side.open(len)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut Self::Local, span: Span) -> impl Iterator<Item = L::Item> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Left(left) => Left(left.items(&mut local.0, span)),
                Right(right) => Right(right.items(&mut local.1, span)),
            }
        }
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { for_both!(self, side => side.discard(span)) }
    }

    #[inline]
    fn drive<S: Sink<L::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        for_both!(self, side => side.drive(sink, run));
    }
}

impl<L, R> IndexedParallelIterator for Either<L, R>
where
    L: IndexedParallelIterator,
    R: IndexedParallelIterator<Item = L::Item>,
{
    fn exact_len(&self) -> u64 {
        for_both!(self, side => side.exact_len())
    }
}
