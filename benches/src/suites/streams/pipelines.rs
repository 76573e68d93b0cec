//! Streams of several stages, against the same pipeline wired by hand with channels.

use std::collections::HashMap;
use std::{iter, thread};

use crossbeam_channel::{Receiver, Sender, bounded};
use rayon::iter::{ParallelBridge, ParallelIterator};

use crate::harness::{Bench, Case};
use crate::kernels::{burn, mix};

/// The share that a stream must reach of the speed that the cores and its serial stages allow.
const EFFICIENCY: f64 = 0.9;
/// Places in each of the rivals' channels, for each thread.
const CAPACITY: usize = 16;

/// An item with its position in the source.
type Numbered = (u64, u64);

/// The steps of `burn` in a parallel stage, a serial one, a parallel one and the sink.
#[derive(Clone, Copy)]
struct Pipeline {
    items: u64,
    steps: [u64; 4],
}

impl Pipeline {
    /// Like a file's lines, it does not know its length.
    fn source(self) -> impl Iterator<Item = u64> + Send {
        let mut items = 0..self.items;
        iter::from_fn(move || items.next())
    }

    fn parallel(self, stage: usize) -> impl Fn(u64) -> u64 + Sync {
        move |item| burn(item, self.steps[stage])
    }

    /// Each result depends on all earlier items, and on their order.
    fn in_order(self, stage: usize) -> impl FnMut(u64) -> u64 + Send {
        let mut state = 0;
        move |item| {
            state = burn(mix(state) ^ item, self.steps[stage]);
            state
        }
    }

    fn serially(self) -> u64 {
        let items = self.source().map(self.parallel(0)).map(self.in_order(1));
        items.map(self.parallel(2)).map(self.in_order(3)).fold(0, |_, last| last)
    }

    fn by_stream(self) -> u64 {
        let (mut sink, mut last) = (self.in_order(3), 0);
        let items = leafcutter::stream(self.source()).map(self.parallel(0));
        items.serial(self.in_order(1)).map(self.parallel(2)).for_each(|item| last = sink(item));
        last
    }

    /// `spread` runs the parallel stage with this number, until its input ends.
    fn by_channels(
        self,
        spread: impl Fn(usize, Receiver<Numbered>, &Sender<Numbered>) + Sync,
    ) -> u64 {
        let capacity = CAPACITY * leafcutter::current_num_threads();
        let [first, second, third, last] = [(); 4].map(|()| bounded(capacity));
        let spread = &spread;
        thread::scope(|threads| {
            threads.spawn(move || send_all(self.source(), &{ first.0 }));
            threads.spawn(move || spread(0, first.1, &{ second.0 }));
            threads.spawn(move || send_all(sorted(second.1).map(self.in_order(1)), &{ third.0 }));
            threads.spawn(move || spread(2, third.1, &{ last.0 }));
            sorted(last.1).map(self.in_order(3)).fold(0, |_, last| last)
        })
    }

    fn pass_on(self, stage: usize, (at, item): Numbered, output: &Sender<Numbered>) {
        output.send((at, self.parallel(stage)(item))).expect("the next stage waits");
    }

    /// The most by which `threads` can beat one.
    fn best_speedup(self, threads: usize) -> f64 {
        let slowest_serial = self.steps[1].max(self.steps[3]);
        (self.steps.iter().sum::<u64>() as f64 / slowest_serial as f64).min(threads as f64)
    }
}

fn send_all(items: impl Iterator<Item = u64>, output: &Sender<Numbered>) {
    (0..).zip(items).for_each(|item| output.send(item).expect("the next stage waits"));
}

fn sorted(input: Receiver<Numbered>) -> impl Iterator<Item = u64> {
    let mut early = HashMap::new();
    (0..).map_while(move |next| {
        while !early.contains_key(&next) {
            early.extend([input.recv().ok()?]);
        }
        early.remove(&next)
    })
}

pub fn run(bench: &mut Bench) {
    bench.group("pipelines");
    let rows = [
        ("2,000 items of 10 µs, a light serial stage", 2_000, [2_250, 500, 2_250, 0]),
        ("2,000 items of 10 µs, half of it serial", 2_000, [1_250, 2_500, 1_250, 0]),
        ("2,000 items of 10 µs, mostly serial", 2_000, [500, 4_000, 500, 0]),
        ("2,000 items of 10 µs, mostly in the sink", 2_000, [500, 500, 500, 3_500]),
        ("400 items of 100 µs, in four equal stages", 400, [12_500; 4]),
        ("400 items of 100 µs, mostly serial", 400, [7_500, 35_000, 7_500, 0]),
        ("60 items of 1 ms, half of it serial", 60, [125_000, 250_000, 125_000, 0]),
        ("60 items of 1 ms, half of it in the sink", 60, [125_000, 0, 125_000, 250_000]),
    ];
    let threads = leafcutter::current_num_threads();
    for (name, items, steps) in rows {
        if !bench.wants(name) {
            continue;
        }
        let line = Pipeline { items, steps };
        // A pool for each stage, as the threads of one would all block on the same channel.
        let pool = || rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool");
        let pools = [pool(), pool()];
        let on_rayon = |stage: usize, input: Receiver<_>, output: &Sender<_>| {
            let items = input.into_iter().par_bridge();
            pools[stage / 2].install(|| items.for_each(|item| line.pass_on(stage, item, output)));
        };
        let on_threads = |stage, input: Receiver<_>, output: &Sender<_>| {
            let work = || input.iter().for_each(|item| line.pass_on(stage, item, output));
            thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        };
        let case = Case::new(name)
            .with("serial", || line.serially())
            .with("leafcutter", || line.by_stream())
            .with("rayon", || line.by_channels(on_rayon))
            .with("threads", || line.by_channels(on_threads));
        bench.run(
            case.floor("serial", (100.0 * EFFICIENCY * line.best_speedup(threads)).round() / 100.0),
        );
    }
}
