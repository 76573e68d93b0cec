//! Partitions for the unstable sort. Each returns the border between its two sides.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::ptr;

use super::{
    Order, SHORTEST_SPLIT, STRETCH, for_each_part, is_small, leaf, moves, sample_position,
};
use crate::sched::pause;

/// The most elements in a sample. The sides then differ by a few percent.
const LARGEST_SAMPLE: usize = 1024;

/// Sampled elements for each pivot, at least. The sides overlap by about one in this many.
const SAMPLE_PER_PIVOT: usize = 12;

/// One thread's part of a partition.
struct Chunk<'a, T> {
    elements: &'a mut [T],
    pivot: &'a mut T,
    /// How many elements at the front belong to the low side.
    low: usize,
}

/// What lies before the border.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Low {
    Less,
    LessOrEqual,
    /// All that differs from a key which nearly all elements have. The high side is then sorted.
    Unequal,
}

/// Splits the slice near its median, on the whole team.
///
/// Threads cannot share a pivot that may not be `Sync`. So each has its own, and these are
/// neighbours in a sorted sample. The few elements between them may end on either side.
pub(super) fn roughly<T: Send>(
    slice: &mut [T],
    order: &impl Order<T>,
    team: usize,
) -> (usize, Low) {
    let len = slice.len();
    let sampled = (len.isqrt() / if team == 1 { 2 } else { 1 }).min(LARGEST_SAMPLE);
    for index in 0..sampled {
        slice.swap(index, sample_position(index, len / sampled));
    }
    let (sample, rest) = slice.split_at_mut(sampled);
    leaf::unstable(sample, order);
    let median = &sample[sampled / 2];
    let below = sample.partition_point(|element| order.is_less(element, median));
    let above = sampled - sample.partition_point(|element| !order.is_less(median, element));
    // The median's equals join the smaller side. Alone in a side, they need no more sorting.
    let (kind, sample_low) = match below + above < sampled / 8 {
        true => (Low::Unequal, below),
        false if below < above => (Low::LessOrEqual, sampled - above),
        false => (Low::Less, below),
    };

    let count = team.min(sampled / SAMPLE_PER_PIVOT).min(len / (SHORTEST_SPLIT / 2)).max(1);
    let pivots = &mut sample[sampled / 2 - count / 2..];
    let chunks = rest.chunks_mut(rest.len().div_ceil(count)).zip(pivots);
    let mut chunks: Vec<_> =
        chunks.map(|(elements, pivot)| Chunk { elements, pivot, low: 0 }).collect();
    for_each_part(&mut chunks, &|Chunk { elements, pivot, low }| {
        let pivot: &T = pivot;
        *low = match kind {
            Low::Less => by(elements, |element| order.is_less(element, pivot)),
            Low::LessOrEqual => by(elements, |element| !order.is_less(pivot, element)),
            Low::Unequal => by_blocks(elements, |it| order.compare(it, pivot).is_ne()),
        };
    });

    let sample_top = if kind == Low::Unequal { above } else { 0 };
    let mut sides = vec![(sample_low, sampled - sample_low - sample_top), (sample_top, 0)];
    sides.extend(chunks.iter().map(|chunk| (chunk.low, chunk.elements.len() - chunk.low)));
    (gather(slice, &sides), kind)
}

/// Brings the low sides together, in a slice of chunks whose sides have these lengths.
fn gather<T: Send>(mut slice: &mut [T], sides: &[(usize, usize)]) -> usize {
    let border = sides.iter().map(|side| side.0).sum::<usize>();
    let (mut too_early, mut too_late, mut start) = (Vec::new(), Vec::new(), 0);
    for (len, is_low) in sides.iter().flat_map(|&(low, high)| [(low, true), (high, false)]) {
        let side = slice.split_off_mut(..len).expect("the sides add up to the slice");
        let (early, late) = side.split_at_mut(border.saturating_sub(start).min(len));
        if is_low {
            too_late.push(late)
        } else {
            too_early.push(early)
        }
        start += len;
    }
    let mut pairs = Vec::new();
    while let (Some(early), Some(late)) = (too_early.last_mut(), too_late.last_mut()) {
        match early.len().min(late.len()) {
            0 if early.is_empty() => _ = too_early.pop(),
            0 => _ = too_late.pop(),
            len => pairs.extend(early.split_off_mut(..len).zip(late.split_off_mut(..len))),
        }
    }
    for_each_part(&mut pairs, &|(early, late)| moves::swap(early, late));
    border
}

/// Moves the elements that belong first to the front, on one thread. No branch depends on a single
/// comparison, as it would be mispredicted half of the time.
#[inline(always)]
pub(super) fn by<T>(slice: &mut [T], goes_first: impl Fn(&T) -> bool) -> usize {
    if const { is_small::<T>() } { sweep(slice, goes_first) } else { by_blocks(slice, goes_first) }
}

