//! Ranges of integers and characters.

use std::ops::{Range, RangeInclusive};

use crate::iter::engine::{Run, Shape, Sink, Span, nest};
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

/// The parts into which a range is cut, again and again, if it has more items than a loop can have
/// positions. Five rounds bring any range down to size.
const PARTS: u128 = 1 << 16;

/// A primitive integer or `char`. One impl over this trait, and not one for each type, lets the
/// compiler infer the type of `(0..10).into_par_iter()`.
pub trait Step: Copy + Ord + Send + Sync {
    /// How far `end` is above this.
    fn distance_to(self, end: Self) -> u128;

    fn plus(self, offset: u128) -> Self;

    /// The items at these offsets from this one.
    #[inline]
    fn at(self, offsets: Span) -> impl Iterator<Item = Self> {
        offsets.map(move |offset| self.plus(offset.into()))
    }

    #[inline]
    fn drive<S: Sink<Self>>(range: RangeIter<Self>, sink: &S, run: &mut Run<'_, S::Part>) {
        sink.run(range, run);
    }
}

macro_rules! integers {
    ($($type:ty $(=> $drive:ident)?),*) => {$(
        impl Step for $type {
            #[inline]
            fn distance_to(self, end: Self) -> u128 {
                self.abs_diff(end) as u128
            }

            #[inline]
            fn plus(self, offset: u128) -> Self {
                self.wrapping_add(offset as Self)
            }

            $(fn drive<S: Sink<Self>>(range: RangeIter<Self>, sink: &S, run: &mut Run<'_, S::Part>) {
                range.$drive(sink, run);
            })?
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
integers!(u128 => drive_in_parts, i128 => drive_in_parts);

/// The code points that are no characters.
const SURROGATES: Range<u32> = 0xD800..0xE000;

/// The number of code points.
const CODES: u32 = char::MAX as u32 + 1;

/// The number of characters below this one.
#[inline]
fn rank(letter: char) -> u32 {
    let code = u32::from(letter);
    if code < SURROGATES.start { code } else { code - SURROGATES.len() as u32 }
}

impl Step for char {
    #[inline]
    fn distance_to(self, end: char) -> u128 {
        rank(self).distance_to(rank(end))
    }

    #[inline]
    fn plus(self, offset: u128) -> char {
        let rank = rank(self).plus(offset);
        let code = if rank < SURROGATES.start { rank } else { rank + SURROGATES.len() as u32 };
        char::from_u32(code).expect("the offset lies within a range of characters")
    }

    /// A loop on each side of the surrogates needs no test for each item.
    #[inline]
    fn at(self, offsets: Span) -> impl Iterator<Item = char> {
        let [start, end] = [offsets.start, offsets.end].map(|offset| rank(self) + offset as u32);
        let below = |rank: u32| rank.min(SURROGATES.start);
        let above = |rank: u32| rank.clamp(SURROGATES.start, CODES) + SURROGATES.len() as u32;
        let codes = (below(start)..below(end)).chain(above(start)..above(end).min(CODES));
        // SAFETY: each code is below `CODES`, and no surrogate.
        codes.map(|code| unsafe { char::from_u32_unchecked(code) })
    }
}

/// The items of a `Range` or a `RangeInclusive`, from `std::ops` or `std::range`.
#[derive(Clone, Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct RangeIter<T> {
    first: T,
    len: u64,
    /// The last item of a range that has 2^64 or more. Then `len` is `u64::MAX`.
    far_end: Option<T>,
}

impl<T: Step> RangeIter<T> {
    /// `steps` is the distance to the last item, if there is any.
    #[inline]
    fn new(first: T, steps: Option<u128>) -> Self {
        let len = steps.map_or(0, |steps| steps.saturating_add(1));
        let far_end = steps.filter(|_| len > u64::MAX.into()).map(|steps| first.plus(steps));
        RangeIter { first, len: len.try_into().unwrap_or(u64::MAX), far_end }
    }

    fn drive_in_parts<S: Sink<T>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let Some(last) = self.far_end else { return sink.run(self, run) };
        let steps = self.first.distance_to(last);
        let size = steps / PARTS + 1;
        nest((0..=(steps / size) as u32).into_par_iter(), sink, run, |part| {
            let offset = u128::from(part) * size;
            RangeIter::new(self.first.plus(offset), Some((steps - offset).min(size - 1)))
        });
    }
}

#[cold]
#[track_caller]
fn too_long() -> ! {
    panic!("length overflow: a range of 2^64 items or more is too long to count")
}

impl<T: Step> IntoParallelIterator for Range<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    #[inline]
    fn into_par_iter(self) -> RangeIter<T> {
        RangeIter::new(self.start, (!self.is_empty()).then(|| self.start.distance_to(self.end) - 1))
    }
}

impl<T: Step> IntoParallelIterator for RangeInclusive<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    #[inline]
    fn into_par_iter(self) -> RangeIter<T> {
        let first = *self.start();
        RangeIter::new(first, (!self.is_empty()).then(|| first.distance_to(*self.end())))
    }
}

/// For the ranges of `std::range`, which are `Copy`.
macro_rules! copy_ranges {
    ($($name:ident)*) => {$(
        impl<T: Step> IntoParallelIterator for std::range::$name<T> {
            type Iter = RangeIter<T>;
            type Item = T;

            #[inline]
            fn into_par_iter(self) -> RangeIter<T> {
                $name::from(self).into_par_iter()
            }
        }
    )*};
}
copy_ranges!(Range RangeInclusive);

impl<T: Step> ParallelIterator for RangeIter<T> {
    type Item = T;
    type Local = ();
    const IS_FLAT: bool = size_of::<T>() <= size_of::<u64>();

    #[inline]
    fn shape(&self) -> Shape {
        Shape::of(self.len)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = T> {
        // A search may well end sooner. A loop that gets here would leave items out.
        if size_of::<T>() >= size_of::<u64>() && span.end == u64::MAX && self.far_end.is_some() {
            too_long();
        }
        self.first.at(span)
    }

    #[inline]
    fn drive<S: Sink<T>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        T::drive(self, sink, run);
    }

    fn opt_len(&self) -> Option<usize> {
        self.len.try_into().ok().filter(|_| self.far_end.is_none())
    }
}

impl<T: Step> IndexedParallelIterator for RangeIter<T> {
    #[track_caller]
    fn exact_len(&self) -> u64 {
        if self.far_end.is_some() { too_long() } else { self.len }
    }
}
