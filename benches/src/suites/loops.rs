//! Parallel iterators and sorts.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::Instant;

use cpu_time::ProcessTime;

use crate::harness::{Bench, Case};
use crate::kernels::{mix, random_keys};
use crate::libraries::{leafcutter as ours, rayon as theirs, serial};

pub fn run(bench: &mut Bench) {
    cheap(bench);
    nested(bench);
    bunched(bench);
    even(bench);
    sorts(bench);
}

/// Numbers below 2^31.
fn numbers(len: usize) -> Vec<u32> {
    (0..len as u64).map(|index| (mix(index) >> 33) as u32).collect()
}

fn cheap(bench: &mut Bench) {
    bench.group("cheap loops");
    for len in [1000, 7000, 50_000, 400_000] {
        let mut run =
            |case: Case| bench.run(if len == 1000 { case.floor("rayon", 10.0) } else { case });
        let (values, updated) = (numbers(len), RefCell::new(numbers(len)));
        run(sum_case!(format!("sum of {len}"), |lib| lib::sums::sum(black_box(&values))));
        run(case!(format!("update of {len}"), |lib| lib::loops::update(&mut updated.borrow_mut())));
        run(sum_case!(format!("hash of {len}"), |lib| lib::sums::hash(black_box(len))));
    }
}

/// Without the optional rivals, with which these cases do not finish in reasonable time.
fn nested(bench: &mut Bench) {
    bench.group("nested loops");
    for inner in [8, 64, 256, 1000, 10_000] {
        let rows = vec![numbers(inner); (500_000 / inner).min(4000)];
        let name = format!("{} sums of {inner}", rows.len());
        bench.run(case!(name, |lib| lib::sums::nested(&rows)));
    }
    let case =
        case!("1000 loops of 100 x 4 steps", |lib| lib::sums::nested_even(1000, black_box(100), 4));
    bench.run(case);
}

fn bunched(bench: &mut Bench) {
    bench.group("bunched cost");
    let mut run = |name: String, len, first, count| {
        let steps = 2_000_000 / count as u64;
        let case = sum_case!(name, |lib| lib::sums::bunched(len, first..first + count, steps));
        bench.run(case);
    };
    for len in [2000, 100_000] {
        let count = len * 15 / 1000;
        for (place, first) in [("start", 0), ("middle", len / 2), ("end", len - count)] {
            run(format!("1.5% of {len}, at the {place}"), len, first, count);
        }
    }
    run("1.5% of 100000, across the middle".into(), 100_000, 49_250, 1500);
    run("8 adjacent items of 100000".into(), 100_000, 31_234, 8);
    run("16 adjacent items of 1000000".into(), 1_000_000, 712_345, 16);
}

fn even(bench: &mut Bench) {
    bench.group("even loops");
    let (values, keys) = (numbers(10_000_000), random_keys(2_000_000));
    let floats: Vec<f64> = values[..2_000_000].iter().map(|value| f64::from(value % 100)).collect();
    bench.run(sum_case!("sum of 10M", |lib| lib::sums::sum(&values)));
    bench.run(sum_case!("hash of 10M", |lib| lib::sums::hash(black_box(10_000_000))));
    bench.run(sum_case!("1M x 2 steps", |lib| lib::sums::even(1_000_000, 2)));
    bench.run(sum_case!("100,000 x 50 steps", |lib| lib::sums::even(100_000, 50)));
    bench.run(sum_case!("36 heavy items", |lib| lib::sums::even(36, 100_000)));
    bench.run(case!("dot product of 2M", |lib| lib::loops::dot(&floats, &floats)));
    bench.run(case!("max of 10M", |lib| lib::loops::largest(&values)));
    bench.run(case!("map and collect 2M", |lib| lib::loops::map_collect(&keys)));
    bench.run(case!("filter and collect 2M", |lib| lib::loops::filter_collect(&keys)));
    bench.run(case!("collect 2M into Option", |lib| lib::loops::try_collect(&keys)));
}

fn sorts(bench: &mut Bench) {
    for (group, is_stable, floor) in [("unstable sorts", false, 1.5), ("merge sorts", true, 2.0)] {
        bench.group(group);
        let mut run = |name: &str, floor, keys: &dyn Fn() -> Vec<u64>| {
            if bench.wants(name) {
                time_sorts(bench, Case::new(name).floor("rayon", floor), is_stable, &keys());
            }
        };
        run("1M random keys", floor, &|| random_keys(1_000_000));
        run("10M random keys", floor, &|| random_keys(10_000_000));
        run("30,000 keys", 0.95, &|| random_keys(30_000));
        run("1M sorted keys", 0.95, &|| (0..1_000_000).collect());
        run("1M reversed keys", 0.95, &|| (0..1_000_000).rev().collect());
        run("1M nearly sorted keys", 0.95, &|| {
            (0..1_000_000)
                .map(|at| if mix(at).is_multiple_of(100) { mix(at) % 1_000_000 } else { at })
                .collect()
        });
        run("1M keys of 16 values", 0.95, &|| (0..1_000_000).map(|at| mix(mix(at)) % 16).collect());
        if bench.wants("200,000 strings") {
            let strings: Vec<String> = random_keys(200_000).iter().map(u64::to_string).collect();
            let strings: Vec<&str> = strings.iter().map(String::as_str).collect();
            time_sorts(
                bench,
                Case::new("200,000 strings").floor("rayon", 0.95),
                is_stable,
                &strings,
            );
        }
    }
}

/// Times the sorts alone, without the copying of their input.
fn time_sorts<T: Ord + Copy + Send>(bench: &mut Bench, case: Case, is_stable: bool, keys: &[T]) {
    let sorts: [fn(&mut [T]); 3] = if is_stable {
        [serial::loops::sort, ours::loops::sort, theirs::loops::sort]
    } else {
        [serial::loops::sort_unstable, ours::loops::sort_unstable, theirs::loops::sort_unstable]
    };
    let mut samples = ["serial", "leafcutter", "rayon"].map(|library| (library, vec![]));
    let (mut work, mut expected) = (keys.to_vec(), keys.to_vec());
    expected.sort_unstable();
    for round in 0..(20_000_000 / keys.len()).clamp(5, 15) {
        for turn in 0..sorts.len() {
            let at = (round + turn) % sorts.len();
            work.copy_from_slice(keys);
            let (wall, cpu) = (Instant::now(), ProcessTime::now());
            sorts[at](&mut work);
            samples[at].1.push([wall.elapsed(), cpu.elapsed()].map(|time| time.as_secs_f64()));
            assert!(work == expected, "{} sorts wrongly", samples[at].0);
        }
    }
    bench.report(&case, &samples);
}
