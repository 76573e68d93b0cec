//! The scheduler's protocols, one to a file, with no policy. Each has a loom model.

pub(crate) mod admission;
pub(crate) mod batch;
pub(crate) mod bed;
pub(crate) mod bell;
pub(crate) mod context;
pub(crate) mod counts;
pub(crate) mod frame;
pub(crate) mod idle;
pub(crate) mod job;
pub(crate) mod lane;
pub(crate) mod latch;
pub(crate) mod line;
pub(crate) mod outbox;
pub(crate) mod place;
pub(crate) mod private;
pub(crate) mod runners;
pub(crate) mod shared;
pub(crate) mod signal;
pub(crate) mod slab;
pub(crate) mod slots;
pub(crate) mod table;
pub(crate) mod ticket;
pub(crate) mod unwind;
pub(crate) mod window;
