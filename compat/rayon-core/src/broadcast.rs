//! Work for every thread of a pool.

use std::marker::PhantomData;

use leafcutter::compat::Pool;

use crate::global::with_pool;

/// Tells a broadcast which thread it runs on.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    threads: usize,
    stays_in_its_call: PhantomData<(&'a (), *mut ())>,
}

impl BroadcastContext<'_> {
    pub(crate) fn new(index: usize, threads: usize) -> Self {
        BroadcastContext { index, threads, stays_in_its_call: PhantomData }
    }

    /// The thread's index.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads run the broadcast.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.threads
    }
}

/// Runs `op` once on each thread of the current pool, and returns the results by index.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    with_pool(|pool| broadcast_in(pool, op))
}

/// Like [`broadcast`], but detached. A panic goes to the pool's panic handler.
pub fn spawn_broadcast<OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static>(op: OP) {
    with_pool(|pool| spawn_broadcast_in(pool, op));
}

pub(crate) fn broadcast_in<R: Send>(
    pool: &Pool,
    op: impl Fn(BroadcastContext<'_>) -> R + Sync,
) -> Vec<R> {
    pool.broadcast(|index| op(BroadcastContext::new(index, pool.size())))
}

pub(crate) fn spawn_broadcast_in(
    pool: &Pool,
    op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
) {
    let threads = pool.size();
    pool.spawn_broadcast(move |index| op(BroadcastContext::new(index, threads)));
}
