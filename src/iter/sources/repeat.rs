//! One item, over and over.

use crate::iter::engine::{Shape, Span};
use crate::iter::seed::Seed;
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator, Zip};

/// The positions of `repeat`: centuries of them, with room left to chain several.
const ENDLESS: u64 = 1 << 62;

/// See [`repeat`].
#[derive(Clone, Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Repeat<T, const COUNTED: bool = false> {
    item: Seed<T>,
    len: u64,
}

/// See [`repeat_n`].
pub type RepeatN<T> = Repeat<T, true>;

/// Clones of `item` without end. The loop must end itself, as searches and `take_any` do.
pub fn repeat<T: Clone + Send>(item: T) -> Repeat<T> {
    Repeat { item: Seed::new(item), len: ENDLESS }
}

/// `count` clones of `item`.
pub fn repeat_n<T: Clone + Send>(item: T, count: usize) -> RepeatN<T> {
    Repeat { item: Seed::new(item), len: count as u64 }
}

/// Rayon's older name for [`repeat_n`].
#[deprecated(note = "use `repeat_n`")]
pub fn repeatn<T: Clone + Send>(item: T, count: usize) -> RepeatN<T> {
    repeat_n(item, count)
}

impl<T: Clone + Send> Repeat<T> {
    /// Ends after `count` items, and so is indexed.
    pub fn take(self, count: usize) -> RepeatN<T> {
        repeat_n(self.item.into_inner(), count)
    }

    /// Pairs a clone with each item of `other`.
    pub fn zip<Z>(self, other: Z) -> Zip<RepeatN<T>, Z::Iter>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let other = other.into_par_iter();
        self.take(other.len()).zip(other)
    }
}

impl<T: Clone + Send, const COUNTED: bool> ParallelIterator for Repeat<T, COUNTED> {
    type Item = T;
    /// A clone to make the others from, without a lock.
    type Local = Option<T>;

    fn shape(&self) -> Shape {
        Shape::of(self.len)
    }

    #[inline]
    unsafe fn items(&self, own: &mut Option<T>, span: Span) -> impl Iterator<Item = T> {
        let own = &*own.get_or_insert_with(|| self.item.get());
        span.map(|_| own.clone())
    }
}

impl<T: Clone + Send> IndexedParallelIterator for RepeatN<T> {
    fn exact_len(&self) -> u64 {
        self.len
    }
}
