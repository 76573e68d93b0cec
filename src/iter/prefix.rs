//! The inclusive prefix scan.
//!
//! The slice is scanned in *rounds*. Each is cut into a *part* for each thread, and a *tail*. First
//! each part is scanned on its own. Then the total of all before a part is combined into its
//! elements, while one thread scans the tail. The first part and the tail are passed only once,
//! which is what lets two threads gain.

use super::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator, ParallelSliceMut};
use crate::pool::{current_num_threads, join};
use crate::sched::pause;

/// The fewest elements in a part. The totals of the parts are combined by one thread.
const SHORTEST_PART: usize = 16;

/// Bytes in a part, about, so that the second pass finds it in the cache.
const LARGEST_PART: usize = 1 << 20;

/// Elements between two chances to pause for an urgent task: 1 ms at 1 µs each.
const STRETCH: usize = 1024;

pub(super) fn scan<T: Send + Sync>(slice: &mut [T], op: &(impl Fn(&T, &T) -> T + Sync)) {
    let most_parts = |len: usize| (len / SHORTEST_PART).min(len.isqrt());
    let threads = if most_parts(slice.len()) < 2 { 1 } else { current_num_threads() };
    let longest_part = (LARGEST_PART / size_of::<T>().max(1)).max(SHORTEST_PART);
    // Each round begins with the last element of the one before.
    let (mut start, round) = (0, longest_part * (threads + 1));
    while slice.len() - start > 1 {
        let len = round.min(slice.len() - start);
        scan_round(&mut slice[start..start + len], op, most_parts(len).min(threads));
        start += len - 1;
    }
}

fn scan_round<T: Send + Sync>(slice: &mut [T], op: &(impl Fn(&T, &T) -> T + Sync), parts: usize) {
    if parts < 2 {
        return scan_in_turn(slice, op);
    }
    // The tail is a little shorter than a part. The second pass is quicker if the operation is
    // short, as none of its calls waits for another, and else as slow as the first.
    let part = slice.len() / (5 * parts + 4) * 5;
    let body = &mut slice[..parts * part];
    body.par_chunks_mut(part).with_max_len(1).for_each(|part| scan_in_turn(part, op));
    for end in (2..=parts).map(|count| count * part - 1) {
        slice[end] = op(&slice[end - part], &slice[end]);
    }
    // From here on the last element of each part is final, and leads the piece that follows it.
    let (pieces, tail) = slice[part - 1..].split_at_mut((parts - 1) * part);
    let carry_into = |piece: &mut [T]| {
        let (total, rest) = piece.split_first_mut().expect("a part is not empty");
        let total: &T = total;
        rest.into_par_iter().for_each(|it| *it = op(total, it));
    };
    join(|| scan_in_turn(tail, op), || pieces.par_chunks_mut(part).for_each(carry_into));
}

fn scan_in_turn<T>(slice: &mut [T], op: &impl Fn(&T, &T) -> T) {
    let Some((mut previous, rest)) = slice.split_first_mut() else { return };
    for stretch in rest.chunks_mut(STRETCH) {
        for element in stretch {
            *element = op(previous, element);
            previous = element;
        }
        pause::point();
    }
}
