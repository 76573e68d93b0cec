//! A pool's settings.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::handle::Owned;
use super::observer::Identity;
use super::pinning::Placement;
use super::threads::{Hook, Namer, ThreadSettings, Threads};
use super::{Autoscale, BuildError, Pinning, Pool, env, global};
use crate::sched::idle::counts::MAX_THREADS;
use crate::sched::{PanicHandler, Settings};
use crate::sys::{Mutex, clock, stack};
use crate::task::{CircuitBreaker, Fate, Policy, Refusal, Service, TaskInfo, WhenFull};

/// Bytes of stack for a worker. A task may run on the main thread or on a worker, so the two
/// should allow the same depth. Untouched pages cost nothing.
const DEFAULT_STACK_SIZE: usize = 8 << 20;

/// Threads that may be blocked with a spare in their place: enough to keep a fast disk or many
/// connections busy, and few enough that their stacks fit any address space.
const DEFAULT_MAX_BLOCKING: usize = 512;

/// Queued tasks for each thread: a few milliseconds of tiny ones, in under 128 KiB.
const QUEUE_PER_THREAD: usize = 1024;

/// How long a surplus worker of an elastic pool sleeps before it leaves.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Configures a [`Pool`]. Hooks of one kind are chained in the order given, and a hook that panics
/// loses no task.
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
    name: Option<String>,
    threads: Option<usize>,
    physical_cores: bool,
    pinning: Option<Pinning>,
    stack_size: Option<usize>,
    thread_name: Option<Namer>,
    on_thread_start: Vec<Hook>,
    on_thread_stop: Vec<Hook>,
    on_panic: Option<PanicHandler>,
    max_blocking_threads: Option<usize>,
    min_threads: Option<usize>,
    idle_timeout: Option<Duration>,
    autoscale: Option<Autoscale>,
    queue_capacity: Option<usize>,
    policy: Policy,
}

impl Builder {
    /// Names the pool in its statistics, metrics and timelines. Any text but the empty one will do.
    /// The default is `global` for the global pool, and `pool-0` and so on for the others.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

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

    /// How workers are tied to CPUs. The default is `LEAFCUTTER_PINNING`, or else
    /// [`Pinning::Home`].
    pub fn pinning(mut self, pinning: Pinning) -> Self {
        self.pinning = Some(pinning);
        self
    }

