//! Iterators that know the index of each item.

use std::cmp::Ordering;

use super::adaptors::itemwise::{Located, Locating};
use super::adaptors::*;
use super::engine::Span;
use super::fold::{self, Built, FoldedChunks};
use super::{FoldChunks, FoldChunksWith, IntoParallelIterator, ParallelIterator};

pub(super) const TOO_LONG: &str = "length overflow: the iterator is too long to count";

/// A parallel iterator that knows its length, and so the index of each item.
#[allow(clippy::len_without_is_empty, reason = "as on rayon's trait")]
pub trait IndexedParallelIterator: ParallelIterator {
    /// Panics where the shape may stand for more items than it says.
    #[doc(hidden)]
    #[track_caller]
    fn exact_len(&self) -> u64 {
        Some(self.shape().len).filter(|&len| len < u64::MAX).expect(TOO_LONG)
    }

    /// The number of items.
    ///
    /// # Panics
    /// If that does not fit in a `usize`.
    #[track_caller]
    fn len(&self) -> usize {
        self.exact_len().try_into().expect(TOO_LONG)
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

    /// Like [`zip`](Self::zip), but panics if the lengths differ.
    #[track_caller]
    fn zip_eq<Z>(self, other: Z) -> ZipEq<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        assert_eq!(self.exact_len(), other.exact_len(), "the lengths in `zip_eq` differ");
        self.zip(other)
    }

    /// Takes an item from each iterator in turn, and then the rest of the longer one.
    fn interleave<Z>(self, other: Z) -> Interleave<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        Interleave { lens: (self.exact_len(), other.exact_len()), base: self, other }
    }

    /// Takes an item from each iterator in turn, until the one whose turn it is has none.
    fn interleave_shortest<Z>(self, other: Z) -> InterleaveShortest<Self, Z::Iter>
    where
        Z: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        let (first, second) = (self.shape().len, other.shape().len);
        let lens = (first.min(second.saturating_add(1)), first.min(second));
        Interleave { base: self, other, lens }
    }

    /// Yields the items from the last to the first.
    #[track_caller]
    fn rev(self) -> Rev<Self> {
        Rev { len: self.exact_len(), base: self }
    }

    /// Leaves out the first `count` items. The closures before this still see them, if any remain.
    #[track_caller]
    fn skip(self, count: usize) -> Skip<Self> {
        let len = self.exact_len();
        let skipped = len.min(count as u64);
        Skip { base: self, skipped, len: len - skipped }
    }

    /// Ends after `count` items.
    fn take(self, count: usize) -> Take<Self> {
        Take { base: self, len: count as u64 }
    }

    /// Yields the first item and every `step`th after it. No closure sees the others.
    ///
    /// # Panics
    /// If `step` is 0.
    #[track_caller]
    fn step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0, "the step of `step_by` is 0: it must be at least 1");
        StepBy { groups: Groups { len: self.exact_len(), size: step as u64 }, base: self }
    }

    /// Gathers each `chunk_size` items in a vector. The last may be shorter.
    ///
    /// # Panics
    /// If `chunk_size` is 0.
    #[track_caller]
    fn chunks(self, chunk_size: usize) -> Chunks<Self> {
        assert!(chunk_size != 0, "in `chunks`, chunk_size must not be zero");
        Chunks { groups: Groups { len: self.exact_len(), size: chunk_size as u64 }, base: self }
    }

    /// Yields the index of each item for which `predicate` holds.
    fn positions<F>(self, predicate: F) -> Positions<Self, F>
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        Located { base: self.enumerate(), stage: Locating(predicate) }
    }

    /// Runs the loop in blocks that double in size, each in parallel and only after the last.
    fn by_exponential_blocks(self) -> ExponentialBlocks<Self> {
        ExponentialBlocks { base: self }
    }

    /// Runs the loop in blocks of `size` items, each in parallel and only after the last.
    ///
    /// # Panics
    /// If `size` is 0.
    #[track_caller]
    fn by_uniform_blocks(self, size: usize) -> UniformBlocks<Self> {
        assert!(size != 0, "the block size of `by_uniform_blocks` is 0: it must be at least 1");
        UniformBlocks { base: self, size: size as u64 }
    }

    /// Compares the items with those of `other`, as a dictionary does its words.
    fn cmp<Z>(self, other: Z) -> Ordering
    where
        Z: IntoParallelIterator<Item = Self::Item, Iter: IndexedParallelIterator>,
        Self::Item: Ord,
    {
        first_difference(self, other.into_par_iter(), |a, b| Ord::cmp(&a, &b))
    }

    /// Like [`cmp`](Self::cmp), for items that may have no order.
    fn partial_cmp<Z>(self, other: Z) -> Option<Ordering>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<Z::Item>,
    {
        first_difference(self, other.into_par_iter(), |a, b| PartialOrd::partial_cmp(&a, &b))
    }

    /// Whether both yield equal items, and as many.
    fn eq<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialEq<Z::Item>,
    {
        let other = other.into_par_iter();
        self.exact_len() == other.exact_len() && self.zip(other).all(|(a, b)| a == b)
    }

    /// The opposite of [`eq`](Self::eq).
    fn ne<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialEq<Z::Item>,
    {
        !self.eq(other)
    }

    /// Whether [`partial_cmp`](Self::partial_cmp) finds this less.
    fn lt<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<Z::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_lt)
    }

    /// Whether [`partial_cmp`](Self::partial_cmp) finds this less or equal.
    fn le<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<Z::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_le)
    }

    /// Whether [`partial_cmp`](Self::partial_cmp) finds this greater.
    fn gt<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<Z::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_gt)
    }

    /// Whether [`partial_cmp`](Self::partial_cmp) finds this greater or equal.
    fn ge<Z>(self, other: Z) -> bool
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
        Self::Item: PartialOrd<Z::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_ge)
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

fn first_difference<P, Q, O>(
    ours: P,
    theirs: Q,
    compare: impl Fn(P::Item, Q::Item) -> O + Sync,
) -> O
where
    P: IndexedParallelIterator,
    Q: IndexedParallelIterator,
    O: From<Ordering> + PartialEq + Send,
{
    let by_length = Ord::cmp(&ours.exact_len(), &theirs.exact_len());
    let orders = ours.zip(theirs).map(|(a, b)| compare(a, b));
    orders.find_first(|order| *order != Ordering::Equal.into()).unwrap_or(by_length.into())
}

/// Discards positions when it is dropped.
pub(super) struct Unvisited<'a, P: ParallelIterator> {
    pub(super) source: &'a P,
    /// Invariant: this value owns these positions of the open source.
    pub(super) span: Span,
}

impl<'a, P: ParallelIterator> Unvisited<'a, P> {
    #[inline(always)]
    pub(super) fn into_items(self, local: &mut P::Local) -> impl Iterator<Item = P::Item> {
        let (source, span) = (self.source, self.span.clone());
        std::mem::forget(self);
        // SAFETY: the invariant of `span`.
        unsafe { source.items(local, span) }
    }
}

impl<P: ParallelIterator> Drop for Unvisited<'_, P> {
    fn drop(&mut self) {
        // SAFETY: the invariant of `span`.
        unsafe { self.source.discard(self.span.clone()) }
    }
}
