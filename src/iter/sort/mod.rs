//! Parallel sorts.
//!
//! Both sorts begin in `adaptive`, which finishes what is nearly in order. The rest goes to a merge
//! sort or a quicksort, which end in `leaf`. Elements may not be `Sync`, so no two threads ever
//! compare the same one at once, and functions that only read take `&mut` to fork.
//!
//! No bound or assertion depends on what a comparison returns, so an inconsistent order only leaves
//! the elements unsorted. No comparison sees a stale copy, so changes through a `Cell` are kept.
//!
//! A function's `team` is the number of threads that it should have work for.

mod adaptive;
mod in_place;
mod indirect;
mod insertion;
mod leaf;
mod merge;
mod moves;
mod network;
mod order;
mod partition;
mod stable;
mod unstable;

pub(super) use self::indirect::by_cached_key;
use self::order::Order;
pub(super) use self::order::{By, ByKey, Natural};
pub(super) use self::stable::stable;
pub(super) use self::unstable::unstable;
use crate::pool::{current_num_threads, join};

/// Elements below which a slice is sorted by one thread: about 10 µs of integer keys.
const SHORTEST_SPLIT: usize = 2048;

/// The most elements that a thread sorts with no fork: about 50 µs of integer keys.
const LONGEST_LEAF: usize = 4096;

/// The most elements that a thread scans or moves with no fork: as many comparisons.
const LONGEST_SCAN: usize = 32 * 1024;

/// Comparisons between two chances to pause for an urgent task: 1 ms at 250 ns each.
const STRETCH: usize = 4096;

/// `most` elements, or fewer if they are so large that moving them is the greater cost.
const fn scaled<T>(most: usize) -> usize {
    let words = size_of::<T>().div_ceil(32);
    if words <= 1 { most } else { most / if words < 16 { words } else { 16 } }
}

/// Whether an element fits two registers, so that moving it in vain costs less than any branch.
const fn is_small<T>() -> bool {
    size_of::<T>() <= 16
}

/// Whether an element takes longer to move than a mispredicted branch does: over a cache line.
const fn is_large<T>() -> bool {
    size_of::<T>() > 64
}

/// Whether the slice is left to a sort of `leaf`.
fn is_leaf<T>(slice: &[T], team: usize) -> bool {
    slice.len() <= scaled::<T>(LONGEST_LEAF) && (team == 1 || slice.len() < SHORTEST_SPLIT)
}

/// The team of a whole sort. A short one starts no pool.
fn team_for(len: usize) -> usize {
    if len < SHORTEST_SPLIT { 1 } else { current_num_threads() }
}

/// A `join` for the parts of a slice of `len` elements, unless that is too short to share.
#[inline]
fn fork(len: usize, a: impl FnOnce() + Send, b: impl FnOnce() + Send) {
    if len < SHORTEST_SPLIT {
        a();
        b();
    } else {
        join(a, b);
    }
}

/// Runs `f` on all the parts at once.
fn for_each_part<P: Send>(parts: &mut [P], f: &(impl Fn(&mut P) + Sync)) {
    match parts {
        [] => {}
        [part] => f(part),
        _ => {
            let (left, right) = parts.split_at_mut(parts.len() / 2);
            join(|| for_each_part(left, f), || for_each_part(right, f));
        }
    }
}

/// The first number below `len` for which `holds` fails, given that it fails for all later ones.
#[inline]
fn bisect(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let guess = low.midpoint(high);
        (low, high) = if holds(guess) { (guess + 1, high) } else { (low, guess) };
    }
    low
}

/// Like `bisect`, in time that grows with the answer and not with `len`.
#[inline]
fn gallop(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut passed, mut step) = (0, 1);
    while step <= len - passed && holds(passed + step - 1) {
        passed += step;
        step *= 2;
    }
    passed + bisect((step - 1).min(len - passed), |at| holds(passed + at))
}

/// The position of the `index`th of some samples that lie `stride` apart. Their offsets keep them
/// from falling in step with a periodic input.
#[inline]
fn sample_position(index: usize, stride: usize) -> usize {
    let fraction = (index * index).wrapping_mul(0x9e37) & 0xff;
    index * stride + stride / 0x100 * fraction + stride % 0x100 * fraction / 0x100
}
