//! Sorts that put positions in order, and then move the elements once.

use std::cmp::Ordering;
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::{By, LONGEST_SCAN, Order, scaled, stable};
use crate::iter::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};
use crate::pool::join;

pub(in crate::iter) fn by_cached_key<T: Send, K: Ord + Send>(
    slice: &mut [T],
    key: &(impl Fn(&T) -> K + Sync),
) {
    if slice.len() < 2 || size_of::<T>() == 0 {
        return;
    }
    let keyed = slice.par_iter_mut().enumerate().map(|(at, element)| (key(element), at));
    let mut keyed: Vec<(K, usize)> = keyed.collect();
    stable(&mut keyed, &By(|a: &(K, usize), b: &(K, usize)| a.0.cmp(&b.0)));
    // SAFETY: a sort keeps each position once, whatever the keys do.
    unsafe { permute(slice, &mut keyed) }
}

/// The order of what references point to.
pub(super) struct Referents<'a, O>(pub(super) &'a O);

impl<T, O: Order<T>> Order<&T> for Referents<'_, O> {
    #[inline]
    fn is_less(&self, a: &&T, b: &&T) -> bool {
        self.0.is_less(a, b)
    }

    #[inline]
    fn compare(&self, a: &&T, b: &&T) -> Ordering {
        self.0.compare(a, b)
    }
}

/// Sorts elements that are costly to move on one thread, by a `sort` of references to them.
pub(super) fn by_references<T>(slice: &mut [T], sort: impl FnOnce(&mut [&T])) {
    let mut references: Vec<&T> = slice.iter().collect();
    sort(&mut references);
    let position = |element| slice.element_offset(element).expect("it is in the slice");
    let mut sources: Vec<usize> = references.into_iter().map(position).collect();
    for start in 0..slice.len() {
        // The element from `start` travels round its cycle, and each swap fills one place.
        let mut at = start;
        while let source = mem::replace(&mut sources[at], at)
            && source != start
        {
            slice.swap(at, source);
            at = source;
        }
    }
}

/// The start of a slice whose elements several threads copy.
struct Elements<T>(*mut T);

// SAFETY: each element is copied by one thread, and none looks at it.
unsafe impl<T: Send> Sync for Elements<T> {}

/// Gives each place the element that was at the position which `sources` has for it.
///
/// # Safety
/// `sources` holds each position of the slice once.
unsafe fn permute<T: Send, K: Send>(slice: &mut [T], sources: &mut [(K, usize)]) {
    assert_eq!(slice.len(), sources.len());
    let mut scratch = Box::new_uninit_slice(slice.len());
    let elements = &Elements(slice.as_mut_ptr());
    in_pieces(&mut scratch, sources, &|scratch, sources| {
        for (place, &(_, source)) in scratch.iter_mut().zip(&*sources) {
            // SAFETY: the position is in the slice, which owns the element until the copy below.
            place.write(unsafe { elements.0.add(source).read() });
        }
    });
    in_pieces(&mut scratch, slice, &|scratch, slice| {
        // SAFETY: `scratch` has each element once. Nothing here panics, so all pieces are copied.
        unsafe {
            ptr::copy_nonoverlapping(scratch.as_ptr().cast(), slice.as_mut_ptr(), slice.len())
        }
    });
}

/// Runs `f` on matching pieces of two equally long slices.
fn in_pieces<T: Send, U: Send>(
    scratch: &mut [MaybeUninit<T>],
    other: &mut [U],
    f: &(impl Fn(&mut [MaybeUninit<T>], &mut [U]) + Sync),
) {
    // Shorter than a scan, as each element may miss the cache.
    if scratch.len() <= scaled::<T>(LONGEST_SCAN / 4) {
        return f(scratch, other);
    }
    let half = scratch.len() / 2;
    let ((a, b), (c, d)) = (scratch.split_at_mut(half), other.split_at_mut(half));
    join(|| in_pieces(a, c, f), || in_pieces(b, d, f));
}
