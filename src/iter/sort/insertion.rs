//! Insertion sort, which needs no setup and takes one comparison for an element in its place.

use std::mem::ManuallyDrop;
use std::ptr;

use super::Order;

/// Elements up to which it is about as quick as any other sort, on random keys too.
pub(super) const LONGEST: usize = 20;

/// An element that is out of the slice, and the place that it fills when this is dropped.
struct Hole<T> {
    element: ManuallyDrop<T>,
    place: *mut T,
}

impl<T> Drop for Hole<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the place's element has been moved, and this one is not used again.
        unsafe { self.place.write(ManuallyDrop::take(&mut self.element)) }
    }
}

/// A stable sort, where the first `sorted` elements are in order.
pub(super) fn sort<T>(slice: &mut [T], sorted: usize, order: &impl Order<T>) {
    for at in sorted.max(1)..slice.len() {
        if !order.is_less(&slice[at], &slice[at - 1]) {
            continue;
        }
        let first = slice.as_mut_ptr();
        // SAFETY: the hole stays in `0..=at`, and moves only while it is after `first`. All other
        // places hold elements.
        unsafe {
            let place = first.add(at);
            let mut hole = Hole { element: ManuallyDrop::new(place.read()), place };
            loop {
                ptr::copy_nonoverlapping(hole.place.sub(1), hole.place, 1);
                hole.place = hole.place.sub(1);
                if hole.place == first || !order.is_less(&hole.element, &*hole.place.sub(1)) {
                    break;
                }
            }
        }
    }
}
