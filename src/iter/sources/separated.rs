//! Slices, by the pieces between separators or between unlike neighbours.

use std::ops::Range;
use std::{fmt, mem};

use super::scan::{Scan, Scanned, pieces, section_len};
use crate::iter::engine::{Run, Sink, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{
    IndexedParallelIterator, IntoParallelIterator, ParallelIterator, ParallelSliceMut,
};

/// Where the pieces of a slice end.
pub trait Rule<T>: Send + Sync {
    /// Whether a piece leaves out its last element. Then there may be empty pieces.
    const DROPS_SEPARATOR: bool = false;

    /// The first end of a piece that comes directly after an element in the range.
    fn find(&self, slice: &[T], range: Range<usize>) -> Option<usize>;
}

#[derive(Clone)]
pub struct Separator<F, const INCLUSIVE: bool>(pub(in crate::iter) F);

#[derive(Clone)]
pub struct Alike<F>(pub(in crate::iter) F);

impl<T, F: Fn(&T) -> bool + Send + Sync, const INCLUSIVE: bool> Rule<T>
    for Separator<F, INCLUSIVE>
{
    const DROPS_SEPARATOR: bool = !INCLUSIVE;

    #[inline]
    fn find(&self, slice: &[T], range: Range<usize>) -> Option<usize> {
        Some(range.start + slice[range].iter().position(&self.0)? + 1)
    }
}

impl<T, F: Fn(&T, &T) -> bool + Send + Sync> Rule<T> for Alike<F> {
    #[inline]
    fn find(&self, slice: &[T], range: Range<usize>) -> Option<usize> {
        let mut pairs = slice[range.start..slice.len().min(range.end.saturating_add(1))].windows(2);
        Some(range.start + pairs.position(|pair| !self.0(&pair[0], &pair[1]))? + 1)
    }
}

/// See [`par_split`](crate::slice::ParallelSlice::par_split).
pub type Split<'a, T, F> = Scanned<Separated<'a, T, Separator<F, false>>>;
/// See [`par_split_inclusive`](crate::slice::ParallelSlice::par_split_inclusive).
pub type SplitInclusive<'a, T, F> = Scanned<Separated<'a, T, Separator<F, true>>>;
/// See [`par_chunk_by`](crate::slice::ParallelSlice::par_chunk_by).
pub type ChunkBy<'a, T, F> = Scanned<Separated<'a, T, Alike<F>>>;
/// See [`ParallelSliceMut::par_split_mut`].
pub type SplitMut<'a, T, F> = SeparatedMut<'a, T, Separator<F, false>>;
/// See [`ParallelSliceMut::par_split_inclusive_mut`].
pub type SplitInclusiveMut<'a, T, F> = SeparatedMut<'a, T, Separator<F, true>>;
/// See [`ParallelSliceMut::par_chunk_by_mut`].
pub type ChunkByMut<'a, T, F> = SeparatedMut<'a, T, Alike<F>>;

pub struct Separated<'a, T, R> {
    slice: &'a [T],
    rule: R,
}

pub(in crate::iter) fn separated<T: Sync, R: Rule<T>>(
    slice: &[T],
    rule: R,
) -> Scanned<Separated<'_, T, R>> {
    Scanned::new(Separated { slice, rule })
}

impl<'a, T: Sync, R: Rule<T>> Scan for Separated<'a, T, R> {
    type Item = &'a [T];

    #[inline]
    fn len(&self) -> usize {
        self.slice.len()
    }

    #[inline]
    fn items_in(&self, section: Range<usize>) -> impl Iterator<Item = &'a [T]> {
        let slice = self.slice;
        let find = move |range| {
            self.rule.find(slice, range).map(|end| end - usize::from(R::DROPS_SEPARATOR)..end)
        };
        let pieces = pieces(section, slice.len(), find).map(|piece| &slice[piece.body]);
        pieces.filter(|piece| R::DROPS_SEPARATOR || !piece.is_empty())
    }
}

/// The pieces of a mutable slice.
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct SeparatedMut<'a, T, R> {
    slice: Seed<&'a mut [T]>,
    rule: R,
}

pub(in crate::iter) fn separated_mut<T, R>(slice: &mut [T], rule: R) -> SeparatedMut<'_, T, R> {
    SeparatedMut { slice: Seed::new(slice), rule }
}

impl<'a, T: Send, R: Rule<T>> ParallelIterator for SeparatedMut<'a, T, R> {
    type Item = &'a mut [T];
    without_positions!();

    /// No thread may read beyond its part while others write, so a first loop finds the cuts.
    fn drive<S: Sink<Self::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let (mut slice, rule) = (self.slice.into_inner(), &self.rule);
        let size = section_len(slice.len());
        let sections = slice.par_chunks_mut(size).skip(1);
        let ends: Vec<_> = sections.map(|section| rule.find(section, 0..section.len())).collect();
        let mut parts = Vec::with_capacity(ends.len() + 1);
        for (index, end) in ends.into_iter().enumerate().rev() {
            let start = (index + 1) * size;
            // A section cannot see an end on its own edge.
            let cut = end.map(|end| start + end).or_else(|| rule.find(slice, start - 1..start));
            if let Some(cut) = cut {
                let (front, back) = slice.split_at_mut(cut);
                parts.push((back, parts.is_empty()));
                slice = front;
            }
        }
        parts.push((slice, parts.is_empty()));
        let parts = parts.into_par_iter().rev();
        parts.flat_map_iter(|(part, is_last)| pieces_mut(part, is_last, rule)).drive(sink, run);
    }
}

/// The pieces of a part that ends with one of them.
#[inline]
fn pieces_mut<'a, T, R: Rule<T>>(
    mut rest: &'a mut [T],
    is_last: bool,
    rule: &R,
) -> impl Iterator<Item = &'a mut [T]> {
    let mut owes_empty_piece = is_last && R::DROPS_SEPARATOR;
    std::iter::from_fn(move || {
        let Some(end) = rule.find(rest, 0..rest.len()) else {
            let is_piece = mem::take(&mut owes_empty_piece) || !rest.is_empty();
            return is_piece.then(|| mem::take(&mut rest));
        };
        let piece = rest.split_off_mut(..end)?;
        Some(&mut piece[..end - usize::from(R::DROPS_SEPARATOR)])
    })
}

impl<T, R: Clone> Clone for Separated<'_, T, R> {
    fn clone(&self) -> Self {
        Separated { slice: self.slice, rule: self.rule.clone() }
    }
}

impl<T: fmt::Debug, R> fmt::Debug for Separated<'_, T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.slice.fmt(f)
    }
}

impl<T: fmt::Debug, R> fmt::Debug for SeparatedMut<'_, T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SeparatedMut").field("slice", &self.slice).finish_non_exhaustive()
    }
}