/// Moves every element, and so has no more to decide.
#[inline(never)]
fn sweep<T>(slice: &mut [T], goes_first: impl Fn(&T) -> bool) -> usize {
    let (len, first) = (slice.len(), slice.as_mut_ptr());
    let (mut start, mut count) = (0, 0);
    loop {
        let end = len.min(start + STRETCH);
        for at in start..end {
            // SAFETY: `count <= at < len`. Checking that takes a tenth longer.
            unsafe {
                let is_first = goes_first(&*first.add(at));
                ptr::swap(first.add(at), first.add(count));
                count += usize::from(is_first);
            }
        }
        if end == len {
            return count;
        }
        start = end;
        pause::point();
    }
}

/// Moves only the elements that it must. It marks those of a block at each end in the bits of a
/// word, and swaps them in pairs.
#[inline(never)]
fn by_blocks<T>(slice: &mut [T], goes_first: impl Fn(&T) -> bool) -> usize {
    const BLOCK: usize = u64::BITS as usize;
    let mark = |marks: u64, is_marked: bool| 2 * marks + u64::from(is_marked);
    // Bit i stands for the element that is i away from the unseen ones.
    let (mut unseen, mut too_early, mut too_late) = (0..slice.len(), 0_u64, 0_u64);
    let pop = |marks: &mut u64| {
        let lowest = marks.trailing_zeros() as usize;
        *marks &= *marks - 1;
        lowest
    };
    while !unseen.is_empty() {
        let len = unseen.len().min(BLOCK);
        if too_early == 0 {
            let block = &slice[unseen.start..][..len];
            too_early = block.iter().fold(0, |marks, it| mark(marks, !goes_first(it)));
            unseen.start += len;
        } else {
            unseen.end -= len;
            let block = &slice[unseen.end..][..len];
            too_late = block.iter().rfold(0, |marks, it| mark(marks, goes_first(it)));
        }
        pause::point();
        while too_early != 0 && too_late != 0 {
            slice.swap(unseen.start - 1 - pop(&mut too_early), unseen.end + pop(&mut too_late));
        }
    }
    // One block may have marks left. Its elements cross the border, the nearest first.
    let mut border = unseen.start;
    while too_early != 0 {
        border -= 1;
        slice.swap(unseen.start - 1 - pop(&mut too_early), border);
    }
    while too_late != 0 {
        slice.swap(unseen.end + pop(&mut too_late), border);
        border += 1;
    }
    border
}

/// The one of three positions whose element lies between the others.
#[inline]
pub(super) fn median<T>(slice: &[T], [a, b, c]: [usize; 3], order: &impl Order<T>) -> usize {
    let is_less = |a: usize, b: usize| order.is_less(&slice[a], &slice[b]);
    let (first, second, outer) = (is_less(a, b), is_less(b, c), is_less(a, c));
    select_unpredictable(first == second, b, select_unpredictable(first == outer, c, a))
}

/// Splits a slice that is nearly in order, and moves only what lies on the wrong side.
pub(super) fn gently<T>(slice: &mut [T], order: &impl Order<T>) -> usize {
    let middle = slice.len() / 2;
    let mut pivot = median(slice, [middle - 1, middle, middle + 1], order);
    let mut unsorted = 0..slice.len();
    loop {
        let median = &slice[pivot];
        let (is_low, is_high) =
            (|it: &T| order.is_less(it, median), |it: &T| order.is_less(median, it));
        if !narrow(slice, &mut unsorted, is_low, is_high) {
            return unsorted.start;
        }
        let (low, high) = (unsorted.start - 1, unsorted.end);
        slice.swap(low, high);
        if pivot == low || pivot == high {
            pivot = low + high - pivot;
        }
    }
}

/// Narrows `unsorted` from both ends, up to and with the next two elements that must change sides.
/// False if there are none, and then it starts at the border.
#[inline(always)]
fn narrow<T>(
    slice: &[T],
    unsorted: &mut Range<usize>,
    stays_low: impl Fn(&T) -> bool,
    stays_high: impl Fn(&T) -> bool,
) -> bool {
    for elements in slice[unsorted.clone()].chunks(STRETCH) {
        let staying = elements.iter().position(|element| !stays_low(element));
        unsorted.start += staying.unwrap_or(elements.len());
        pause::point();
        if staying.is_some() {
            break;
        }
    }
    for elements in slice[unsorted.clone()].get(1..).unwrap_or_default().rchunks(STRETCH) {
        if let Some(at) = elements.iter().rposition(|element| !stays_high(element)) {
            *unsorted = unsorted.start + 1..unsorted.end - elements.len() + at;
            return true;
        }
        unsorted.end -= elements.len();
        pause::point();
    }
    false
}
