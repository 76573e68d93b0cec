//! Loops that end at a match or an error.

use std::marker::PhantomData;

use super::sink;
use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer, Run, Shape, Sink, Span, Yield, combine_options};

#[inline]
pub(in crate::iter) fn find_map<W: Wanted, P: ParallelIterator, R: Send>(
    source: P,
    _: W,
    test: impl Fn(P::Item) -> Option<R> + Sync,
) -> Option<R> {
    sink(source, &Search { wanted: PhantomData::<W>, test })
}

/// Which match a search gives.
pub(in crate::iter) trait Wanted: Sync {
    const IS_ANY: bool = false;
    const IS_LAST: bool = false;
}

pub(in crate::iter) struct First;
pub(in crate::iter) struct Last;
pub(in crate::iter) struct Any;

impl Wanted for First {}

impl Wanted for Last {
    const IS_LAST: bool = true;
}

impl Wanted for Any {
    const IS_ANY: bool = true;
}

struct Search<W, F> {
    wanted: PhantomData<W>,
    test: F,
}

impl<T, R: Send, W: Wanted, F: Fn(T) -> Option<R> + Sync> Sink<T> for Search<W, F> {
    type Part = R;

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, R>) {
        if run.is_over(self) {
            return;
        }
        let mut search = run.with_part(None);
        if const { W::IS_LAST } {
            search.consume(Backward { base: flat, end: 0 }, self);
        } else {
            search.consume(flat, self);
        }
        run.append(self, search.part.flatten().map(|found| found.value));
    }

    #[inline]
    fn run_nested<P: ParallelIterator>(
        &self,
        flat: P,
        each: &(impl Fn(P::Item, &mut Run<'_, R>) + Sync),
        run: &mut Run<'_, R>,
    ) {
        let test = |item| Run::in_chunk(None, |run| each(item, run));
        Search { wanted: self.wanted, test }.run(flat, run);
    }

    fn merge(&self, left: R, right: R) -> R {
        if W::IS_LAST { right } else { left }
    }

    fn is_final(&self, _: &R) -> bool {
        !W::IS_LAST
    }
}

struct Found<R> {
    /// The end of its block.
    position: u64,
    value: R,
}

impl<T, R: Send, W: Wanted, F: Fn(T) -> Option<R> + Sync> Consumer<T> for Search<W, F> {
    type Part = Option<Found<R>>;

    const STAYS_IN_FRONT: bool = !W::IS_ANY;

    fn start(&self, _: u64) -> Self::Part {
        None
    }

    #[inline(always)]
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        let value = if const { W::IS_LAST } {
            chunk.find_map_last_of_block(&self.test)
        } else {
            chunk.find_map(&self.test)
        };
        if let Some(value) = value {
            if W::IS_ANY {
                chunk.stop_all_items()
            } else {
                chunk.stop_later_items()
            }
            let found = Found { position: chunk.position(), value };
            *part = Consumer::merge(self, part.take(), Some(found));
        }
    }

    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part {
        combine_options(left, right, |a, b| std::cmp::min_by_key(a, b, |found| found.position))
    }
}

/// Numbers the positions from the end. The items of a span still come in their own order.
struct Backward<P> {
    base: P,
    /// Set by `open`.
    end: u64,
}

impl<P> Backward<P> {
    #[inline]
    fn mirrored(&self, span: Span) -> Span {
        self.end - span.end..self.end - span.start
    }
}

impl<P: ParallelIterator> ParallelIterator for Backward<P> {
    type Item = P::Item;
    type Local = P::Local;
    const YIELD: Yield = P::YIELD;

    fn shape(&self) -> Shape {
        self.base.shape()
    }

    fn is_spent(&self) -> bool {
        self.base.is_spent()
    }

    unsafe fn open(&mut self, len: u64) {
        self.end = len;
        // SAFETY: the caller's promise.
        unsafe { self.base.open(len) }
    }

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = P::Item> {
        // SAFETY: the caller's promise. Each position stands for one of the base's.
        unsafe { self.base.items(local, self.mirrored(span)) }
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: as in `items`.
        unsafe { self.base.discard(self.mirrored(span)) }
    }
}
