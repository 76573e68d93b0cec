//! Slices, by the pieces between separators or between unlike neighbours.
//!
//! No thread may read beyond its part of a mutable slice. So a first loop finds one end of a piece
//! in each section, the caller cuts the slice there, and a second loop scans the rest of each part.
//! The predicate sees each element, or each two neighbours, once.

use std::fmt;
use std::ops::Deref;

use super::section::section_len;
use crate::iter::engine::{Run, Sink, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{
    IndexedParallelIterator, IntoParallelIterator, ParallelIterator, ParallelSlice,
    ParallelSliceMut,
};

/// Where the pieces of a slice end.
pub trait Rule<T>: Send + Sync {
    /// Whether a piece leaves out its last element. Then there may be empty pieces.
    const DROPS_SEPARATOR: bool = false;

    /// The first end of a piece that these elements show.
    fn find(&self, elements: &[T]) -> Option<usize>;

    /// Whether a piece ends between these neighbours, although neither shows that alone.
    fn ends_between(&self, _left: &T, _right: &T) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct Separator<F, const INCLUSIVE: bool>(pub(in crate::iter) F);

#[derive(Clone)]
pub struct Alike<F>(pub(in crate::iter) F);

impl<T, F, const INCLUSIVE: bool> Rule<T> for Separator<F, INCLUSIVE>
where
    F: Fn(&T) -> bool + Send + Sync,
{
    const DROPS_SEPARATOR: bool = !INCLUSIVE;

    #[inline]
    fn find(&self, elements: &[T]) -> Option<usize> {
        Some(elements.iter().position(&self.0)? + 1)
    }
}

impl<T, F: Fn(&T, &T) -> bool + Send + Sync> Rule<T> for Alike<F> {
    #[inline]
    fn find(&self, elements: &[T]) -> Option<usize> {
        (1..elements.len()).find(|&end| self.ends_between(&elements[end - 1], &elements[end]))
    }

    #[inline]
    fn ends_between(&self, left: &T, right: &T) -> bool {
        !self.0(left, right)
    }
}

/// A shared or a mutable slice.
pub trait Slice<T>: Deref<Target = [T]> + Send + Sized {
    fn cut(self, index: usize) -> (Self, Self);

    fn sections(&mut self, len: usize) -> impl IndexedParallelIterator<Item: Deref<Target = [T]>>;
}

impl<T: Sync> Slice<T> for &[T] {
    #[inline]
    fn cut(self, index: usize) -> (Self, Self) {
        self.split_at(index)
    }

    fn sections(&mut self, len: usize) -> impl IndexedParallelIterator<Item: Deref<Target = [T]>> {
        self.par_chunks(len)
    }
}

impl<T: Send> Slice<T> for &mut [T] {
    #[inline]
    fn cut(self, index: usize) -> (Self, Self) {
        self.split_at_mut(index)
    }

    fn sections(&mut self, len: usize) -> impl IndexedParallelIterator<Item: Deref<Target = [T]>> {
        self.par_chunks_mut(len)
    }
}

/// See [`ParallelSlice::par_split`].
pub type Split<'a, T, F> = Separated<&'a [T], Separator<F, false>>;
/// See [`ParallelSlice::par_split_inclusive`].
pub type SplitInclusive<'a, T, F> = Separated<&'a [T], Separator<F, true>>;
/// See [`ParallelSlice::par_chunk_by`].
pub type ChunkBy<'a, T, F> = Separated<&'a [T], Alike<F>>;
/// See [`ParallelSliceMut::par_split_mut`].
pub type SplitMut<'a, T, F> = Separated<&'a mut [T], Separator<F, false>>;
/// See [`ParallelSliceMut::par_split_inclusive_mut`].
pub type SplitInclusiveMut<'a, T, F> = Separated<&'a mut [T], Separator<F, true>>;
/// See [`ParallelSliceMut::par_chunk_by_mut`].
pub type ChunkByMut<'a, T, F> = Separated<&'a mut [T], Alike<F>>;

/// The pieces of a slice.
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Separated<S, R> {
    slice: Seed<S>,
    rule: R,
}

pub(in crate::iter) fn separated<S, R>(slice: S, rule: R) -> Separated<S, R> {
    Separated { slice: Seed::new(slice), rule }
}

impl<T, S: Slice<T, Target = [T]>, R: Rule<T>> ParallelIterator for Separated<S, R> {
    type Item = S;
    without_positions!();

    fn drive<K: Sink<S>>(self, sink: &K, run: &mut Run<'_, K::Part>) {
        let (mut slice, rule) = (self.slice.into_inner(), &self.rule);
        let (len, size) = (slice.len(), section_len(slice.len()));
        let ends = slice.sections(size).skip(1).map(|section| rule.find(&section)).into_vec();
        let mut parts = Vec::with_capacity(ends.len() + 1);
        let mut cut_off = |slice: S, at, unscanned| {
            let (front, elements) = slice.cut(at);
            parts.push(Part { elements, unscanned, is_last: parts.is_empty() });
            front
        };
        for (index, end) in ends.into_iter().enumerate().rev() {
            let start = (index + 1) * size;
            let ends_at_start = rule.ends_between(&slice[start - 1], &slice[start]);
            if let Some(end) = end {
                slice = cut_off(slice, start + end, size.min(len - start) - end);
            }
            if ends_at_start {
                slice = cut_off(slice, start, 0);
            }
        }
        cut_off(slice, 0, size.min(len));
        parts.into_par_iter().rev().flat_map_iter(|part| part.pieces(rule)).drive(sink, run);
    }
}

/// Whole pieces.
struct Part<S> {
    elements: S,
    /// Beyond so many elements, only its last piece ends.
    unscanned: usize,
    is_last: bool,
}

impl<S> Part<S> {
    #[inline]
    fn pieces<T, R: Rule<T>>(self, rule: &R) -> impl Iterator<Item = S>
    where
        S: Slice<T>,
    {
        let Part { elements, mut unscanned, is_last } = self;
        let (mut rest, separator) = (Some(elements), usize::from(R::DROPS_SEPARATOR));
        std::iter::from_fn(move || {
            let elements = rest.take()?;
            let end = match rule.find(&elements[..unscanned]) {
                Some(end) => end,
                None if is_last => return Some(elements).filter(|it| separator + it.len() > 0),
                None => {
                    let end = elements.len() - separator;
                    return Some(elements.cut(end).0);
                }
            };
            let (piece, later) = elements.cut(end);
            (rest, unscanned) = (Some(later), unscanned - end);
            Some(piece.cut(end - separator).0)
        })
    }
}

impl<S: fmt::Debug, R> fmt::Debug for Separated<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Separated").field("slice", &self.slice).finish_non_exhaustive()
    }
}
