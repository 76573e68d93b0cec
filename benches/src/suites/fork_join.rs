//! `join` and `scope`.

use std::cell::RefCell;
use std::hint::black_box;
use std::thread;
use std::time::Duration;

use super::pools;
use crate::harness::{Bench, Case};
use crate::kernels::{self, Node};
use crate::libraries::{leafcutter as ours, rayon as theirs, serial};

/// Steps of `burn` that take a millisecond or two.
const LONG: u64 = 1_000_000;

pub fn run(bench: &mut Bench) {
    fine(bench);
    flat(bench);
    recursion(bench);
    short_and_coarse(bench);
    wide(bench);
    sparse(bench);
}

fn fine(bench: &mut Bench) {
    bench.group("fine joins");
    let mut run = |case: Case, [rayon, chili]: [f64; 2]| {
        bench.run(case.floor("rayon", rayon).floor("chili", chili));
    };
    run(join_case!("fib(32)", |lib| lib::joins::fib(32)), [4.0, 1.2]);
    // The largest tree waits for memory.
    for (levels, floors) in [(10, [4.0, 1.2]), (16, [4.0, 1.2]), (21, [2.5, 1.0])] {
        let (tree, nodes) = (Node::tree(levels), (1 << levels) - 1);
        run(
            join_case!(format!("tree sum, {nodes} nodes"), |lib| lib::joins::tree_sum(&tree)),
            floors,
        );
    }

    bench.group("fine spawns");
    let mut run = |case: Case| bench.run(case.floor("rayon", 8.0));
    let (size, slots) = (black_box(1_000_000), RefCell::new(vec![0; 1 << 19]));
    run(case!("skynet, 10^6 leaves", |lib| lib::scopes::skynet(0, size)));
    run(case!("unbalanced tree, 10^6 nodes", |lib| lib::scopes::unbalanced_tree(1, size)));
    run(case!("recursive spawns into one scope", |lib| {
        lib::scopes::spawn_recursively(&mut slots.borrow_mut())
    }));
}

fn flat(bench: &mut Bench) {
    bench.group("flat scope");
    let slots = RefCell::new(vec![0; 100_000]);
    let slots = || slots.borrow_mut();
    bench.run(case!("100,000 tiny tasks", |lib| lib::scopes::flat::<1>(&mut slots())));
    bench.run(case!("with 104-byte closures", |lib| lib::scopes::flat::<12>(&mut slots())));
    bench.run(case!("from an inner scope", |lib| lib::scopes::flat_from_inner_scope(&mut slots())));
}

fn recursion(bench: &mut Bench) {
    bench.group("real recursion");
    let keys = kernels::random_keys(500_000);
    bench.run(case!("11 queens", |lib| lib::scopes::queens(black_box(11), 0, 0, 0)));
    bench.run(join_case!("quicksort, 500,000 keys", |lib| lib::joins::quicksort(&keys)));
}

fn short_and_coarse(bench: &mut Bench) {
    bench.group("short calls");
    let mut run = |case: Case| bench.run(case.floor("rayon", 30.0));
    run(join_case!("join of 2 tiny halves", |lib| lib::joins::two_halves(4)));
    run(case!("scope of 2 tiny tasks", |lib| lib::scopes::tasks(2, 4)));
    run(case!("scope of 8 tiny tasks", |lib| lib::scopes::tasks(8, 4)));

    bench.group("medium calls");
    for steps in [1_000, 10_000, 50_000] {
        bench.run(join_case!(format!("join of 2 x {steps} steps"), |lib| lib::joins::two_halves(
            steps
        )));
        bench.run(case!(format!("scope of 8 x {steps} steps"), |lib| lib::scopes::tasks(8, steps)));
    }

    bench.group("coarse");
    bench.run(join_case!("join of 2 long halves", |lib| lib::joins::two_halves(LONG)));
    let threads = leafcutter::current_num_threads().min(64);
    bench.run(case!("one long task per thread", |lib| lib::scopes::tasks(threads, LONG)));
    bench.run(case!("15 long tasks", |lib| lib::scopes::tasks(15, LONG)));
    let matrix: Vec<f32> = (0..512 * 512).map(|at| (at % 13) as f32).collect();
    bench.run(case!("blocked matmul, 512 x 512", |lib| lib::scopes::blocked_matmul(&matrix, 512)));
}

fn wide(bench: &mut Bench) {
    bench.group("wide");
    let (our_pool, their_pool) = pools(32);
    let mut run = |name, widths: &[usize], nap: fn(u64) -> u64| {
        let case = Case::new(name)
            .with("serial", || serial::scopes::sleeping_leaves(widths, 1, nap))
            .with("leafcutter", || {
                our_pool.install(|| ours::scopes::sleeping_leaves(widths, 1, nap))
            })
            .with("rayon", || {
                their_pool.install(|| theirs::scopes::sleeping_leaves(widths, 1, nap))
            });
        bench.run(case);
    };
    run("32 threads, 128 even sleeps", &[128], |_| 1000);
    run("32 threads, 120 uneven nested sleeps", &[4, 5, 6], |seed| 200 + seed % 1800);
}

fn sparse(bench: &mut Bench) {
    bench.group("sparse");
    let (our_pool, their_pool) = pools(16);
    let after_pause = |answer| {
        thread::sleep(Duration::from_millis(1));
        answer
    };
    let case = Case::new("a tiny call per ms on 16 threads, by CPU time")
        .with("serial", || after_pause(serial::joins::two_halves(4)))
        .with("leafcutter", || after_pause(our_pool.install(|| ours::joins::two_halves(4))))
        .with("rayon", || after_pause(their_pool.install(|| theirs::joins::two_halves(4))));
    bench.run(case.by_cpu_time().floor("rayon", 4.0));
}
