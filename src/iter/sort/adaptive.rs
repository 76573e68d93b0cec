//! Sorts what is nearly in order: it halves the slice down to sorted pieces, and merges those in
//! place. That takes about one comparison for each element, and a few more for each stray one.

use super::{LONGEST_SCAN, Order, STRETCH, fork, in_place, insertion, sample_position};
use crate::pool::join;
use crate::sched::pause;

/// Elements that a leaf's sort finishes in one step, which is quicker than merging them.
const SHORTEST_HALVED: usize = 32;

/// Elements up to which a slice is not worth a look at its trend.
const SHORTEST_PROBED: usize = 96;

/// Elements up to which the halves of a rising slice are taken to rise too.
const LONGEST_UNPROBED: usize = 1024;

/// Elements in order that show a short slice to be nearly sorted: 1 in 720 random ones begin so.
const UNLIKELY_RUN: usize = 6;

/// Steps between the samples that give a trend. One of them may go the other way.
const PROBES: usize = 16;

/// How the keys run over a whole slice, by a few samples.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trend {
    Rising,
    Falling,
    Flat,
    Mixed,
}

/// What is quicker to merge than to leave to the fallback. A merge shifts all that lies between a
/// stray element and its place.
#[derive(Clone, Copy)]
pub(super) enum Merges {
    FewStrays,
    Rising,
    RisingOrFlat,
}

/// Sorts a slice with this trend, on a team of this size.
type Fallback<'a, T> = dyn Fn(&mut [T], Trend, usize) + Sync + 'a;

pub(super) struct Adaptive<'a, T, O> {
    pub(super) order: &'a O,
    /// For the parts that are not nearly in order. The sort is stable if this is.
    pub(super) fallback: &'a Fallback<'a, T>,
    pub(super) merges: Merges,
}

impl<T: Send, O: Order<T>> Adaptive<'_, T, O> {
    pub(super) fn sort(&self, slice: &mut [T], team: usize) {
        self.sort_after(0, slice, false, team);
    }

    /// The first `sorted` elements are known to be in order.
    fn sort_after(&self, mut sorted: usize, slice: &mut [T], is_rising: bool, team: usize) {
        let (len, order) = (slice.len(), self.order);
        let is_in_order = |a: &T, b: &T| !order.is_less(b, a);
        let extend = |sorted: usize, slice: &mut [T]| {
            let known = sorted.saturating_sub(1);
            known + run_length(&mut slice[known..], &is_in_order)
        };
        if len <= LONGEST_SCAN && sorted < len {
            sorted = extend(sorted, slice);
        }
        if sorted >= len {
            return;
        }
        let is_rising = is_rising || (len <= SHORTEST_PROBED && sorted >= UNLIKELY_RUN);
        if len <= SHORTEST_HALVED || (len <= SHORTEST_PROBED && !is_rising) {
            if sorted >= UNLIKELY_RUN {
                return insertion::sort(slice, sorted, order);
            }
            let falls = sorted == 1 && scan(slice, &|a, b| order.is_less(b, a)) == len;
            return if falls { slice.reverse() } else { (self.fallback)(slice, Trend::Mixed, 1) };
        }
        if sorted < len / 2 && !is_rising {
            let trend = trend(slice, order);
            // So many elements must be in order for merging to pay.
            let needed = match (trend, self.merges) {
                (Trend::Rising, Merges::FewStrays) => len / 8,
                (Trend::Rising, _) | (Trend::Flat, Merges::RisingOrFlat) => 0,
                _ => len / 2,
            };
            if len > LONGEST_SCAN && sorted < needed {
                match trend {
                    Trend::Rising => sorted = extend(sorted, &mut slice[..needed]),
                    Trend::Flat => sorted = extend(sorted, slice),
                    Trend::Falling | Trend::Mixed => {}
                }
            }
            if sorted < needed {
                return (self.fallback)(slice, trend, team);
            }
        }
        let border = sorted.max((len / 2).next_multiple_of(SHORTEST_HALVED));
        let is_rising = len <= LONGEST_UNPROBED && (is_rising || sorted < len / 2);
        let (left, right) = slice.split_at_mut(border);
        if sorted == border {
            self.sort_after(0, right, is_rising, team);
        } else {
            fork(
                len,
                || self.sort_after(sorted, left, is_rising, team.div_ceil(2)),
                || self.sort_after(0, right, is_rising, team.div_ceil(2)),
            );
        }
        in_place::merge(slice, border, order, team);
    }
}

fn trend<T>(slice: &[T], order: &impl Order<T>) -> Trend {
    let stride = slice.len() / (PROBES + 1);
    let sample = |index| &slice[sample_position(index, stride)];
    let (mut rises, mut falls) = (0, 0);
    for index in 0..PROBES {
        let (a, b) = (sample(index), sample(index + 1));
        rises += usize::from(order.is_less(a, b));
        falls += usize::from(order.is_less(b, a));
    }
    // A stray element among equal ones makes a rise and a fall, so ties count for neither.
    match (rises, falls) {
        _ if rises >= 7 * falls + 3 => Trend::Rising,
        _ if falls >= 7 * rises + 3 => Trend::Falling,
        _ if rises + falls < 3 => Trend::Flat,
        _ => Trend::Mixed,
    }
}

/// The length of the longest prefix in which `holds` for each element and the next.
pub(super) fn run_length<T: Send>(
    slice: &mut [T],
    holds: &(impl Fn(&T, &T) -> bool + Sync),
) -> usize {
    if slice.len() <= LONGEST_SCAN {
        let mut known = 0;
        while slice.len() - known > STRETCH {
            let run = scan(&slice[known..=known + STRETCH], holds);
            if run <= STRETCH {
                return known + run;
            }
            known += STRETCH;
            pause::point();
        }
        return known + scan(&slice[known..], holds);
    }
    // Most runs end within their first elements, and so fork nothing.
    let glance = scan(&slice[..SHORTEST_PROBED], holds);
    if glance < SHORTEST_PROBED {
        return glance;
    }
    let (left, right) = slice.split_at_mut(slice.len() / 2);
    let (low, high) = join(|| run_length(left, holds), || run_length(right, holds));
    if low == left.len() && holds(&left[low - 1], &right[0]) { low + high } else { low }
}

#[inline(never)]
fn scan<T>(slice: &[T], holds: &impl Fn(&T, &T) -> bool) -> usize {
    /// Comparisons in one turn of the loop, whose own branch would cost as much as a cheap one.
    const UNROLLED: usize = 8;
    let first_break = |window: &[T]| window.windows(2).position(|pair| !holds(&pair[0], &pair[1]));
    let mut start = 0;
    while let Some(window) = slice[start..].first_chunk::<{ UNROLLED + 1 }>() {
        if let Some(at) = first_break(window) {
            return start + at + 1;
        }
        start += UNROLLED;
    }
    first_break(&slice[start..]).map_or(slice.len(), |at| start + at + 1)
}
