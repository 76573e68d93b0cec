//! A work-stealing scheduler for CPU-bound batch jobs.
//!
//! There are two kinds of work, on the same threads.
//!
//! **Borrowed work** ends before its call returns, so it may borrow from the caller: [`join`],
//! [`scope`], [parallel iterators](iter), [`stream`], [`Group`] and [`Graph`]. The calling thread
//! starts on it at once, and idle workers steal what they can. A fork that nobody steals costs a
//! few nanoseconds. A thread that waits runs only the tasks that it waits for, so a task may hold a
//! lock across a parallel call.
//!
//! **Owned work** is `'static`, and runs on a worker while the caller goes on: [`spawn`] is
//! detached and never refused, and [`Pool::submit`] has a bounded queue and returns a [`Task`].
//!
//! The free functions use the [`Pool`] of the running task or of [`Pool::install`], and otherwise
//! a global pool with one thread for each CPU. A [`CancelToken`] asks work of either kind to stop.
//!
//! ```
//! use leafcutter::prelude::*;
//!
//! let mut keys: Vec<u64> = (0..10_000u64).into_par_iter().map(|n| n * 7919 % 10_007).collect();
//! let (low, high) = keys.split_at_mut(5_000);
//! leafcutter::join(|| low.par_sort_unstable(), || high.par_sort_unstable());
//! assert!(low.is_sorted() && high.is_sorted());
//! ```

#[cfg(feature = "adapter")]
#[doc(hidden)]
pub mod compat;
#[cfg(doctest)]
mod compile_fail;
mod flow;
mod graph;
pub mod iter;
pub mod observe;
mod pool;
pub mod prelude;
mod rayon_names;
mod sched;
mod scope_task;
mod sys;
mod task;
mod trace;
mod unwind;

pub use flow::{Group, Spawner, Stages, Stream, stream};
pub use graph::{Graph, Node, Outcome, Outputs};
pub use iter::modules::*;
pub use pool::{
    Autoscale, BuildError, Builder, Observer, Pinning, Pool, ShutdownReport, State, Stats,
    WorkerState, WorkerStats, Yield, blocking, current_num_threads, global, join, observer, scope,
    spawn, stats, worker_index, yield_local, yield_now,
};
pub use rayon_names::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder, in_place_scope};
pub use sched::Priority;
pub use sched::fork::Scope;
pub use scope_task::ScopeTask;
pub use sys::cpu::unpinned;
pub use task::{
    CancelToken, Cancelled, CircuitBreaker, Fallible, Fate, Histogram, Infallible, Judge, Panic,
    Refusal, Submission, SubmitError, Task, TaskError, TaskInfo, WhenFull, checkpoint,
};

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/fork-join.md")]
#[doc = include_str!("../docs/iterators.md")]
#[doc = include_str!("../docs/streams.md")]
#[doc = include_str!("../docs/graphs.md")]
#[doc = include_str!("../docs/pools.md")]
struct Manual;
