//! Chunks, pieces, windows and sorts of slices.

use std::cmp::Ordering;

use super::sources::chunks::*;
use super::sources::separated::*;
use super::{ArrayWindows, Windows, prefix, sort};

/// Parallel views of a slice.
pub trait ParallelSlice<T: Sync> {
    /// The slice that the other methods work on.
    fn as_parallel_slice(&self) -> &[T];

    /// Iterates over chunks of `size` elements. The last may be shorter.
    ///
    /// # Panics
    /// If `size` is 0.
    #[track_caller]
    fn par_chunks(&self, size: usize) -> Chunks<'_, T> {
        Chunks::new(self.as_parallel_slice(), size)
    }

    /// Like [`par_chunks`](Self::par_chunks), without a shorter last chunk.
    #[track_caller]
    fn par_chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        Chunks::new(self.as_parallel_slice(), size)
    }

    /// Like [`par_chunks`](Self::par_chunks), from the end of the slice.
    #[track_caller]
    fn par_rchunks(&self, size: usize) -> RChunks<'_, T> {
        Chunks::new(self.as_parallel_slice(), size)
    }

    /// Like [`par_chunks`](Self::par_chunks), from the end and without a shorter chunk.
    #[track_caller]
    fn par_rchunks_exact(&self, size: usize) -> RChunksExact<'_, T> {
        Chunks::new(self.as_parallel_slice(), size)
    }

    /// Iterates over the pieces between the elements for which `is_separator` holds.
    fn par_split<F>(&self, is_separator: F) -> Split<'_, T, F>
    where
        F: Fn(&T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice(), Separator(is_separator))
    }

    /// Iterates over the pieces, each with the separator that ends it.
    fn par_split_inclusive<F>(&self, is_separator: F) -> SplitInclusive<'_, T, F>
    where
        F: Fn(&T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice(), Separator(is_separator))
    }

    /// Iterates over the runs in which `are_alike` holds for each two neighbours.
    fn par_chunk_by<F>(&self, are_alike: F) -> ChunkBy<'_, T, F>
    where
        F: Fn(&T, &T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice(), Alike(are_alike))
    }

    /// Like [`par_windows`](Self::par_windows), with each window as an array.
    #[track_caller]
    fn par_array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N> {
        ArrayWindows(self.par_windows(N))
    }

    /// Iterates over every run of `size` adjacent elements.
    ///
    /// # Panics
    /// If `size` is 0.
    #[track_caller]
    fn par_windows(&self, size: usize) -> Windows<'_, T> {
        Windows::new(self.as_parallel_slice(), size)
    }
}

impl<T: Sync> ParallelSlice<T> for [T] {
    fn as_parallel_slice(&self) -> &[T] {
        self
    }
}

/// Parallel changes to a slice.
///
/// Every sort takes O(n log n) time on any input. If the comparison panics or is not a total
/// order, the order is unspecified, but each element is still there once.
pub trait ParallelSliceMut<T: Send> {
    /// The slice that the other methods work on.
    fn as_parallel_slice_mut(&mut self) -> &mut [T];

    /// Iterates over mutable chunks of `size` elements. The last may be shorter.
    ///
    /// # Panics
    /// If `size` is 0.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let mut image = [0; 6];
    /// image.par_chunks_mut(2).enumerate().for_each(|(y, row)| row.fill(y));
    /// assert_eq!(image, [0, 0, 1, 1, 2, 2]);
    /// ```
    #[track_caller]
    fn par_chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        ChunksMut::new(self.as_parallel_slice_mut(), size)
    }

    /// Like [`par_chunks_mut`](Self::par_chunks_mut), without a shorter last chunk.
    #[track_caller]
    fn par_chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        ChunksMut::new(self.as_parallel_slice_mut(), size)
    }

    /// Like [`par_chunks_mut`](Self::par_chunks_mut), from the end of the slice.
    #[track_caller]
    fn par_rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T> {
        ChunksMut::new(self.as_parallel_slice_mut(), size)
    }

    /// Like [`par_chunks_mut`](Self::par_chunks_mut), from the end and without a shorter chunk.
    #[track_caller]
    fn par_rchunks_exact_mut(&mut self, size: usize) -> RChunksExactMut<'_, T> {
        ChunksMut::new(self.as_parallel_slice_mut(), size)
    }

    /// Iterates over the pieces between the elements for which `is_separator` holds.
    fn par_split_mut<F>(&mut self, is_separator: F) -> SplitMut<'_, T, F>
    where
        F: Fn(&T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice_mut(), Separator(is_separator))
    }

    /// Iterates over the pieces, each with the separator that ends it.
    fn par_split_inclusive_mut<F>(&mut self, is_separator: F) -> SplitInclusiveMut<'_, T, F>
    where
        F: Fn(&T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice_mut(), Separator(is_separator))
    }

    /// Iterates over the runs in which `are_alike` holds for each two neighbours.
    fn par_chunk_by_mut<F>(&mut self, are_alike: F) -> ChunkByMut<'_, T, F>
    where
        F: Fn(&T, &T) -> bool + Send + Sync,
    {
        separated(self.as_parallel_slice_mut(), Alike(are_alike))
    }

    /// Replaces each element with `op` over it and all before it: an inclusive prefix scan.
    ///
    /// `op` must be associative, but need not commute. It runs up to twice for each element. Its
    /// grouping, and so the rounding of floats, depends only on the length and the pool's size.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let mut totals = [1, 2, 3, 4];
    /// totals.par_prefix(|a, b| a + b);
    /// assert_eq!(totals, [1, 3, 6, 10]);
    /// ```
    fn par_prefix<F>(&mut self, op: F)
    where
        T: Sync,
        F: Fn(&T, &T) -> T + Sync,
    {
        prefix::scan(self.as_parallel_slice_mut(), &op);
    }

    /// Sorts, and keeps equal elements in their order. It allocates about the slice's size at most.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let mut keys = [3, -1, 2];
    /// keys.par_sort();
    /// assert_eq!(keys, [-1, 2, 3]);
    /// ```
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        sort::stable(self.as_parallel_slice_mut(), &sort::Natural);
    }

    /// Like [`par_sort`](Self::par_sort), in the order of `compare`.
    fn par_sort_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        sort::stable(self.as_parallel_slice_mut(), &sort::By(compare));
    }

    /// Like [`par_sort`](Self::par_sort), in the order of the keys.
    fn par_sort_by_key<K, F>(&mut self, key: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        sort::stable(self.as_parallel_slice_mut(), &sort::ByKey(key));
    }

    /// Like [`par_sort_by_key`](Self::par_sort_by_key), but makes each key only once.
    fn par_sort_by_cached_key<K, F>(&mut self, key: F)
    where
        F: Fn(&T) -> K + Sync,
        K: Ord + Send,
    {
        sort::by_cached_key(self.as_parallel_slice_mut(), &key);
    }

    /// Sorts in place, and may reorder equal elements.
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        sort::unstable(self.as_parallel_slice_mut(), &sort::Natural);
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), in the order of `compare`.
    fn par_sort_unstable_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        sort::unstable(self.as_parallel_slice_mut(), &sort::By(compare));
    }

    /// Like [`par_sort_unstable`](Self::par_sort_unstable), in the order of the keys.
    fn par_sort_unstable_by_key<K, F>(&mut self, key: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        sort::unstable(self.as_parallel_slice_mut(), &sort::ByKey(key));
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}
