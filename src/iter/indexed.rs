//! Iterators that know the index of each item.

use super::adaptors::adaptor;
use super::engine::{Shape, Span, positions_of_base};
use super::fold::{self, Built, FoldedChunks};
use super::{FoldChunks, FoldChunksWith, IntoParallelIterator, ParallelIterator};

/// A parallel iterator with a known length: a source, under any adaptors but `filter`,
/// `filter_map`, `flat_map_iter` and `fold`.
#[allow(clippy::len_without_is_empty, reason = "as on rayon's trait")]
pub trait IndexedParallelIterator: ParallelIterator {
    /// The number of items.
    ///
    /// # Panics
    /// If this is an integer range of `usize::MAX` items or more.
    #[track_caller]
    fn len(&self) -> usize {
        let len = Some(self.shape().len).filter(|&len| len < u64::MAX);
        len.and_then(|len| len.try_into().ok()).expect("the range is too long to count in a usize")
    }

    /// Pairs each item with its index.
    fn enumerate(self) -> Enumerate<Self> {
        Enumerate { base: self }
    }

    /// Pairs the items of two iterators, up to the end of the shorter one.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let (mut sums, terms) = (vec![1, 2, 3], vec![10, 20, 30]);
    /// sums.par_iter_mut().zip(&terms).for_each(|(sum, term)| *sum += term);
    /// assert_eq!(sums, [11, 22, 33]);
    /// ```
    fn zip<Z>(self, other: Z) -> Zip<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        Zip { base: self, other: other.into_par_iter() }
    }

    /// Never splits the loop into pieces of fewer than `min` items. It wins over `with_max_len`.
    fn with_min_len(self, min: usize) -> MinLen<Self> {
        MinLen { base: self, min }
    }

    /// Splits the loop into pieces of at most `max` items, each of which any thread may take.
    fn with_max_len(self, max: usize) -> MaxLen<Self> {
        MaxLen { base: self, max }
    }

    /// Replaces the contents of `target` with the items, and reuses its buffer.
    fn collect_into_vec(self, target: &mut Vec<Self::Item>) {
        target.clear();
        super::consumers::append(target, self);
    }

    /// The index of the first item for which `predicate` holds.
    fn position_first<F>(self, predicate: F) -> Option<usize>
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        self.enumerate().find_map_first(|(index, item)| predicate(item).then_some(index))
    }

    /// The index of some item for which `predicate` holds.
    fn position_any<F>(self, predicate: F) -> Option<usize>
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        self.enumerate().find_map_any(|(index, item)| predicate(item).then_some(index))
    }

    /// The index of the last item for which `predicate` holds.
    fn position_last<F>(self, predicate: F) -> Option<usize>
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        self.enumerate().find_map_last(|(index, item)| predicate(item).then_some(index))
    }

    #[doc(hidden)]
    #[deprecated(note = "use `position_any`, `position_first` or `position_last`")]
    fn position<F>(self, predicate: F) -> Option<usize>
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        self.position_any(predicate)
    }

    /// Like [`collect_into_vec`](Self::collect_into_vec), for the halves of pairs.
    fn unzip_into_vecs<A: Send, B: Send>(self, firsts: &mut Vec<A>, seconds: &mut Vec<B>)
    where
        Self: IndexedParallelIterator<Item = (A, B)>,
    {
        firsts.clear();
        seconds.clear();
        super::consumers::append_unzipped((firsts, seconds), self);
    }

    /// Like [`fold`](ParallelIterator::fold), with pieces of `chunk_size` items and a last one of
    /// the rest. So the grouping is fixed for any accumulator.
    ///
    /// # Panics
    /// If `chunk_size` is 0.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let sums: Vec<_> = (1..=5).into_par_iter().fold_chunks(2, || 0, |sum, n| sum + n).collect();
    /// assert_eq!(sums, [3, 7, 5]);
    /// ```
    #[track_caller]
    fn fold_chunks<A, I, F>(self, chunk_size: usize, identity: I, f: F) -> FoldChunks<Self, I, F>
    where
        I: Fn() -> A + Send + Sync,
        F: Fn(A, Self::Item) -> A + Send + Sync,
        A: Send,
    {
        FoldedChunks::new(self, chunk_size, Built(identity), f)
    }

    /// Like [`fold_chunks`](Self::fold_chunks), where each piece starts from a clone of `init`.
    #[track_caller]
    fn fold_chunks_with<A, F>(self, chunk_size: usize, init: A, f: F) -> FoldChunksWith<Self, A, F>
    where
        A: Clone + Send,
        F: Fn(A, Self::Item) -> A + Send + Sync,
    {
        FoldedChunks::new(self, chunk_size, fold::Cloned::new(init), f)
    }
}

adaptor!(IndexedParallelIterator::enumerate -> Enumerate<P> {});
adaptor!(IndexedParallelIterator::zip -> Zip<P, Q> { other: Q });
adaptor!(IndexedParallelIterator::with_min_len -> MinLen<P> { min: usize });
adaptor!(IndexedParallelIterator::with_max_len -> MaxLen<P> { max: usize });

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
        unsafe {
            self.base.open(len);
            let opened = Unvisited { source: &self.base, span: 0..len };
            self.other.open(len);
            std::mem::forget(opened);
        }
    }

    #[inline]
    unsafe fn items(
        &self,
        local: &mut Self::Local,
        span: Span,
    ) -> impl Iterator<Item = Self::Item> {
        // SAFETY: the caller's promise.
        unsafe {
            self.base.items(&mut local.0, span.clone()).zip(self.other.items(&mut local.1, span))
        }
    }

    unsafe fn discard(&self, span: Span) {
        let _even_after_a_panic = Unvisited { source: &self.other, span: span.clone() };
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(span) }
    }
}

/// Discards positions when it is dropped.
pub(super) struct Unvisited<'a, P: ParallelIterator> {
    pub(super) source: &'a P,
    /// Invariant: this value owns these positions of the open source.
    pub(super) span: Span,
}

impl<P: ParallelIterator> Drop for Unvisited<'_, P> {
    fn drop(&mut self) {
        // SAFETY: the invariant of `span`.
        unsafe { self.source.discard(self.span.clone()) }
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

        impl<P: IndexedParallelIterator> IndexedParallelIterator for $name<P> {}
    };
}
limit!(MinLen.min -> min_len);
limit!(MaxLen.max -> max_len);

impl<P: IndexedParallelIterator> IndexedParallelIterator for Enumerate<P> {}
impl<P: IndexedParallelIterator, Q: IndexedParallelIterator> IndexedParallelIterator for Zip<P, Q> {}
