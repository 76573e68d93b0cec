//! The switch that the `mutate` command wires into its scratch copy, so that one build serves
//! for all mutants. The real source never calls it.

use std::io::{Write, stderr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Also tells `mutate` of each site that the model reaches.
pub(crate) fn is(mutant: usize) -> bool {
    static CHOSEN: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("LEAFCUTTER_MUTANT").ok()?.parse().ok());
    static REACHED: [AtomicBool; 1024] = [const { AtomicBool::new(false) }; _];
    if !REACHED[mutant].load(Relaxed) {
        REACHED[mutant].store(true, Relaxed);
        _ = stderr().write_all(format!("reached {mutant}\n").as_bytes());
    }
    *CHOSEN == Some(mutant)
}
