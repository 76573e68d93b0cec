//! A pool's settings.

use std::any::Any;
use std::sync::Arc;
use std::{env, fmt};

use super::pinning::Placement;
use super::threads::{Hook, ThreadSettings, Threads};
use super::{BuildError, Pinning, Pool, global};
use crate::sched::{PanicHandler, Scheduler};
use crate::sys::cpu;

pub(super) const MAX_THREADS: usize = 4096;

/// Bytes of stack for a worker. A task may run on the main thread or on a worker, so the two
/// should allow the same depth. Untouched pages cost nothing.
const DEFAULT_STACK_SIZE: usize = 8 << 20;

/// Configures a [`Pool`].
///
/// ```
/// use leafcutter::{Pinning, Pool};
///
/// let pool = Pool::builder()
///     .threads(4)
///     .pinning(Pinning::Off)
///     .thread_name(|i| format!("crunch-{i}"))
///     .build()?;
/// assert_eq!(pool.join(|| 1, || 2), (1, 2));
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    threads: Option<usize>,
    physical_cores: bool,
    pinning: Option<Pinning>,
    stack_size: Option<usize>,
    thread_name: Option<Box<dyn FnMut(usize) -> String + Send>>,
    on_thread_start: Option<Hook>,
    on_thread_stop: Option<Hook>,
    on_panic: Option<PanicHandler>,
}

impl Builder {
    /// The number of workers, from 1 to 4,096. A caller that is inside a join or scope takes the
    /// place of one. The default is `LEAFCUTTER_THREADS`, or else the available parallelism.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Sizes and pins the pool by physical cores, leaving their sibling hardware threads free.
    pub fn physical_cores(mut self) -> Self {
        self.physical_cores = true;
        self
    }

    /// How workers are tied to CPUs. The default is `LEAFCUTTER_PINNING`, or else [`Pinning::Auto`].
    pub fn pinning(mut self, pinning: Pinning) -> Self {
        self.pinning = Some(pinning);
        self
    }

    /// A worker's stack size in bytes. The default is `RUST_MIN_STACK`, or else 8 MiB. Callers
    /// run tasks on their own stacks, except under [`Pool::run`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Names each worker from its index. The default is `leafcutter-0` and so on.
    pub fn thread_name(mut self, name: impl FnMut(usize) -> String + Send + 'static) -> Self {
        self.thread_name = Some(Box::new(name));
        self
    }

    /// Runs on each worker, with its index, before its first task. `build` waits for it.
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker, with its index, after its last task.
    pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Receives the panics that no caller or handle will: those of detached tasks and hooks.
    /// Without it they only print the usual message. The worker lives on either way.
    pub fn on_panic(
        mut self,
        handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    ) -> Self {
        self.on_panic = Some(Box::new(handler));
        self
    }

    /// Starts the pool.
    pub fn build(self) -> Result<Pool, BuildError> {
        let pool = self.prepare()?;
        pool.threads.start_and_wait()?;
        Ok(pool)
    }

    /// Starts the pool as the global one, which the free functions use outside any other.
    pub fn build_global(self) -> Result<(), BuildError> {
        global::set(|| self.build())
    }

    /// Checks the settings, and makes a pool whose workers have yet to start.
    pub(super) fn prepare(self) -> Result<Pool, BuildError> {
        let pinning = match self.pinning {
            Some(pinning) => pinning,
            None => pinning_from_env()?.unwrap_or_default(),
        };
        let placement = Placement::new(pinning, self.physical_cores)?;
        let parallelism = cpu::parallelism();
        let size = match self.threads {
            Some(threads) => threads,
            None => threads_from_env()?
                .unwrap_or_else(|| placement.natural_size(parallelism).min(MAX_THREADS)),
        };
        if !(1..=MAX_THREADS).contains(&size) {
            return Err(BuildError::ThreadCount(size));
        }
        // std reads the variable itself.
        let default_stack = env::var_os("RUST_MIN_STACK").is_none().then_some(DEFAULT_STACK_SIZE);
        let settings = ThreadSettings {
            placement,
            stack_size: self.stack_size.or(default_stack),
            on_start: self.on_thread_start,
            on_stop: self.on_thread_stop,
        };
        let name = self.thread_name.unwrap_or_else(|| Box::new(|i| format!("leafcutter-{i}")));
        let scheduler = Scheduler::new(size, parallelism, self.on_panic);
        Ok(Pool { threads: Arc::new(Threads::new(scheduler, settings, name)) })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("threads", &self.threads)
            .field("pinning", &self.pinning)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

pub(super) fn threads_from_env() -> Result<Option<usize>, BuildError> {
    let parse = |text: &str| text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    from_env("LEAFCUTTER_THREADS", "a whole number from 1 to 4096", parse)
}

pub(super) fn pinning_from_env() -> Result<Option<Pinning>, BuildError> {
    from_env("LEAFCUTTER_PINNING", Pinning::SYNTAX, Pinning::parse)
}

/// An empty variable counts as unset.
fn from_env<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, BuildError> {
    let value = env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    match value.trim() {
        "" => Ok(None),
        text => parse(text).map(Some).ok_or(BuildError::Variable { name, value, expected }),
    }
}
