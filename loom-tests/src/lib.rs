//! Runs leafcutter's own source files under loom. Only `sys` is swapped.
//! See docs/verification.md.

#![cfg(test)]

#[cfg(not(all(loom, crossbeam_loom)))]
compile_error!("run cargo inside loom-tests, with RUSTFLAGS unset: see .cargo/config.toml");

#[allow(dead_code, unused_imports)]
#[path = "../../src/flow/mod.rs"]
mod flow;
#[allow(dead_code, unused_imports)]
#[path = "../../src/graph/mod.rs"]
mod graph;
#[allow(dead_code, unused_imports)]
#[path = "../../src/iter/mod.rs"]
mod iter;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sched/mod.rs"]
mod sched;
#[allow(dead_code, unused_imports)]
#[path = "../../src/scope_task/mod.rs"]
mod scope_task;
#[allow(dead_code, unused_imports)]
mod sys;
#[allow(dead_code, unused_imports)]
#[path = "../../src/task/mod.rs"]
mod task;
#[allow(dead_code, unused_imports)]
#[path = "../../src/trace/mod.rs"]
mod trace;
#[allow(dead_code, unused_imports)]
#[path = "../../src/unwind.rs"]
mod unwind;

mod harness;
mod models;

// What `flow` and `iter` take from the crate's root and from `pool`.
use self::harness::{self as pool, current_num_threads};
use self::sched::fork::Scope;

fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    f()
}
