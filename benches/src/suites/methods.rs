//! Sources and adaptors beyond slices and ranges, each with the kind of item that it finds hardest.

use std::collections::{BinaryHeap, VecDeque};

use super::consumers::by_prelude;
use crate::harness::{Bench, Case};
use crate::kernels::{burn, random_keys};

pub fn run(bench: &mut Bench) {
    bench.group("methods");
    let keys: Vec<_> = random_keys(100_000).into_iter().map(|key| key >> 32).collect();
    let mut deque = VecDeque::from(keys.clone());
    deque.rotate_left(keys.len() / 3);
    let heap = BinaryHeap::from(keys.clone());
    let text: String = keys.iter().map(|key| format!("{key} {key}\n")).collect();
    let cases = [
        by_prelude!("sum a deque of 100,000", 0.9, deque.par_iter().sum::<u64>()),
        by_prelude!("sum a heap of 100,000", 0.9, heap.par_iter().sum::<u64>()),
        by_prelude!("sum a tuple of slices, backwards", 0.9, {
            (&keys, &keys[1..]).into_par_iter().rev().map(|(a, b)| a ^ b).sum::<u64>()
        }),
        by_prelude!("bridge 100,000 tiny items", 1.0, keys.iter().par_bridge().sum::<u64>()),
        by_prelude!("bridge 1,000 items of 2 µs", 0.9, {
            keys[..1000].iter().par_bridge().map(|&key| burn(key, 1000) >> 32).sum::<u64>()
        }),
        by_prelude!("flat_map of 100,000 loops of 4", 2.0, {
            keys.par_iter().flat_map(|&key| key..key + 4).sum::<u64>()
        }),
        by_prelude!("flat_map of one heavy inner loop", 0.9, {
            let inner = [1_u64, 1000, 1].into_par_iter().flat_map(|len| 0..len);
            inner.map(|at| burn(at, 1000) >> 32).sum::<u64>()
        }),
        by_prelude!("measure 100,000 lines", 0.9, text.par_lines().map(str::len).sum::<usize>()),
    ];
    cases.into_iter().for_each(|case| bench.run(case));
}
