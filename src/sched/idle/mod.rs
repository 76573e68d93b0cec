//! Threads that do not run: the permits that they lack, how they sleep, and who wakes them.

pub(crate) mod counts;
pub(crate) mod demand;
pub(crate) mod holder;
pub(crate) mod monitor;
pub(crate) mod notify;
mod numbers;
pub(crate) mod permits;
pub(crate) mod roster;
pub(crate) mod suspend;
pub(crate) mod waiters;
