//! The switch that the `mutate` command wires into its scratch copy, so that one build serves
//! for all mutants. The real source never calls it.

use std::sync::LazyLock;

pub(crate) fn is(mutant: usize) -> bool {
    static CHOSEN: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("LEAFCUTTER_MUTANT").ok()?.parse().ok());
    *CHOSEN == Some(mutant)
}
