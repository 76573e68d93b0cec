//! Tuples of indexed iterators, in step.

use crate::iter::engine::{Shape, Span};
use crate::iter::indexed::Unvisited;
use crate::iter::{
    IndexedParallelIterator, IntoParallelIterator, IntoParallelRefIterator,
    IntoParallelRefMutIterator, ParallelIterator,
};

/// Zips a tuple of up to 12 indexed iterators, and yields flat tuples.
///
/// ```
/// use leafcutter::prelude::*;
///
/// let mut areas = [0; 2];
/// (&mut areas, [2, 3], 10..12).into_par_iter().for_each(|(area, x, y)| *area = x * y);
/// assert_eq!(areas, [20, 33]);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct MultiZip<T>(T);

macro_rules! convert {
    ([$($lifetime:lifetime)?] $tuple:ty, $trait:ident::$method:ident, $($index:tt $T:ident)*) => {
        convert!(@ [$($lifetime,)?] $tuple, $trait<$($lifetime,)? Iter: IndexedParallelIterator>, $method, $($index $T)*);
    };
    (@ [$($generics:tt)*] $tuple:ty, $bound:path, $method:ident, $($index:tt $T:ident)*) => {
        impl<$($generics)* $($T: $bound),*> IntoParallelIterator for $tuple {
            type Iter = MultiZip<($($T::Iter,)*)>;
            type Item = ($($T::Item,)*);

            fn into_par_iter(self) -> Self::Iter {
                MultiZip(($(self.$index.$method(),)*))
            }
        }
    };
}

/// Zips iterators from the right. Only std's `Zip` lets a loop over several slices vectorise.
macro_rules! zipped {
    ($last:ident) => { $last };
    ($first:ident $($rest:ident)+) => { $first.zip(zipped!($($rest)+)) };
}

/// The pattern for an item of `zipped`.
macro_rules! pairs {
    ($last:ident) => { $last };
    ($first:ident $($rest:ident)+) => { ($first, pairs!($($rest)+)) };
}

/// Implements the tuple of the members in brackets, and then each longer one.
macro_rules! tuples {
    ([$($index:tt $T:ident)*] $($next_index:tt $Next:ident $($rest:tt)*)?) => {
        convert!([] ($($T,)*), IntoParallelIterator::into_par_iter, $($index $T)*);
        convert!(['a] &'a ($($T,)*), IntoParallelRefIterator::par_iter, $($index $T)*);
        convert!(['a] &'a mut ($($T,)*), IntoParallelRefMutIterator::par_iter_mut, $($index $T)*);

        impl<$($T: IndexedParallelIterator),*> ParallelIterator for MultiZip<($($T,)*)> {
            type Item = ($($T::Item,)*);
            type Local = ($($T::Local,)*);

            fn shape(&self) -> Shape {
                Shape::of(u64::MAX)$(.and(self.0.$index.shape()))*
            }

            unsafe fn open(&mut self, len: u64) {
                std::mem::forget(($({
                    // SAFETY: the caller's promise, and none is shorter than this.
                    unsafe { self.0.$index.open(len) };
                    Unvisited { source: &self.0.$index, span: 0..len }
                },)*));
            }

            #[inline]
            #[allow(non_snake_case, reason = "each member is named after its type")]
            unsafe fn items(
                &self,
                local: &mut Self::Local,
                span: Span,
            ) -> impl Iterator<Item = Self::Item> {
                let all = ($(Unvisited { source: &self.0.$index, span: span.clone() },)*);
                $(let $T = all.$index.into_items(&mut local.$index);)*
                zipped!($($T)*).map(|pairs!($($T)*)| ($($T,)*))
            }

            unsafe fn discard(&self, span: Span) {
                drop(($(Unvisited { source: &self.0.$index, span: span.clone() },)*));
            }
        }

        impl<$($T: IndexedParallelIterator),*> IndexedParallelIterator for MultiZip<($($T,)*)> {}

        tuples!(@ [$($index $T)*] $($next_index $Next $($rest)*)?);
    };
    (@ [$($done:tt)*]) => {};
    (@ [$($done:tt)*] $index:tt $T:ident $($rest:tt)*) => {
        tuples!([$($done)* $index $T] $($rest)*);
    };
}
tuples!([0 A] 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
