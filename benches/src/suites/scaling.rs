//! Calls with enough pieces for a hundred cores, which a sweep of the thread count runs by default.
//! Names give the serial time.

use std::hint::black_box;

use crate::harness::Bench;
use crate::kernels::burn;

pub const GROUP: &str = "scaling";

pub fn run(bench: &mut Bench) {
    bench.group(GROUP);
    bench.run(join_case!("fib(34)", |lib| lib::joins::fib(34)));
    bench.run(join_case!("4,096 leaves of 1 µs", |lib| lib::joins::even_tree(4096, 500)));
    bench.run(join_case!("512 leaves of 50 µs", |lib| lib::joins::even_tree(512, 25_000)));
    for (name, len) in [
        ("a loop of 10 µs", 500),
        ("a loop of 100 µs", 5_000),
        ("a loop of 1 ms", 50_000),
        ("a loop of 10 ms", 500_000),
    ] {
        bench.run(sum_case!(name, |lib| lib::sums::even(black_box(len), 20)));
    }
    bench.run(sum_case!("a tenth of a loop is heavy", |lib| {
        lib::sums::bunched(20_000, 3_000..5_000, 2_500)
    }));
    bench.run(case!("64 inner loops of 100 µs", |lib| lib::sums::nested_even(64, 5_000, 20)));
    bench.run(case!("a tree of scopes", |lib| lib::scopes::skynet(0, black_box(1_000_000))));
    bench.run(case!("12 queens", |lib| lib::scopes::queens(black_box(12), 0, 0, 0)));
    bench.run(super::streams::case("a stream of 50 µs items", 1_000, |item| burn(item, 25_000)));
}
