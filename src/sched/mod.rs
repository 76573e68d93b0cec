//! The scheduler: who looks where, who may run what, and when to sleep.

pub(crate) mod awaited;
pub(crate) mod call;
pub(crate) mod current;
pub(crate) mod enter;
pub(crate) mod fork;
pub(crate) mod idle;
pub(crate) mod injector;
pub(crate) mod job;
pub(crate) mod jobs;
pub(crate) mod joiner;
mod local;
pub(crate) mod pause;
mod pin;
pub(crate) mod presence;
mod priority;
mod producer;
mod queues;
mod registry;
mod remote;
pub(crate) mod result_spin;
pub(crate) mod root;
pub(crate) mod steal;
pub(crate) mod tuning;
mod turns;
mod usage;
pub(crate) mod wait;
mod worker;

pub(crate) use self::local::Local;
pub(crate) use self::pin::{Placer, Settle, Spot};
pub use self::priority::Priority;
pub(crate) use self::producer::{Condition, Producer};
#[cfg(feature = "adapter")]
pub(crate) use self::registry::Hook;
pub(crate) use self::registry::{Host, PanicHandler, Registry, Settings};
pub(crate) use self::remote::Remote;
pub(crate) use self::worker::Worker;
