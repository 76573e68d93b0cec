//! The stable sort: a merge sort whose merges all threads share.

use std::mem::MaybeUninit;

use super::adaptive::{Adaptive, Merges, Trend, run_length};
use super::moves::reverse;
use super::{Order, fork, in_place, insertion, is_leaf, leaf, merge, team_for};

/// Bytes in the largest slice that gets as much scratch memory. Allocators take more than this
/// fresh from the system, and touching that costs more than a few rotations do.
const LARGEST_FULL_SCRATCH: usize = 32 << 20;

pub(in crate::iter) fn stable<T: Send>(slice: &mut [T], order: &impl Order<T>) {
    match slice.len() {
        _ if size_of::<T>() == 0 => {}
        ..=insertion::LONGEST => insertion::sort(slice, 1, order),
        len => adapt(slice, order, team_for(len)),
    }
}

fn adapt<T: Send>(slice: &mut [T], order: &impl Order<T>, team: usize) {
    let fallback = &|slice: &mut [T], trend, team| {
        if trend == Trend::Falling && reverse_if_falling(slice, order) {
            return;
        }
        if !is_leaf(slice, team) {
            let is_huge = size_of_val(slice) > LARGEST_FULL_SCRATCH;
            let room = slice.len().div_ceil(if is_huge { 4 } else { 1 });
            sort_in_turns(slice, &mut Box::new_uninit_slice(room), order, team);
        } else {
            leaf::stable(slice, order);
        }
    };
    Adaptive { order, fallback, merges: Merges::RisingOrFlat }.sort(slice, team);
}

/// Only if no two elements are equal, as those must not change places.
fn reverse_if_falling<T: Send>(slice: &mut [T], order: &impl Order<T>) -> bool {
    let is_falling = run_length(slice, &|a, b| order.is_less(b, a)) == slice.len();
    is_falling.then(|| reverse(slice)).is_some()
}

/// Sorts with a `scratch` that may be shorter than the slice, so that its parts take turns.
fn sort_in_turns<T: Send>(
    slice: &mut [T],
    scratch: &mut [MaybeUninit<T>],
    order: &impl Order<T>,
    team: usize,
) {
    let len = slice.len();
    if let Some(scratch) = scratch.get_mut(..len) {
        return merge_sort(slice, scratch, order, team);
    }
    let (low, high) = slice.split_at_mut(len / 2);
    sort_in_turns(low, scratch, order, team);
    sort_in_turns(high, scratch, order, team);
    merge_in_turns(slice, len / 2, scratch, order, team);
}

fn merge_in_turns<T: Send>(
    slice: &mut [T],
    border: usize,
    scratch: &mut [MaybeUninit<T>],
    order: &impl Order<T>,
    team: usize,
) {
    let len = slice.len();
    if border == 0 || border == len || !order.is_less(&slice[border], &slice[border - 1]) {
        return;
    }
    if let Some(scratch) = scratch.get_mut(..len) {
        return merge::quarters(slice, [border, len, len], scratch, order, team);
    }
    for (half, border) in in_place::halve(slice, border, order) {
        merge_in_turns(half, border, scratch, order, team);
    }
}

/// Sorts by quarters, so that two rounds of merges bring the elements back from `scratch`.
fn merge_sort<T: Send>(
    slice: &mut [T],
    scratch: &mut [MaybeUninit<T>],
    order: &impl Order<T>,
    team: usize,
) {
    if is_leaf(slice, team) {
        return adapt(slice, order, team);
    }
    if reverse_if_falling(slice, order) {
        return;
    }
    let len = slice.len();
    let borders @ [first, middle, third] = [len / 4, len / 2, len / 2 + len / 4];
    let sort_half = |half: &mut [T], scratch: &mut [MaybeUninit<T>], border| {
        let ((a, b), (for_a, for_b)) = (half.split_at_mut(border), scratch.split_at_mut(border));
        let team = team.div_ceil(4);
        fork(len, || merge_sort(a, for_a, order, team), || merge_sort(b, for_b, order, team));
    };
    let ((low, high), (for_low, for_high)) =
        (slice.split_at_mut(middle), scratch.split_at_mut(middle));
    fork(len, || sort_half(low, for_low, first), || sort_half(high, for_high, third - middle));
    if borders.iter().any(|&border| order.is_less(&slice[border], &slice[border - 1])) {
        merge::quarters(slice, borders, scratch, order, team);
    }
}
