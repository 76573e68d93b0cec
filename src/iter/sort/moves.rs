//! Parallel moves that compare nothing.

use super::{LONGEST_SCAN, scaled};
use crate::pool::join;

pub(super) fn reverse<T: Send>(slice: &mut [T]) {
    let (half, odd) = (slice.len() / 2, slice.len() % 2);
    let (front, back) = slice.split_at_mut(half);
    swap_mirrored(front, &mut back[odd..]);
}

/// Swaps the elements of `front` with those of the equally long `back`, last to first.
fn swap_mirrored<T: Send>(front: &mut [T], back: &mut [T]) {
    if front.len() <= scaled::<T>(LONGEST_SCAN) {
        return front.iter_mut().zip(back.iter_mut().rev()).for_each(|(a, b)| std::mem::swap(a, b));
    }
    let (outer_front, inner_front) = front.split_at_mut(front.len() / 2);
    let (inner_back, outer_back) = back.split_at_mut(inner_front.len());
    join(|| swap_mirrored(outer_front, outer_back), || swap_mirrored(inner_front, inner_back));
}

/// Swaps the elements of two equally long slices.
pub(super) fn swap<T: Send>(a: &mut [T], b: &mut [T]) {
    if a.len() <= scaled::<T>(LONGEST_SCAN) {
        return a.swap_with_slice(b);
    }
    let half = a.len() / 2;
    let ((a_low, a_high), (b_low, b_high)) = (a.split_at_mut(half), b.split_at_mut(half));
    join(|| swap(a_low, b_low), || swap(a_high, b_high));
}

/// Exchanges the parts before and after `border`.
pub(super) fn rotate<T: Send>(slice: &mut [T], border: usize) {
    let len = slice.len();
    let shorter = border.min(len - border);
    if shorter == 0 || len <= scaled::<T>(LONGEST_SCAN) {
        return slice.rotate_left(border);
    }
    if shorter > len / 8 {
        let (left, right) = slice.split_at_mut(border);
        if left.len() == right.len() {
            return swap(left, right);
        }
        join(|| reverse(left), || reverse(right));
        return reverse(slice);
    }
    // Each half rotates by as much. Then each holds the elements that wrapped around in the other.
    let (low, high) = slice.split_at_mut(len / 2);
    let (low_kept, high_kept) = (low.len() - shorter, high.len() - shorter);
    if border == shorter {
        join(|| rotate(low, shorter), || rotate(high, shorter));
        swap(&mut low[low_kept..], &mut high[high_kept..]);
    } else {
        join(|| rotate(low, low_kept), || rotate(high, high_kept));
        swap(&mut low[..shorter], &mut high[..shorter]);
    }
}
