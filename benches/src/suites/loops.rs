//! Parallel iterators.

use std::cell::RefCell;
use std::hint::black_box;

use crate::harness::{Bench, Case};
use crate::kernels::{mix, random_keys};

pub fn run(bench: &mut Bench) {
    cheap(bench);
    nested(bench);
    bunched(bench);
    even(bench);
    super::consumers::run(bench);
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
    let rows = vec![numbers(256); 2048];
    bench.run(case!("2048 sums of 256 inside joins", |lib| lib::loops::sums_inside_joins(&rows)));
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
