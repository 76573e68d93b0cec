//! Threads without work.

pub(crate) mod bed;
pub(crate) mod counts;
pub(crate) mod notify;
pub(crate) mod permits;
pub(crate) mod place;
