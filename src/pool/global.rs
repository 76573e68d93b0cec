//! The global pool.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::pinning::Placement;
use super::{BuildError, Pinning, Pool, env};
use crate::sched::current;
use crate::sys::fork::{Handlers, PerProcess};
use crate::sys::process;

/// What the global pool is called, unless its builder says otherwise.
pub(super) const NAME: &str = "global";

static GLOBAL: PerProcess<OnceLock<Pool>> = PerProcess::new();

/// What `build_global` chose, or 0, for the global pool of a forked child. Relaxed: a fork that
/// races with that call may go either way.
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);
static CHOSEN_STACK_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Must come before a pool is made. It has the child of any later `fork()` start outside all pools.
pub(crate) fn prepare_process() {
    extern "C" fn leave_pools() {
        current::forget();
    }
    static LEAVE_POOLS: Handlers = Handlers::in_child(leave_pools);
    LEAVE_POOLS.register();
    process::prepare();
}

/// The pool that the free functions use outside any other. It starts on first use, unless
/// [`Builder::build_global`](super::Builder::build_global) has built it.
///
/// ```
/// let task = leafcutter::global().submit(|| 6 * 7).unwrap();
/// assert_eq!(task.join().unwrap(), 42);
/// ```
#[inline]
pub fn global() -> &'static Pool {
    GLOBAL.get().get_or_init(build_implicit)
}

pub(super) fn set(
    build: impl FnOnce() -> Result<Pool, BuildError>,
    stack_size: Option<usize>,
) -> Result<(), BuildError> {
    if GLOBAL.get().get().is_some() {
        return Err(BuildError::GlobalExists);
    }
    GLOBAL.get().set(build()?).map_err(|_| BuildError::GlobalExists)?;
    CHOSEN_THREADS.store(global().current_num_threads(), Relaxed);
    CHOSEN_STACK_SIZE.store(stack_size.unwrap_or(0), Relaxed);
    Ok(())
}

/// A pool whose callers run everything. It stands in for those that a `fork()` left behind.
#[cold]
pub(super) fn threadless() -> &'static Pool {
    static THREADLESS: PerProcess<OnceLock<Pool>> = PerProcess::new();
    THREADLESS.get().get_or_init(|| {
        let builder = Pool::builder().name("inherited").threads(1).pinning(Pinning::Off);
        let pool = builder.prepare().expect("the settings are valid");
        pool.shutdown();
        pool
    })
}

/// Nobody can receive an error here, so each is printed and worked around.
#[cold]
fn build_implicit() -> Pool {
    let warn = |error: &BuildError, instead: &str| {
        // Bare wasm has no threads to miss, and a closed stderr is no reason to panic.
        if !cfg!(target_family = "wasm") {
            let _ = writeln!(io::stderr(), "leafcutter: {error}; the global pool {instead}");
        }
    };
    let placed = |pinning: Option<Pinning>| Placement::new(pinning.unwrap_or_default(), false);
    let placement = env::pinning().and_then(placed).or_else(|error| {
        warn(&error, "uses its default pinning");
        placed(None)
    });
    let placement = placement.expect("`Home` names no CPU");
    let threads = env::threads().inspect_err(|error| warn(error, "uses its default size"));
    let chosen = |setting: &AtomicUsize| Some(setting.load(Relaxed)).filter(|&value| value > 0);
    let threads = chosen(&CHOSEN_THREADS).or(threads.ok().flatten());
    let mut builder =
        Pool::builder().name(NAME).threads(threads.unwrap_or_else(|| placement.natural_size()));
    if let Some(bytes) = chosen(&CHOSEN_STACK_SIZE) {
        builder = builder.stack_size(bytes);
    }
    let names_cpus = matches!(placement.pinning, Pinning::Cpus(_));
    let pool = builder.pinning(placement.pinning).prepare().expect("the settings were checked");
    match pool.threads.staff() {
        // Only a named CPU can be refused, so otherwise the first caller need not wait.
        Ok(reports) if names_cpus => {
            pool.finish_start(Ok(reports)).unwrap_or_else(|error| warn(&error, "runs unpinned"));
        }
        Ok(_) => {}
        Err(error) => {
            let started = pool.registry().permits.roster(|roster| roster.workers());
            pool.registry().permits.resize(started.max(1));
            if started == 0 {
                pool.shutdown();
            }
            warn(&error, "runs on the threads that it has, and its callers");
        }
    }
    pool
}
