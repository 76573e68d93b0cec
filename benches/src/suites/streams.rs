//! Ordered streams against rayon's `par_bridge`, which keeps no order and has no window.

mod pipelines;

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::harness::{Bench, Case};
use crate::kernels::{burn, mix};

pub fn run(bench: &mut Bench) {
    bench.group("streams");
    let even = |steps| move |item| burn(item, steps);
    bench.run(case("200,000 items of 50 ns", 200_000, even(25)));
    bench.run(case("20,000 items of 500 ns", 20_000, even(250)));
    bench.run(case("4,000 items of 5 µs", 4_000, even(2_500)));
    bench.run(case("400 items of 50 µs", 400, even(25_000)));
    bench.run(case("40 items of 1 ms", 40, even(500_000)));
    let uneven = |item| burn(item, burn(item, 2) % 500_000);
    bench.run(case("80 items of 0 to 1 ms", 80, uneven));
    bench.run(text_case("20,000 strings that the sink drops", 20_000, 12));
    bench.run(text_case("2,000 long strings that the sink drops", 2_000, 400));
    bench.run(trickle_case());
    pipelines::run(bench);
}

/// The CPU time includes the sender's, which is the same for all.
fn trickle_case<'a>() -> Case<'a> {
    fn trickle(consume: impl Fn(mpsc::IntoIter<u64>) -> u64) -> u64 {
        let (sender, receiver) = mpsc::channel();
        let send = move |item| {
            thread::sleep(Duration::from_micros(300));
            sender.send(item).expect("the receiver waits");
        };
        thread::scope(|threads| {
            threads.spawn(|| (0..200).for_each(send));
            consume(receiver.into_iter())
        })
    }
    let add_up = |stream| sum_by_stream(stream, mix);
    let by_bridge =
        |items: mpsc::IntoIter<_>| items.par_bridge().map(mix).reduce(|| 0, u64::wrapping_add);
    Case::new("CPU time for a trivial item every 300 µs")
        .with("serial", || trickle(|items| items.map(mix).fold(0, u64::wrapping_add)))
        .with("leafcutter", move || trickle(|items| add_up(leafcutter::stream(items))))
        .with("rayon", move || trickle(by_bridge))
        .with("live", move || trickle(|items| add_up(leafcutter::stream(items).live())))
        .by_cpu_time()
}

/// Each result grows on one thread, and in a stream is freed on another.
fn text_case<'a>(name: &str, items: u64, words: u64) -> Case<'a> {
    let line = move |item| {
        (0..words).fold(String::new(), |line, word| line + &mix(item + word).to_string())
    };
    let length = |line: String| line.len() as u64;
    Case::new(name)
        .with("serial", move || (0..items).map(line).map(length).sum())
        .with("leafcutter", move || {
            let mut sum = 0;
            leafcutter::stream(0..items).map(line).for_each(|line| sum += length(line));
            sum
        })
        .with("rayon", move || (0..items).par_bridge().map(line).map(length).sum())
}

pub fn case<'a>(
    name: &str,
    items: u64,
    f: impl Fn(u64) -> u64 + Copy + Send + Sync + 'a,
) -> Case<'a> {
    let source = move || (0..items).map(black_box);
    let add_up = move |stream| sum_by_stream(stream, f);
    Case::new(name)
        .with("serial", move || source().map(f).fold(0, u64::wrapping_add))
        .with("leafcutter", move || add_up(leafcutter::stream(source())))
        .with("rayon", move || source().par_bridge().map(f).reduce(|| 0, u64::wrapping_add))
        .with("unordered", move || add_up(leafcutter::stream(source()).unordered()))
        .with("live", move || add_up(leafcutter::stream(source()).live()))
}

fn sum_by_stream(
    stream: leafcutter::Stream<impl Iterator<Item = u64>>,
    f: impl Fn(u64) -> u64 + Sync,
) -> u64 {
    let mut sum = 0u64;
    stream.map(f).for_each(|result| sum = sum.wrapping_add(result));
    sum
}
