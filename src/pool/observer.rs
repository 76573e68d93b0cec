//! A handle that watches a pool without owning it.

use std::fmt;
use std::sync::{Arc, Weak};

use super::Stats;
use super::threads::Threads;
use crate::sys::clock::{self, Nanos};

/// What tells one pool's figures from another's.
pub(super) struct Identity {
    pub(super) name: Arc<str>,
    pub(super) built_at: Nanos,
}

impl Identity {
    pub(super) fn new(name: Option<String>) -> Identity {
        use std::sync::atomic::{AtomicU64, Ordering};
        static UNNAMED: AtomicU64 = AtomicU64::new(0);
        // Relaxed: only a distinct number is needed.
        let numbered = || format!("pool-{}", UNNAMED.fetch_add(1, Ordering::Relaxed));
        Identity { name: name.unwrap_or_else(numbered).into(), built_at: clock::now() }
    }
}

/// Watches a pool from any thread, without keeping it alive.
///
/// It comes from [`Pool::observer`](crate::Pool::observer), or for the global pool from
/// [`observer`](crate::observer).
///
/// ```
/// let pool = leafcutter::Pool::builder().name("images").threads(2).build()?;
/// let observer = pool.observer();
/// assert_eq!(observer.stats().unwrap().workers_alive, 2);
/// drop(pool);
/// assert_eq!((observer.name(), observer.stats()), ("images", None));
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
#[derive(Clone)]
pub struct Observer {
    name: Arc<str>,
    threads: Weak<Threads>,
}

impl Observer {
    pub(super) fn of(threads: &Arc<Threads>) -> Observer {
        Observer { name: Arc::clone(&threads.identity.name), threads: Arc::downgrade(threads) }
    }

    /// For work that outlives its pool's handle and threads.
    pub(super) fn of_nothing() -> Observer {
        Observer { name: Arc::default(), threads: Weak::new() }
    }

    /// See [`Builder::name`](crate::Builder::name).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pool's figures, or `None` once it is gone.
    pub fn stats(&self) -> Option<Stats> {
        self.threads.upgrade().map(|threads| Stats::of(&threads))
    }

    /// Whether the pool was dropped, and has finished its work.
    pub fn is_gone(&self) -> bool {
        self.threads.strong_count() == 0
    }

    #[cfg(feature = "timeline")]
    pub(crate) fn service(&self) -> Option<Arc<crate::task::Service>> {
        self.threads.upgrade().map(|threads| Arc::clone(&threads.service))
    }
}

/// Observers are equal if they watch the same pool.
impl PartialEq for Observer {
    fn eq(&self, other: &Observer) -> bool {
        self.threads.ptr_eq(&other.threads)
    }
}

impl Eq for Observer {}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").field("name", &self.name).finish_non_exhaustive()
    }
}
