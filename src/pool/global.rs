//! The global pool.

use std::io::Write;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Once, OnceLock};
use std::{io, ptr};

use super::pinning::Placement;
use super::{BuildError, Pinning, Pool, env};
use crate::sched::current;
use crate::sys::{cpu, process};

/// What the global pool is called, unless its builder says otherwise.
pub(super) const NAME: &str = "global";

/// Null, or a leaked cell. Behind a pointer, so that the child of a `fork()` can start afresh
/// whatever the parent's threads were doing.
static CELL: AtomicPtr<OnceLock<Pool>> = AtomicPtr::new(ptr::null_mut());

#[inline]
fn cell() -> &'static OnceLock<Pool> {
    // Acquire: pairs with the Release in `new_cell`.
    // SAFETY: cells are never freed.
    unsafe { CELL.load(Ordering::Acquire).as_ref() }.unwrap_or_else(new_cell)
}

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A number that differs between a process and the child of its `fork()`.
pub(super) fn generation() -> usize {
    // Relaxed: it changes only while the process has one thread.
    GENERATION.load(Ordering::Relaxed)
}

/// Makes the child of any later `fork()` start without the parent's pools.
pub(super) fn prepare_for_fork() {
    extern "C" fn forget_pools() {
        // Relaxed: the child has one thread.
        CELL.store(ptr::null_mut(), Ordering::Relaxed);
        GENERATION.fetch_add(1, Ordering::Relaxed);
        current::forget();
    }
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| process::after_fork(forget_pools));
}

#[cold]
fn new_cell() -> &'static OnceLock<Pool> {
    prepare_for_fork();
    let fresh = Box::into_raw(Box::default());
    // Release: pairs with the Acquire in `cell`.
    if CELL.compare_exchange(ptr::null_mut(), fresh, Ordering::Release, Ordering::Relaxed).is_err()
    {
        // SAFETY: the box was not published.
        drop(unsafe { Box::from_raw(fresh) });
    }
    cell()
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
    cell().get_or_init(build_implicit)
}

pub(super) fn set(build: impl FnOnce() -> Result<Pool, BuildError>) -> Result<(), BuildError> {
    if cell().get().is_some() {
        return Err(BuildError::GlobalExists);
    }
    cell().set(build()?).map_err(|_| BuildError::GlobalExists)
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
    let placed = |pinning: Option<Pinning>| Placement::new(pinning.unwrap_or(Pinning::Home), false);
    let placement = env::pinning().and_then(placed).or_else(|error| {
        warn(&error, "uses its default pinning");
        placed(None)
    });
    let placement = placement.expect("`Home` names no CPU");
    let threads = env::threads().inspect_err(|error| warn(error, "uses its default size"));
    let natural = || placement.natural_size(cpu::parallelism());
    let builder =
        Pool::builder().name(NAME).threads(threads.ok().flatten().unwrap_or_else(natural));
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
