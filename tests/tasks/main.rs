//! The bounded task pool, through its public API.

#[path = "../common/mod.rs"]
mod common;

mod admission;
mod breaker;
mod cancellation;
mod global;
mod handles;
mod hooks;
mod nesting;
mod priorities;
mod rig;
mod rules;
mod shutdown;
mod size;
mod wakers;
