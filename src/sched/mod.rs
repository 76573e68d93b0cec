//! Scheduling policy: who looks where, who may run what, and when to sleep.

mod assist;
mod call;
pub(crate) mod current;
mod execute;
mod jobs;
mod scheduler;
mod search;
mod seat;
mod sleepers;
mod standby;
mod tuning;
mod visit;
mod wait;
mod worker;

pub(crate) use self::scheduler::{PanicHandler, Scheduler};
pub(crate) use self::seat::Seat;
pub(crate) use self::wait::Waited;
pub(crate) use self::worker::Worker;
