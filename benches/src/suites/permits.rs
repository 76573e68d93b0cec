//! Work beside a thread that sleeps in a wait, blocks, or runs something less urgent.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use leafcutter::{Pool, Priority};

use super::pools;
use crate::harness::{Bench, Case};
use crate::kernels::{burn, mix};

const MILLISECOND: Duration = Duration::from_millis(1);

pub fn run(bench: &mut Bench) {
    sleeping_waiters(bench);
    blocking(bench);
    priority(bench);
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn quantile(mut times: Vec<f64>, percent: usize) -> f64 {
    times.sort_by(f64::total_cmp);
    times[(times.len() * percent).div_ceil(100) - 1]
}

/// A row whose entrants time themselves, in turns, and give seconds.
fn report(bench: &mut Bench, case: Case, entrants: &[(&'static str, &dyn Fn() -> f64)]) {
    let mut samples: Vec<_> = entrants.iter().map(|entrant| (entrant.0, vec![])).collect();
    // These rounds take up to seconds.
    for _ in 0..bench.rounds().div_ceil(3) {
        for (samples, (_, time)) in samples.iter_mut().zip(entrants) {
            samples.1.push([time(), 0.0]);
        }
    }
    bench.report(&case, &samples);
}

/// Times `$work` while one worker of `$pool` sleeps in a join, whose stolen half blocks another.
macro_rules! beside_a_waiter {
    ($library:ident, $pool:expr, $work:expr) => {{
        let (stolen, release) = (Arc::new(Barrier::new(3)), Arc::new(Barrier::new(2)));
        let (is_stolen, is_released) = (Arc::clone(&stolen), Arc::clone(&release));
        $pool.spawn(move || {
            $library::join(|| is_stolen.wait(), || (is_stolen.wait(), is_released.wait()));
        });
        stolen.wait();
        thread::sleep(MILLISECOND);
        let time = $work;
        release.wait();
        time
    }};
}

/// The median time for which a stolen half waits on a channel for a task that it has spawned.
macro_rules! half_awaits_a_task {
    ($library:ident, $enter:expr) => {{
        let once = |_| {
            thread::sleep(MILLISECOND);
            let stolen = Barrier::new(2);
            let half = || {
                let (sender, receiver) = mpsc::channel();
                stolen.wait();
                seconds(|| {
                    $library::spawn(move || sender.send(()).expect("the half waits"));
                    receiver.recv().expect("the task runs");
                })
            };
            $enter(|| $library::join(|| stolen.wait(), half).1)
        };
        quantile((0..100).map(once).collect(), 50)
    }};
}

/// The time that `tasks` sleeps of `each` take, through `spawn`.
fn sleeps(tasks: usize, each: Duration, spawn: &dyn Fn(Box<dyn FnOnce() + Send>)) -> f64 {
    let (sender, receiver) = mpsc::channel();
    seconds(|| {
        for sender in vec![sender; tasks] {
            spawn(Box::new(move || _ = (thread::sleep(each), sender.send(()))));
        }
        assert_eq!(receiver.iter().take(tasks).count(), tasks);
    })
}

/// rayon's waiter runs the other work itself. Here it goes to a spare.
fn sleeping_waiters(bench: &mut Bench) {
    bench.group("sleeping waiters");
    let (ours, theirs) = pools(2);
    for (name, tasks, each, calls) in [
        ("a tiny task beside a waiter", 1, Duration::ZERO, 100),
        ("20 tasks of 5 ms beside a waiter", 20, 5 * MILLISECOND, 1),
    ] {
        if !bench.wants(name) {
            continue;
        }
        let median = |time: &dyn Fn() -> f64| quantile((0..calls).map(|_| time()).collect(), 50);
        let submit = |task| _ = ours.submit(task).expect("the pool accepts");
        let on_ours = || beside_a_waiter!(leafcutter, ours, sleeps(tasks, each, &submit));
        let on_theirs =
            || beside_a_waiter!(rayon, theirs, sleeps(tasks, each, &|task| theirs.spawn(task)));
        report(
            bench,
            Case::new(name),
            &[("leafcutter", &|| median(&on_ours)), ("rayon", &|| median(&on_theirs))],
        );
    }
    let name = "a stolen half awaits a detached task";
    if bench.wants(name) {
        let on_ours = || half_awaits_a_task!(leafcutter, |call| ours.run(call));
        let on_theirs = || half_awaits_a_task!(rayon, |call| theirs.install(call));
        // Far below any timer's period. rayon's waiter is still spinning, and needs no wake-up.
        let case = Case::new(name).limit(MILLISECOND / 4);
        report(bench, case, &[("leafcutter", &on_ours), ("rayon", &on_theirs)]);
    }
}

fn blocking(bench: &mut Bench) {
    bench.group("blocking");
    let name = "32 items that block for 100 ms on 2 threads";
    if bench.wants(name) {
        let nap = || thread::sleep(100 * MILLISECOND);
        // In new pools, so that the time to start the spares counts.
        let on_ours = || {
            use leafcutter::prelude::*;
            let (pool, item) = (pools(2).0, |_| leafcutter::blocking(nap));
            seconds(|| pool.install(|| (0..32).into_par_iter().for_each(item)))
        };
        let on_theirs = || {
            use rayon::prelude::*;
            let pool = pools(2).1;
            seconds(|| pool.install(|| (0..32).into_par_iter().for_each(|_| nap())))
        };
        let case = Case::new(name).limit(300 * MILLISECOND);
        report(bench, case, &[("leafcutter", &on_ours), ("rayon", &on_theirs)]);
    }

    const SECTIONS: u32 = 200_000;
    let pool = pools(leafcutter::current_num_threads()).0;
    let each = || {
        let all = || (0..SECTIONS).for_each(|at| _ = leafcutter::blocking(|| black_box(at)));
        seconds(all) / f64::from(SECTIONS)
    };
    let sides: [(_, &dyn Fn() -> f64); 2] = [
        ("an empty section on a worker", &|| pool.run(each)),
        ("an empty section on a caller", &|| pool.join(each, || ()).0),
    ];
    for (name, time) in sides {
        if bench.wants(name) {
            report(
                bench,
                Case::new(name).limit(Duration::from_nanos(200)),
                &[("leafcutter", time)],
            );
        }
    }
}

/// A `Low` task that keeps a pool busy until it is dropped.
struct Batch {
    shared: Arc<Progress>,
    task: Option<leafcutter::Task<()>>,
}

#[derive(Default)]
struct Progress {
    items: AtomicU64,
    is_stopped: AtomicBool,
}

/// One long parallel call, given an item of half a millisecond.
type Shape = fn(&(dyn Fn() + Sync));

impl Batch {
    fn start(pool: &Pool, priority: Priority, shape: Shape, steps: u64) -> Batch {
        let shared = Arc::<Progress>::default();
        let progress = Arc::clone(&shared);
        let task = pool.task().priority(priority).submit(move || {
            let is_wanted = || !progress.is_stopped.load(Relaxed);
            let item = || {
                _ = is_wanted()
                    .then(|| black_box(burn(progress.items.fetch_add(1, Relaxed), steps)))
            };
            while is_wanted() {
                shape(&item);
            }
        });
        thread::sleep(20 * MILLISECOND);
        Batch { shared, task: Some(task.expect("the pool accepts")) }
    }

    /// The seconds for each item while `meanwhile` runs.
    fn pace(&self, meanwhile: impl FnOnce()) -> f64 {
        let before = self.shared.items.load(Relaxed);
        seconds(meanwhile) / (self.shared.items.load(Relaxed) - before) as f64
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Relaxed);
        self.task.take().expect("one drop").join().expect("the batch runs");
    }
}

/// Sends 100 `High` requests a second, for two seconds. Gives their times from submit to end.
fn requests(pool: &Pool, steps: u64) -> Vec<f64> {
    let began = Instant::now();
    let request = |number: u32| {
        thread::sleep(
            (began + 10 * number * MILLISECOND).saturating_duration_since(Instant::now()),
        );
        let sent = Instant::now();
        let serve = move || (black_box(burn(1, steps)), sent.elapsed().as_secs_f64()).1;
        pool.task().priority(Priority::High).submit(serve).expect("the pool accepts")
    };
    // Joined only afterwards, so that a late answer delays no request.
    let tasks: Vec<_> = (0..200).map(request).collect();
    tasks.into_iter().map(|task| task.join().expect("the request runs")).collect()
}

/// rayon has no priorities.
fn priority(bench: &mut Bench) {
    use leafcutter::prelude::*;
    fn tree(levels: u32, leaf: &(dyn Fn() + Sync)) {
        match levels.checked_sub(1) {
            Some(below) => _ = leafcutter::join(|| tree(below, leaf), || tree(below, leaf)),
            None => leaf(),
        }
    }
    let long_loop: Shape = |item| (0..1 << 20).into_par_iter().for_each(|_| item());
    let long_tree: Shape = |item| tree(20, item);
    let long_sort: Shape = |_| {
        (0..4_000_000u64).into_par_iter().map(mix).collect::<Vec<_>>().par_sort_unstable();
    };
    let long_merge_sort: Shape = |_| {
        (0..4_000_000u64).into_par_iter().map(mix).collect::<Vec<_>>().par_sort();
    };

    bench.group("priority");
    let pool = pools(leafcutter::current_num_threads()).0;
    let step =
        quantile((0..9).map(|_| seconds(|| _ = black_box(burn(1, 100_000))) / 1e5).collect(), 50);
    let steps = (500e-6 / step) as u64;
    for (name, shape, request, limit) in [
        ("p99 of 0.5 ms requests beside a Low loop", long_loop, steps, 3 * MILLISECOND),
        ("p99 of the start beside a Low loop", long_loop, 0, 3 * MILLISECOND / 2),
        ("p99 of the start beside a Low join tree", long_tree, 0, 3 * MILLISECOND / 2),
        ("p99 of the start beside a Low sort", long_sort, 0, 3 * MILLISECOND / 2),
        ("p99 of the start beside a Low merge sort", long_merge_sort, 0, 3 * MILLISECOND / 2),
    ] {
        if bench.wants(name) {
            let _batch = Batch::start(&pool, Priority::Low, shape, steps);
            let time = || quantile(requests(&pool, request), 99);
            report(bench, Case::new(name).limit(limit), &[("leafcutter", &time)]);
        }
    }
    for (sort, shape) in [("sort", long_sort), ("merge sort", long_merge_sort)] {
        let name = format!("the first start in a pool, beside a Normal {sort}");
        let first_start = || {
            let pool = pools(leafcutter::current_num_threads()).0;
            let _batch = Batch::start(&pool, Priority::Normal, shape, 0);
            let sent = Instant::now();
            let task = pool.task().priority(Priority::High).submit(move || sent.elapsed());
            // A task that is joined gets a thread in another way.
            thread::sleep(20 * MILLISECOND);
            task.expect("the pool accepts").join().expect("the request runs").as_secs_f64()
        };
        if bench.wants(&name) {
            report(bench, Case::new(name).limit(MILLISECOND), &[("leafcutter", &first_start)]);
        }
    }
    let name = "an item of the Low loop beside those requests";
    if bench.wants(name) {
        let batch = Batch::start(&pool, Priority::Low, long_loop, steps);
        let beside = || batch.pace(|| drop(requests(&pool, steps)));
        let alone = || batch.pace(|| thread::sleep(500 * MILLISECOND));
        report(
            bench,
            Case::new(name).floor("alone", 0.9),
            &[("leafcutter", &beside), ("alone", &alone)],
        );
    }
}
