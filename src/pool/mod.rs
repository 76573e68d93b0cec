//! Pools: their settings, threads and lifetime, and the free functions that pick one.

mod ambient;
mod builder;
mod error;
mod global;
mod handle;
mod pinning;
mod stats;
mod threads;

pub use self::ambient::{current_num_threads, join, scope, spawn, stats, worker_index};
pub use self::builder::Builder;
pub use self::error::BuildError;
pub use self::handle::Pool;
pub use self::pinning::Pinning;
pub use self::stats::Stats;
