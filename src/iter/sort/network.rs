//! Sorting networks, for short slices of small elements. No branch depends on a comparison.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr;

use super::Order;

/// Elements in the largest network. More would take more comparisons than a partition does.
pub(super) const LONGEST: usize = 32;

/// Puts each pair in order. Spelled out, a network keeps its elements in registers.
macro_rules! exchange {
    ($order:ident: $($low:ident $high:ident),+) => { $(put_in_order($low, $high, $order);)+ };
}

/// A stable sort, as it exchanges only neighbours.
#[inline(never)]
pub(super) fn sort_8_stably<T>([a, b, c, d, e, f, g, h]: &mut [T; 8], order: &impl Order<T>) {
    for _ in 0..4 {
        exchange!(order: a b, c d, e f, g h, b c, d e, f g);
    }
}

/// Batcher's odd-even merge sort, of up to `LONGEST` elements. It may reorder equal ones.
#[inline(never)]
pub(super) fn sort<T>(slice: &mut [T], order: &impl Order<T>) {
    for [a, b, c, d, e, f, g, h] in slice.as_chunks_mut().0 {
        exchange!(order: a b, c d, e f, g h);
        exchange!(order: a c, b d, e g, f h, b c, f g);
        exchange!(order: a e, b f, c g, d h, c e, d f, b c, d e, f g);
    }
    for [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] in slice.as_chunks_mut().0 {
        exchange!(order: a i, b j, c k, d l, e m, f n, g o, h p, e i, f j, g k, h l);
        exchange!(order: c e, d f, g i, h j, k m, l n, b c, d e, f g, h i, j k, l m, n o);
    }
    let len = slice.len();
    for &pair in &REST.pairs[REST.starts[len]..REST.starts[len + 1]] {
        // SAFETY: the positions of a pair differ, and are below its network's length.
        let [low, high] = unsafe { slice.get_disjoint_unchecked_mut(pair.map(usize::from)) };
        put_in_order(low, high, order);
    }
}

/// For each length, where its part of `pairs` starts.
struct Networks {
    starts: [usize; LONGEST + 2],
    pairs: [[u8; 2]; 1187],
}

/// What remains of each network once the whole groups of 8 and of 16 are sorted.
static REST: Networks = {
    let mut all = Networks { starts: [0; _], pairs: [[0; 2]; _] };
    let (mut len, mut count) = (0, 0);
    while len <= LONGEST {
        // Each round merges runs in twos, by exchanges at ever shorter distances.
        let (mut run, mut distance) = (1, 1);
        while run < len {
            let done = match run {
                ..8 => len / 8 * 8,
                8 => len / 16 * 16,
                _ => 0,
            };
            let mut low = done;
            while let high = low + distance
                && high < len
            {
                let is_lower = (low & distance == 0) == (distance == run);
                if is_lower && low / (2 * run) == high / (2 * run) {
                    all.pairs[count] = [low as u8, high as u8];
                    count += 1;
                }
                low += 1;
            }
            (run, distance) = if distance == 1 { (2 * run, 2 * run) } else { (run, distance / 2) };
        }
        len += 1;
        all.starts[len] = count;
    }
    assert!(count == all.pairs.len());
    all
};

#[inline(always)]
fn put_in_order<T>(low: &mut T, high: &mut T, order: &impl Order<T>) {
    let swaps = order.is_less(high, low);
    // SAFETY: one copy of each element is kept, and nothing here can panic.
    unsafe {
        let copy = |element: &T| MaybeUninit::new(ptr::read(element));
        let least = select_unpredictable(swaps, copy(high), copy(low));
        let greatest = select_unpredictable(swaps, copy(low), copy(high));
        ptr::write(low, least.assume_init());
        ptr::write(high, greatest.assume_init());
    }
}
