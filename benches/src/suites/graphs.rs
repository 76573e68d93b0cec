//! Task graphs against rayon's scope with counters, and a scope's tasks with results against its
//! plain spawns. Each call starts from a list of each node's inputs, so building is timed too.

use std::convert::Infallible;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use leafcutter::{Graph, Node, Scope};

use crate::harness::{Bench, Case};
use crate::kernels::{burn, mix, spot_check};

pub fn run(bench: &mut Bench) {
    bench.group("graphs");
    let mut row = |name, shape: &dyn Fn() -> Shape, steps, floor| {
        if bench.wants(name) {
            bench.run(graph_case(name, &shape(), steps).floor("rayon", floor));
        }
    };
    row("wavefront, 100 x 100 tiny tasks", &|| wavefront(100), 1, 2.0);
    row("wavefront, 500 x 500 tiny tasks", &|| wavefront(500), 1, 2.0);
    row("random graph, 10,000 tiny tasks", &|| random(10_000, 1_000), 1, 2.0);
    row("random graph, 250,000 tiny tasks", &|| random(250_000, 1_000), 1, 2.0);
    row("chain of a million tiny tasks", &|| chain(1_000_000), 1, 0.8);
    row("100,000 independent tiny tasks", &|| (0..100_000).map(|_| []).collect(), 1, 0.8);
    row("wavefront, 100 x 100 tasks of 1 µs", &|| wavefront(100), 500, 0.9);
    row("random graph, 2,000 tasks of 10 µs", &|| random(2_000, 200), 5_000, 0.9);
    row("three chains of 30 tasks of 200 µs", &|| chains(3, 30), 100_000, 0.9);

    bench.group("tasks with results");
    let case = |name, task: fn() -> u64, spawn: fn() -> u64| {
        Case::new(name).with("leafcutter", task).with("spawn", spawn).floor("spawn", 0.5)
    };
    for (name, count, steps) in [
        ("8 empty tasks, joined in order", 8, 0),
        ("1,000 empty tasks, joined in order", 1_000, 0),
        ("100,000 empty tasks, joined in order", 100_000, 0),
        ("8 tasks of 20 ns, joined in order", 8, 10),
        ("100,000 tasks of 20 ns, joined in order", 100_000, 10),
    ] {
        let tasks = Case::new(name).with("leafcutter", || flat_tasks(count, steps));
        bench.run(tasks.with("spawn", || flat_spawns(count, steps)).floor("spawn", 0.5));
    }
    bench.run(case("100,000 empty tasks, never joined", unjoined_tasks, unjoined_spawns));
    bench.run(case("fib(25), a scope for each call", || fib_by_task(25), || fib_by_spawn(25)));
    let in_one_scope = || leafcutter::scope(|s| fib_in(s, 25));
    bench.run(case("fib(25), all in one scope", in_one_scope, || fib_by_spawn(25)));
}

/// The inputs of each node, in one list.
struct Shape {
    inputs: Vec<u32>,
    starts: Vec<usize>,
}

impl Shape {
    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn inputs(&self, node: usize) -> &[u32] {
        &self.inputs[self.starts[node]..self.starts[node + 1]]
    }
}

impl<I: IntoIterator<Item = u32>> FromIterator<I> for Shape {
    fn from_iter<N: IntoIterator<Item = I>>(nodes: N) -> Shape {
        let mut shape = Shape { inputs: vec![], starts: vec![0] };
        for inputs in nodes {
            shape.inputs.extend(inputs);
            shape.starts.push(shape.inputs.len());
        }
        shape
    }
}

/// Each cell of a square needs the ones above it and to its left.
fn wavefront(side: u32) -> Shape {
    let inputs = |at: u32| {
        at.checked_sub(side).into_iter().chain((!at.is_multiple_of(side)).then(|| at - 1))
    };
    (0..side * side).map(inputs).collect()
}

/// Each node needs one to four of the `reach` nodes before it.
fn random(nodes: u32, reach: u32) -> Shape {
    let mut random = fastrand::Rng::with_seed(7);
    let mut inputs = |at: u32| {
        Vec::from_iter((0..random.u32(1..=4)).filter_map(|_| at.checked_sub(random.u32(1..=reach))))
    };
    (0..nodes).map(&mut inputs).collect()
}

fn chain(length: u32) -> Shape {
    chains(1, length)
}

fn chains(count: u32, length: u32) -> Shape {
    (0..count * length).map(|at| (!at.is_multiple_of(length)).then(|| at - 1)).collect()
}

#[inline(always)]
fn work(node: usize, inputs: impl Iterator<Item = u64>, steps: u64) -> u64 {
    burn(inputs.fold(node as u64, u64::wrapping_add), steps)
}

