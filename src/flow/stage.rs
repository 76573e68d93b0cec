//! What a pipe knows of its stages, whatever their types.
//!
//! A `limit` is the number of the stream's items, from its first, that may start. See `Brake`.

use std::ops::Range;
use std::sync::Arc;

use super::run::{Grain, Run};

pub(super) trait Stage: Send + Sync {
    fn grain(&self) -> &Grain;

    /// About how many items a thread could claim.
    fn backlog(&self, limit: u64) -> u64;

    /// Work that `run` must follow.
    fn claim(&self, limit: u64) -> Option<Range<u64>>;

    /// Like `claim`, for items that another thread has claimed and not started. It is `None` only
    /// if there is none. `run` need not follow.
    fn steal(&self, _limit: u64) -> Option<Range<u64>> {
        None
    }

    /// Runs the claim for as long as `run` allows, and gives the rest back.
    fn run(&self, claim: Range<u64>, run: &mut Run<'_>);
}

/// The stages of a pipe. Public only as a part of `Stages`: other crates cannot name it.
pub struct Plan<'a> {
    pub(super) threads: usize,
    /// Whether the next stage to be added may give its results in any order.
    pub(super) is_unordered: bool,
    /// In the order in which helpers try them. The serial ones come first, as no later effort makes
    /// up for their idle time. The others follow from the last, so that old items leave first.
    pub(super) stages: Vec<Arc<dyn Stage + 'a>>,
    pub(super) serial_stages: usize,
}
