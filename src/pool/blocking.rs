//! How a task lets other work have its thread's place.

use crate::sched::idle::suspend::{self, Lend};
use crate::sched::{current, pause};

/// Runs `f`, which waits for I/O, a lock or a channel, while another thread works in this one's
/// place.
///
/// `f` runs on the calling thread, as if that were outside the pool: it has no
/// [`worker_index`](crate::worker_index), and is the caller of any join, scope or loop that it
/// begins. Afterwards the thread waits for its turn in the pool. No thread starts unless work is
/// pending. Past [`max_blocking_threads`](crate::Builder::max_blocking_threads), and outside a
/// pool, this just calls `f`.
///
/// ```
/// let pool = leafcutter::Pool::builder().threads(1).build()?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let reader = pool.submit(move || leafcutter::blocking(|| receiver.recv()))?;
/// pool.spawn(move || sender.send(7).unwrap());
/// assert_eq!(reader.join()?, Ok(7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    match current::locals().next() {
        Some(local) if current::home().unwrap_or(local).registry().permits.may_block() => {
            suspend::during(Lend::If(&|_| true), f)
        }
        _ => f(),
    }
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// A pending task got this thread's place.
    Executed,
    /// None was pending, or no thread may start for it.
    Idle,
}

/// Pauses the running task while one pending task of the pool runs. `None` outside a pool's work.
///
/// That task runs on another thread, so the paused one may hold a lock. If it takes longer than
/// 100 ms, as it would if it wanted that lock, this returns and the two run side by side.
///
/// ```
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// let pool = leafcutter::Pool::builder().threads(1).build()?;
/// let is_set = AtomicBool::new(false);
/// let wait = || while !is_set.load(Ordering::Acquire) { leafcutter::yield_now(); };
/// pool.join(wait, || is_set.store(true, Ordering::Release));
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
pub fn yield_now() -> Option<Yield> {
    pause_for_one(true)
}

/// Like [`yield_now`], but only for a task that this thread has forked or spawned: the newest.
pub fn yield_local() -> Option<Yield> {
    pause_for_one(false)
}

fn pause_for_one(steals: bool) -> Option<Yield> {
    let has_run = pause::for_one_task(current::local()?, steals);
    Some(if has_run { Yield::Executed } else { Yield::Idle })
}
