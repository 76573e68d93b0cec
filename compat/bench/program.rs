//! An ordinary rayon program. `NAME` times one workload; `compare OTHER [FILTER]` times all of
//! them here and in another build, in turns. `|` separates the alternatives of a filter.

#[path = "../../benches/src/programs.rs"]
mod programs;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use image::{Luma, Rgb, RgbImage};
use ndarray::{Array2, Axis, Zip};
use programs::{Call, Interface, Item, Output};
use rayon::prelude::*;

const ROUNDS: usize = 7;
const SAMPLE: Duration = Duration::from_millis(40);
/// The pause before each call of an "asleep" row, which either build's threads sleep through.
const NAP: Duration = Duration::from_millis(2);
const NAPS: usize = 41;

/// Makes its input, and returns the call to time, which returns a checksum.
type Workload = fn() -> Box<dyn FnMut() -> u64>;

const WORKLOADS: &[(&str, f64, Workload)] = &[
    ("small: sum of 1,000", 3.0, || sum(1_000)),
    ("small: join of 2 tiny halves", 3.0, || Box::new(|| fib(black_box(2)))),
    ("small: ndarray Zip, 32 x 32", 3.0, || stencil(34)),
    ("fine joins: fib(28)", 3.0, || Box::new(|| fib(black_box(28)))),
    ("nested loops: 2,000 x 100", 0.9, || nested(2_000, 100)),
    ("nested loops: 200 x 2,000", 0.9, || nested(200, 2_000)),
    ("sum of 4M", 0.9, || sum(4_000_000)),
    ("sort of 1M", 0.9, sort),
    ("ndarray Zip, 1,024 x 1,024", 0.9, || stencil(1026)),
    ("ndarray rows, 600 x 600", 0.9, rows),
    ("image: fractal, 400 x 300", 0.9, fractal),
    ("image: greyscale, 1,920 x 1,080", 0.9, greyscale),
    ("scope of 20,000 tasks", 0.9, || Box::new(flat_scope)),
    ("20,000 detached tasks", 0.9, || Box::new(|| detach().iter().sum())),
    ("20,000 detached tasks from a worker", 0.9, || {
        Box::new(|| rayon::scope(|_| detach()).iter().sum())
    }),
    ("in-place scope of 20,000 tasks", 0.9, || Box::new(in_place_scope)),
    ("2,000 times a spawn and a yield", 0.9, || Box::new(|| rayon::scope(|_| spawn_and_yield()))),
    ("FIFO scope of 20,000 tasks", 0.9, || Box::new(fifo_scope)),
    ("a loop spawns 20,000 tasks of a scope", 0.9, || Box::new(loop_in_scope)),
    ("par_bridge of 20,000", 0.9, || {
        Box::new(|| (0..20_000).par_bridge().map(|i| hash(i) >> 40).sum())
    }),
    ("4 callers: 200 sums of 10,000 each", 0.9, || Box::new(callers)),
    ("8 threads: sum of 100,000", 0.9, || in_built_pool(8, 100_000)),
    ("a loop calls a second pool 100 times", 0.9, second_pool),
    ("new pool: build and drop", 0.9, || Box::new(|| pool(0).current_num_threads() as u64)),
    ("new pool: build, sum 1,000 and drop", 0.9, || Box::new(|| in_built_pool(0, 1_000)())),
    ("new pool of 8: build, sum 100,000 and drop", 0.9, || {
        Box::new(|| in_built_pool(8, 100_000)())
    }),
    ("asleep: sum of 1,000", 0.9, || sum(1_000)),
    ("asleep: sum of 200,000", 0.9, || sum(200_000)),
    ("asleep: jwalk, 13 folders", 0.9, || walk(2)),
    ("jwalk, 13 folders", 0.9, || walk(2)),
    ("jwalk, 1,093 folders", 0.9, || walk(6)),
    ("oxipng, 96 x 96", 0.9, png),
    ("built pool: sum of 1,000", 0.9, || in_built_pool(0, 1_000)),
    ("built pool: sum of 1M", 0.9, || in_built_pool(0, 1_000_000)),
    ("broadcast", 0.9, || {
        Box::new(|| rayon::broadcast(|context| context.index() as u64).iter().sum())
    }),
];

struct ParIter;

impl Interface for ParIter {
    fn phase<R: Output>(count: usize, item: impl Item<R>) -> Vec<R> {
        (0..count).into_par_iter().map(item).collect()
    }
}

/// `WORKLOADS`, and then each whole program in both sizes.
fn workloads() -> Vec<(String, f64, impl Fn() -> Call)> {
    let mut all: Vec<(_, _, Box<dyn Fn() -> Call>)> = WORKLOADS
        .iter()
        .map(|&(name, floor, make)| (name.into(), floor, Box::new(make) as _))
        .collect();
    for (program, sizes, make) in programs::all::<ParIter>() {
        for (label, size) in sizes {
            all.push((
                format!("program: {program}, {label}"),
                0.9,
                Box::new(move || make(size)) as _,
            ));
        }
    }
    all
}