fn graph_case<'a>(name: &str, shape: &'a Shape, steps: u64) -> Case<'a> {
    Case::new(name)
        .with("serial", move || {
            let mut values = Vec::with_capacity(shape.len());
            for node in 0..shape.len() {
                let inputs = shape.inputs(node).iter().map(|&input| values[input as usize]);
                values.push(work(node, inputs, steps));
            }
            spot_check(&values, |&value| value)
        })
        .with("leafcutter", move || by_graph(shape, steps))
        .with("rayon", move || by_counters(shape, steps))
}

fn by_graph(shape: &Shape, steps: u64) -> u64 {
    let mut graph = Graph::<u64, Infallible>::new();
    let (mut nodes, mut inputs) = (Vec::<Node>::with_capacity(shape.len()), Vec::new());
    for node in 0..shape.len() {
        inputs.clear();
        inputs.extend(shape.inputs(node).iter().map(|&input| nodes[input as usize]));
        let task = move |inputs: &[&u64]| Ok(work(node, inputs.iter().map(|it| **it), steps));
        nodes.push(graph.add(&inputs, task));
    }
    let Ok(outputs) = graph.run();
    spot_check(outputs.iter().as_slice(), |&value| value)
}

/// What a careful user of rayon writes: flat lists of successors, and a counter for each node.
struct Counters<'a> {
    shape: &'a Shape,
    steps: u64,
    successors: Vec<u32>,
    starts: Vec<u32>,
    waiting: Vec<AtomicU32>,
    values: Vec<AtomicU64>,
}

impl Counters<'_> {
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, node: usize) {
        scope.spawn(move |scope| {
            let value = |&input: &u32| self.values[input as usize].load(Ordering::Relaxed);
            let inputs = self.shape.inputs(node).iter().map(value);
            self.values[node].store(work(node, inputs, self.steps), Ordering::Relaxed);
            for at in self.starts[node]..self.starts[node + 1] {
                let next = self.successors[at as usize] as usize;
                if self.waiting[next].fetch_sub(1, Ordering::AcqRel) == 1 {
                    self.spawn(scope, next);
                }
            }
        });
    }
}

fn by_counters(shape: &Shape, steps: u64) -> u64 {
    let nodes = 0..shape.len();
    let (mut starts, mut successors) = (vec![0; shape.len() + 1], vec![0; shape.inputs.len()]);
    shape.inputs.iter().for_each(|&input| starts[input as usize] += 1);
    nodes.clone().for_each(|node| starts[node + 1] += starts[node]);
    for node in nodes.clone() {
        for &input in shape.inputs(node) {
            starts[input as usize] -= 1;
            successors[starts[input as usize] as usize] = node as u32;
        }
    }
    let waiting =
        nodes.clone().map(|node| AtomicU32::new(shape.inputs(node).len() as u32)).collect();
    let values = nodes.clone().map(|_| AtomicU64::new(0)).collect();
    let counters = Counters { shape, steps, successors, starts, waiting, values };
    let roots = nodes.filter(|&node| shape.inputs(node).is_empty());
    rayon::scope(|scope| roots.for_each(|root| counters.spawn(scope, root)));
    spot_check(&counters.values, |value| value.load(Ordering::Relaxed))
}

fn flat_tasks(count: u64, steps: u64) -> u64 {
    leafcutter::scope(|s| {
        let tasks: Vec<_> = (0..count).map(|at| s.task(move |_| burn(at, steps))).collect();
        tasks.into_iter().map(|task| task.join()).fold(0, u64::wrapping_add)
    })
}

fn flat_spawns(count: u64, steps: u64) -> u64 {
    let mut values = vec![0; count as usize];
    leafcutter::scope(|s| {
        for (at, value) in (0..).zip(&mut values) {
            s.spawn(move |_| *value = burn(at, steps));
        }
    });
    values.into_iter().fold(0, u64::wrapping_add)
}

fn unjoined_tasks() -> u64 {
    leafcutter::scope(|s| (0..100_000).for_each(|at| _ = s.task(move |_| black_box(mix(at)))));
    0
}

fn unjoined_spawns() -> u64 {
    leafcutter::scope(|s| (0..100_000).for_each(|at| s.spawn(move |_| _ = black_box(mix(at)))));
    0
}

fn fib_by_task(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    leafcutter::scope(|s| {
        let (a, b) = (s.task(move |_| fib_by_task(n - 1)), s.task(move |_| fib_by_task(n - 2)));
        a.join() + b.join()
    })
}

fn fib_in(scope: &Scope<'_>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (scope.task(move |s| fib_in(s, n - 1)), scope.task(move |s| fib_in(s, n - 2)));
    a.join() + b.join()
}

fn fib_by_spawn(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (mut a, mut b) = (0, 0);
    leafcutter::scope(|s| {
        s.spawn(|_| a = fib_by_spawn(n - 1));
        s.spawn(|_| b = fib_by_spawn(n - 2));
    });
    a + b
}
