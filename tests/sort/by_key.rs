//! `reduce_by_key`.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use leafcutter::prelude::*;
use proptest::prelude::*;

use crate::common::{at_each_size, pool, until, watchdog};
use crate::for_inputs;
use crate::prefix::compose;

type Pair = (u32, (u64, u64));

fn random_pairs(len: usize, keys: u32, seed: u64) -> Vec<Pair> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| (random.u32(..keys), (random.u64(..) | 1, random.u64(..)))).collect()
}

fn in_turn(pairs: impl Iterator<Item = Pair>) -> HashMap<u32, (u64, u64)> {
    let mut map = HashMap::new();
    for (key, value) in pairs {
        map.entry(key).and_modify(|all| *all = compose(all, &value)).or_insert(value);
    }
    map
}

#[test]
fn values_meet_in_source_order() {
    let keys = || prop_oneof![1..20_u32, 1..20_000_u32, Just(u32::MAX)];
    let inputs = move || (prop_oneof![0..10_usize, 0..25_000_usize], keys(), any::<u64>());
    for_inputs(12, inputs, |(len, keys, seed)| {
        let pairs = random_pairs(len, keys, seed);
        let is_kept = |pair: &Pair| !pair.1.1.is_multiple_of(5);
        let reduced =
            pairs.par_iter().copied().filter(is_kept).reduce_by_key(|f, g| compose(&f, &g));
        assert!(reduced == in_turn(pairs.into_iter().filter(is_kept)));
    });
}

/// The first item waits for the last, so at least two threads fill tables.
#[test]
fn the_tables_of_several_threads_meet_in_order() {
    watchdog(|| {
        let pool = pool(3);
        for keys in [10, 3000, 15_000] {
            let (pairs, has_ended) = (random_pairs(30_000, keys, 1), AtomicBool::new(false));
            let gated = pairs.par_iter().enumerate().with_max_len(500).map(|(at, &pair)| {
                has_ended.fetch_or(at + 1 == pairs.len(), Relaxed);
                until(|| at > 0 || has_ended.load(Relaxed));
                pair
            });
            let reduced = pool.install(|| gated.reduce_by_key(|f, g| compose(&f, &g)));
            assert!(reduced == in_turn(pairs.iter().copied()));
        }
    });
}

#[test]
fn a_panic_drops_every_value_once() {
    at_each_size(|pool, _| {
        // Each of the 10,000 keys comes twice.
        for fatal in [0, 5000, 9999] {
            let (token, calls) = (Arc::new(()), AtomicUsize::new(0));
            let pairs = (0..20_000).into_par_iter().map(|at| (at % 10_000, Arc::clone(&token)));
            let op = |a, _| {
                if calls.fetch_add(1, Relaxed) == fatal {
                    resume_unwind(Box::new(()));
                }
                a
            };
            assert!(
                catch_unwind(AssertUnwindSafe(|| pool.install(|| pairs.reduce_by_key(op))))
                    .is_err()
            );
            assert_eq!(Arc::strong_count(&token), 1);
        }
    });
}
