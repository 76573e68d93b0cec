//! Adaptors that take their items from two places in turn.

use std::fmt;

use super::blocks::Blocks;
use super::{adaptor, items_of_both, open_both, total};
use crate::iter::engine::{Run, Shape, Sink, Span};
use crate::iter::indexed::Unvisited;
use crate::iter::seed::Seed;
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

adaptor!(IndexedParallelIterator::interleave -> Interleave<P, Q> { other: Q, lens: (u64, u64) });

/// See [`interleave_shortest`](IndexedParallelIterator::interleave_shortest).
pub type InterleaveShortest<P, Q> = Interleave<P, Q>;

impl<P, Q> Interleave<P, Q> {
    /// How many items each side yields before this position.
    #[inline]
    fn before(&self, position: u64) -> (u64, u64) {
        let second = (position / 2).min(self.lens.1).max(position.saturating_sub(self.lens.0));
        (position - second, second)
    }
}

impl<P, Q> ParallelIterator for Interleave<P, Q>
where
    P: IndexedParallelIterator,
    Q: IndexedParallelIterator<Item = P::Item>,
{
    type Item = P::Item;
    type Local = (P::Local, Q::Local);

    fn shape(&self) -> Shape {
        Shape { len: total(self.lens.0, self.lens.1), ..self.base.shape().and(self.other.shape()) }
    }

    unsafe fn open(&mut self, len: u64) {
        let lens = self.before(len);
        // SAFETY: the caller's promise.
        unsafe { open_both((&mut self.base, lens.0), (&mut self.other, lens.1)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut Self::Local, span: Span) -> impl Iterator<Item = P::Item> {
        let (start, end) = (self.before(span.start), self.before(span.end));
        let sides = ((&self.base, start.0..end.0), (&self.other, start.1..end.1));
        // SAFETY: the caller's promise.
        let (first, second) = unsafe { items_of_both(sides.0, sides.1, local) };
        let is_firsts_turn = span.start.is_multiple_of(2);
        Alternating { first: first.fuse(), second: second.fuse(), is_firsts_turn }
    }

    unsafe fn discard(&self, span: Span) {
        let (start, end) = (self.before(span.start), self.before(span.end));
        let _first = Unvisited { source: &self.base, span: start.0..end.0 };
        let _second = Unvisited { source: &self.other, span: start.1..end.1 };
    }
}

impl<P, Q> IndexedParallelIterator for Interleave<P, Q>
where
    P: IndexedParallelIterator,
    Q: IndexedParallelIterator<Item = P::Item>,
{
}

/// Takes from each side in turn, and then the rest of the longer one. Both must be fused.
struct Alternating<A, B> {
    first: A,
    second: B,
    is_firsts_turn: bool,
}

impl<A: Iterator, B: Iterator<Item = A::Item>> Iterator for Alternating<A, B> {
    type Item = A::Item;

    #[inline]
    fn next(&mut self) -> Option<A::Item> {
        self.is_firsts_turn = !self.is_firsts_turn;
        match self.is_firsts_turn {
            false => self.first.next().or_else(|| self.second.next()),
            true => self.second.next().or_else(|| self.first.next()),
        }
    }

    #[inline]
    fn fold<T, F: FnMut(T, A::Item) -> T>(mut self, mut value: T, mut f: F) -> T {
        if !self.is_firsts_turn
            && let Some(item) = self.second.next()
        {
            value = f(value, item);
        }
        while let Some(item) = self.first.next() {
            value = f(value, item);
            let Some(item) = self.second.next() else { return self.first.fold(value, f) };
            value = f(value, item);
        }
        self.second.fold(value, f)
    }
}

/// See [`ParallelIterator::intersperse`].
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Intersperse<P: ParallelIterator> {
    pub(in crate::iter) base: P,
    pub(in crate::iter) separator: Seed<P::Item>,
}

impl<P: ParallelIterator<Item: Clone>> ParallelIterator for Intersperse<P> {
    type Item = P::Item;
    /// With a clone to make the separators from, without a lock.
    type Local = (P::Local, Option<P::Item>);
    const IS_FLAT: bool = P::IS_FLAT && P::YIELD.is_one();

    fn shape(&self) -> Shape {
        let base = self.base.shape();
        let (min_len, max_len) = (base.min_len.saturating_mul(2), base.max_len.saturating_mul(2));
        Shape { len: total(base.len, base.len.saturating_sub(1)), min_len, max_len, ..base }
    }

    unsafe fn open(&mut self, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.base.open(len.div_ceil(2)) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut Self::Local, span: Span) -> impl Iterator<Item = P::Item> {
        let Span { start, end } = span;
        // SAFETY: the caller's promise.
        let mut items =
            unsafe { self.base.items(&mut local.0, start.div_ceil(2)..end.div_ceil(2)) };
        let separator = &*local.1.get_or_insert_with(|| self.separator.get());
        let first = if start.is_multiple_of(2) { items.next() } else { None };
        let last = (start < end && end.is_multiple_of(2)).then(|| separator.clone());
        first.into_iter().chain(items.flat_map(|item| [separator.clone(), item])).chain(last)
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.base.discard(span.start.div_ceil(2)..span.end.div_ceil(2)) }
    }

    fn drive<S: Sink<P::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        if const { Self::IS_FLAT } {
            return sink.run(self, run);
        }
        // Only the very first item has no separator before it. So all that might be it is gathered.
        let Intersperse { mut base, separator } = self;
        let gathered = |items: Vec<_>| items.into_par_iter().intersperse(separator.get());
        if const { !P::IS_FLAT } {
            return sink.run(gathered(base.into_vec()), run);
        }
        // SAFETY: this call owns the base.
        let (mut blocks, mut front) = (unsafe { Blocks::of(&mut base) }, Vec::new());
        while front.is_empty() && !run.is_over(sink) {
            let Some(block) = blocks.next_doubled() else { return };
            front = block.into_vec();
        }
        sink.run(gathered(front), run);
        if let Some(rest) = blocks.next(u64::MAX).filter(|_| !run.is_over(sink)) {
            let pairs = rest.map_with(separator.get(), |separator, item| [separator.clone(), item]);
            sink.run(pairs.flatten_iter(), run);
        }
    }
}

impl<P: IndexedParallelIterator<Item: Clone>> IndexedParallelIterator for Intersperse<P> {}

impl<P: ParallelIterator<Item: Clone> + Clone> Clone for Intersperse<P> {
    fn clone(&self) -> Self {
        Intersperse { base: self.base.clone(), separator: self.separator.clone() }
    }
}

impl<P: ParallelIterator + fmt::Debug> fmt::Debug for Intersperse<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intersperse").field("base", &self.base).finish_non_exhaustive()
    }
}
