//! The calling thread's pool: questions about it, detached tasks, and yielding to it.

use leafcutter::compat::{self, Pool, Worker};

use crate::global::with_pool;

/// The most threads that a pool can have. A larger request gets this many.
pub fn max_num_threads() -> usize {
    compat::MAX_THREADS
}

/// The number of threads in the calling thread's pool, or else in the global one.
#[inline]
pub fn current_num_threads() -> usize {
    with_pool(Pool::size)
}

/// The calling thread's index in its pool, which it keeps for life.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Worker::with(|worker| worker.map(Worker::index))
}

/// Whether tasks that the calling thread queued have yet to start. `None` outside a pool.
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Worker::with(|worker| worker.map(Worker::has_pending_tasks))
}

/// Queues a detached task. A worker runs its own newest first. A panic goes to the pool's panic
/// handler.
pub fn spawn<F: FnOnce() + Send + 'static>(func: F) {
    with_pool(|pool| pool.spawn(func));
}

/// Like [`spawn`], but one thread's tasks start in the order in which it spawned them.
pub fn spawn_fifo<F: FnOnce() + Send + 'static>(func: F) {
    with_pool(|pool| pool.spawn_fifo(func));
}

/// What came of a yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// A task ran.
    Executed,
    /// There was none.
    Idle,
}

fn run_one(steals: bool) -> Option<Yield> {
    let ran = Worker::with(|worker| worker.map(|worker| worker.run_one(steals)))?;
    Some(if ran { Yield::Executed } else { Yield::Idle })
}

/// Runs one pending task of the calling thread's pool. `None` outside a pool.
pub fn yield_now() -> Option<Yield> {
    run_one(true)
}

/// Like [`yield_now`], but only a task that the calling thread queued.
pub fn yield_local() -> Option<Yield> {
    run_one(false)
}
