//! The unstable sort: a quicksort whose partitions all threads share.

use super::adaptive::{Adaptive, Merges, Trend};
use super::moves::{reverse, swap};
use super::partition::Low;
use super::{Order, fork, in_place, insertion, is_large, is_leaf, leaf, partition, team_for};

/// Elements from which a sample is large enough to show that nearly all keys are equal.
const SHORTEST_FLAT: usize = 256;

pub(in crate::iter) fn unstable<T: Send>(slice: &mut [T], order: &impl Order<T>) {
    match slice.len() {
        _ if size_of::<T>() == 0 => {}
        ..=insertion::LONGEST => insertion::sort(slice, 1, order),
        len => adapt(slice, order, team_for(len), 2 * len.ilog2()),
    }
}

fn adapt<T: Send>(slice: &mut [T], order: &impl Order<T>, team: usize, levels: u32) {
    let fallback = &|slice: &mut [T], trend, team| quicksort(slice, trend, order, team, levels);
    let merges = if is_large::<T>() { Merges::FewStrays } else { Merges::Rising };
    Adaptive { order, fallback, merges }.sort(slice, team);
}

fn quicksort<T: Send>(
    slice: &mut [T],
    trend: Trend,
    order: &impl Order<T>,
    team: usize,
    levels: u32,
) {
    let len = slice.len();
    let (border, kind) = match trend {
        Trend::Mixed if is_leaf(slice, team) => return leaf::unstable(slice, order),
        Trend::Flat if len < SHORTEST_FLAT => return leaf::unstable(slice, order),
        // Bad pivots run out of levels, and leave the rest to merges.
        _ if levels == 0 => (len / 2, Low::Less),
        Trend::Falling => {
            reverse(slice);
            return adapt(slice, order, team, levels - 1);
        }
        Trend::Rising => (partition::gently(slice, order), Low::LessOrEqual),
        Trend::Mixed | Trend::Flat => partition::roughly(slice, order, team),
    };
    let (low, high) = slice.split_at_mut(border);
    let sort = |part: &mut [T]| {
        let share = (team as f64 * part.len() as f64 / len as f64).round() as usize;
        adapt(part, order, share.max(1), levels.saturating_sub(1));
    };
    if kind == Low::Unequal {
        adapt(low, order, team, levels - 1);
        // A merge would shift all the equal elements, where a few can make room.
        let less = low.partition_point(|it| high.first().is_none_or(|key| order.is_less(it, key)));
        if let Some(kept) = high.len().checked_sub(border - less) {
            swap(&mut low[less..], &mut high[kept..]);
        }
    } else {
        fork(len, || sort(low), || sort(high));
    }
    // The sides of a rough partition may overlap.
    in_place::merge(slice, border, order, team);
}
