//! Random trees of joins, scopes, loops, streams, groups, spawns, panics, sleeps, held locks and
//! `blocking`, with calls and tasks of every priority among three pools, in any cycle.
//!
//! Each is checked against a sequential run for results and exactly-once drops. It must also end,
//! keep the waiting rule, run no more leaves of a job than its pool's size, and share no index.
//!
//! | variable | meaning | default |
//! |---|---|---|
//! | `RANDOM_SEED` | the first round's seed | random |
//! | `RANDOM_SECONDS` | how long to start new rounds; 0 runs one | 2 |
//! | `RANDOM_DENY_MEMBARRIER` | 1 runs without the asymmetric fence (Linux) | 0 |

mod common;
#[path = "random_programs/parallel.rs"]
mod parallel;
#[path = "random_programs/program.rs"]
mod program;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use common::work::Count;
use common::{setting, watchdog};
use fastrand::Rng;
use leafcutter::Pool;
use parallel::{Pools, Run, Watched};
use program::{Locks, Program};

const PROGRAMS_PER_CALLER: usize = 8;

/// Runs programs from a few callers on fresh pools. Returns the pools' heavy barriers.
fn round(seed: u64) -> u64 {
    let mut rng = Rng::with_seed(seed);
    let (expected_panics, reported_panics) = (Count::default(), Count::default());
    let pools: Arc<Pools> = Arc::new(std::array::from_fn(|number| {
        let (most, reported) = (1 << rng.u32(..=5), reported_panics.clone());
        let builder = Pool::builder().threads(rng.usize(1..=most));
        let builder = builder.queue_capacity([1, 4, 1024][rng.usize(..3)]);
        Watched::new(number, builder.on_panic(move |_| _ = reported.bump()))
    }));
    let locks = [Locks::Unused, Locks::InBlocking, Locks::Unseen][rng.usize(..3)];
    let call = |mut rng: Rng| {
        for _ in 0..PROGRAMS_PER_CALLER {
            let program = Program::random(&mut rng, locks);
            let faults = Run::check(&program, &pools, &expected_panics);
            let sizes = pools.each_ref().map(|it| it.pool.current_num_threads());
            assert!(faults.is_empty(), "sizes {sizes:?}, locks {locks:?}: {faults:#?}");
        }
    };
    thread::scope(|callers| {
        for _ in 0..rng.usize(1..=3) {
            let rng = rng.fork();
            callers.spawn(|| call(rng));
        }
    });
    let barriers = pools.iter().map(|it| it.pool.stats().barriers).sum();
    drop(Arc::into_inner(pools).unwrap());
    assert_eq!(reported_panics.get(), expected_panics.get());
    barriers
}

/// Names the round that fails or hangs.
struct Blame(u64);

impl Drop for Blame {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("repeat the failed round with RANDOM_SEED={} RANDOM_SECONDS=0", self.0);
        }
    }
}

#[test]
fn random_programs_match_their_sequential_runs() {
    let denies_membarrier = setting("RANDOM_DENY_MEMBARRIER").is_some_and(|switch| switch != 0);
    #[cfg(target_os = "linux")]
    if denies_membarrier {
        common::linux::deny(&[libc::SYS_membarrier], libc::EPERM);
    }
    let first_seed = setting("RANDOM_SEED").unwrap_or_else(|| fastrand::u32(..).into());
    let end = Instant::now() + Duration::from_secs(setting("RANDOM_SECONDS").unwrap_or(2));
    println!("RANDOM_SEED={first_seed}");

    let (mut rounds, barriers) = (0, Arc::new(std::sync::Mutex::new(0)));
    while rounds == 0 || Instant::now() < end {
        let (seed, barriers) = (first_seed.wrapping_add(rounds), Arc::clone(&barriers));
        let _blame = Blame(seed);
        watchdog(move || *barriers.lock().unwrap() += round(seed));
        rounds += 1;
    }
    let barriers = *barriers.lock().unwrap();
    println!("{rounds} rounds passed, with {barriers} heavy barriers");
    assert!(!denies_membarrier || barriers == 0, "the asymmetric fence was in use");
}
