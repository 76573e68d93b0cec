//! A work-stealing scheduler for CPU-bound batch jobs.

#[cfg(doctest)]
mod compile_fail;
mod flow;
mod fork;
pub mod iter;
mod pool;
pub mod prelude;
mod raw;
mod sched;
mod sys;
mod task;

pub use flow::*;
pub use fork::Scope;
pub use pool::{
    BuildError, Builder, Pinning, Pool, Stats, current_num_threads, join, scope, spawn, stats,
    worker_index,
};
pub use sys::cpu::unpinned;
pub use task::{CancelToken, Cancelled, checkpoint};
