//! Borrowed work, on a seat that the calling thread already holds.

mod join;
mod scope;

pub(crate) use self::join::{join_on, try_in_private};
pub use self::scope::Scope;
pub(crate) use self::scope::scope_on;
#[cfg(feature = "adapter")]
pub(crate) use self::scope::scope_on_workers;
