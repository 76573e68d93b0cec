//! How workers get their threads.

use std::sync::{Arc, mpsc};
use std::{env, fmt, io, thread};

use leafcutter::compat::{self, Unstarted};

pub(crate) type Hook = Box<dyn Fn(usize) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) start: Option<Hook>,
    pub(crate) exit: Option<Hook>,
}

/// One worker that needs a thread. A spawn handler starts one, and calls [`run`](Self::run) on it.
pub struct ThreadBuilder {
    pub(crate) worker: Unstarted,
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) hooks: Arc<Hooks>,
    /// Dropped when the thread is up.
    pub(crate) starting: Option<mpsc::Sender<()>>,
}

impl ThreadBuilder {
    /// The worker's index in its pool.
    pub fn index(&self) -> usize {
        self.worker.index()
    }

    /// The name that the pool's builder gave the thread.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The stack size that the pool's builder asked for.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Works for the pool, and returns when that has been dropped and has no work left.
    pub fn run(self) {
        let ThreadBuilder { worker, hooks, starting, .. } = self;
        let index = worker.index();
        let call = |hook: &Option<Hook>| hook.iter().for_each(|hook| hook(index));
        let start = || {
            drop(starting);
            call(&hooks.start);
        };
        worker.run(start, || call(&hooks.exit));
    }

    pub(crate) fn std_builder(&self) -> thread::Builder {
        let mut builder = thread::Builder::new();
        if let Some(name) = &self.name {
            builder = builder.name(name.clone());
        }
        if let Some(bytes) = with_margin(self.stack_size) {
            builder = builder.stack_size(bytes);
        }
        builder
    }
}

/// Without optimisation this crate's stack frames are up to three times the original's.
fn with_margin(stack_size: Option<usize>) -> Option<usize> {
    /// What `std::thread` gives without `RUST_MIN_STACK`.
    const DEFAULT: usize = 2 << 20;
    /// Keeps a huge stack within what the OS grants.
    const LARGEST_MARGIN: usize = 128 << 20;
    if !cfg!(debug_assertions) {
        return stack_size;
    }
    let bytes =
        stack_size.or_else(|| env::var("RUST_MIN_STACK").ok()?.parse().ok()).unwrap_or(DEFAULT);
    Some(bytes.saturating_add(bytes.saturating_mul(2).min(LARGEST_MARGIN)))
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index())
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// Starts a worker's thread.
pub trait ThreadSpawn {
    /// Has a new thread call `worker.run()`.
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()>;
}

/// Uses `std::thread`.
#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()> {
        compat::spawn(worker.std_builder(), || worker.run()).map(drop)
    }
}

/// Uses a spawn handler.
#[derive(Debug)]
pub struct CustomSpawn<F>(pub(crate) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn spawn(&mut self, worker: ThreadBuilder) -> io::Result<()> {
        self.0(worker)
    }
}
