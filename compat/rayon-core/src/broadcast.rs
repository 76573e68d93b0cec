//! Work for every thread of a pool.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use leafcutter::adapter::Crew;

use crate::{Scope, global, in_place_scope};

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

/// The results of a broadcast, as they come in.
pub(crate) struct Results<R>(Mutex<BTreeMap<usize, R>>);

impl<R: Send> Results<R> {
    /// Has `run` call `request` in a scope, and returns the results by index.
    pub(crate) fn of(run: impl FnOnce(&Results<R>)) -> Vec<R> {
        let results = Results(Mutex::default());
        run(&results);
        results.0.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
    }

    pub(crate) fn request<'scope>(
        &'scope self,
        scope: &Scope<'scope>,
        op: &'scope (impl Fn(BroadcastContext<'_>) -> R + Sync),
    ) {
        scope.spawn_broadcast(move |_, context| {
            let (index, result) = (context.index(), op(context));
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(index, result);
        });
    }
}

/// Runs `op` once on each thread of the current pool, and returns the results by index.
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    Results::of(|results| in_place_scope(|scope| results.request(scope, &op)))
}

/// Like [`broadcast`], but detached. A panic goes to the pool's panic handler.
pub fn spawn_broadcast<OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static>(op: OP) {
    global::with_crew(|crew| spawn_broadcast_in(crew, op));
}

pub(crate) fn spawn_broadcast_in(
    crew: &Crew,
    op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static,
) {
    let (op, threads) = (Arc::new(op), crew.size());
    for index in 0..threads {
        let op = Arc::clone(&op);
        crew.spawn_on(index, move || op(BroadcastContext::new(index, threads)));
    }
}
