//! Integer ranges.

use std::ops::{Range, RangeInclusive};

use crate::iter::engine::{Shape, Span};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// A primitive integer. One impl over this trait, and not one for each type, lets the compiler
/// infer the type of `(0..10).into_par_iter()`.
pub trait Integer: Copy + Ord + Send + Sync {
    /// How far `end` is above this, or `u64::MAX` if it is further.
    fn distance_to(self, end: Self) -> u64;

    fn plus(self, offset: u64) -> Self;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            #[inline]
            fn distance_to(self, end: Self) -> u64 {
                u64::try_from(self.abs_diff(end)).unwrap_or(u64::MAX)
            }

            #[inline]
            fn plus(self, offset: u64) -> Self {
                self.wrapping_add(offset as Self)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The integers of a `Range` or a `RangeInclusive`.
#[derive(Clone, Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct RangeIter<T> {
    first: T,
    len: u64,
}

impl<T: Integer> IntoParallelIterator for Range<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    fn into_par_iter(self) -> RangeIter<T> {
        let len = if self.is_empty() { 0 } else { self.start.distance_to(self.end) };
        RangeIter { first: self.start, len }
    }
}

impl<T: Integer> IntoParallelIterator for RangeInclusive<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    fn into_par_iter(self) -> RangeIter<T> {
        let first = *self.start();
        let len =
            if self.is_empty() { 0 } else { first.distance_to(*self.end()).saturating_add(1) };
        RangeIter { first, len }
    }
}

impl<T: Integer> ParallelIterator for RangeIter<T> {
    type Item = T;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.len)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = T> {
        let first = self.first;
        span.map(move |offset| first.plus(offset))
    }
}

impl<T: Integer> IndexedParallelIterator for RangeIter<T> {}
