//! Borrowed work: `join`, `scope`, and how their forks leave the thread that made them.

pub(crate) mod batch;
pub(crate) mod context;
pub(crate) mod deque;
pub(crate) mod frame;
mod join;
pub(crate) mod latch;
pub(crate) mod mailbox;
pub(crate) mod panics;
pub(crate) mod private;
mod scope;
pub(crate) mod scope_frame;
pub(crate) mod signal;

pub(crate) use self::join::{deal, join_on, offer};
pub use self::scope::Scope;
pub(crate) use self::scope::{scope_on, take_newest};
