//! Indexed adaptors that keep the positions of their base.

use super::{adaptor, items_of_both, open_both};
use crate::iter::engine::{Shape, Span, positions_of_base};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, ParallelIterator};

adaptor!(IndexedParallelIterator::enumerate -> Enumerate<P> {});
adaptor!(IndexedParallelIterator::zip -> Zip<P, Q> { other: Q });
adaptor!(IndexedParallelIterator::with_min_len -> MinLen<P> { min: usize });
adaptor!(IndexedParallelIterator::with_max_len -> MaxLen<P> { max: usize });

/// See [`IndexedParallelIterator::zip_eq`].
pub type ZipEq<P, Q> = Zip<P, Q>;

impl<P: IndexedParallelIterator> ParallelIterator for Enumerate<P> {
    type Item = (usize, P::Item);
    type Local = P::Local;
    positions_of_base!();

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = Self::Item> {
        let first = span.start as usize;
        // SAFETY: the caller's promise.
        let items = unsafe { self.base.items(local, span) };
        items.enumerate().map(move |(offset, item)| (first + offset, item))
    }
}

impl<P: IndexedParallelIterator, Q: IndexedParallelIterator> ParallelIterator for Zip<P, Q> {
    type Item = (P::Item, Q::Item);
    type Local = (P::Local, Q::Local);

    fn shape(&self) -> Shape {
        self.base.shape().and(self.other.shape())
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise, and neither is shorter than this.
        unsafe { open_both((&mut self.base, len), (&mut self.other, len)) }
    }

    #[inline]
    unsafe fn items(
        &self,
        local: &mut Self::Local,
        span: Span,
    ) -> impl Iterator<Item = Self::Item> {
        // SAFETY: the caller's promise.
        let both = unsafe { items_of_both((&self.base, span.clone()), (&self.other, span), local) };
        both.0.zip(both.1)
    }

    unsafe fn discard(&self, span: Span) {
        let _even_after_a_panic = Unvisited { source: &self.other, span: span.clone() };
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(span) }
    }
}

/// Implements an adaptor that only sets one limit of the shape. Like rayon, it reads 0 as 1.
macro_rules! limit {
    ($name:ident.$field:ident -> $limit:ident) => {
        impl<P: IndexedParallelIterator> ParallelIterator for $name<P> {
            type Item = P::Item;
            type Local = P::Local;
            positions_of_base!(but_shape);

            fn shape(&self) -> Shape {
                self.base
                    .shape()
                    .and(Shape { $limit: self.$field.max(1) as u64, ..Shape::of(u64::MAX) })
            }

            #[inline]
            unsafe fn items(
                &self,
                local: &mut P::Local,
                span: Span,
            ) -> impl Iterator<Item = P::Item> {
                // SAFETY: the caller's promise.
                unsafe { self.base.items(local, span) }
            }
        }

        impl<P: IndexedParallelIterator> IndexedParallelIterator for $name<P> {
            fn exact_len(&self) -> u64 {
                self.base.exact_len()
            }
        }
    };
}
limit!(MinLen.min -> min_len);
limit!(MaxLen.max -> max_len);

impl<P: IndexedParallelIterator> IndexedParallelIterator for Enumerate<P> {
    fn exact_len(&self) -> u64 {
        self.base.exact_len()
    }
}
impl<P: IndexedParallelIterator, Q: IndexedParallelIterator> IndexedParallelIterator for Zip<P, Q> {}
