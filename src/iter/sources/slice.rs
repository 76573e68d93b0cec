//! Borrowed slices, by element or window.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use super::indices;
use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// The elements of a slice, by reference.
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Iter<'a, T> {
    slice: &'a [T],
}

/// The elements of a slice, by mutable reference.
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct IterMut<'a, T> {
    pub(super) slice: NonNull<[T]>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: this is a `&mut [T]`.
unsafe impl<T: Send> Send for IterMut<'_, T> {}
// SAFETY: a shared reference reaches the elements only through `part`, each on one thread.
unsafe impl<T: Send> Sync for IterMut<'_, T> {}

/// See [`par_windows`](crate::iter::ParallelSlice::par_windows).
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Windows<'a, T> {
    slice: &'a [T],
    size: usize,
}

/// See [`par_array_windows`](crate::slice::ParallelSlice::par_array_windows).
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct ArrayWindows<'a, T, const N: usize>(pub(in crate::iter) Windows<'a, T>);

impl<T, const N: usize> Clone for ArrayWindows<'_, T, N> {
    fn clone(&self) -> Self {
        ArrayWindows(self.0.clone())
    }
}

/// A derived `Clone` would ask for `T: Clone`.
macro_rules! clone_without_bounds {
    ($($name:ident)*) => {$(
        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                $name { ..*self }
            }
        }
    )*};
}
clone_without_bounds!(Iter Windows);

impl<'a, T> IterMut<'a, T> {
    /// # Safety
    /// The range is in bounds, and overlaps that of no other call.
    #[inline]
    pub(super) unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe {
            let first = self.slice.cast::<T>().add(range.start);
            NonNull::slice_from_raw_parts(first, range.end - range.start).as_mut()
        }
    }
}

impl<'a, T> Windows<'a, T> {
    #[track_caller]
    pub(in crate::iter) fn new(slice: &'a [T], size: usize) -> Self {
        assert!(size > 0, "the window size is 0: it must be at least 1");
        Windows { slice, size }
    }
}

impl<'a, T: Sync> IntoParallelIterator for &'a [T] {
    type Iter = Iter<'a, T>;
    type Item = &'a T;

    fn into_par_iter(self) -> Iter<'a, T> {
        Iter { slice: self }
    }
}

impl<'a, T: Send> IntoParallelIterator for &'a mut [T] {
    type Iter = IterMut<'a, T>;
    type Item = &'a mut T;

    fn into_par_iter(self) -> IterMut<'a, T> {
        IterMut { slice: NonNull::from(self), borrow: PhantomData }
    }
}

impl<'a, T: Sync> ParallelIterator for Iter<'a, T> {
    type Item = &'a T;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.slice.len() as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = &'a T> {
        // SAFETY: the caller promises a span within the shape.
        unsafe { self.slice.get_unchecked(indices(span)) }.iter()
    }
}

impl<'a, T: Send> ParallelIterator for IterMut<'a, T> {
    type Item = &'a mut T;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.slice.len() as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = &'a mut T> {
        // SAFETY: the caller promises spans within the shape that do not overlap.
        unsafe { self.part(indices(span)) }.iter_mut()
    }
}

impl<'a, T: Sync> ParallelIterator for Windows<'a, T> {
    type Item = &'a [T];
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.slice.len().saturating_sub(self.size - 1) as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = &'a [T]> {
        let Windows { slice, size } = *self;
        // SAFETY: the caller promises a span within the shape, so each window is in bounds.
        indices(span).map(move |first| unsafe { slice.get_unchecked(first..first + size) })
    }
}

impl<'a, T: Sync, const N: usize> ParallelIterator for ArrayWindows<'a, T, N> {
    type Item = &'a [T; N];
    type Local = ();

    fn shape(&self) -> Shape {
        self.0.shape()
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = Self::Item> {
        self.0.slice[span.start as usize..].array_windows().take(indices(span).len())
    }
}

impl<T: Sync, const N: usize> IndexedParallelIterator for ArrayWindows<'_, T, N> {}
impl<T: Sync> IndexedParallelIterator for Iter<'_, T> {}
impl<T: Send> IndexedParallelIterator for IterMut<'_, T> {}
impl<T: Sync> IndexedParallelIterator for Windows<'_, T> {}