    /// A worker's stack size in bytes. The default is 8 MiB, or `RUST_MIN_STACK` if that is more.
    ///
    /// A caller with less than about this much left leaves its tasks to the workers. If no size is
    /// set, it needs about 2 MiB.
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
    ///
    /// Both hooks also run on a spare thread, with the index of the worker that it first stands in
    /// for. See [`max_blocking_threads`](Self::max_blocking_threads).
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_thread_start.push(Box::new(hook));
        self
    }

    /// Runs on each worker, with its index, after its last task.
    pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_thread_stop.push(Box::new(hook));
        self
    }

    /// Receives the panics that no caller or handle will: those of hooks, and of tasks that
    /// are detached or whose handle is gone.
    /// Without it they only print the usual message. The worker lives on either way.
    pub fn on_panic(
        mut self,
        handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    ) -> Self {
        self.on_panic = Some(Arc::new(handler));
        self
    }

    /// How many threads may sleep in a wait or in [`blocking`](crate::blocking) while a *spare*
    /// thread works in the place of each. The default is 512, and more than 4,096 counts as that.
    ///
    /// Past it, `blocking` keeps its place, and a wait lends its own only to work that some thread
    /// is blocked on. Spares start on demand with the workers' names, stack size and hooks, and
    /// leave after half a second without work.
    pub fn max_blocking_threads(mut self, threads: usize) -> Self {
        self.max_blocking_threads = Some(threads);
        self
    }

    /// Makes the pool elastic: it keeps this many workers, which may be 0, and starts more on
    /// demand, up to [`threads`](Self::threads).
    pub fn min_threads(mut self, threads: usize) -> Self {
        self.min_threads = Some(threads);
        self
    }

    /// How long a worker beyond [`min_threads`](Self::min_threads), or beyond none if that is not
    /// set, sleeps before it leaves. The default for an elastic pool is 10 s.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = Some(timeout);
        self
    }

    /// Resizes the pool by its load. It starts at its usual size, moved into the autoscaler's
    /// range.
    pub fn autoscale(mut self, autoscale: Autoscale) -> Self {
        self.autoscale = Some(autoscale);
        self
    }

    /// How many submitted tasks may be accepted but not started: at least 1. The default is 1,024
    /// for each thread that the pool is built with.
    pub fn queue_capacity(mut self, capacity: usize) -> Self {
        self.queue_capacity = Some(capacity);
        self
    }

    /// What [`Pool::submit`] does when the queue is full. The default is to wait.
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.policy.when_full = policy;
        self
    }

    /// How many submitters may wait for room at once. Any more get `SubmitError::Full`.
    pub fn max_blocked_submitters(mut self, submitters: usize) -> Self {
        self.policy.max_blocked = Some(submitters);
        self
    }

    /// Refuses submissions for a while after most recent tasks have failed.
    pub fn circuit_breaker(mut self, breaker: CircuitBreaker) -> Self {
        self.policy.breaker = Some(breaker);
        self
    }

    /// Runs on the submitter before each submission, which it vetoes by returning false.
    pub fn on_submit(mut self, hook: impl Fn(&TaskInfo) -> bool + Send + Sync + 'static) -> Self {
        self.policy.hooks.on_submit.push(Box::new(hook));
        self
    }

    /// Runs just before each submitted task, on the same thread.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo) + Send + Sync + 'static) -> Self {
        self.policy.hooks.before_task.push(Box::new(hook));
        self
    }

    /// Runs just after each submitted task that started, on the same thread, before its handle
    /// resolves.
    pub fn after_task(mut self, hook: impl Fn(&TaskInfo, Fate) + Send + Sync + 'static) -> Self {
        self.policy.hooks.after_task.push(Box::new(hook));
        self
    }

    /// Runs on the submitter for each refusal.
    pub fn on_reject(mut self, hook: impl Fn(&TaskInfo, Refusal) + Send + Sync + 'static) -> Self {
        self.policy.hooks.on_reject.push(Box::new(hook));
        self
    }

    /// Runs when a shutdown or drop has ended the last worker.
    pub fn on_terminate(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.policy.hooks.on_terminate.push(Box::new(hook));
        self
    }

    /// Starts the pool. On wasm without threads this fails, and the free functions still work.
    pub fn build(self) -> Result<Pool, BuildError> {
        // An elastic pool would find out only once it had accepted a task.
        if cfg!(target_family = "wasm") {
            let probe = std::thread::Builder::new().spawn(|| ());
            probe.map_err(|source| BuildError::ThreadStart { index: 0, source })?;
        }
        let pool = self.prepare()?;
        pool.finish_start(pool.threads.staff())?;
        Ok(pool)
    }

    /// Starts the pool as the global one, which the free functions use outside any other.
    pub fn build_global(mut self) -> Result<(), BuildError> {
        self.name.get_or_insert_with(|| global::NAME.into());
        let stack_size = self.stack_size;
        global::set(|| self.build(), stack_size)
    }

    /// Checks the settings, and makes a pool whose workers have yet to start.
    pub(super) fn prepare(self) -> Result<Pool, BuildError> {
        global::prepare_process();
        let faults = [
            self.name.as_ref().map(|name| name.is_empty().then_some("name must not be empty")),
            self.autoscale.as_ref().map(Autoscale::fault),
            self.policy.breaker.as_ref().map(CircuitBreaker::fault),
        ];
        if let Some(fault) = faults.into_iter().flatten().flatten().next() {
            return Err(BuildError::Setting(fault));
        }
        let pinning = match self.pinning {
            Some(pinning) => pinning,
            None => env::pinning()?.unwrap_or_default(),
        };
        let placement = Placement::new(pinning, self.physical_cores)?;
        let keep = self.min_threads.unwrap_or(0);
        let mut size = check_size(match self.threads {
            Some(threads) if threads < keep && threads > 0 => {
                return Err(BuildError::Setting("min_threads must not exceed threads"));
            }
            Some(threads) => threads,
            None => env::threads()?.unwrap_or_else(|| placement.natural_size()).max(keep),
        })?;
        if let Some(autoscale) = &self.autoscale {
            size = size.clamp(autoscale.min_threads, autoscale.max_threads);
        }

        let max_spares = self.max_blocking_threads.unwrap_or(DEFAULT_MAX_BLOCKING).min(MAX_THREADS);
        let mut settings = Settings::new(size, placement.cpus(), max_spares);
        let capacity = check_capacity(self.queue_capacity.unwrap_or(QUEUE_PER_THREAD * size))?;
        settings.on_panic = self.on_panic;
        settings.stack_size = self.stack_size.or_else(stack::requested_size);
        if self.min_threads.is_some() || self.idle_timeout.is_some() {
            settings.expiry =
                Some((keep, clock::nanos(self.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT))));
        }
        let default_stack = || stack::requested_size().unwrap_or(0).max(DEFAULT_STACK_SIZE);
        let namer = self.thread_name.unwrap_or_else(|| Box::new(|i| format!("leafcutter-{i}")));
        let thread_settings = ThreadSettings {
            placement: Arc::new(placement),
            stack_size: self.stack_size.unwrap_or_else(default_stack),
            namer: Mutex::new(namer),
            on_start: self.on_thread_start,
            on_stop: self.on_thread_stop,
        };
        let service = Service::new(settings, capacity, self.policy);
        let threads = Threads::new(Identity::new(self.name), service, thread_settings);
        threads.name_workers(size)?;
        Ok(Pool { threads: Owned::new(threads), autoscale: self.autoscale })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("threads", &self.threads)
            .field("pinning", &self.pinning)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

pub(super) fn check_size(threads: usize) -> Result<usize, BuildError> {
    (1..=MAX_THREADS).contains(&threads).then_some(threads).ok_or(BuildError::ThreadCount(threads))
}

pub(super) fn check_capacity(capacity: usize) -> Result<usize, BuildError> {
    (capacity > 0)
        .then_some(capacity)
        .ok_or(BuildError::Setting("queue_capacity must be at least 1"))
}

#[test]
fn only_an_elastic_pool_lets_workers_go_and_by_default_after_ten_seconds() {
    let expiry =
        |builder: Builder| builder.threads(4).prepare().unwrap().registry().settings.expiry;
    assert_eq!(expiry(Pool::builder()), None);
    assert_eq!(expiry(Pool::builder().min_threads(1)), Some((1, 10_000_000_000)));
}
