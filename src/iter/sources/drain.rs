//! Takes items out of a collection, which keeps its buffer.

use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::ops::{Bound, Range, RangeBounds};
use std::{fmt, mem, ptr};

use super::taken::Taken;
use super::{IntoIter, indices};
use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// A collection that a parallel loop can empty.
pub trait ParallelDrainFull {
    /// The iterator over what it held.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// What the iterator yields.
    type Item: Send;

    /// Removes all items, even if the iterator is dropped or its loop ends early.
    fn par_drain(self) -> Self::Iter;
}

/// A sequence from which a parallel loop can remove a range.
///
/// ```
/// use leafcutter::prelude::*;
///
/// let mut queue = vec![1, 2, 3, 4];
/// assert_eq!(queue.par_drain(..3).sum::<i32>(), 6);
/// assert_eq!(queue, [4]);
/// ```
pub trait ParallelDrainRange<Idx = usize> {
    /// The iterator over what the range held.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// What the iterator yields.
    type Item: Send;

    /// Removes the range, even if the iterator is dropped or its loop ends early.
    ///
    /// # Panics
    /// If the range is out of bounds, or ends before it starts.
    fn par_drain<R: RangeBounds<Idx>>(self, range: R) -> Self::Iter;
}

/// The indices that `range` means in a sequence of `len`.
#[track_caller]
pub(super) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => Some(start),
        Bound::Excluded(before) => before.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.checked_add(1),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => Some(len),
    };
    match (start, end) {
        (Some(start), Some(end)) if start <= end && end <= len => start..end,
        _ => panic!(
            "`par_drain` was given {:?} to {:?}, which is no range in a length of {len}",
            range.start_bound(),
            range.end_bound()
        ),
    }
}

/// See [`ParallelDrainRange::par_drain`].
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Drain<'a, T, C = Vec<T>> {
    /// Invariant: it owns the items at `range.start + opened..range.end`.
    range: Range<usize>,
    opened: usize,
    rest: Rest<'a, T, C>,
}

/// Closes the gap and gives the buffer back, even after an item's destructor has panicked.
struct Rest<'a, T, C> {
    /// It ends at the gap.
    head: Vec<T>,
    /// Invariant: this value owns the items at these indices of the buffer.
    tail: Range<usize>,
    owner: &'a mut C,
    rebuild: fn(Vec<T>) -> C,
}

// SAFETY: a shared reference reaches only the items, through `taken`, each on one thread.
unsafe impl<T: Send, C: Send> Sync for Drain<'_, T, C> {}

impl<'a, T, C> Drain<'a, T, C> {
    /// The range is in bounds.
    fn new(owner: &'a mut C, range: Range<usize>) -> Self
    where
        C: Default + From<Vec<T>> + Into<Vec<T>>,
    {
        let mut head: Vec<T> = mem::take(owner).into();
        let tail = range.end..head.len();
        assert!(range.start <= range.end && tail.start <= tail.end);
        // SAFETY: `range` and `tail` take over the items from there on.
        unsafe { head.set_len(range.start) };
        Drain { range, opened: 0, rest: Rest { head, tail, owner, rebuild: C::from } }
    }

    /// # Safety
    /// As for `ParallelIterator::items`.
    #[inline]
    unsafe fn taken(&self, span: Span) -> Taken<'_, T> {
        // SAFETY: the caller's promise.
        unsafe {
            Taken::new(self.rest.head.as_ptr().add(self.range.start).cast_mut(), indices(span))
        }
    }
}

impl<T, C> Drop for Drain<'_, T, C> {
    fn drop(&mut self) {
        // SAFETY: the invariant of `range`.
        drop(unsafe { self.taken(self.opened as u64..self.range.len() as u64) });
    }
}

impl<T, C> Drop for Rest<'_, T, C> {
    fn drop(&mut self) {
        let (buffer, len) = (self.head.as_mut_ptr(), self.head.len());
        // SAFETY: the invariant of `tail`, which lies at or after the end of `head`.
        unsafe {
            ptr::copy(buffer.add(self.tail.start), buffer.add(len), self.tail.len());
            self.head.set_len(len + self.tail.len());
        }
        *self.owner = (self.rebuild)(mem::take(&mut self.head));
    }
}

impl<T, C> fmt::Debug for Drain<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drain").field("range", &self.range).finish_non_exhaustive()
    }
}

impl<T: Send, C: Send> ParallelIterator for Drain<'_, T, C> {
    type Item = T;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.range.len() as u64)
    }

    unsafe fn open(&mut self, len: u64) {
        self.opened = len as usize;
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

impl<T: Send, C: Send> IndexedParallelIterator for Drain<'_, T, C> {}

macro_rules! sequences {
    ($($name:ident)*) => {$(
        impl<'a, T: Send> ParallelDrainRange for &'a mut $name<T> {
            type Iter = Drain<'a, T, $name<T>>;
            type Item = T;

            #[track_caller]
            fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Self::Iter {
                let range = resolve(range, self.len());
                Drain::new(self, range)
            }
        }
    )*};
}
sequences!(Vec VecDeque);

impl<'a, T: Ord + Send> ParallelDrainFull for &'a mut BinaryHeap<T> {
    type Iter = Drain<'a, T, BinaryHeap<T>>;
    type Item = T;

    fn par_drain(self) -> Self::Iter {
        let len = self.len();
        Drain::new(self, 0..len)
    }
}

impl<T: Send, S> ParallelDrainFull for &mut HashSet<T, S> {
    type Iter = IntoIter<T>;
    type Item = T;

    fn par_drain(self) -> Self::Iter {
        Vec::from_iter(self.drain()).into_par_iter()
    }
}

impl<K: Send, V: Send, S> ParallelDrainFull for &mut HashMap<K, V, S> {
    type Iter = IntoIter<(K, V)>;
    type Item = (K, V);

    fn par_drain(self) -> Self::Iter {
        Vec::from_iter(self.drain()).into_par_iter()
    }
}
