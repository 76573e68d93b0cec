//! The one engine that splits every loop.
//!
//! A pipeline is a row of *positions*, numbered from 0, and can make a sequential iterator over any
//! span of them. A thread halves its *range* of the row, with each back half on offer as a fork,
//! until the front is one *chunk*. It runs that, and goes on with the halves that nobody took.
//!
//! The thread that begins a loop first times a few items. If the rest is worth it, that is *dealt*
//! to a *team* of idle threads, so that each starts at once, and on the same range in every pass.
//! A thread that is out of work helps with any range, until the fork that it waits for is done.

mod chunk;
mod claim;
mod drive;
mod front;
mod lead;
mod nest;
mod pace;
mod resident;
mod runner;
mod shared;
mod stop;
mod team;
mod untimed;

use std::ops::Range;

pub(super) use self::chunk::Chunk;
pub(super) use self::drive::drive;
pub use self::nest::{Run, Sink};
pub(super) use self::nest::{Wrap, combine_options, nest, without_positions, wrapped};
pub(super) use self::stop::{StopTest, is_stopped, with_stop_test};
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
    /// Cuts cost least at the multiples of this power of two.
    pub(super) grain: u32,
    /// Whether other cuts may cost so much that they are a last resort.
    pub(super) is_grain_firm: bool,
}

impl Shape {
    #[inline]
    pub(super) fn of(len: u64) -> Shape {
        Shape { len, min_len: 1, max_len: u64::MAX, grain: 1, is_grain_firm: false }
    }

    /// The shape that keeps the limits of both.
    #[inline]
    pub(super) fn and(self, other: Shape) -> Shape {
        Shape {
            len: self.len.min(other.len),
            min_len: self.min_len.max(other.min_len),
            max_len: self.max_len.min(other.max_len),
            grain: self.grain.max(other.grain),
            is_grain_firm: self.is_grain_firm || other.is_grain_firm,
        }
    }

    /// Like `cut`, but it moves by up to `slack` to lie on the grain, or further if that is firm.
    #[inline]
    fn cut_on_grain(&self, span: &Span, wanted: u64, slack: u64) -> Option<u64> {
        let grain = u64::from(self.grain);
        let round_down = |position: u64| position & !(grain - 1);
        let on_grain = round_down(wanted.saturating_add(grain / 2))
            .max(round_down(span.start.saturating_add(grain)))
            .min(round_down(span.end.saturating_sub(1)));
        let is_near = on_grain.abs_diff(wanted) <= slack || self.is_grain_firm;
        self.cut(span, if is_near && on_grain > span.start { on_grain } else { wanted })
    }

    /// The allowed cut inside `span` that is nearest to `wanted`, if there is any.
    #[inline]
    fn cut(&self, span: &Span, wanted: u64) -> Option<u64> {
        let last = span.end.saturating_sub(1).min(self.len.saturating_sub(self.min_len));
        let mut cut = wanted.max(span.start.saturating_add(1));
        if self.min_len > 1 {
            cut = cut.div_ceil(self.min_len).min(last / self.min_len) * self.min_len;
        }
        Some(cut.min(last)).filter(|&cut| cut > span.start)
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

/// The end of a pipeline. It makes a part from each range, and merges adjacent parts.
pub(super) trait Consumer<T>: Sync {
    type Part: Send;

    /// Whether all threads should work near the front. A range's chunks are then not adjacent, and
    /// parts are merged in any order.
    const STAYS_IN_FRONT: bool = false;

    /// Whether `start` may take long. A thread then offers none of its range meanwhile, as each
    /// thief would start a part of its own, and be robbed in turn.
    const STARTS_SLOWLY: bool = false;

    /// An empty part for a range that starts at this position.
    fn start(&self, position: u64) -> Self::Part;

    /// Adds the chunk's items, which follow those in `part`. That may have come from `merge`.
    /// No items come after those at which the loop was stopped.
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>;

    /// `right` follows `left`. Items are missing from them only if the loop has stopped.
    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part;

    /// Whether no later item can change the part.
    fn is_final(&self, _part: &Self::Part) -> bool {
        false
    }

    /// Precedes a wait for a merge, so that each thread can do its own share of that.
    fn close(&self, _part: &mut Self::Part) {}

    /// The pipeline's shape, with any limits that this consumer adds.
    fn limit(&self, shape: Shape) -> Shape {
        shape
    }
}

/// The methods of `ParallelIterator` by which an adaptor has the positions of its `base`.
macro_rules! positions_of_base {
    () => {
        $crate::iter::engine::positions_of_base!(shape is_spent items);
    };
    (but_shape) => {
        $crate::iter::engine::positions_of_base!(is_spent items);
    };
    (but_is_spent) => {
        $crate::iter::engine::positions_of_base!(shape items);
    };
    (shape $($rest:tt)*) => {
        #[inline]
        fn shape(&self) -> $crate::iter::engine::Shape {
            self.base.shape()
        }
        $crate::iter::engine::positions_of_base!($($rest)*);
    };
    (is_spent $($rest:tt)*) => {
        #[inline]
        fn is_spent(&self) -> bool {
            self.base.is_spent()
        }
        $crate::iter::engine::positions_of_base!($($rest)*);
    };
    (items) => {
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
    };
}
pub(super) use positions_of_base;
