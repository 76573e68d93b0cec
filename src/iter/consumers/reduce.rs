//! Reductions with a fixed grouping.

use super::tree::{Operation, Reduce, is_bulky};
use super::{Try, sink};
use crate::iter::ParallelIterator;

#[inline]
pub(in crate::iter) fn reduce<P: ParallelIterator>(
    source: P,
    identity: impl Fn() -> P::Item + Sync,
    combine: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> P::Item {
    let reduce = Reduce(Total { identity: || Some(identity()), combine, is_cheap: false });
    match sink(source, &reduce) {
        Some(value) if is_bulky::<P::Item>() => value,
        // As in a sequential fold, for an identity that is really a bound, like 0 for a maximum.
        Some(value) => reduce.0.combine(identity(), value),
        None => identity(),
    }
}

/// Like `reduce`, for a sum or a product. That of primitive numbers is known to be cheap.
#[inline]
pub(in crate::iter) fn reduce_numbers<P: ParallelIterator>(
    source: P,
    identity: impl Fn() -> P::Item + Sync,
    combine: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> P::Item {
    let is_cheap = Number::of::<P::Item>().is_some();
    let reduce = Reduce(Total { identity: || Some(identity()), combine, is_cheap });
    sink(source, &reduce).unwrap_or_else(&identity)
}

#[inline]
pub(in crate::iter) fn reduce_with<P: ParallelIterator>(
    source: P,
    combine: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> Option<P::Item> {
    sink(source, &Reduce(Total { identity: || None, combine, is_cheap: false }))
}

/// Gives the earliest failure, and stops the items after it.
#[inline]
pub(in crate::iter) fn try_reduce_with<P, R: Try + Send>(
    source: P,
    combine: impl Fn(R::Output, R::Output) -> R + Sync,
) -> Option<R>
where
    P: ParallelIterator<Item = R>,
{
    sink(source, &Reduce(Fallible(combine)))
}

#[inline]
pub(in crate::iter) fn try_reduce<P, R: Try + Send>(
    source: P,
    identity: impl Fn() -> R::Output,
    combine: impl Fn(R::Output, R::Output) -> R + Sync,
) -> R
where
    P: ParallelIterator<Item = R>,
{
    match try_reduce_with(source, &combine) {
        Some(value) if is_bulky::<R::Output>() => value,
        Some(value) => Fallible(combine).combine(R::success(identity()), value),
        None => R::success(identity()),
    }
}

/// Whether no grouping can change a sum of this type, which then needs no fixed tree.
#[inline(always)]
pub(in crate::iter) fn sums_exactly<S>() -> bool {
    match Number::of::<S>() {
        Some(Number::Unsigned) => true,
        // With terms of both signs, the grouping decides whether an overflow check fails.
        Some(Number::Signed) => !cfg!(debug_assertions),
        Some(Number::Float) | None => false,
    }
}

enum Number {
    Unsigned,
    Signed,
    Float,
}

impl Number {
    /// Only its name can tell a type that may borrow, and the comparison is optimised away.
    #[inline(always)]
    fn of<T>() -> Option<Number> {
        match std::any::type_name::<T>() {
            "u8" | "u16" | "u32" | "u64" | "u128" | "usize" => Some(Number::Unsigned),
            "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => Some(Number::Signed),
            "f32" | "f64" => Some(Number::Float),
            _ => None,
        }
    }
}

struct Total<I, F> {
    identity: I,
    combine: F,
    is_cheap: bool,
}

impl<T, I: Fn() -> Option<T> + Sync, F: Fn(T, T) -> T + Sync> Operation<T> for Total<I, F> {
    #[inline]
    fn combine(&self, left: T, right: T) -> T {
        (self.combine)(left, right)
    }

    #[inline]
    fn identity(&self) -> Option<T> {
        (self.identity)()
    }

    #[inline]
    fn is_cheap(&self) -> bool {
        self.is_cheap
    }
}

struct Fallible<F>(F);

impl<R: Try, F: Fn(R::Output, R::Output) -> R + Sync> Operation<R> for Fallible<F> {
    const MAY_FAIL: bool = true;
    const IS_BULKY: bool = is_bulky::<R::Output>();

    #[inline]
    fn combine(&self, left: R, right: R) -> R {
        match (left.into_output(), right.into_output()) {
            (Ok(left), Ok(right)) => (self.0)(left, right),
            (Err(failure), _) | (_, Err(failure)) => failure,
        }
    }

    #[inline]
    fn is_failure(&self, value: &R) -> bool {
        value.is_failure()
    }
}
