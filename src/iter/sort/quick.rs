//! The unstable sort: partitions until there are enough pieces for all threads.

use super::{Order, SCAN, SHORTEST_SPLIT, all_neighbours};
use crate::pool::{current_num_threads, join};
use crate::sched::pause;

/// Pieces for each thread, so that they end together. A partition costs no more than the one
/// that std's sort would have made.
const PIECES_PER_THREAD: usize = 16;

/// The most elements that a pivot is the median of. The halves then differ by a few percent.
const LARGEST_SAMPLE: usize = 511;

/// Bytes in the largest element that is cheaper to swap in vain than to mispredict a branch on.
const LARGEST_CHEAP_SWAP: usize = 64;

pub(in crate::iter) fn unstable<T: Send>(slice: &mut [T], order: &impl Order<T>) {
    if slice.len() < SHORTEST_SPLIT || (current_num_threads() == 1 && !pause::is_likely()) {
        return order.sort_unstable(slice);
    }
    if all_neighbours(slice, &|a, b| !order.is_less(b, a)) {
        return;
    }
    // On one thread: moving the elements between caches costs more than a second thread saves.
    if slice.is_sorted_by(|a, b| !order.is_less(a, b)) {
        return slice.reverse();
    }
    let pieces = current_num_threads() * PIECES_PER_THREAD;
    let pieces = if pause::is_likely() { pieces.max(slice.len() / SCAN) } else { pieces };
    let piece = (slice.len() / pieces).max(SHORTEST_SPLIT);
    // Bad pivots run out of levels, and leave the slice to std's O(n log n).
    split(slice, order, piece, 2 * pieces.ilog2());
}

fn split<T: Send>(slice: &mut [T], order: &impl Order<T>, piece: usize, levels: u32) {
    if slice.len() < piece || levels == 0 {
        return order.sort_unstable(slice);
    }
    let is_common = move_pivot_to_front(slice, order);
    let (pivot, rest) = slice.split_first_mut().expect("a piece is not empty");
    let below = partition(rest, |element| order.is_less(element, pivot));
    let equal = if is_common {
        partition(&mut rest[below..], |element| !order.is_less(pivot, element))
    } else {
        0
    };
    slice.swap(0, below);
    let (low, rest) = slice.split_at_mut(below);
    let high = &mut rest[1 + equal..];
    join(|| split(low, order, piece, levels - 1), || split(high, order, piece, levels - 1));
}

/// Picks the median of a sample. True if it is so common that its equals are worth a pass.
fn move_pivot_to_front<T>(slice: &mut [T], order: &impl Order<T>) -> bool {
    let count = (slice.len().isqrt() / 2).min(LARGEST_SAMPLE);
    let stride = slice.len() / count;
    for index in 0..count {
        // The offset keeps the sample from falling in step with a periodic input.
        slice.swap(index, index * stride + index * index % stride);
    }
    order.sort_unstable(&mut slice[..count]);
    let (median, eighth) = (count / 2, count / 8);
    let is_common = !order.is_less(&slice[median], &slice[median + eighth]);
    slice.swap(0, median);
    is_common
}

/// Moves the elements that belong first to the front, and counts them.
#[inline(never)]
fn partition<T>(slice: &mut [T], goes_first: impl Fn(&T) -> bool) -> usize {
    let mut count = 0;
    if size_of::<T>() > LARGEST_CHEAP_SWAP {
        let mut rest = slice.iter_mut();
        while let Some(front) = rest.next() {
            if !goes_first(front) {
                let Some(back) = rest.rfind(|back| goes_first(back)) else { break };
                std::mem::swap(front, back);
            }
            count += 1;
        }
        return count;
    }
    // No branch on the comparison, which would be mispredicted half of the time.
    for start in (0..slice.len()).step_by(SCAN) {
        for at in start..slice.len().min(start + SCAN) {
            let is_first = goes_first(&slice[at]);
            slice.swap(at, count);
            count += usize::from(is_first);
        }
        pause::point();
    }
    count
}
