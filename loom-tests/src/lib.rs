//! Runs leafcutter's own source files under loom. Only `sys` is swapped.
//! See docs/verification.md.

#![cfg(test)]

#[cfg(not(all(loom, crossbeam_loom)))]
compile_error!("run cargo inside loom-tests, with RUSTFLAGS unset: see .cargo/config.toml");

#[allow(dead_code, unused_imports)]
#[path = "../../src/flow/mod.rs"]
mod flow;
#[allow(dead_code, unused_imports)]
#[path = "../../src/fork/mod.rs"]
mod fork;
#[allow(dead_code, unused_imports)]
#[path = "../../src/raw/mod.rs"]
mod raw;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sched/mod.rs"]
mod sched;
#[allow(dead_code, unused_imports)]
mod sys;
#[allow(dead_code, unused_imports)]
#[path = "../../src/task/mod.rs"]
mod task;

mod harness;
mod models;

// What `flow` takes from the crate's root.
use self::fork::Scope;
use self::harness::scope;

fn current_num_threads() -> usize {
    sched::current::scheduler().expect("called in a task or in `install`").idle.size()
}

fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    f()
}
