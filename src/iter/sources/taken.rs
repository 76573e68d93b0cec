//! Moves items out of a buffer.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

/// Drops the items that it has not yielded.
pub(super) struct Taken<'a, T> {
    buffer: *mut T,
    /// Invariant: this value owns the items at these indices.
    left: Range<usize>,
    borrow: PhantomData<&'a mut T>,
}

impl<T> Taken<'_, T> {
    /// # Safety
    /// The caller owns the items at these indices and gives them up. The buffer outlives this.
    #[inline]
    pub(super) unsafe fn new(buffer: *mut T, left: Range<usize>) -> Self {
        Taken { buffer, left, borrow: PhantomData }
    }
}

impl<T> Iterator for Taken<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        // SAFETY: the index has just left `left`.
        self.left.next().map(|index| unsafe { self.buffer.add(index).read() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<T> Drop for Taken<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the invariant of `left`.
        unsafe {
            let first = self.buffer.add(self.left.start);
            ptr::slice_from_raw_parts_mut(first, self.left.len()).drop_in_place();
        }
    }
}
