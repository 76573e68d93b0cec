//! Owned items.

use std::fmt;

use super::indices;
use super::taken::Taken;
use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// The items of a `Vec` or another collection, by value.
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct IntoIter<T> {
    /// After `open` its length is 0, and its buffer holds the items that have not been taken.
    vec: Vec<T>,
}

// SAFETY: a shared reference reaches the items only through `taken`, each on one thread.
unsafe impl<T: Send> Sync for IntoIter<T> {}

impl<T> fmt::Debug for IntoIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter").field("len", &self.vec.len()).finish()
    }
}

impl<T: Clone + Sync> Clone for IntoIter<T> {
    fn clone(&self) -> Self {
        IntoIter { vec: self.vec.clone() }
    }
}

impl<T> IntoIter<T> {
    /// # Safety
    /// As for `ParallelIterator::items`.
    #[inline]
    unsafe fn taken(&self, span: Span) -> Taken<'_, T> {
        // SAFETY: the caller's promise.
        unsafe { Taken::new(self.vec.as_ptr().cast_mut(), indices(span)) }
    }
}

impl<T: Send> IntoParallelIterator for Vec<T> {
    type Iter = IntoIter<T>;
    type Item = T;

    fn into_par_iter(self) -> IntoIter<T> {
        IntoIter { vec: self }
    }
}

impl<T: Send> ParallelIterator for IntoIter<T> {
    type Item = T;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.vec.len() as u64)
    }

    unsafe fn open(&mut self, len: u64) {
        self.vec.truncate(len as usize);
        // SAFETY: from here on, the items belong to whoever holds their positions.
        unsafe { self.vec.set_len(0) }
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

    fn into_vec(self) -> Vec<T> {
        self.vec
    }
}

impl<T: Send> IndexedParallelIterator for IntoIter<T> {}
