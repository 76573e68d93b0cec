//! Where pipelines end.

mod gather;
mod optional;
mod search;
mod tree;

pub(super) use self::gather::{append, try_to_vec, unzip};
pub(super) use self::search::{Try, Wanted, find_map};
pub(super) use self::tree::reduce;
use super::ParallelIterator;
use super::engine::{Chunk, Consumer, drive};

/// Folds and merges wherever the loop happens to be cut, so `merge` must be exactly associative.
pub(super) fn accumulate<P: ParallelIterator, A: Send>(
    source: P,
    start: impl Fn() -> A + Sync,
    add: impl Fn(&mut A, P::Item) + Sync,
    merge: impl Fn(A, A) -> A + Sync,
) -> A {
    drive(source, &Accumulate { start, add, merge })
}

/// Whether no grouping can change a sum of this type, which then needs no fixed tree. Only its name
/// can tell a type that may borrow, and the comparison is optimised away.
#[inline(always)]
pub(super) fn sums_exactly<S>() -> bool {
    match std::any::type_name::<S>() {
        "u8" | "u16" | "u32" | "u64" | "u128" | "usize" => true,
        // With terms of both signs, the grouping decides whether an overflow check fails.
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => !cfg!(debug_assertions),
        _ => false,
    }
}

/// Keeps one item. Given two in their order, `choose` returns one of them.
pub(super) fn select<P: ParallelIterator>(
    source: P,
    choose: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> Option<P::Item> {
    drive(source, &Select(choose))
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

    #[inline]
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

    #[inline]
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

/// Combines the values that are there.
#[inline]
pub(super) fn combine_options<T>(
    left: Option<T>,
    right: Option<T>,
    combine: impl Fn(T, T) -> T,
) -> Option<T> {
    match (left, right) {
        (Some(left), Some(right)) => Some(combine(left, right)),
        (left, right) => left.or(right),
    }
}
