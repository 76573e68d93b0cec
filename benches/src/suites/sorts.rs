//! Sorts, prefix scans and reductions by key.

use std::collections::HashMap;
use std::time::Instant;

use cpu_time::ProcessTime;
use leafcutter::prelude::ParallelSliceMut as Ours;
use rayon::prelude::ParallelSliceMut as Theirs;

use crate::harness::{Bench, Case};
use crate::kernels::{burn, mix, random_keys};

/// The floor of every input on which leafcutter need only keep up.
const LEVEL: f64 = 0.95;

/// A name, and the key at a position in a slice of some length.
type Pattern = (&'static str, fn(u64, u64) -> u64);

const RANDOM: Pattern = ("random", |at, _| noise(at));

const PATTERNS: [Pattern; 12] = [
    ("sorted", |at, _| at),
    ("reversed", |at, len| len - at),
    ("3 neighbours swapped", |at, len| at ^ u64::from(at / 2 % (len / 6 + 1) == len / 12)),
    ("4 far swaps", |at, len| if at % (len / 8) == len / 16 { len - at } else { at }),
    ("100 appended", |at, len| if at < len - 100 { at } else { noise(at) % len }),
    ("1% astray", |at, len| if mix(at).is_multiple_of(100) { noise(at) % len } else { at }),
    ("each near its place", |at, _| at + noise(at) % 64),
    ("50 runs", |at, len| at % (len / 50) * 1000 + noise(at / (len / 50)) % 1000),
    ("16 values", |at, _| noise(at) % 16),
    ("99% equal", |at, len| if mix(at).is_multiple_of(100) { noise(at) % len } else { len / 2 }),
    ("organ pipe", |at, len| at.min(len - at)),
    ("sawtooth", |at, _| at % 1000),
];

fn noise(at: u64) -> u64 {
    mix(mix(at))
}

pub fn run(bench: &mut Bench) {
    sorts(bench, "unstable sorts", false, 1.5);
    sorts(bench, "merge sorts", true, 2.0);
    costly_keys(bench);
    cached_keys(bench);
    prefixes(bench);
    by_key(bench);
}

fn sorts(bench: &mut Bench, group: &'static str, is_stable: bool, floor: f64) {
    bench.group(group);
    let keys = |len, key: fn(u64, u64) -> u64| (0..len).map(|at| key(at, len)).collect::<Vec<_>>();
    time_sorts(bench, "1M random keys", floor, is_stable, || random_keys(1_000_000));
    time_sorts(bench, "10M random keys", floor, is_stable, || random_keys(10_000_000));
    time_sorts(bench, "30,000 random keys", LEVEL, is_stable, || random_keys(30_000));
    for (name, key) in PATTERNS {
        time_sorts(bench, &format!("1M keys, {name}"), LEVEL, is_stable, || keys(1_000_000, key));
    }
    for (name, key) in [RANDOM, PATTERNS[3], PATTERNS[5], PATTERNS[8], PATTERNS[9]] {
        let text: Vec<String> = keys(200_000, key).iter().map(|key| format!("{key:020}")).collect();
        let strings = || text.iter().map(String::as_str).collect();
        time_sorts(bench, &format!("200,000 strings, {name}"), LEVEL, is_stable, strings);
        let rows = || keys(100_000, key).into_iter().map(|key| (key, [0_u64; 5])).collect();
        time_sorts(bench, &format!("100,000 of 48 bytes, {name}"), LEVEL, is_stable, rows);
        let records = || keys(50_000, key).into_iter().map(|key| (key, Payload([0; 31]))).collect();
        time_sorts(bench, &format!("50,000 of 256 bytes, {name}"), LEVEL, is_stable, records);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Payload([u64; 31]);

fn time_sorts<T: Ord + Copy + Send>(
    bench: &mut Bench,
    name: &str,
    floor: f64,
    is_stable: bool,
    input: impl FnOnce() -> Vec<T>,
) {
    let sorts: [Change<T>; 3] = if is_stable {
        [<[T]>::sort, Ours::par_sort, Theirs::par_sort]
    } else {
        [<[T]>::sort_unstable, Ours::par_sort_unstable, Theirs::par_sort_unstable]
    };
    if bench.wants(name) {
        time_in_place(bench, Case::new(name).floor("rayon", floor), &sorts, &input());
    }
}

type Change<T> = fn(&mut [T]);

/// Times serial code, leafcutter and perhaps rayon, without the copying of their input.
fn time_in_place<T: PartialEq + Copy>(
    bench: &mut Bench,
    case: Case,
    changes: &[Change<T>],
    input: &[T],
) {
    let libraries = ["serial", "leafcutter", "rayon"].map(|library| (library, vec![]));
    let mut samples = libraries[..changes.len()].to_vec();
    let (mut work, mut expected) = (input.to_vec(), input.to_vec());
    changes[0](&mut expected);
    for round in 0..(9_000_000 / input.len()).clamp(5, 9) {
        for turn in 0..changes.len() {
            let at = (round + turn) % changes.len();
            work.copy_from_slice(input);
            let (wall, cpu) = (Instant::now(), ProcessTime::now());
            changes[at](&mut work);
            samples[at].1.push([wall.elapsed(), cpu.elapsed()].map(|time| time.as_secs_f64()));
            assert!(work == expected, "{} is wrong", samples[at].0);
        }
    }
    bench.report(&case, &samples);
}

fn costly_keys(bench: &mut Bench) {
    fn key(value: &u64) -> u64 {
        std::hint::black_box(burn(*value, 10));
        *value
    }
    let unstable: [Change<u64>; 3] = [
        |keys| keys.sort_unstable_by_key(key),
        |keys| Ours::par_sort_unstable_by_key(keys, key),
        |keys| Theirs::par_sort_unstable_by_key(keys, key),
    ];
    let stable: [Change<u64>; 3] = [
        |keys| keys.sort_by_key(key),
        |keys| Ours::par_sort_by_key(keys, key),
        |keys| Theirs::par_sort_by_key(keys, key),
    ];
    for (group, sorts) in [("unstable sorts", unstable), ("merge sorts", stable)] {
        bench.group(group);
        for (name, pattern) in [RANDOM, PATTERNS[5], PATTERNS[8]] {
            let name = format!("30,000 costly keys, {name}");
            if bench.wants(&name) {
                let input: Vec<_> = (0..30_000).map(|at| pattern(at, 30_000)).collect();
                time_in_place(bench, Case::new(name).floor("rayon", LEVEL), &sorts, &input);
            }
        }
    }
}

fn cached_keys(bench: &mut Bench) {
    bench.group("merge sorts");
    let name = "200,000 by a cached string";
    let sorts: [Change<u64>; 3] = [
        |keys| keys.sort_by_cached_key(u64::to_string),
        |keys| Ours::par_sort_by_cached_key(keys, u64::to_string),
        |keys| Theirs::par_sort_by_cached_key(keys, u64::to_string),
    ];
    if bench.wants(name) {
        time_in_place(bench, Case::new(name).floor("rayon", LEVEL), &sorts, &random_keys(200_000));
    }
}

fn prefixes(bench: &mut Bench) {
    const PRIME: u64 = 1_000_000_007;
    fn compose(f: &[u64; 2], g: &[u64; 2]) -> [u64; 2] {
        [f[0] * g[0] % PRIME, (f[1] * g[0] + g[1]) % PRIME]
    }
    fn multiply(a: &[u64; 4], b: &[u64; 4]) -> [u64; 4] {
        std::array::from_fn(|at| (a[at & 2] * b[at & 1] + a[at | 1] * b[at | 2]) % PRIME)
    }
    fn add(a: &[u64; 1], b: &[u64; 1]) -> [u64; 1] {
        [a[0].wrapping_add(b[0])]
    }
    fn add_slowly(a: &[u64; 1], b: &[u64; 1]) -> [u64; 1] {
        std::hint::black_box(burn(a[0], 100));
        add(a, b)
    }
    macro_rules! row {
        ($name:expr, $len:expr, $op:ident, $floor:expr) => {
            if bench.wants($name) {
                let element =
                    |at: u64| std::array::from_fn(|word| noise(4 * at + word as u64) % PRIME);
                let scans: [Change<_>; 2] = [
                    |all| (1..all.len()).for_each(|at| all[at] = $op(&all[at - 1], &all[at])),
                    |all| all.par_prefix($op),
                ];
                let input: Vec<_> = (0..$len).map(element).collect();
                time_in_place(bench, Case::new($name).floor("serial", $floor), &scans, &input);
            }
        };
    }
    bench.group("prefix scans");
    row!("4M affine maps", 4_000_000, compose, 1.5);
    row!("1M 2x2 matrices", 1_000_000, multiply, 1.5);
    row!("100,000 costly sums", 100_000, add_slowly, 1.5);
    row!("4M sums", 4_000_000, add, LEVEL);
}

fn by_key(bench: &mut Bench) {
    const LEN: u64 = 500_000;
    type Totals = HashMap<u64, u64>;
    fn add(mut totals: Totals, (key, value): (u64, u64)) -> Totals {
        *totals.entry(key).or_default() += value;
        totals
    }
    let check = |totals: Totals| totals.len() as u64 ^ totals.values().max().unwrap_or(&0) << 20;
    bench.group("reduce by key");
    for (name, keys) in [("16", 16), ("10,000", 10_000), ("100,000", 100_000), ("distinct", !0)] {
        let pair = move |at| (burn(at, 10) % keys, at);
        let case = Case::new(format!("500,000 pairs, {name} keys"))
            .with("serial", || check((0..LEN).map(pair).fold(Totals::new(), add)))
            .with("leafcutter", || {
                use leafcutter::prelude::*;
                check((0..LEN).into_par_iter().map(pair).reduce_by_key(|a, b| a + b))
            })
            .with("rayon", || {
                use rayon::prelude::*;
                let parts = (0..LEN).into_par_iter().map(pair).fold(Totals::new, add);
                check(parts.reduce(Totals::new, |a, b| b.into_iter().fold(a, add)))
            });
        bench.run(case.floor("serial", 1.5).floor("rayon", 1.3));
    }
}
