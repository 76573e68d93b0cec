//! Where pipelines end.

mod fallible;
mod gather;
mod optional;
mod reduce;
mod search;
mod store;
mod tree;

pub use self::fallible::Try;
pub(super) use self::gather::{append, append_unzipped, partition, to_vecs, try_to_vec, unzip};
pub(super) use self::reduce::{
    reduce, reduce_numbers, reduce_with, sums_exactly, try_reduce, try_reduce_with,
};
pub(super) use self::search::{Any, First, Last, find_map};
use super::ParallelIterator;
use super::engine::{Chunk, Consumer, Run, Sink, combine_options, drive};

/// Runs any pipeline. Unless that is flat, the consumer must pay no heed to positions.
#[inline]
fn consume<P: ParallelIterator, C: Consumer<P::Item>>(source: P, consumer: &C) -> C::Part {
    if const { P::IS_FLAT } {
        drive(source, consumer)
    } else {
        sink(source, &Carried(consumer)).unwrap_or_else(|| consumer.start(0))
    }
}

#[inline]
fn sink<P: ParallelIterator, S: Sink<P::Item>>(source: P, sink: &S) -> Option<S::Part> {
    let mut run = Run::new(None);
    source.drive(sink, &mut run);
    run.part
}

/// Carries a consumer's part from each flat pipeline to the next.
struct Carried<'a, C>(&'a C);

impl<T, C: Consumer<T>> Sink<T> for Carried<'_, C> {
    type Part = C::Part;

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, C::Part>) {
        if !run.is_over(self) {
            run.consume(flat, self.0);
        }
    }

    fn merge(&self, left: C::Part, right: C::Part) -> C::Part {
        self.0.merge(left, right)
    }

    #[inline]
    fn is_final(&self, part: &C::Part) -> bool {
        self.0.is_final(part)
    }
}

/// Folds and merges wherever the loop happens to be cut, so `merge` must be exactly associative.
pub(super) fn accumulate<P: ParallelIterator, A: Send>(
    source: P,
    start: impl Fn() -> A + Sync,
    add: impl Fn(&mut A, P::Item) + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    consume(source, &Accumulate { start, add, merge })
}

/// Keeps one item. Given two in their order, `choose` returns one of them.
pub(super) fn select<P: ParallelIterator>(
    source: P,
    choose: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> Option<P::Item> {
    consume(source, &Select(choose))
}

struct Accumulate<S, F, M> {
    start: S,
    add: F,
    merge: M,
}

impl<T, A: Send, S, F, M> Consumer<T> for Accumulate<S, F, M>
where
    S: Fn() -> A + Sync,
    F: Fn(&mut A, T) + Sync,
    M: Fn(A, A) -> A + Sync,
{
    type Part = A;

    fn start(&self, _: u64) -> A {
        (self.start)()
    }

    #[inline(always)]
    fn feed<P: ParallelIterator<Item = T>>(&self, part: &mut A, chunk: &mut Chunk<'_, '_, P>) {
        // A local, which can stay in registers.
        let mut value = std::mem::replace(part, (self.start)());
        chunk.fold((), |(), item| (self.add)(&mut value, item));
        *part = value;
    }

    fn merge(&self, left: A, right: A) -> A {
        (self.merge)(left, right)
    }
}

struct Select<F>(F);

impl<T: Send, F: Fn(T, T) -> T + Sync> Consumer<T> for Select<F> {
    type Part = Option<T>;

    fn start(&self, _: u64) -> Option<T> {
        None
    }

    #[inline(always)]
    fn feed<P>(&self, part: &mut Option<T>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        *part = match part.take() {
            // Without an `Option` in the loop, it can vectorise.
            Some(best) => Some(chunk.fold(best, &self.0)),
            None => chunk.fold(None, |best, item| self.merge(best, Some(item))),
        };
    }

    #[inline]
    fn merge(&self, left: Option<T>, right: Option<T>) -> Option<T> {
        combine_options(left, right, &self.0)
    }
}
