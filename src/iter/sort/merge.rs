//! The stable sort: each thread sorts a run, and then all of them merge.

use super::{Order, SCAN, SHORTEST_SPLIT, all_neighbours, reverse};
use crate::iter::{IndexedParallelIterator, ParallelIterator, ParallelSliceMut};
use crate::pool::{current_num_threads, join};
use crate::sched::pause;

pub(in crate::iter) fn stable<T: Send>(slice: &mut [T], order: &impl Order<T>) {
    if slice.len() < SHORTEST_SPLIT || (current_num_threads() == 1 && !pause::is_likely()) {
        return order.sort(slice);
    }
    let threads = current_num_threads();
    // Halving gives a power of two, so other counts need spare runs to balance.
    let runs = if threads.is_power_of_two() { threads } else { 2 * threads.next_power_of_two() };
    let short_runs = if pause::is_likely() { (slice.len() / SCAN).next_power_of_two() } else { 1 };
    sort_runs(slice, order, runs.max(short_runs));
}

fn sort_runs<T: Send>(slice: &mut [T], order: &impl Order<T>, runs: usize) {
    if runs == 1 || slice.len() < SHORTEST_SPLIT {
        return order.sort(slice);
    }
    if all_neighbours(slice, &|a, b| order.is_less(b, a)) {
        return reverse(slice);
    }
    let middle = slice.len() / 2;
    let (left, right) = slice.split_at_mut(middle);
    join(|| sort_runs(left, order, runs / 2), || sort_runs(right, order, runs / 2));
    let piece = (slice.len() / runs + 1).max(SHORTEST_SPLIT / 2);
    merge(slice, middle, order, piece);
}

/// Merges the sorted runs before and after `border`, by cutting the merge into two of half the
/// length until they are at most `piece` long.
fn merge<T: Send>(slice: &mut [T], border: usize, order: &impl Order<T>, piece: usize) {
    let len = slice.len();
    if border == 0 || border == len || !order.is_less(&slice[border], &slice[border - 1]) {
        return;
    }
    if len <= piece {
        // It finds the two runs, and merges them.
        return order.sort(slice);
    }
    let half = len / 2;
    let from_left = count_from_left(slice.split_at(border), half, order);
    rotate(&mut slice[from_left..border + half - from_left], border - from_left);
    let (low, high) = slice.split_at_mut(half);
    join(|| merge(low, from_left, order, piece), || merge(high, border - from_left, order, piece));
}

/// How many of the first `count` elements of the merge come from the left run.
fn count_from_left<T>((left, right): (&[T], &[T]), count: usize, order: &impl Order<T>) -> usize {
    let (mut fewest, mut most) = (count.saturating_sub(right.len()), count.min(left.len()));
    while fewest < most {
        let guess = fewest.midpoint(most);
        if order.is_less(&right[count - guess - 1], &left[guess]) {
            most = guess;
        } else {
            fewest = guess + 1;
        }
    }
    fewest
}

/// Exchanges the parts before and after `border`.
fn rotate<T: Send>(slice: &mut [T], border: usize) {
    if slice.len() <= SCAN {
        return slice.rotate_left(border);
    }
    let (left, right) = slice.split_at_mut(border);
    if left.len() == right.len() {
        return swap(left, right);
    }
    join(|| reverse(left), || reverse(right));
    reverse(slice);
}

fn swap<T: Send>(a: &mut [T], b: &mut [T]) {
    let pairs = a.par_chunks_mut(SCAN / 8).zip(b.par_chunks_mut(SCAN / 8));
    pairs.for_each(|(a, b)| a.swap_with_slice(b));
}
