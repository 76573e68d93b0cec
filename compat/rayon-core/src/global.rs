//! The global pool, and which pool the free functions use.

use std::io;
use std::sync::{Mutex, OnceLock, PoisonError};

use leafcutter::compat::{Pool, Worker};

use crate::error::Cause;
use crate::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

static GLOBAL: OnceLock<ThreadPool> = OnceLock::new();

pub(crate) fn set(
    build: impl FnOnce() -> Result<ThreadPool, ThreadPoolBuildError>,
) -> Result<(), ThreadPoolBuildError> {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _sole_builder = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
    if GLOBAL.get().is_some() {
        return Err(ThreadPoolBuildError(Cause::GlobalExists));
    }
    let pool = build()?;
    GLOBAL.get_or_init(|| pool);
    Ok(())
}

#[cold]
fn build_implicit() -> &'static ThreadPool {
    let built = set(|| match ThreadPoolBuilder::new().build() {
        // A platform without threads.
        Err(ThreadPoolBuildError(Cause::Io(error)))
            if error.kind() == io::ErrorKind::Unsupported =>
        {
            ThreadPoolBuilder::new().num_threads(1).use_current_thread().build()
        }
        built => built,
    });
    GLOBAL.get().unwrap_or_else(|| panic!("the global pool could not be built: {built:?}"))
}

/// Calls `f` with the calling thread's pool, or else the global one.
#[inline]
pub(crate) fn with_pool<R>(f: impl FnOnce(&Pool) -> R) -> R {
    let global = || &*GLOBAL.get().unwrap_or_else(build_implicit).handle;
    Worker::with(|worker| f(worker.map_or_else(|| global(), Worker::pool)))
}

/// Runs `op` on a thread of that pool. It is told whether that is not the calling thread.
#[cold]
#[inline(never)]
pub(crate) fn in_worker<R: Send>(op: impl FnOnce(bool) -> R + Send) -> R {
    with_pool(|pool| pool.install(op))
}
