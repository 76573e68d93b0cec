//! streams

use crate::harness::Bench;

pub fn run(_: &mut Bench) {}
