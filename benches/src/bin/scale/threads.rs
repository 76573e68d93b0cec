//! The cost of a call with one sleeping leaf per thread, on an idle pool of growing size.

use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use crate::{our_pool, rayon_pool};

const CALLS: u32 = 9;
/// Long enough for every thread to fall asleep.
const PAUSE: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_millis(1);

type Leaf<'a> = &'a (dyn Fn() + Sync);

/// Calls the leaf a number of times in parallel.
type Shape = fn(usize, Leaf);

macro_rules! shapes {
    ($library:ident) => {{
        fn by_join(count: usize, leaf: Leaf) {
            match count {
                1 => leaf(),
                _ => {
                    _ = $library::join(
                        || by_join(count / 2, leaf),
                        || by_join(count - count / 2, leaf),
                    )
                }
            }
        }
        fn by_scope(count: usize, leaf: Leaf) {
            $library::scope(|scope| (0..count).for_each(|_| scope.spawn(|_| leaf())));
        }
        [("join", by_join as Shape), ("scope", by_scope)]
    }};
}

pub fn cost_per_call() {
    println!("| by | threads | µs to reach all | CPU µs | wakes | barriers | rayon: µs | CPU µs |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for ((name, ours), (_, theirs)) in shapes!(leafcutter).into_iter().zip(shapes!(rayon)) {
        for threads in (1..=8).map(|power| 1 << power) {
            let pool = our_pool(threads);
            thread::sleep(PAUSE);
            let before = pool.stats();
            let ours = measure(threads, |leaf| pool.install(|| ours(threads, leaf)));
            let stats = pool.stats() - before;
            drop(pool);
            let [wakes, barriers] =
                [stats.wakes, stats.barriers].map(|count| count as f64 / f64::from(CALLS));
            let pool = rayon_pool(threads);
            thread::sleep(PAUSE);
            let theirs = measure(threads, |leaf| pool.install(|| theirs(threads, leaf)));
            println!("| {name} | {threads} | {ours} | {wakes:.1} | {barriers:.1} | {theirs} |");
        }
    }
}

/// Two cells: the median time until the last leaf starts, and the CPU time until all is quiet.
fn measure(threads: usize, call: impl Fn(Leaf)) -> String {
    // No leaf ends before all have begun, so each needs a thread of its own.
    let all = Barrier::new(threads);
    let once = |_| {
        let (cpu, began, reached) = (ProcessTime::now(), Instant::now(), Mutex::default());
        call(&|| {
            *reached.lock().expect("no leaf panics") = began.elapsed();
            all.wait();
            thread::sleep(NAP);
        });
        thread::sleep(PAUSE);
        [reached.into_inner().expect("no leaf panics"), cpu.elapsed()]
    };
    let mut calls: Vec<[Duration; 2]> = (0..CALLS).map(once).collect();
    let medians = [0, 1].map(|kind| {
        calls.sort_by_key(|call| call[kind]);
        calls[calls.len() / 2][kind].as_micros().to_string()
    });
    medians.join(" | ")
}
