//! What the `rayon-core` stand-in in this repository is built on. It is not a stable interface.
//!
//! Its pools use the core's private stacks, deques and thieves, but keep rayon's rules. Only a
//! pool's own threads run its work, each under one index. A thread runs its newest task first,
//! whatever call that belongs to, and a waiting thread runs any task. So these pools need no
//! spares, and keep their own list of sleepers, which the core reaches through `Hook`.

mod call;
mod detached;
mod fifo;
mod pool;
mod scope;
mod sleepers;
mod spin;
mod wait;
mod worker;

pub use self::fifo::ScopeFifo;
pub use self::pool::{Handle, MAX_THREADS, Pool, Settings};
pub use self::scope::Scope;
pub use self::worker::{Active, Unstarted, Worker};
pub use crate::sys::fork::{PerProcess, spawn};
