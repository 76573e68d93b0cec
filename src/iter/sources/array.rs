//! Items that lie in the iterator itself: arrays, options and single items.

use std::cell::UnsafeCell;
use std::fmt;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::indices;
use super::taken::Taken;
use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// Up to `N` items, by value.
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct IntoIter<T, const N: usize> {
    items: UnsafeCell<MaybeUninit<[T; N]>>,
    /// Invariant: this value owns so many items at the front. It is 0, or else `N`.
    len: usize,
}

// SAFETY: a shared reference reaches the items only through `taken`, each on one thread.
unsafe impl<T: Send, const N: usize> Sync for IntoIter<T, N> {}

/// See [`once`].
pub type Once<T> = IntoIter<T, 1>;

/// See [`empty`].
pub type Empty<T> = IntoIter<T, 0>;

/// An iterator with one item.
pub fn once<T: Send>(item: T) -> Once<T> {
    [item].into_par_iter()
}

/// An iterator with no items.
pub fn empty<T: Send>() -> Empty<T> {
    [].into_par_iter()
}

impl<T, const N: usize> IntoIter<T, N> {
    #[inline]
    fn new(items: Option<[T; N]>) -> Self {
        let len = if items.is_some() { N } else { 0 };
        IntoIter { items: items.map_or(MaybeUninit::uninit(), MaybeUninit::new).into(), len }
    }

    /// # Safety
    /// As for `ParallelIterator::items`.
    #[inline]
    unsafe fn taken(&self, span: Span) -> Taken<'_, T> {
        // SAFETY: the caller's promise.
        unsafe { Taken::new(self.items.get().cast(), indices(span)) }
    }
}

impl<T, const N: usize> Drop for IntoIter<T, N> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the invariant of `len`.
        drop(unsafe { self.taken(0..self.len as u64) });
    }
}

impl<T: Clone + Sync, const N: usize> Clone for IntoIter<T, N> {
    fn clone(&self) -> Self {
        // SAFETY: the invariant of `len`.
        let items = (self.len == N).then(|| unsafe { (*self.items.get()).assume_init_ref() });
        IntoIter::new(items.cloned())
    }
}

impl<T, const N: usize> fmt::Debug for IntoIter<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").field("len", &self.len).finish()
    }
}

impl<T: Send, const N: usize> ParallelIterator for IntoIter<T, N> {
    type Item = T;
    type Local = ();
    const IS_OPTIONAL: bool = N <= 1;

    #[inline]
    fn shape(&self) -> Shape {
        Shape::of(self.len as u64)
    }

    #[inline]
    unsafe fn open(&mut self, len: u64) {
        let end = mem::take(&mut self.len) as u64;
        // SAFETY: the items have just left `len`. Those in front are dropped only after a panic.
        let (front, back) = unsafe { (self.taken(0..len), self.taken(len..end)) };
        drop(back);
        let _ = ManuallyDrop::new(front);
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = T> {
        // SAFETY: the caller's promise.
        unsafe { self.taken(span) }
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        drop(unsafe { self.taken(span) });
    }
}

impl<T: Send, const N: usize> IndexedParallelIterator for IntoIter<T, N> {}

impl<T: Send, const N: usize> IntoParallelIterator for [T; N] {
    type Iter = IntoIter<T, N>;
    type Item = T;

    #[inline]
    fn into_par_iter(self) -> Self::Iter {
        IntoIter::new(Some(self))
    }
}

macro_rules! at_most_one {
    ($([$($generics:tt)*] $type:ty => $item:ty;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $type {
            type Iter = IntoIter<$item, 1>;
            type Item = $item;

            #[inline]
            fn into_par_iter(self) -> Self::Iter {
                IntoIter::new(self.into_iter().next().map(|item| [item]))
            }
        }
    )*};
}

at_most_one! {
    [T: Send] Option<T> => T;
    ['a, T: Sync] &'a Option<T> => &'a T;
    ['a, T: Send] &'a mut Option<T> => &'a mut T;
    [T: Send, E] Result<T, E> => T;
    ['a, T: Sync, E] &'a Result<T, E> => &'a T;
    ['a, T: Send, E] &'a mut Result<T, E> => &'a mut T;
}
