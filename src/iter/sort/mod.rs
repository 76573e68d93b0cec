//! Parallel sorts. They divide the slice by swapping elements and leave the rest to std's sorts,
//! so no comparison, however wrong, can lose or double an element.

mod merge;
mod quick;

use std::cmp::Ordering;

pub(super) use self::merge::stable;
pub(super) use self::quick::unstable;
use crate::pool::join;

/// Elements below which a slice is sorted by one thread: about 10 µs of integer keys.
const SHORTEST_SPLIT: usize = 2048;

/// Elements that one thread scans or swaps at a time: about 10 µs too.
const SCAN: usize = 32 * 1024;

/// An order, with the sorts of std that suit it best.
pub(super) trait Order<T>: Sync {
    fn is_less(&self, a: &T, b: &T) -> bool;

    fn sort(&self, slice: &mut [T]);

    fn sort_unstable(&self, slice: &mut [T]);
}

pub(super) struct Natural;
pub(super) struct By<F>(pub(super) F);
pub(super) struct ByKey<F>(pub(super) F);

impl<T: Ord> Order<T> for Natural {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        a < b
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort();
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable();
    }
}

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Order<T> for By<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a, b).is_lt()
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort_by(&self.0);
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable_by(&self.0);
    }
}

impl<T, K: Ord, F: Fn(&T) -> K + Sync> Order<T> for ByKey<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a) < self.0(b)
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort_by_key(&self.0);
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable_by_key(&self.0);
    }
}

/// Whether `holds` for each element and the next. The slice is `mut` as `T` may not be `Sync`.
fn all_neighbours<T: Send>(slice: &mut [T], holds: &(impl Fn(&T, &T) -> bool + Sync)) -> bool {
    // Nearly every slice fails within its first elements, and so forks nothing.
    let glance = if slice.len() <= SCAN { slice.len() } else { 16 };
    if !slice[..glance].is_sorted_by(holds) {
        return false;
    }
    glance == slice.len() || {
        let (left, right) = slice.split_at_mut(slice.len() / 2);
        holds(&left[left.len() - 1], &right[0])
            && join(|| all_neighbours(left, holds), || all_neighbours(right, holds)) == (true, true)
    }
}

/// Swaps the elements of `front` with those of the equally long `back`, last to first.
fn swap_mirrored<T: Send>(front: &mut [T], back: &mut [T]) {
    if front.len() <= SCAN {
        return front.iter_mut().zip(back.iter_mut().rev()).for_each(|(a, b)| std::mem::swap(a, b));
    }
    let (outer_front, inner_front) = front.split_at_mut(front.len() / 2);
    let (inner_back, outer_back) = back.split_at_mut(inner_front.len());
    join(|| swap_mirrored(outer_front, outer_back), || swap_mirrored(inner_front, inner_back));
}

fn reverse<T: Send>(slice: &mut [T]) {
    let (half, odd) = (slice.len() / 2, slice.len() % 2);
    let (front, back) = slice.split_at_mut(half);
    swap_mirrored(front, &mut back[odd..]);
}

pub(super) fn by_cached_key<T: Send, K: Ord + Send>(
    slice: &mut [T],
    key: &(impl Fn(&T) -> K + Sync),
) {
    slice.sort_by_cached_key(key);
}
