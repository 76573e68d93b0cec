//! `par_prefix`.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use leafcutter::prelude::*;
use proptest::prelude::*;

use crate::common::{at_each_size, pool, watchdog};
use crate::for_inputs;

/// `x -> x * f.0 + f.1`, and then `g`. It is associative, and does not commute.
pub fn compose(f: &(u64, u64), g: &(u64, u64)) -> (u64, u64) {
    (f.0.wrapping_mul(g.0), f.1.wrapping_mul(g.0).wrapping_add(g.1))
}

#[test]
fn a_scan_matches_the_serial_one() {
    let inputs = || (prop_oneof![0..300_usize, 0..20_000_usize], any::<u64>());
    for_inputs(48, inputs, |(len, seed)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut maps: Vec<_> = (0..len).map(|_| (random.u64(..) | 1, random.u64(..))).collect();
        let mut expected = maps.clone();
        (1..len).for_each(|at| expected[at] = compose(&expected[at - 1], &expected[at]));
        maps.par_prefix(compose);
        assert!(maps == expected);
    });
}

/// A round takes a few MiB for each thread.
#[test]
fn totals_carry_over_from_round_to_round() {
    watchdog(|| {
        let mut padded: Vec<_> = (0..15_000).map(|at| ((2 * at + 3, at), [0_u8; 1008])).collect();
        let mut expected = (1, 0);
        pool(2).install(|| padded.par_prefix(|f, g| (compose(&f.0, &g.0), g.1)));
        for (at, (total, _)) in (0..).zip(padded) {
            expected = compose(&expected, &(2 * at + 3, at));
            assert_eq!(total, expected);
        }
    });
}

#[test]
fn floats_round_alike_on_every_run() {
    at_each_size(|pool, _| {
        let scan = || {
            let mut sums: Vec<f64> = (1..30_000).map(|n| 1.0 / f64::from(n)).collect();
            pool.install(|| sums.par_prefix(|a, b| a + b));
            sums
        };
        let first = scan();
        assert!((0..5).all(|_| scan() == first));
    });
}

#[test]
fn a_panic_leaves_every_place_filled_and_leaks_nothing() {
    at_each_size(|pool, _| {
        for fatal in [0, 1500, 2500, 2990] {
            let (token, calls) = (Arc::new(()), AtomicUsize::new(0));
            let mut tokens = vec![Arc::clone(&token); 3000];
            let op = |a: &Arc<()>, _: &Arc<()>| {
                if calls.fetch_add(1, Relaxed) == fatal {
                    resume_unwind(Box::new(()));
                }
                Arc::clone(a)
            };
            assert!(
                catch_unwind(AssertUnwindSafe(|| pool.install(|| tokens.par_prefix(op)))).is_err()
            );
            assert_eq!(Arc::strong_count(&token), 3001);
        }
    });
}