fn hash(value: u64) -> u64 {
    let value = (value ^ (value >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    value ^ (value >> 29)
}

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

fn sum(count: u64) -> Box<dyn FnMut() -> u64> {
    let values: Vec<u64> = (0..count).collect();
    Box::new(move || values.par_iter().map(|&value| hash(value) >> 40).sum())
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool")
}

fn in_built_pool(threads: usize, count: u64) -> Box<dyn FnMut() -> u64> {
    let pool = pool(threads);
    Box::new(move || {
        pool.install(|| (0..count).into_par_iter().map(|value| hash(value) >> 40).sum())
    })
}

fn nested(outer: u64, inner: u64) -> Box<dyn FnMut() -> u64> {
    let row = move |i| (0..inner).into_par_iter().map(|j| hash(i + j) >> 40).sum::<u64>();
    Box::new(move || (0..outer).into_par_iter().map(row).sum())
}

fn sort() -> Box<dyn FnMut() -> u64> {
    let keys: Vec<u64> = (0..1_000_000).map(hash).collect();
    Box::new(move || {
        let mut keys = keys.clone();
        keys.par_sort_unstable();
        keys[keys.len() / 3]
    })
}

fn grid(size: usize) -> Array2<f64> {
    Array2::from_shape_fn((size, size), |(y, x)| (hash((y * size + x) as u64) % 100) as f64)
}

fn stencil(size: usize) -> Box<dyn FnMut() -> u64> {
    let (input, mut output) = (grid(size), grid(size - 2));
    Box::new(move || {
        Zip::from(&mut output).and(input.windows((3, 3))).par_for_each(|out, around| {
            *out = around[(0, 1)] + around[(1, 0)] + around[(1, 2)] + around[(2, 1)];
        });
        output.diag().sum() as u64
    })
}

fn rows() -> Box<dyn FnMut() -> u64> {
    let input = grid(600);
    Box::new(move || input.axis_iter(Axis(0)).into_par_iter().map(|row| row.dot(&row) as u64).sum())
}

fn fractal() -> Box<dyn FnMut() -> u64> {
    let escape = |x: u32, y: u32| {
        let c = (f64::from(x) / 140.0 - 2.0, f64::from(y) / 140.0 - 1.1);
        let orbit = std::iter::successors(Some(c), |z| {
            Some((z.0 * z.0 - z.1 * z.1 + c.0, 2.0 * z.0 * z.1 + c.1))
        });
        Luma([orbit.take(100).take_while(|z| z.0 * z.0 + z.1 * z.1 < 4.0).count() as u8])
    };
    Box::new(move || {
        image::GrayImage::from_par_fn(400, 300, escape).iter().map(|&level| u64::from(level)).sum()
    })
}

fn greyscale() -> Box<dyn FnMut() -> u64> {
    let mut picture = RgbImage::from_fn(1920, 1080, |x, y| Rgb([x as u8, y as u8, (x ^ y) as u8]));
    Box::new(move || {
        picture.par_pixels_mut().for_each(|pixel| {
            pixel.0 = [(pixel.0.iter().map(|&part| u16::from(part)).sum::<u16>() / 3) as u8; 3];
        });
        picture[(700, 500)][0].into()
    })
}

fn flat_scope() -> u64 {
    let mut slots = vec![0; 20_000];
    rayon::scope(|s| {
        (0..).zip(&mut slots).for_each(|(i, slot)| s.spawn(move |_| *slot = hash(i) >> 40))
    });
    slots.iter().sum()
}

fn in_place_scope() -> u64 {
    let mut slots = vec![0; 20_000];
    rayon::in_place_scope(|s| {
        (0..).zip(&mut slots).for_each(|(i, slot)| s.spawn(move |_| *slot = hash(i) >> 40))
    });
    slots.iter().sum()
}

fn spawn_and_yield() -> u64 {
    let (sender, receiver) = mpsc::channel();
    let round = |(i, sender): (u64, mpsc::Sender<u64>)| {
        rayon::spawn(move || sender.send(hash(i) >> 40).expect("the receiver waits"));
        let poll = || (rayon::yield_local(), receiver.try_recv().ok()).1;
        std::iter::repeat_with(poll).flatten().next()
    };
    (0..).zip(std::iter::repeat_n(sender, 2_000)).filter_map(round).sum()
}

fn fifo_scope() -> u64 {
    let mut slots = vec![0; 20_000];
    rayon::scope_fifo(|s| {
        (0..).zip(&mut slots).for_each(|(i, slot)| s.spawn_fifo(move |_| *slot = hash(i) >> 40))
    });
    slots.iter().sum()
}

fn loop_in_scope() -> u64 {
    let mut slots = vec![0; 20_000];
    let each = slots.par_iter_mut().enumerate();
    rayon::scope(|s| each.for_each(|(i, slot)| s.spawn(move |_| *slot = hash(i as u64) >> 40)));
    slots.iter().sum()
}

fn detach() -> mpsc::Receiver<u64> {
    let (sender, receiver) = mpsc::channel();
    for (i, sender) in (0..).zip(std::iter::repeat_n(sender, 20_000)) {
        rayon::spawn(move || sender.send(hash(i) >> 40).expect("the receiver waits"));
    }
    receiver
}

fn callers() -> u64 {
    let caller = || std::iter::repeat_with(sum(10_000)).take(200).sum::<u64>();
    thread::scope(|threads| {
        let callers = [(); 4].map(|()| threads.spawn(caller));
        callers.into_iter().map(|caller| caller.join().expect("a sum")).sum()
    })
}

fn second_pool() -> Box<dyn FnMut() -> u64> {
    let second = pool(0);
    Box::new(move || (0..100).into_par_iter().map(|_| second.install(|| fib(black_box(12)))).sum())
}

/// Walks a tree in which each folder has three files and, down to `depth`, three folders.
fn walk(depth: u32) -> Box<dyn FnMut() -> u64> {
    fn plant(folder: &Path, depth: u32) {
        fs::create_dir_all(folder).expect("a folder");
        for name in ["a", "b", "c"] {
            fs::write(folder.join(name).with_extension("txt"), name).expect("a file");
            if depth > 0 {
                plant(&folder.join(name), depth - 1);
            }
        }
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("target/tree-{depth}"));
    if !root.join("c.txt").exists() {
        plant(&root, depth);
    }
    let depth_of = |entry: jwalk::Result<jwalk::DirEntry<_>>| entry.expect("an entry").depth as u64;
    Box::new(move || jwalk::WalkDir::new(&root).into_iter().map(depth_of).sum())
}

fn png() -> Box<dyn FnMut() -> u64> {
    let pixel = |x: u32, y: u32| Rgb([x as u8, (x * y / 16) as u8, hash((x + y).into()) as u8]);
    let pixels = RgbImage::from_fn(96, 96, pixel).into_raw();
    let rgb = oxipng::ColorType::RGB { transparent_color: None };
    let raw =
        oxipng::RawImage::new(96, 96, rgb, oxipng::BitDepth::Eight, pixels).expect("an image");
    Box::new(move || raw.create_optimized_png(&Default::default()).expect("a PNG").len() as u64)
}

/// Prints the checksum and the median microseconds of a call that finds the pool asleep.
fn time_asleep(mut call: Call) {
    let checksum = call();
    let sample = |_| {
        thread::sleep(NAP);
        let began = Instant::now();
        assert_eq!(call(), checksum);
        began.elapsed().as_secs_f64() * 1e6
    };
    println!("{checksum} {}", median((0..NAPS).map(sample).collect()));
}

/// Prints the checksum and the microseconds of one call.
fn time(mut call: Call) {
    let checksum = call();
    // Lets a new pool finish starting.
    thread::sleep(Duration::from_millis(30));
    let (began, mut calls) = (Instant::now(), 0);
    while began.elapsed() < SAMPLE {
        // In growing strides, to keep the clock out of the figure.
        let stride = 1 + calls / 8;
        (0..stride).for_each(|_| assert_eq!(call(), checksum));
        calls += stride;
    }
    println!("{checksum} {}", began.elapsed().as_secs_f64() * 1e6 / f64::from(calls));
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(stock: &Path, patched: &Path, filter: &str) {
    println!("| workload | stock µs | patched µs | ratio | floor |\n|---|--:|--:|--:|---|");
    for (name, floor, _) in workloads()
        .iter()
        .filter(|workload| filter.split('|').any(|part| workload.0.contains(part)))
    {
        let run = |program| {
            let output = Command::new(program).arg(name).output().expect("the program runs");
            let text = String::from_utf8_lossy(&output.stdout);
            let (checksum, micros) = text.trim().split_once(' ').expect("a checksum and a time");
            (checksum.to_string(), micros.parse::<f64>().expect("a time"))
        };
        let rounds: Vec<_> = (0..ROUNDS).map(|_| [stock, patched].map(run)).collect();
        assert!(rounds.iter().all(|[a, b]| a.0 == b.0), "{name}: the answers differ");
        let [before, after] =
            [0, 1].map(|build| median(rounds.iter().map(|round| round[build].1).collect()));
        let ratio = median(rounds.iter().map(|[a, b]| a.1 / b.1).collect());
        let verdict = if ratio < *floor { " **missed**" } else { "" };
        println!("| {name} | {before:.2} | {after:.2} | {ratio:.2}x | {floor}x{verdict} |");
    }
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    match &arguments[..] {
        [stock, verb, patched, filter @ ..] if verb == "compare" => {
            compare(stock.as_ref(), patched.as_ref(), filter.first().map_or("", String::as_str));
        }
        [_, name] => {
            let workload = workloads().into_iter().find(|workload| workload.0 == *name);
            let call = workload.expect("a workload's name").2();
            if name.starts_with("asleep") { time_asleep(call) } else { time(call) }
        }
        _ => eprintln!("usage: NAME, or: compare OTHER_BUILD [FILTER]"),
    }
}
