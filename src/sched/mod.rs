//! Scheduling policy: who looks where, who may run what, and when to sleep.

mod assist;
mod call;
pub(crate) mod current;
mod deputy;
mod desk;
mod duties;
mod execute;
mod flood;
mod jobs;
mod lanes;
mod ledger;
mod rest;
mod scheduler;
mod search;
mod seat;
mod sleepers;
#[cfg(feature = "tracing")]
pub(crate) mod span;
mod stall;
mod standby;
pub(crate) mod timeline;
mod tuning;
mod turns;
mod visit;
mod wait;
mod worker;

pub(crate) use self::assist::{Errand, Feeder};
pub(crate) use self::deputy::public_index;
pub use self::jobs::Priority;
pub(crate) use self::ledger::Entry;
pub(crate) use self::scheduler::{Host, PanicHandler, Scheduler, Settings};
pub(crate) use self::seat::Seat;
pub(crate) use self::wait::Waited;
pub(crate) use self::worker::{Spot, Worker};
