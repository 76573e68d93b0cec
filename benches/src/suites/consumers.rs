//! The ends of loops that are more than a sum: folds, searches and collectors.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::harness::{Bench, Case};
use crate::kernels::{burn, random_keys};

/// A case that compiles `$call` against each library's prelude.
macro_rules! by_prelude {
    ($name:expr, $floor:expr, $call:expr) => {
        Case::new($name)
            .with("leafcutter", || {
                use leafcutter::prelude::*;
                ($call) as u64
            })
            .with("rayon", || {
                use rayon::prelude::*;
                ($call) as u64
            })
            .floor("rayon", $floor)
    };
}
pub(super) use by_prelude;

fn tally(mut table: Vec<u32>, key: &u64) -> Vec<u32> {
    table[*key as u16 as usize] += 1;
    table
}

fn add_up(mut left: Vec<u32>, right: Vec<u32>) -> Vec<u32> {
    left.iter_mut().zip(right).for_each(|(left, right)| *left += right);
    left
}

pub fn run(bench: &mut Bench) {
    bench.group("consumers");
    let (keys, table) = (random_keys(200_000), || vec![0; 1 << 16]);
    let slow_xor = |a: u64, b: u64| (std::hint::black_box(burn(a, 1000)), a ^ b).1;
    let is_key = |at: usize, key: u64| (std::hint::black_box(burn(key, 50)), key == keys[at]).1;
    let cases = [
        by_prelude!("fold into a table of 65,536", 1.3, {
            keys.par_iter().fold(table, tally).reduce(table, add_up)[7]
        }),
        by_prelude!("reduce 100 with a costly operation", 0.9, {
            keys[..100].par_iter().copied().reduce(|| 0, slow_xor)
        }),
        by_prelude!("reduce 4 of 200,000 with a large identity", 0.9, {
            keys.par_iter()
                .filter(|key| keys[..4].contains(key))
                .map(|key| tally(table(), key))
                .reduce(table, add_up)
                .iter()
                .sum::<u32>()
        }),
        by_prelude!("find the first at 10%", 1.5, {
            *keys.par_iter().find_first(|&&key| is_key(20_000, key)).expect("it is there")
        }),
        by_prelude!("fail at 10%", 1.5, {
            let check = |&key| if is_key(20_000, key) { Err(key) } else { Ok(()) };
            keys.par_iter().try_for_each(check).expect_err("it is there")
        }),
        by_prelude!("100 cheap passes, then one with heavy items", 0.9, {
            let pass = |heavy: u64| -> u64 {
                let steps = |n| if (1..=heavy).contains(&n) { 20_000 } else { 0 };
                (0..256).into_par_iter().map(|n| burn(n, steps(n)) >> 16).sum()
            };
            (0..=100).map(|round| pass(std::hint::black_box(round / 100 * 32))).sum::<u64>()
        }),
        by_prelude!("try_reduce 200,000", 0.9, {
            let halves = keys.par_iter().map(|key| Some(key >> 32));
            halves.try_reduce(|| 0, u64::checked_add).expect("the sum is small")
        }),
        by_prelude!("filter and collect 200,000 triples", 0.9, {
            keys.par_iter()
                .filter(|&key| key % 64 != 0)
                .map(|&key| [key; 3])
                .collect::<Vec<_>>()
                .len()
        }),
        by_prelude!("collect 200,000 into a hash map", 0.9, {
            keys.par_iter().map(|&key| (key, ())).collect::<HashMap<_, _>>().len()
        }),
        by_prelude!("collect 200,000 into a set of 1,000", 1.3, {
            keys.par_iter().map(|key| key % 1000).collect::<HashSet<_>>().len()
        }),
        by_prelude!("collect 200,000 into a B-tree", 1.3, {
            keys.par_iter().map(|&key| (key, ())).collect::<BTreeMap<_, _>>().len()
        }),
    ];
    cases.into_iter().for_each(|case| bench.run(case));
}
