//! Where pipelines begin.

pub(super) mod array;
mod bridge;
pub(super) mod chunks;
mod divided;
pub(super) mod drain;
mod range;
mod repeat;
mod section;
pub(super) mod separated;
mod slice;
mod split;
mod taken;
pub(super) mod text;
mod tree;
mod tuples;
mod vec;

pub use self::array::{Empty, Once, empty, once};
pub use self::bridge::{IterBridge, ParallelBridge};
pub use self::chunks::ChunksMut;
pub use self::divided::{Divided, Divisible, divide};
pub use self::drain::{ParallelDrainFull, ParallelDrainRange};
pub use self::range::RangeIter;
#[allow(deprecated)]
pub use self::repeat::{Repeat, RepeatN, repeat, repeat_n, repeatn};
pub use self::slice::{ArrayWindows, Iter, IterMut, Windows};
pub use self::split::{Split, split};
pub use self::tree::{
    WalkTree, WalkTreePostfix, WalkTreePrefix, walk_tree, walk_tree_postfix, walk_tree_prefix,
};
pub use self::tuples::MultiZip;
pub use self::vec::IntoIter;
use super::engine::Span;

/// The indices of a span in something that is in memory.
#[inline(always)]
fn indices(span: Span) -> std::ops::Range<usize> {
    span.start as usize..span.end as usize
}
