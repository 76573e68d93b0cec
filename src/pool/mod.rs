//! Pools: their settings, threads and lifetime, and the free functions that pick one.

mod ambient;
mod autoscale;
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

pub(crate) use self::ambient::registry;
pub use self::ambient::{current_num_threads, join, observer, scope, spawn, stats, worker_index};
pub use self::autoscale::Autoscale;
pub use self::builder::Builder;
pub use self::error::BuildError;
pub use self::handle::Pool;
pub use self::lifecycle::{ShutdownReport, State};
pub use self::observer::Observer;
pub use self::pinning::Pinning;
pub use self::stats::{Stats, WorkerState, WorkerStats};
#[cfg(feature = "adapter")]
pub(crate) use self::{
    ambient::detached,
    env::pinning as pinning_from_env,
    pinning::{Pinner, Placement},
};
