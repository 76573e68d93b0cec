//! Everyday shapes of loops, joins and scopes, and pools that are wider than the machine.

use std::collections::HashMap;
use std::convert::Infallible;
use std::thread;
use std::time::Duration;

use leafcutter::Group;

use crate::harness::{Bench, Case};
use crate::kernels::{mix, random_keys};

/// A case that runs `$call` with each library's pool installed, so rayon's caller is a worker.
macro_rules! case_inside {
    ($pools:expr, $name:expr, |$lib:ident| $call:expr) => {
        case!($name, [serial], |$lib| $call)
            .with("leafcutter", || {
                use crate::libraries::leafcutter as $lib;
                $pools.0.install(|| $call)
            })
            .with("rayon", || {
                use crate::libraries::rayon as $lib;
                $pools.1.install(|| $call)
            })
    };
}

pub fn run(bench: &mut Bench) {
    everyday(bench);
    wide(bench);
}

fn everyday(bench: &mut Bench) {
    bench.group("idioms");
    let keys = random_keys(500_000);
    let words: Vec<_> = keys.iter().map(|key| format!("w{}", key % 5000)).collect();
    bench.run(word_count(&words));
    let bytes: Vec<_> = keys.iter().map(|&key| key as u8).collect();
    bench.run(case!("collect 500,000 letters", |lib| lib::idioms::letters(&bytes)));
    bench.run(case!("collect a table of 250 x 250", |lib| lib::idioms::table(250)));
    bench.run(case!("one heavy inner loop of 5", |lib| lib::idioms::one_heavy_inner_loop(10_000)));
    bench.run(case!("a body beside its task, 8 µs", |lib| lib::idioms::body_beside_its_task(
        4_000
    )));
    bench.run(case!("a chain of 10 µs tasks", |lib| lib::idioms::chain(200, 5_000)));
    let pools = super::pools(leafcutter::current_num_threads());
    for micros in [4, 10, 40] {
        let name = format!("halves of {micros} µs between serial steps");
        bench.run(case_inside!(pools, name, |lib| lib::idioms::joins_between_serial_steps(
            500 * micros
        )));
    }
    let crowded = super::pools(4 * leafcutter::current_num_threads());
    let name = "short loops on 4 threads a CPU";
    let loops = |even: fn(usize, u64) -> u64| (0..8).map(|_| even(250, 1_000)).sum();
    bench.run(case_inside!(crowded, name, |lib| loops(lib::sums::even)));
}

fn word_count(words: &[String]) -> Case<'_> {
    type Counts<'a> = HashMap<&'a str, u64>;
    fn add<'a>(mut counts: Counts<'a>, (word, count): (&'a str, u64)) -> Counts<'a> {
        *counts.entry(word).or_default() += count;
        counts
    }
    macro_rules! by_fold {
        ($library:ident) => {{
            use $library::prelude::*;
            let parts = words.par_iter().map(|word| (&**word, 1)).fold(Counts::new, add);
            parts.reduce(Counts::new, |left, right| right.into_iter().fold(left, add))["w7"]
        }};
    }
    Case::new("count 500,000 words by fold")
        .with("serial", || words.iter().map(|word| (&**word, 1)).fold(Counts::new(), add)["w7"])
        .with("leafcutter", || by_fold!(leafcutter))
        .with("rayon", || by_fold!(rayon))
        .floor("rayon", 1.3)
}

/// Sleeping tasks stand for those of a machine with that many cores. The rival is rayon's scope.
fn wide(bench: &mut Bench) {
    const TASKS: u64 = 1_000;
    bench.group("wide flows");
    let (ours, theirs) = super::pools(16);
    let nap = |task| thread::sleep(Duration::from_micros(mix(task) % 300));
    let by_group = || {
        let spawn_all = |group: &leafcutter::Spawner<'_, '_, Infallible>| {
            for task in 0..TASKS {
                group.spawn(move || {
                    nap(task);
                    Ok(())
                });
            }
        };
        let Ok(()) = Group::new().run(spawn_all);
    };
    let by_stream = || leafcutter::stream(0..TASKS).unordered().map(nap).for_each(drop);
    let flows: [(_, &dyn Fn()); 2] = [("group", &by_group), ("unordered stream", &by_stream)];
    for (name, flow) in flows {
        let case = Case::new(format!("16 threads, uneven short sleeps, {name}"))
            .with("leafcutter", || {
                ours.install(flow);
                TASKS
            })
            .with("rayon", || {
                theirs.scope(|s| (0..TASKS).for_each(|task| s.spawn(move |_| nap(task))));
                TASKS
            });
        bench.run(case);
    }
}
