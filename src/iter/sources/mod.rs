//! Where pipelines begin.

mod range;
mod slice;
mod vec;

pub use self::range::RangeIter;
pub use self::slice::{Chunks, ChunksMut, Iter, IterMut, Windows};
pub use self::vec::IntoIter;
use super::engine::Span;

/// The indices of a span in something that is in memory.
#[inline(always)]
fn indices(span: Span) -> std::ops::Range<usize> {
    span.start as usize..span.end as usize
}
