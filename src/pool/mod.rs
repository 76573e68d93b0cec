//! Pools: their settings, threads and lifetime, and the free functions that pick one.

mod ambient;
mod autoscale;
mod blocking;
mod builder;
mod env;
mod error;
mod global;
mod handle;
mod lifecycle;
mod observer;
mod pinning;
mod stats;
mod submit;
mod threads;

pub use self::ambient::{current_num_threads, join, observer, scope, spawn, stats, worker_index};
pub(crate) use self::ambient::{registry, with_local, with_working_local};
pub use self::autoscale::Autoscale;
pub use self::blocking::{Yield, blocking, yield_local, yield_now};
pub use self::builder::Builder;
pub use self::error::BuildError;
pub use self::global::global;
#[cfg(feature = "adapter")]
pub(crate) use self::global::prepare_process;
pub use self::handle::Pool;
pub use self::lifecycle::{ShutdownReport, State};
pub use self::observer::Observer;
pub use self::pinning::Pinning;
pub use self::stats::{Stats, WorkerState, WorkerStats};
