//! The sorts of one thread.
//!
//! std's are as quick, but may panic if the order is inconsistent, as with a NaN among floats.
//! Programs that were written for rayon count on getting some order instead.

use super::indirect::{Referents, by_references};
use super::{Order, insertion, is_large, is_small, merge, network, partition};
use crate::sched::pause;

/// Elements from which a pivot is worth nine samples instead of three.
const SHORTEST_NINTHER: usize = 64;

pub(super) fn stable<T>(slice: &mut [T], order: &impl Order<T>) {
    if const { is_large::<T>() } {
        by_references(slice, |references| merge_sort(references, &Referents(order)));
    } else {
        merge_sort(slice, order);
    }
}

pub(super) fn unstable<T>(slice: &mut [T], order: &impl Order<T>) {
    let levels = 2 * slice.len().max(1).ilog2();
    if const { is_large::<T>() } {
        by_references(slice, |references| quicksort(references, None, &Referents(order), levels));
    } else {
        quicksort(slice, None, order, levels);
    }
}

fn merge_sort<T>(slice: &mut [T], order: &impl Order<T>) {
    let (blocks, rest) = slice.as_chunks_mut::<8>();
    for block in blocks {
        if const { is_small::<T>() } {
            network::sort_8_stably(block, order);
        } else {
            insertion::sort(block, 1, order);
        }
        pause::point();
    }
    insertion::sort(rest, 1, order);
    let (mut run, mut scratch) = (8, Box::new_uninit_slice(slice.len()));
    while run < slice.len() {
        for runs in slice.chunks_mut(4 * run) {
            let borders = [run, 2 * run, 3 * run].map(|border| border.min(runs.len()));
            merge::quarters_alone(runs, borders, &mut scratch[..runs.len()], order);
            pause::point();
        }
        run *= 4;
    }
}

/// `floor` is an earlier pivot, than which no element is less.
fn quicksort<'a, T>(
    mut slice: &'a mut [T],
    mut floor: Option<&'a T>,
    order: &impl Order<T>,
    mut levels: u32,
) {
    while slice.len() > if is_small::<T>() { network::LONGEST } else { insertion::LONGEST } {
        if levels == 0 {
            // Bad pivots run out of levels, and leave the rest to merges.
            let border = slice.len() / 2;
            let (low, high) = slice.split_at_mut(border);
            quicksort(low, None, order, 0);
            quicksort(high, None, order, 0);
            return merge::in_place(slice, border, order);
        }
        levels -= 1;
        pause::point();
        slice.swap(0, choose_pivot(slice, order));
        let (pivot, rest) = slice.split_first_mut().expect("it is not short");
        let pivot: &T = pivot;
        if floor.is_some_and(|floor| !order.is_less(floor, pivot)) {
            // The pivot is a least element, so its equals need no more sorting.
            let equal = partition::by(rest, |element| !order.is_less(pivot, element));
            slice = &mut slice[1 + equal..];
            continue;
        }
        let less = partition::by(rest, |element| order.is_less(element, pivot));
        slice.swap(0, less);
        let (low, high) = slice.split_at_mut(less);
        let (pivot, high) = high.split_first_mut().expect("the pivot is there");
        quicksort(low, floor, order, levels);
        (slice, floor) = (high, Some(&*pivot));
    }
    if const { is_small::<T>() } {
        network::sort(slice, order);
    } else {
        insertion::sort(slice, 1, order);
    }
}

fn choose_pivot<T>(slice: &[T], order: &impl Order<T>) -> usize {
    let step = slice.len() / 9;
    let median = |three| partition::median(slice, three, order);
    let of_third = |third: usize| median([0, 1, 2].map(|at| (3 * third + at) * step + step / 2));
    median(if slice.len() < SHORTEST_NINTHER {
        [step, 4 * step, 8 * step]
    } else {
        [0, 1, 2].map(of_third)
    })
}
