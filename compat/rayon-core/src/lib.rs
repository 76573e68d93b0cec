//! rayon-core's public interface, on leafcutter's scheduler.
//!
//! An application switches rayon, and every crate that uses it, with one patch:
//!
//! ```toml
//! [patch.crates-io]
//! rayon-core = { git = "<the leafcutter repository>" }
//! ```
//!
//! `docs/rayon.md` in that repository lists the differences in behaviour.

mod broadcast;
mod builder;
mod configuration;
mod current;
mod error;
mod global;
mod join;
mod pool;
mod scope;
mod spawner;

pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
#[allow(deprecated)]
pub use configuration::{Configuration, initialize};
pub use current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index,
    max_num_threads, spawn, spawn_fifo, yield_local, yield_now,
};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawner::ThreadBuilder;
