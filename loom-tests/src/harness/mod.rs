//! What the models share: a runner, tasks that loom watches, threads and a pool.

mod permits;
mod pool;
mod runner;
mod task;

pub(crate) use self::permits::PerPermit;
pub(crate) use self::pool::{
    Plan, Pool, blocking, current_num_threads, join, registry, scope, spawn, with_local,
    with_working_local,
};
pub(crate) use self::runner::{Model, race, unexplored};
pub(crate) use self::task::{Gate, Task, fail_on_purpose};
