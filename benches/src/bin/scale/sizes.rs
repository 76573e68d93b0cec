//! Jobs at their usual size and at ten times that, and the memory of a pending task.

use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Instant;
use std::{env, thread};

use cpu_time::ProcessTime;
use leafcutter::{Pool, Scope, current_num_threads};

use crate::memory::peak_of;
use crate::{our_pool, rayon_pool};

/// A name, the usual size, and what runs the job on a pool of its own.
type Job = (&'static str, usize, fn(usize));

const MANY_TASKS: [Job; 6] = [
    ("tasks through one scope, in waves", 10_000_000, waves),
    ("pending scope tasks", 1_000_000, pending_in_scope),
    ("the same on rayon", 1_000_000, rayon_in_scope),
    ("pending detached tasks", 1_000_000, pending_detached),
    ("the same on rayon, detached", 1_000_000, rayon_detached),
    ("pending submitted tasks", 1_000_000, pending_submitted),
];

const MANY_THREADS: [Job; 4] = [
    ("threads that start and stop", 100, |threads| drop(our_pool(threads))),
    ("threads that meet 10 times", 100, meetings),
    ("the same on std's threads", 100, plain_meetings),
    ("callers with 200 calls each", 100, callers),
];

/// Followed by a job's name and size, it makes the program time that job.
pub const JOB_FLAG: &str = "--job";

const RUNS: usize = 5;

pub fn many_tasks() {
    print_growth(&MANY_TASKS);
}

pub fn many_threads() {
    print_growth(&MANY_THREADS);
}

/// Prints the job's milliseconds, of the clock and of the CPU.
pub fn time_job(name: &str, size: usize) {
    let job = MANY_TASKS.iter().chain(&MANY_THREADS).find(|job| job.0 == name).expect("a job").2;
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    job(size);
    println!("{} {}", wall.elapsed().as_secs_f64() * 1e3, cpu.elapsed().as_secs_f64() * 1e3);
}

/// The fastest of a few new processes. In a used one, only a small job would find its memory and
/// its threads' stacks ready.
fn times_of(name: &str, size: usize) -> [f64; 2] {
    let once = |_| {
        let mut child = Command::new(env::current_exe().expect("this program's path"));
        let output = child.args([JOB_FLAG, name, &size.to_string()]).output().expect("a process");
        let text = String::from_utf8_lossy(&output.stdout);
        let (wall, cpu) = text.trim().split_once(' ').expect("the job prints two times");
        [wall, cpu].map(|time| time.parse::<f64>().expect("a time"))
    };
    (0..RUNS).map(once).min_by(|a, b| a[0].total_cmp(&b[0])).expect("a run")
}

fn print_growth(jobs: &[Job]) {
    println!("| job | size | ms | CPU ms | peak KiB | at 10x: ms | CPU ms | peak KiB | growth |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|---|");
    for &(name, size, job) in jobs {
        let [usual, tenfold] = [size, 10 * size].map(|size| {
            let [wall, cpu] = times_of(name, size);
            [wall, cpu, peak_of(|| job(size)) as f64 / 1024.0]
        });
        let cells = |figures: [f64; 3]| figures.map(|figure| format!("{figure:.0}")).join(" | ");
        let growth = [0, 1, 2].map(|at| format!("{:.1}x", tenfold[at] / usual[at])).join(", ");
        println!("| {name} | {size} | {} | {} | {growth} |", cells(usual), cells(tenfold));
    }
}

pub fn bytes_per_task() {
    const TASKS: usize = 1_000_000;
    let bytes = |job: fn(usize)| peak_of(|| job(TASKS)) as f64 / TASKS as f64;
    let scoped = [pending_in_scope, rayon_in_scope].map(bytes);
    let detached = [pending_detached, rayon_detached].map(bytes);
    println!("| task with an 8-byte closure | leafcutter | rayon |\n|---|--:|--:|");
    println!("| scope | {:.0} | {:.0} |", scoped[0], scoped[1]);
    println!("| detached | {:.0} | {:.0} |", detached[0], detached[1]);
    println!("| submitted, handle dropped | {:.0} | |", bytes(pending_submitted));
}

fn tiny(value: usize) -> impl Fn() + Send + 'static {
    move || _ = black_box(value)
}

