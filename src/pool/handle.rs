//! The public face of a pool.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::threads::{Reports, Threads};
use super::{Autoscale, BuildError, Builder, Observer, Stats, ambient, autoscale, global};
use crate::sched::fork::Scope;
use crate::sched::{Registry, call, enter, jobs};
use crate::sys::fork::Origin;

/// A set of worker threads.
///
/// Dropping it finishes all accepted work and joins the threads. Dropped from one of its own
/// tasks, it returns at once, and the threads leave when the work is done.
///
/// The threads do not follow into the child of a `fork()`. There [`install`](Self::install),
/// `join` and `scope` run on the caller alone, and the calls that need a worker panic.
///
/// ```
/// let pool = leafcutter::Pool::builder().threads(2).build()?;
/// let threads = pool.install(leafcutter::current_num_threads);
/// assert_eq!(threads, 2);
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
pub struct Pool {
    pub(super) threads: Owned,
    pub(super) autoscale: Option<Autoscale>,
}

/// A pool's threads. In the child of a `fork()`, which has none of them, any use panics.
pub(super) struct Owned {
    unchecked: Arc<Threads>,
    origin: Origin,
}

impl Owned {
    pub(super) fn new(threads: Arc<Threads>) -> Owned {
        Owned { unchecked: threads, origin: Origin::here() }
    }
}

impl Deref for Owned {
    type Target = Arc<Threads>;

    #[inline]
    fn deref(&self) -> &Arc<Threads> {
        self.origin.check();
        &self.unchecked
    }
}

impl Pool {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        self.threads.registry()
    }

    /// Waits for the workers that `staff` started.
    pub(super) fn finish_start(
        &self,
        reports: Result<Reports, BuildError>,
    ) -> Result<(), BuildError> {
        reports?.wait()?;
        if let Some(settings) = &self.autoscale {
            autoscale::start(&self.threads, settings.clone());
        }
        Ok(())
    }

    /// Runs `f` on the calling thread. Joins, scopes, loops and spawns inside use this pool.
    #[inline]
    pub fn install<R>(&self, f: impl FnOnce() -> R) -> R {
        let pool = if self.threads.origin.is_inherited() { global::threadless() } else { self };
        enter::install(pool.threads.unchecked.registry(), f)
    }

    /// Like [`install`](Self::install), but `f` and all that it forks run only on workers, while
    /// the caller blocks.
    ///
    /// Use it for work that needs the workers' stack size, start hook or CPUs, or that must stay
    /// off an async runtime's thread.
    pub fn run<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        #[cfg(feature = "tracing")]
        let f = crate::trace::span::carry(f);
        call::run(self.registry(), f)
    }

    /// [`join`](crate::join) in this pool.
    #[inline]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| super::join(a, b))
    }

    /// [`scope`](crate::scope) in this pool.
    #[inline]
    pub fn scope<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        self.install(|| super::scope(body))
    }

    /// [`spawn`](crate::spawn) in this pool.
    #[inline]
    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        jobs::spawn(self.registry(), ambient::detached(task));
    }

    /// The number of threads.
    pub fn current_num_threads(&self) -> usize {
        self.threads.unchecked.registry().size()
    }

    /// What the pool has done so far.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.threads)
    }

    /// See [`Builder::name`].
    pub fn name(&self) -> &str {
        &self.threads.unchecked.identity.name
    }

    /// A handle for metrics and timelines, which does not keep the pool alive.
    pub fn observer(&self) -> Observer {
        Observer::of(&self.threads)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.threads.origin.is_inherited() {
            // A `fork()` left the workers behind, and with them any lock that they held.
            return std::mem::forget(Arc::clone(&self.threads.unchecked));
        }
        self.threads.close_and_join(false, None);
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .field("threads", &self.current_num_threads())
            .finish_non_exhaustive()
    }
}
