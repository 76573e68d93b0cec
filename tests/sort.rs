//! Parallel sorts.

mod common;

use std::cell::Cell;
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use common::{at_each_size, pool, watchdog};
use leafcutter::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const PATTERNS: usize = 9;

fn keys(pattern: usize, len: usize, seed: u64) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let key = |at: usize| match pattern {
        0 => random.usize(..),
        1 => random.usize(..4),
        2 => at,
        3 => len - at,
        4 => (len - at) / 3,
        5 => at.min(len - at),
        6 => at % 1000,
        7 => (at + len / 3) % len,
        _ => at + if random.u8(..) == 0 { random.usize(..len) } else { 0 },
    };
    (0..len).map(key).collect()
}

fn assert_sorts_like_std(keys: &[usize]) {
    let tagged: Vec<(usize, usize)> = keys.iter().copied().zip(0..).collect();
    let mut expected = tagged.clone();
    expected.sort_by_key(|pair| pair.0);
    let mut stable = tagged;
    stable.par_sort_by_key(|pair| pair.0);
    assert!(stable == expected);
    let mut unstable = keys.to_vec();
    unstable.par_sort_unstable();
    assert!(unstable.iter().eq(expected.iter().map(|pair| &pair.0)));
}

#[test]
fn sorts_match_std() {
    watchdog(|| {
        for threads in [1, 2, 3, 8] {
            let (pool, rng_seed) = (pool(threads), RngSeed::Fixed(threads as u64));
            let config =
                Config { cases: 40, rng_seed, failure_persistence: None, ..Config::default() };
            let inputs = (
                0..PATTERNS,
                prop_oneof![0..4_usize, 2040..2056_usize, 0..15_000_usize],
                any::<u64>(),
            );
            let outcome = TestRunner::new(config).run(&inputs, |(pattern, len, seed)| {
                pool.install(|| assert_sorts_like_std(&keys(pattern, len, seed)));
                Ok(())
            });
            outcome.unwrap();
        }
    });
}

#[test]
fn long_slices_match_std() {
    watchdog(|| {
        pool(4).install(|| {
            (0..PATTERNS).for_each(|pattern| assert_sorts_like_std(&keys(pattern, 140_001, 1)))
        });
    });
}

#[test]
fn every_form_sorts_elements_that_are_not_sync_or_have_no_size() {
    type Sort = fn(&mut [Cell<usize>]);
    let sorts: [Sort; 6] = [
        |cells| cells.par_sort(),
        |cells| cells.par_sort_by(Ord::cmp),
        |cells| cells.par_sort_by_key(Cell::get),
        |cells| cells.par_sort_unstable(),
        |cells| cells.par_sort_unstable_by(Ord::cmp),
        |cells| cells.par_sort_unstable_by_key(Cell::get),
    ];
    for sort in sorts {
        let mut cells: Vec<_> = keys(0, 5000, 2).into_iter().map(Cell::new).collect();
        sort(&mut cells);
        assert!(cells.is_sorted());
    }
    [(); 5000].par_sort();
    [(); 5000].par_sort_unstable();
}

type Compare<'a> = &'a (dyn Fn(&Box<usize>, &Box<usize>) -> Ordering + Sync);

/// Runs each sort on the boxed numbers below `len`, and checks that each is still there once.
fn sort_both_ways(len: usize, compare: Compare, mut after_each: impl FnMut(bool)) {
    for is_stable in [true, false] {
        let mut boxes: Vec<_> = (0..len).map(Box::new).collect();
        fastrand::Rng::with_seed(3).shuffle(&mut boxes);
        let sort = || {
            if is_stable { boxes.par_sort_by(compare) } else { boxes.par_sort_unstable_by(compare) }
        };
        after_each(catch_unwind(AssertUnwindSafe(sort)).is_err());
        boxes.sort_unstable();
        assert!(boxes.into_iter().map(|number| *number).eq(0..len));
    }
}

#[test]
fn a_panicking_comparison_loses_nothing() {
    at_each_size(|pool, _| {
        for fatal in [0, 20, 3000, 30_000, 66_000] {
            let calls = AtomicUsize::new(0);
            let compare: Compare = &|a, b| {
                if calls.fetch_add(1, Relaxed) == fatal {
                    resume_unwind(Box::new(()));
                }
                a.cmp(b)
            };
            pool.install(|| {
                sort_both_ways(6000, compare, |panicked| {
                    assert!(panicked && calls.swap(0, Relaxed) > fatal)
                })
            });
        }
    });
}

#[test]
fn an_inconsistent_comparison_loses_nothing() {
    let comparisons: [Compare; 4] = [
        &|_, _| Ordering::Less,
        &|_, _| fastrand::u8(..3).cmp(&1),
        &|a, b| ((**a + 3 - **b % 3) % 3).cmp(&1),
        &|a, b| if fastrand::u16(..5000) == 0 { b.cmp(a) } else { a.cmp(b) },
    ];
    at_each_size(move |pool, _| {
        pool.install(|| comparisons.iter().for_each(|compare| sort_both_ways(9000, compare, drop)));
    });
}

/// McIlroy's adversary fixes each key as late as it can, so that every pivot is a poor one.
#[test]
fn comparisons_stay_within_n_log_n_against_an_adversary() {
    const LEN: usize = 20_000;
    const UNDECIDED: usize = usize::MAX;
    at_each_size(|pool, _| {
        let fresh = || (vec![UNDECIDED; LEN], 0, 0, 0);
        let state = Mutex::new(fresh());
        let compare: Compare = &|a, b| {
            let (keys, decided, candidate, calls) = &mut *state.lock().unwrap();
            let (a, b) = (**a, **b);
            *calls += 1;
            if keys[a] == UNDECIDED && keys[b] == UNDECIDED {
                // At first it also breaks up runs, which a sort would finish in one pass.
                let takes_a = if *calls < 64 { *calls % 2 == 0 } else { a == *candidate };
                keys[if takes_a { a } else { b }] = *decided;
                *decided += 1;
            }
            *candidate = [a, b].into_iter().find(|&at| keys[at] == UNDECIDED).unwrap_or(*candidate);
            keys[a].cmp(&keys[b])
        };
        pool.install(|| {
            sort_both_ways(LEN, compare, |panicked| {
                let calls: usize = std::mem::replace(&mut *state.lock().unwrap(), fresh()).3;
                assert!(!panicked && calls < 8 * LEN * LEN.ilog2() as usize, "{calls} comparisons");
            })
        });
    });
}

#[test]
fn large_elements_are_partitioned_too() {
    at_each_size(|pool, _| {
        for pattern in 0..PATTERNS {
            let mut expected = keys(pattern, 9_000, 5);
            let mut large: Vec<_> = expected.iter().map(|&key| [key; 20]).collect();
            pool.install(|| large.par_sort_unstable_by_key(|element| element[0]));
            expected.sort_unstable();
            assert!(large.into_iter().eq(expected.into_iter().map(|key| [key; 20])), "{pattern}");
        }
    });
}
