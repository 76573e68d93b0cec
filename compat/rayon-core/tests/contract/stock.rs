//! The tests of `main.rs` on the original, to show that they ask for nothing but its behaviour.

#[path = "../../../../tests/common/mod.rs"]
mod common;

mod broadcasts;
mod global;
mod lifecycle;
mod order;
mod panics;
mod support;
mod threads;
mod waiting;

use stock as rayon;
