//! A work-stealing scheduler for CPU-bound batch jobs.

#[cfg(feature = "adapter")]
#[doc(hidden)]
pub mod adapter;
#[cfg(doctest)]
mod compile_fail;
mod flow;
mod fork;
pub mod iter;
pub mod observe;
mod pool;
pub mod prelude;
mod raw;
mod sched;
mod sys;
mod task;

pub use flow::*;
pub use fork::Scope;
pub use pool::{
    Autoscale, BuildError, Builder, Observer, Pinning, Pool, ShutdownReport, State, Stats,
    WorkerState, WorkerStats, current_num_threads, join, observer, scope, spawn, stats,
    worker_index,
};
pub use sched::Priority;
pub use sys::cpu::unpinned;
pub use task::{
    CancelToken, Cancelled, CircuitBreaker, Fallible, Fate, Histogram, Infallible, Judge, Panic,
    Refusal, Submission, SubmitError, Task, TaskError, TaskInfo, WhenFull, checkpoint,
};