/// The last task of each wave spawns the next.
fn waves(count: usize) {
    const WAVE: usize = 10_000;
    fn wave<'s>(scope: &Scope<'s>, left: &'s AtomicUsize) {
        for _ in 0..WAVE {
            scope.spawn(move |scope| {
                let left_now = left.fetch_sub(1, Relaxed) - 1;
                if left_now > 0 && left_now.is_multiple_of(WAVE) {
                    wave(scope, left);
                }
            });
        }
    }
    let left = AtomicUsize::new(count);
    our_pool(current_num_threads()).scope(|scope| wave(scope, &left));
    assert_eq!(left.into_inner(), 0);
}

/// Calls `fill` while every worker is held in a task. It gets the call that releases them.
fn with_workers_held(
    threads: usize,
    spawn: impl Fn(Box<dyn FnOnce() + Send>),
    fill: impl FnOnce(&dyn Fn()),
) {
    let gate = Arc::new(Barrier::new(threads + 1));
    for gate in vec![gate.clone(); threads] {
        spawn(Box::new(move || (0..2).for_each(|_| _ = gate.wait())));
    }
    gate.wait();
    fill(&|| _ = gate.wait())
}

fn pending_in_scope(count: usize) {
    let threads = current_num_threads();
    let pool = our_pool(threads);
    with_workers_held(
        threads,
        |task| pool.spawn(task),
        |release| {
            pool.scope(|scope| {
                (0..count).map(tiny).for_each(|task| scope.spawn(move |_| task()));
                release();
            });
        },
    );
}

fn pending_owned(count: usize, add: impl Fn(&Pool, usize)) {
    let threads = current_num_threads();
    let pool = Pool::builder().threads(threads).queue_capacity(count).build().expect("a pool");
    with_workers_held(
        threads,
        |task| pool.spawn(task),
        |release| {
            (0..count).for_each(|at| add(&pool, at));
            release();
        },
    );
}

fn pending_detached(count: usize) {
    pending_owned(count, |pool, at| pool.spawn(tiny(at)));
}

fn pending_submitted(count: usize) {
    pending_owned(count, |pool, at| drop(pool.submit(tiny(at)).expect("the pool accepts")));
}

fn rayon_in_scope(count: usize) {
    rayon_pool(1).scope(|scope| (0..count).map(tiny).for_each(|task| scope.spawn(move |_| task())));
}

fn rayon_detached(count: usize) {
    let pool = rayon_pool(1);
    with_workers_held(
        1,
        |task| pool.spawn(task),
        |release| {
            (0..count).for_each(|at| pool.spawn(tiny(at)));
            release();
        },
    );
    // It queues behind the others, as dropping the pool does not wait for them.
    pool.install(|| ());
}

fn meetings(threads: usize) {
    let (pool, all) = (our_pool(threads), Barrier::new(threads));
    for _ in 0..10 {
        pool.scope(|scope| (0..threads).for_each(|_| scope.spawn(|_| _ = all.wait())));
    }
}

/// What the OS alone makes of that: each round, the threads meet and then wait for the next.
fn plain_meetings(threads: usize) {
    let all = Barrier::new(threads);
    let meet = || (0..20).for_each(|_| _ = all.wait());
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(meet)));
}

/// All callers are inside a call at once, before they go on at their own pace.
fn callers(callers: usize) {
    fn leaves(depth: u32) -> u64 {
        if depth == 0 {
            return black_box(1);
        }
        let (a, b) = leafcutter::join(|| leaves(depth - 1), || leaves(depth - 1));
        a + b
    }
    let (pool, all) = (our_pool(current_num_threads()), Barrier::new(callers));
    let call = || {
        pool.scope(|_| all.wait());
        (0..200).for_each(|_| assert_eq!(pool.install(|| leaves(10)), 1024));
    };
    thread::scope(|threads| (0..callers).for_each(|_| _ = threads.spawn(call)));
}
