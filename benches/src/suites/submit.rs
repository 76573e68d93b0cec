//! Owned tasks from outside the pool.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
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
