//! Owned tasks from outside the pool.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{Bench, Case};
use crate::kernels::burn;

type Boxed = Box<dyn FnOnce() + Send>;

/// Workers on a bounded crossbeam channel, as long as leafcutter's default queue.
struct ChannelPool(crossbeam_channel::Sender<Boxed>);

impl ChannelPool {
    fn new(threads: usize) -> ChannelPool {
        let (sender, receiver) = crossbeam_channel::bounded::<Boxed>(1024 * threads);
        for receiver in vec![receiver; threads] {
            thread::spawn(move || receiver.into_iter().for_each(|task| task()));
        }
        ChannelPool(sender)
    }
}

trait Submit: Sync {
    fn fire(&self, task: impl FnOnce() + Send + 'static);

    /// Runs a task and waits for its value, in the library's usual way.
    fn round_trip(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.fire(move || sender.send(task()).expect("the receiver waits"));
        receiver.recv().expect("the task runs")
    }
}

impl Submit for leafcutter::Pool {
    fn fire(&self, task: impl FnOnce() + Send + 'static) {
        self.submit(task).expect("the pool accepts");
    }

    fn round_trip(&self, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.submit(task).expect("the pool accepts").join().expect("the task runs")
    }
}

impl Submit for rayon::ThreadPool {
    fn fire(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Submit for threadpool::ThreadPool {
    fn fire(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Submit for ChannelPool {
    fn fire(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).expect("the workers live");
    }
}

/// Tallies finished tasks on one cache line for each thread, so that it weighs on no library.
#[repr(align(128))]
struct Tally(AtomicU64);

static TALLIES: [Tally; 256] = [const { Tally(AtomicU64::new(0)) }; 256];

fn tally(amount: u64) {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static MINE: usize = THREADS.fetch_add(1, Relaxed) as usize % TALLIES.len());
    TALLIES[MINE.with(|mine| *mine)].0.fetch_add(amount, Relaxed);
}

/// Submits `tasks` from several threads, and waits until all have run.
fn flood(pool: &impl Submit, submitters: u64, tasks: u64, steps: u64) -> u64 {
    let submit = || {
        for seed in 0..tasks / submitters {
            pool.fire(move || tally(1 + u64::from(burn(seed, steps) == u64::MAX)));
        }
    };
    thread::scope(|threads| {
        (1..submitters).for_each(|_| _ = threads.spawn(submit));
        submit();
    });
    let mut done = 0;
    while done < tasks {
        pool.round_trip(|| 0);
        done += TALLIES.iter().map(|tally| tally.0.swap(0, Relaxed)).sum::<u64>();
    }
    done
}

/// The median and 99th percentile of the seconds from submit to result.
fn latencies(pool: &impl Submit, pause: Duration, load: bool) -> [f64; 2] {
    let stop = AtomicBool::new(false);
    let mut times = thread::scope(|threads| {
        // Keeps two 20 µs tasks in flight for each thread, from a submitter that mostly sleeps.
        let loader = || {
            let (done, finished) = mpsc::channel();
            (0..2 * leafcutter::current_num_threads()).for_each(|_| _ = done.send(0));
            while finished.recv().is_ok() && !stop.load(Relaxed) {
                let done = done.clone();
                pool.fire(move || _ = done.send(burn(1, 10_000)));
            }
        };
        load.then(|| threads.spawn(loader));
        let time = |seed| {
            thread::sleep(pause);
            let began = Instant::now();
            assert_eq!(pool.round_trip(move || seed), seed);
            began.elapsed().as_secs_f64()
        };
        let times: Vec<f64> = (0..300).map(time).collect();
        stop.store(true, Relaxed);
        times
    });
    times.sort_by(f64::total_cmp);
    [50, 99].map(|percent| times[times.len() * percent / 100 - 1])
}

/// Has so many threads inside a call at once, and lets them go.
fn pass_crowd(pool: &leafcutter::Pool, callers: usize) {
    let all = Barrier::new(callers);
    thread::scope(|threads| {
        (0..callers).for_each(|_| _ = threads.spawn(|| pool.join(|| all.wait(), || ())));
    });
}

/// Threads that compete for the CPUs until this is dropped.
struct Busy(Arc<AtomicBool>, Vec<thread::JoinHandle<()>>);

impl Busy {
    fn start(threads: usize) -> Box<Busy> {
        let stop = Arc::new(AtomicBool::new(false));
        let start = |stop: Arc<AtomicBool>| {
            thread::spawn(move || {
                while !stop.load(Relaxed) {
                    std::hint::black_box(burn(1, 500));
                }
            })
        };
        Box::new(Busy(Arc::clone(&stop), vec![stop; threads].into_iter().map(start).collect()))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        self.1.drain(..).for_each(|thread| thread.join().expect("a busy thread ends"));
    }
}

/// A loop of about 120 µs.
macro_rules! short_loop {
    ($library:ident) => {
        || {
            use $library::prelude::*;
            (0..64u64).into_par_iter().map(|seed| burn(seed, 1000) % 1000).sum::<u64>()
        }
    };
}

/// Long enough to span several of the OS's time slices.
fn hundred(call: impl Fn() -> u64) -> u64 {
    (0..100).map(|_| call()).sum()
}

fn in_a_crowd(bench: &mut Bench, threads: usize) {
    let ((ours, rayon), channel) = (super::pools(threads), ChannelPool::new(threads));
    bench.group("submit in a crowd");
    bench.run(
        Case::new("100,000 tasks of 1 µs from 400 submitters")
            .with("leafcutter", || flood(&ours, 400, 100_000, 500))
            .with("channel", || flood(&channel, 400, 100_000, 500))
            .floor("channel", 0.9),
    );
    let beside_busy_threads = |name| {
        Case::new(name)
            .with("rayon", || hundred(|| rayon.install(short_loop!(rayon))))
            .surrounded_by(move |_| Busy::start(threads))
            .floor("rayon", 0.9)
    };
    bench.run(
        beside_busy_threads("100 loops of 120 µs by run, on a busy machine")
            .with("leafcutter", || hundred(|| ours.run(short_loop!(leafcutter)))),
    );
    bench.run(
        beside_busy_threads("100 loops of 120 µs by submit, on a busy machine")
            .with("leafcutter", || hundred(|| ours.round_trip(short_loop!(leafcutter)))),
    );
    let name = "a round trip after 2,000 callers have left";
    if bench.wants(name) {
        pass_crowd(&ours, 2000);
        let case = Case::new(name).with("leafcutter", || ours.round_trip(|| 7));
        bench.run(case.with("rayon", || rayon.round_trip(|| 7)).floor("rayon", 0.9));
    }
}

pub fn run(bench: &mut Bench) {
    let threads = leafcutter::current_num_threads();
    let (ours, rayon) = super::pools(threads);
    let (threadpool, channel) = (threadpool::ThreadPool::new(threads), ChannelPool::new(threads));

    bench.group("submit");
    for (name, submitters, tasks, steps, floor) in [
        ("200,000 tiny tasks", 1, 200_000, 0, Some(3.0)),
        ("the same from 8 submitters", 8, 200_000, 0, None),
        ("100,000 tasks of 100 ns", 1, 100_000, 50, None),
        ("100,000 tasks of 300 ns", 1, 100_000, 150, None),
        ("40,000 tasks of 1 µs", 1, 40_000, 500, None),
        ("10,000 tasks of 4 µs", 1, 10_000, 2_000, None),
        ("1,000 tasks of 40 µs", 1, 1_000, 20_000, None),
    ] {
        let case = Case::new(name)
            .with("leafcutter", || flood(&ours, submitters, tasks, steps))
            .with("rayon", || flood(&rayon, submitters, tasks, steps))
            .with("threadpool", || flood(&threadpool, submitters, tasks, steps))
            .with("channel", || flood(&channel, submitters, tasks, steps));
        bench.run(floor.into_iter().fold(case, |case, floor| case.floor("rayon", floor)));
    }

    in_a_crowd(bench, threads);

    bench.group("submit latency");
    for (name, pause, load) in [("sleeping pool", 400, false), ("busy pool", 50, true)] {
        if !bench.wants(name) {
            continue;
        }
        let pause = Duration::from_micros(pause);
        let round = |_| {
            [
                latencies(&ours, pause, load),
                latencies(&rayon, pause, load),
                latencies(&threadpool, pause, load),
                latencies(&channel, pause, load),
            ]
        };
        let rounds: Vec<_> = (0..bench.rounds()).map(round).collect();
        for (at, quantile) in ["p50", "p99"].into_iter().enumerate() {
            let libraries =
                ["leafcutter", "rayon", "threadpool", "channel"].into_iter().enumerate();
            let column =
                |library: usize| rounds.iter().map(|round| [round[library][at], 0.0]).collect();
            let samples: Vec<_> =
                libraries.map(|(library, name)| (name, column(library))).collect();
            bench.report(&Case::new(format!("{name}, {quantile}")), &samples);
        }
    }
}
