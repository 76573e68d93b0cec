//! Rayon's names for a pool, so that a crate which builds one ports by renaming its dependency.

use std::any::Any;
use std::thread;

use crate::{BuildError, Builder, Pool, Scope, scope};

/// Rayon's name for [`BuildError`].
pub type ThreadPoolBuildError = BuildError;

/// Rayon's name for [`scope`], whose body always runs on the calling thread.
#[inline]
pub fn in_place_scope<'scope, F: FnOnce(&Scope<'scope>) -> R, R>(body: F) -> R {
    scope(body)
}

/// A [`Builder`] with rayon's names. New code should use [`Pool::builder`], which has more settings.
///
/// ```
/// use leafcutter as rayon;
///
/// let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
/// assert_eq!(pool.install(rayon::current_num_threads), 2);
/// # Ok::<(), rayon::ThreadPoolBuildError>(())
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct ThreadPoolBuilder {
    base: Builder,
    threads: usize,
}

impl ThreadPoolBuilder {
    /// Starts from the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`Builder::threads`], but 0 means the default.
    pub fn num_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// See [`Builder::stack_size`].
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { base: self.base.stack_size(bytes), ..self }
    }

    /// See [`Builder::thread_name`].
    pub fn thread_name(self, name: impl FnMut(usize) -> String + Send + 'static) -> Self {
        Self { base: self.base.thread_name(name), ..self }
    }

    /// See [`Builder::on_panic`].
    pub fn panic_handler(self, hook: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static) -> Self {
        Self { base: self.base.on_panic(hook), ..self }
    }

    /// Starts the pool.
    pub fn build(self) -> Result<ThreadPool, BuildError> {
        Ok(ThreadPool(Some(self.into_builder().build()?)))
    }

    /// See [`Builder::build_global`].
    pub fn build_global(self) -> Result<(), BuildError> {
        self.into_builder().build_global()
    }

    fn into_builder(self) -> Builder {
        if self.threads == 0 { self.base } else { self.base.threads(self.threads) }
    }
}

/// A [`Pool`] with rayon's names and meanings: its calls run on its workers, and dropping it does
/// not wait for its tasks.
#[derive(Debug)]
pub struct ThreadPool(Option<Pool>);

impl ThreadPool {
    #[inline]
    fn pool(&self) -> &Pool {
        self.0.as_ref().expect("only `drop` takes the pool")
    }

    /// See [`Pool::run`].
    pub fn install<F: FnOnce() -> R + Send, R: Send>(&self, f: F) -> R {
        self.pool().run(f)
    }

    /// [`join`](crate::join) on a worker.
    pub fn join<A, B, RA: Send, RB: Send>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
    {
        self.install(|| crate::join(a, b))
    }

    /// [`scope`] on a worker.
    pub fn scope<'scope, F: FnOnce(&Scope<'scope>) -> R + Send, R: Send>(&self, body: F) -> R {
        self.install(|| scope(body))
    }

    /// See [`Pool::scope`].
    pub fn in_place_scope<'scope, F: FnOnce(&Scope<'scope>) -> R, R>(&self, body: F) -> R {
        self.pool().scope(body)
    }

    /// See [`Pool::spawn`].
    pub fn spawn<F: FnOnce() + Send + 'static>(&self, task: F) {
        self.pool().spawn(task);
    }

    /// The number of threads.
    pub fn current_num_threads(&self) -> usize {
        self.pool().current_num_threads()
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        // A task may be waiting for what the caller does next. Without a thread, the caller waits.
        let pool = self.0.take();
        drop(thread::Builder::new().spawn(move || drop(pool)));
    }
}
