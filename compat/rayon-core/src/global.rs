//! The global pool, and which pool the free functions use.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use leafcutter::compat::{PerProcess, Pool, Worker};

use crate::error::Cause;
use crate::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

#[derive(Default)]
struct Global {
    pool: OnceLock<ThreadPool>,
    building: Mutex<()>,
}

static GLOBAL: PerProcess<Global> = PerProcess::new();

/// What `build_global` was given, or 0, for the global pool of a forked child. Relaxed: a fork that
/// races with that call may go either way.
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);
static CHOSEN_STACK_SIZE: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn set(
    build: impl FnOnce() -> Result<ThreadPool, ThreadPoolBuildError>,
) -> Result<(), ThreadPoolBuildError> {
    let global = GLOBAL.get();
    let _sole_builder = global.building.lock().unwrap_or_else(PoisonError::into_inner);
    if global.pool.get().is_some() {
        return Err(ThreadPoolBuildError(Cause::GlobalExists));
    }
    let pool = build()?;
    global.pool.get_or_init(|| pool);
    Ok(())
}

pub(crate) fn note_choice(threads: usize, stack_size: Option<usize>) {
    CHOSEN_THREADS.store(threads, Relaxed);
    CHOSEN_STACK_SIZE.store(stack_size.unwrap_or(0), Relaxed);
}

#[cold]
fn build_implicit() -> &'static ThreadPool {
    let mut builder = ThreadPoolBuilder::new().num_threads(CHOSEN_THREADS.load(Relaxed));
    if let bytes @ 1.. = CHOSEN_STACK_SIZE.load(Relaxed) {
        builder = builder.stack_size(bytes);
    }
    let built = set(|| match builder.build() {
        // A platform without threads.
        Err(ThreadPoolBuildError(Cause::Io(error)))
            if error.kind() == io::ErrorKind::Unsupported =>
        {
            ThreadPoolBuilder::new().num_threads(1).use_current_thread().build()
        }
        built => built,
    });
    GLOBAL
        .get()
        .pool
        .get()
        .unwrap_or_else(|| panic!("the global pool could not be built: {built:?}"))
}

/// Calls `f` with the calling thread's pool, or else the global one.
#[inline]
pub(crate) fn with_pool<R>(f: impl FnOnce(&Pool) -> R) -> R {
    let global = || &*GLOBAL.get().pool.get().unwrap_or_else(build_implicit).handle;
    Worker::with(|worker| f(worker.map_or_else(|| global(), Worker::pool)))
}

/// Runs `op` on a thread of that pool. It is told whether that is not the calling thread.
#[cold]
#[inline(never)]
pub(crate) fn in_worker<R: Send>(op: impl FnOnce(bool) -> R + Send) -> R {
    with_pool(|pool| pool.install(op))
}
