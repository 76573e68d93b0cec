//! The global pool, and how a thread from outside gets its work into a pool.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, io};

use leafcutter::adapter::{self, Crew};

use crate::error::Cause;
use crate::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

struct Global {
    pool: ThreadPool,
    /// Only in a pool that nobody configured, whose threads are in no way special.
    callers_work: bool,
}

static GLOBAL: OnceLock<Global> = OnceLock::new();

fn initialise(
    callers_work: bool,
    build: impl FnOnce() -> Result<ThreadPool, ThreadPoolBuildError>,
) -> Result<(), ThreadPoolBuildError> {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _sole_builder = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
    if GLOBAL.get().is_some() {
        return Err(ThreadPoolBuildError(Cause::GlobalExists));
    }
    let pool = build()?;
    GLOBAL.get_or_init(|| Global { pool, callers_work });
    Ok(())
}

pub(crate) fn set(
    build: impl FnOnce() -> Result<ThreadPool, ThreadPoolBuildError>,
) -> Result<(), ThreadPoolBuildError> {
    initialise(false, build)
}

#[inline]
fn global() -> &'static Global {
    GLOBAL.get().unwrap_or_else(build_implicit)
}

#[cold]
fn build_implicit() -> &'static Global {
    let callers_work = match env::var("LEAFCUTTER_CALLERS_WORK").as_deref() {
        Ok("0") => false,
        Ok("1" | "") | Err(env::VarError::NotPresent) => true,
        other => panic!("LEAFCUTTER_CALLERS_WORK is {other:?}: set it to 0 or 1"),
    };
    let built = initialise(callers_work, || match ThreadPoolBuilder::new().build() {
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

pub(crate) fn pool() -> &'static ThreadPool {
    &global().pool
}

/// Calls `f` with the calling thread's pool, or else the global one.
#[inline]
pub(crate) fn with_crew<R>(f: impl FnOnce(&Crew) -> R) -> R {
    adapter::with_current(|current| {
        f(current.map_or_else(|| pool().engine.crew(), |(crew, _)| crew))
    })
}

/// Runs `op` on a thread that holds an index. It is told whether the calling thread held none.
#[cold]
#[inline(never)]
pub(crate) fn in_worker<R: Send>(op: impl FnOnce(bool) -> R + Send) -> R {
    // Building the global pool may make this thread its worker.
    let global = adapter::with_current(|current| current.is_none()).then(global);
    adapter::with_current(|current| match (current, global) {
        (Some((crew, _)), _) => crew.enter(|| op(false)),
        (None, global) => {
            let Global { pool, callers_work } = global.expect("the thread had no pool before");
            let (crew, op) = (pool.engine.crew(), || op(true));
            if *callers_work { crew.try_run_here(op) } else { Err(op) }
                .unwrap_or_else(|op| crew.run(op))
        }
    })
}
