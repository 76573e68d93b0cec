//! The one engine that splits every loop.
//!
//! A pipeline is a row of *positions*, numbered from 0, and can make a sequential iterator over
//! any span of them. Each thread in a loop holds a *segment* of the row, and claims *chunks* from
//! its front. What it has not claimed lies on the loop's board, where others take the back half.
//!
//! Threads come in through *invitations*: joins whose second half is "help with this loop". A
//! thread stays until the board is empty, so it needs its `_init` state only once. As it leaves it
//! raises an alert, at which the others put the rest of their chunks back and offer new
//! invitations.

mod board;
mod chunk;
mod drive;
mod lead;
mod memory;
mod pace;
mod stint;
mod trials;

use std::ops::Range;

pub(super) use self::chunk::Chunk;
use self::chunk::Claim;
pub(super) use self::drive::drive;
use super::ParallelIterator;

/// Consecutive positions. They have 64 bits everywhere, as an integer range can outgrow `usize`.
pub type Span = Range<u64>;

/// How long a pipeline is, and how it may be cut. Other crates cannot name this type, which
/// seals `ParallelIterator`.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The number of positions. `u64::MAX` stands for any more, which no loop could get through.
    pub(super) len: u64,
    /// At least 1. It wins over `max_len`.
    pub(super) min_len: u64,
    /// At least 1.
    pub(super) max_len: u64,
    /// Cuts cost least at the multiples of this.
    pub(super) grain: u64,
}

impl Shape {
    #[inline]
    pub(super) fn of(len: u64) -> Shape {
        Shape { len, min_len: 1, max_len: u64::MAX, grain: 1 }
    }

    /// The shape that keeps the limits of both.
    #[inline]
    pub(super) fn and(self, other: Shape) -> Shape {
        Shape {
            len: self.len.min(other.len),
            min_len: self.min_len.max(other.min_len),
            max_len: self.max_len.min(other.max_len),
            grain: self.grain.max(other.grain),
        }
    }

    /// The last place, up to `at`, that leaves `min_len` positions on both sides, or else 0.
    #[inline]
    fn cut_before(self, at: u64) -> u64 {
        at.min(self.len.saturating_sub(self.min_len)) / self.min_len * self.min_len
    }

    /// Where a thief cuts a span. It is before the end, unless the span is empty.
    fn middle_of(self, span: &Span) -> u64 {
        let middle = span.start.midpoint(span.end);
        let on_grain = middle.saturating_add(self.grain / 2) / self.grain * self.grain;
        let is_near = on_grain.abs_diff(middle) <= (span.end - span.start) / 4;
        self.cut_before(if is_near { on_grain } else { middle }).max(span.start)
    }

    /// Where a chunk of about `size` positions from `start` ends.
    #[inline]
    fn end_of_chunk(self, start: u64, size: u64) -> u64 {
        let wanted = start.saturating_add(size.min(self.max_len));
        if self.min_len == 1 || wanted >= self.len {
            return wanted.min(self.len);
        }
        let cut = self.cut_before(wanted.max(start.saturating_add(self.min_len)));
        if cut > start { cut } else { self.len }
    }
}

/// How many items a position yields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Yield {
    /// Exactly one.
    One,
    /// One or none.
    AtMostOne,
    /// Any number: each position is a loop of its own.
    Any,
}

impl Yield {
    pub(super) const fn filtered(self) -> Yield {
        if self.is_any() { Yield::Any } else { Yield::AtMostOne }
    }

    pub(super) const fn is_one(self) -> bool {
        matches!(self, Yield::One)
    }

    pub(super) const fn is_any(self) -> bool {
        matches!(self, Yield::Any)
    }
}

/// The end of a pipeline. It makes a part from each segment, and merges adjacent parts.
pub(super) trait Consumer<T>: Sync {
    type Part: Send;

    /// An empty part for a segment that starts at this position.
    fn start(&self, position: u64) -> Self::Part;

    /// Adds the chunk's items, which follow those in `part`.
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>;

    /// `right` follows `left`. Items are missing from them only if `feed` has stopped the loop.
    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part;

    /// The pipeline's shape, with any limits that this consumer adds.
    fn limit(&self, shape: Shape) -> Shape {
        shape
    }
}

/// The methods of `ParallelIterator` by which an adaptor has the positions of its `base`.
macro_rules! positions_of_base {
    () => {
        #[inline]
        fn shape(&self) -> $crate::iter::engine::Shape {
            self.base.shape()
        }
        $crate::iter::engine::positions_of_base!(but_shape);
    };
    (but_shape) => {
        #[inline]
        unsafe fn open(&mut self, len: u64) {
            // SAFETY: the caller's promise.
            unsafe { self.base.open(len) }
        }

        #[inline]
        unsafe fn discard(&self, span: $crate::iter::engine::Span) {
            // SAFETY: the caller's promise.
            unsafe { self.base.discard(span) }
        }

        #[inline]
        fn chunk_finished(&self, span: $crate::iter::engine::Span) {
            self.base.chunk_finished(span);
        }
    };
}
pub(super) use positions_of_base;
