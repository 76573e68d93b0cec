//! Borrowed slices, by chunks of one size.

use std::ops::Range;

use super::{IterMut, indices};
use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// See [`par_chunks`](crate::slice::ParallelSlice::par_chunks). The chunks are counted `FROM_END`
/// or from the start, and a short one is left out if they are `EXACT`.
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Chunks<'a, T, const FROM_END: bool = false, const EXACT: bool = false> {
    slice: &'a [T],
    remainder: &'a [T],
    grid: Grid<FROM_END, EXACT>,
}

/// See [`par_chunks_mut`](crate::slice::ParallelSliceMut::par_chunks_mut), and [`Chunks`].
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct ChunksMut<'a, T, const FROM_END: bool = false, const EXACT: bool = false> {
    elements: IterMut<'a, T>,
    remainder: IterMut<'a, T>,
    grid: Grid<FROM_END, EXACT>,
}

/// See [`par_chunks_exact`](crate::slice::ParallelSlice::par_chunks_exact).
pub type ChunksExact<'a, T> = Chunks<'a, T, false, true>;
/// See [`par_rchunks`](crate::slice::ParallelSlice::par_rchunks).
pub type RChunks<'a, T> = Chunks<'a, T, true, false>;
/// See [`par_rchunks_exact`](crate::slice::ParallelSlice::par_rchunks_exact).
pub type RChunksExact<'a, T> = Chunks<'a, T, true, true>;
/// See [`par_chunks_exact_mut`](crate::slice::ParallelSliceMut::par_chunks_exact_mut).
pub type ChunksExactMut<'a, T> = ChunksMut<'a, T, false, true>;
/// See [`par_rchunks_mut`](crate::slice::ParallelSliceMut::par_rchunks_mut).
pub type RChunksMut<'a, T> = ChunksMut<'a, T, true, false>;
/// See [`par_rchunks_exact_mut`](crate::slice::ParallelSliceMut::par_rchunks_exact_mut).
pub type RChunksExactMut<'a, T> = ChunksMut<'a, T, true, true>;

/// Where the chunks lie among the `len` elements that are not in the remainder.
#[derive(Clone, Copy, Debug)]
struct Grid<const FROM_END: bool, const EXACT: bool> {
    len: usize,
    size: usize,
}

impl<const FROM_END: bool, const EXACT: bool> Grid<FROM_END, EXACT> {
    /// Also gives the index between the chunks and the remainder.
    #[track_caller]
    #[inline]
    fn new(len: usize, size: usize) -> (Self, usize) {
        assert!(size != 0, "the chunk size is 0: it must be at least 1");
        let left_over = if EXACT { len % size } else { 0 };
        (Grid { len: len - left_over, size }, if FROM_END { left_over } else { len - left_over })
    }

    #[inline]
    fn shape(self) -> Shape {
        Shape::of(self.len.div_ceil(self.size) as u64)
    }

    #[inline]
    fn elements_of(self, chunk: usize) -> Range<usize> {
        let start = chunk * self.size;
        let end = start + if EXACT { self.size } else { self.size.min(self.len - start) };
        if FROM_END { self.len - end..self.len - start } else { start..end }
    }
}

impl<'a, T, const FROM_END: bool, const EXACT: bool> Chunks<'a, T, FROM_END, EXACT> {
    #[track_caller]
    pub(in crate::iter) fn new(slice: &'a [T], size: usize) -> Self {
        let (grid, edge) = Grid::new(slice.len(), size);
        let (front, back) = slice.split_at(edge);
        let (slice, remainder) = if FROM_END { (back, front) } else { (front, back) };
        Chunks { slice, remainder, grid }
    }
}

impl<'a, T: Send, const FROM_END: bool, const EXACT: bool> ChunksMut<'a, T, FROM_END, EXACT> {
    #[track_caller]
    pub(in crate::iter) fn new(slice: &'a mut [T], size: usize) -> Self {
        let (grid, edge) = Grid::new(slice.len(), size);
        let (front, back) = slice.split_at_mut(edge);
        let (slice, remainder) = if FROM_END { (back, front) } else { (front, back) };
        ChunksMut { elements: slice.into_par_iter(), remainder: remainder.into_par_iter(), grid }
    }
}

impl<'a, T, const FROM_END: bool> Chunks<'a, T, FROM_END, true> {
    /// The elements that fill no chunk.
    pub fn remainder(&self) -> &'a [T] {
        self.remainder
    }
}

impl<'a, T: Send, const FROM_END: bool> ChunksMut<'a, T, FROM_END, true> {
    /// The elements that fill no chunk.
    pub fn remainder(&mut self) -> &mut [T] {
        // SAFETY: it stands for a `&mut [T]`, which this borrows.
        unsafe { self.remainder.slice.as_mut() }
    }

    /// Takes the elements that fill no chunk, for as long as the slice is borrowed.
    pub fn take_remainder(&mut self) -> &'a mut [T] {
        let none = <&mut [T]>::default().into_par_iter();
        // SAFETY: it stands for a `&'a mut [T]`, and ends here.
        unsafe { std::mem::replace(&mut self.remainder, none).slice.as_mut() }
    }

    /// The elements that fill no chunk, in place of the chunks.
    pub fn into_remainder(mut self) -> &'a mut [T] {
        self.take_remainder()
    }
}

impl<T, const FROM_END: bool, const EXACT: bool> Clone for Chunks<'_, T, FROM_END, EXACT> {
    fn clone(&self) -> Self {
        Chunks { ..*self }
    }
}

impl<'a, T: Sync, const FROM_END: bool, const EXACT: bool> ParallelIterator
    for Chunks<'a, T, FROM_END, EXACT>
{
    type Item = &'a [T];
    type Local = ();

    fn shape(&self) -> Shape {
        self.grid.shape()
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = &'a [T]> {
        let Chunks { slice, grid, .. } = *self;
        // SAFETY: the caller promises that each chunk exists.
        indices(span).map(move |chunk| unsafe { slice.get_unchecked(grid.elements_of(chunk)) })
    }
}

impl<'a, T: Send, const FROM_END: bool, const EXACT: bool> ParallelIterator
    for ChunksMut<'a, T, FROM_END, EXACT>
{
    type Item = &'a mut [T];
    type Local = ();

    fn shape(&self) -> Shape {
        self.grid.shape()
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = &'a mut [T]> {
        let grid = self.grid;
        // SAFETY: the caller promises that each chunk exists, and is asked for once.
        indices(span).map(move |chunk| unsafe { self.elements.part(grid.elements_of(chunk)) })
    }
}

impl<T: Sync, const FROM_END: bool, const EXACT: bool> IndexedParallelIterator
    for Chunks<'_, T, FROM_END, EXACT>
{
}
impl<T: Send, const FROM_END: bool, const EXACT: bool> IndexedParallelIterator
    for ChunksMut<'_, T, FROM_END, EXACT>
{
}
