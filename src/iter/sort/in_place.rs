//! A stable merge in little memory, which is quick if the runs overlap little or one is short.

use super::moves::rotate;
use super::{LONGEST_LEAF, Order, gallop, merge};
use crate::pool::join;

/// Bytes that a thread may always set aside. They fit its cache, and need no system call.
const LEAST_SCRATCH: usize = 128 * 1024;

/// It may also set aside one element in this many, so no element is rotated more than 8 times.
const ELEMENTS_PER_SCRATCH: usize = 256;

/// Merges the sorted runs before and after `border`.
pub(super) fn merge<T: Send>(slice: &mut [T], border: usize, order: &impl Order<T>, team: usize) {
    let room = (LEAST_SCRATCH / size_of::<T>()).max(slice.len() / ELEMENTS_PER_SCRATCH).max(1);
    merge_within(room, slice, border, order, team);
}

fn merge_within<T: Send>(
    room: usize,
    slice: &mut [T],
    border: usize,
    order: &impl Order<T>,
    team: usize,
) {
    let (left, right) = slice.split_at(border);
    let (Some(last), Some(first)) = (left.last(), right.first()) else { return };
    // What lies outside the overlap is in its place.
    let before = gallop(border, |depth| order.is_less(first, &left[border - 1 - depth]));
    if before == 0 {
        return;
    }
    let after = gallop(right.len(), |at| order.is_less(&right[at], last));
    let (slice, border) = (&mut slice[border - before..border + after], before);
    let fits = merge::scratch_len::<T>(before, after) <= room;
    if fits && (team == 1 || slice.len() <= LONGEST_LEAF) {
        return merge::in_place(slice, border, order);
    }
    let ([(low, in_low), (high, in_high)], team) = (halve(slice, border, order), team.div_ceil(2));
    join(
        || merge_within(room, low, in_low, order, team),
        || merge_within(room, high, in_high, order, team),
    );
}

/// Makes two merges of half the length out of one, by a rotation. Returns each with its border.
pub(super) fn halve<'a, T: Send>(
    slice: &'a mut [T],
    border: usize,
    order: &impl Order<T>,
) -> [(&'a mut [T], usize); 2] {
    let half = slice.len() / 2;
    let from_left = merge::count_from_left(slice.split_at(border), half, order);
    rotate(&mut slice[from_left..border + half - from_left], border - from_left);
    let (low, high) = slice.split_at_mut(half);
    [(low, from_left), (high, border - from_left)]
}
