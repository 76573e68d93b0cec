//! The unstable sort: a quicksort whose partitions all threads share.

use super::adaptive::{Adaptive, SHORTEST_PROBED, Trend};
use super::moves::reverse;
use super::partition::Low;
use super::{Order, fork, in_place, is_large, is_leaf, partition, team_for};

pub(in crate::iter) fn unstable<T: Send>(slice: &mut [T], order: &impl Order<T>) {
    if slice.len() <= SHORTEST_PROBED || size_of::<T>() == 0 {
        return order.sort_unstable(slice);
    }
    adapt(slice, order, team_for(slice.len()), 2 * slice.len().ilog2());
}

fn adapt<T: Send>(slice: &mut [T], order: &impl Order<T>, team: usize, levels: u32) {
    let fallback = &|slice: &mut [T], trend, team| quicksort(slice, trend, order, team, levels);
    Adaptive { order, fallback, avoids_shifts: is_large::<T>() }.sort(slice, team);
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
        Trend::Mixed | Trend::Flat if is_leaf(slice, team) => return order.sort_unstable(slice),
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
    } else {
        fork(len, || sort(low), || sort(high));
    }
    // The sides of a rough partition may overlap.
    in_place::merge(slice, border, order, team);
}
