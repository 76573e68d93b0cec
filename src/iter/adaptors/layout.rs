//! Indexed adaptors whose positions are other positions of their base.

use super::blocks::Window;
use super::{adaptor, item_at, one_by_one};
use crate::iter::engine::{Shape, Span};
use crate::iter::indexed::Unvisited;
use crate::iter::{IndexedParallelIterator, ParallelIterator};

adaptor!(IndexedParallelIterator::rev -> Rev<P> { len: u64 });
adaptor!(IndexedParallelIterator::skip -> Skip<P> { skipped: u64, len: u64 });
adaptor!(IndexedParallelIterator::take -> Take<P> { len: u64 });
adaptor!(IndexedParallelIterator::step_by -> StepBy<P> { groups: Groups });
adaptor!(IndexedParallelIterator::chunks -> Chunks<P> { groups: Groups });

/// How an adaptor's positions lie in its base.
trait Layout<P: ParallelIterator> {
    /// Its shape, from that of its base.
    fn reshape(&self, base: Shape) -> Shape;

    /// The positions of the base that a span owns. Those of adjacent spans are adjacent.
    fn cover(&self, span: Span) -> Span;

    /// Disposes of the positions before the first that is covered.
    fn pass_over(front: Unvisited<'_, P>) {
        drop(front);
    }
}

/// Implements both traits from a `Layout` and the body of `items`.
macro_rules! laid_out {
    ($name:ident: $item:ty, |$this:ident, $local:ident, $span:ident| $items:expr) => {
        impl<P: IndexedParallelIterator> ParallelIterator for $name<P> {
            type Item = $item;
            type Local = P::Local;

            fn shape(&self) -> Shape {
                self.reshape(self.base.shape())
            }

            unsafe fn open(&mut self, len: u64) {
                let covered = self.cover(0..len);
                // SAFETY: the caller's promise.
                unsafe { self.base.open(covered.end) };
                let opened = Unvisited { source: &self.base, span: covered.clone() };
                Self::pass_over(Unvisited { source: &self.base, span: 0..covered.start });
                std::mem::forget(opened);
            }

            #[inline]
            unsafe fn items(&$this, $local: &mut P::Local, $span: Span) -> impl Iterator<Item = $item> {
                // SAFETY: the caller's promise. Each position is passed on once, as its cover.
                unsafe { $items }
            }

            unsafe fn discard(&self, span: Span) {
                // SAFETY: the caller's promise.
                unsafe { self.base.discard(self.cover(span)) }
            }
        }

        impl<P: IndexedParallelIterator> IndexedParallelIterator for $name<P> {
            fn exact_len(&self) -> u64 {
                self.shape().len
            }
        }
    };
}

impl<P: ParallelIterator> Layout<P> for Rev<P> {
    fn reshape(&self, base: Shape) -> Shape {
        base
    }

    #[inline]
    fn cover(&self, span: Span) -> Span {
        self.len - span.end..self.len - span.start
    }
}

laid_out!(Rev: P::Item, |self, local, span| {
    one_by_one(self, span, move |position| item_at(&self.base, local, self.len - 1 - position))
});

impl<P: ParallelIterator> Layout<P> for Skip<P> {
    fn reshape(&self, base: Shape) -> Shape {
        Shape { len: self.len, ..base }
    }

    #[inline]
    fn cover(&self, span: Span) -> Span {
        span.start + self.skipped..span.end + self.skipped
    }

    /// As in std and rayon, the skipped items are made, for the sake of any side effects.
    fn pass_over(front: Unvisited<'_, P>) {
        Window::new(front, Shape::of(0)).for_each(drop);
    }
}

laid_out!(Skip: P::Item, |self, local, span| self.base.items(local, self.cover(span)));

impl<P: ParallelIterator> Layout<P> for Take<P> {
    fn reshape(&self, base: Shape) -> Shape {
        Shape { len: base.len.min(self.len), ..base }
    }

    #[inline]
    fn cover(&self, span: Span) -> Span {
        span
    }
}

laid_out!(Take: P::Item, |self, local, span| self.base.items(local, span));

/// Runs of `size` among `len` positions. The last may be shorter.
#[derive(Clone, Copy)]
pub(in crate::iter) struct Groups {
    pub(in crate::iter) len: u64,
    pub(in crate::iter) size: u64,
}

macro_rules! in_groups {
    ($($name:ident)*) => {$(
        impl<P: ParallelIterator> Layout<P> for $name<P> {
            fn reshape(&self, base: Shape) -> Shape {
                let Groups { len, size } = self.groups;
                let max_len = if base.max_len < u64::MAX { base.max_len / size } else { u64::MAX };
                let (min_len, max_len) = (base.min_len.div_ceil(size), max_len.max(1));
                Shape { min_len, max_len, ..Shape::of(len.div_ceil(size)) }
            }

            #[inline]
            fn cover(&self, span: Span) -> Span {
                let Groups { len, size } = self.groups;
                span.start.saturating_mul(size).min(len)..span.end.saturating_mul(size).min(len)
            }
        }
    )*};
}
in_groups!(StepBy Chunks);

laid_out!(StepBy: P::Item, |self, local, span| {
    one_by_one(self, span, move |position| {
        let first = position * self.groups.size;
        let end = self.cover(position..position + 1).end;
        let _others = Unvisited { source: &self.base, span: first + 1..end };
        item_at(&self.base, local, first)
    })
});

laid_out!(Chunks: Vec<P::Item>, |self, local, span| {
    one_by_one(self, span, move |position| {
        self.base.items(local, self.cover(position..position + 1)).collect()
    })
});
