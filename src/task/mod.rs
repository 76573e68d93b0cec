//! Owned work: submitted tasks, and the tokens that cancel work of any kind.

pub(crate) mod admission;
mod admit;
mod block;
mod breaker;
mod cell;
pub(crate) mod counters;
mod error;
mod event;
mod fate;
mod handle;
mod histogram;
mod hooks;
mod interrupt;
mod pacing;
mod sampler;
mod service;
pub(crate) mod slab;
pub(crate) mod state;
mod submission;
mod timer;
mod token;

pub use self::admit::WhenFull;
pub(crate) use self::block::block_on;
pub use self::breaker::CircuitBreaker;
pub(crate) use self::counters::Count;
pub use self::error::{Panic, Refusal, SubmitError, TaskError};
pub use self::handle::Task;
pub use self::histogram::Histogram;
pub use self::hooks::{Fate, TaskInfo};
pub(crate) use self::service::{Policy, Service};
pub use self::submission::{Fallible, Infallible, Judge, Submission};
pub use self::token::{CancelToken, Cancelled, checkpoint};
