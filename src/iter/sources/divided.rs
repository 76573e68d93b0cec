//! A source that users make from their own collection, in safe code.

use std::fmt;
use std::ops::Range;

use super::indices;
use super::section::section_len;
use crate::iter::engine::{Shape, Span};
use crate::iter::seed::Seed;
use crate::iter::{IndexedParallelIterator, ParallelIterator};
use crate::sys::CachePadded;

/// A collection, or a view of one, that can be cut in two. [`divide`] makes it a parallel iterator.
///
/// ```
/// use leafcutter::iter::{Divided, Divisible, divide};
/// use leafcutter::prelude::*;
///
/// struct Image { width: usize, pixels: Vec<u8> }
/// struct Rows<'a> { width: usize, pixels: &'a mut [u8] }
///
/// impl<'a> Divisible for Rows<'a> {
///     type Item = &'a mut [u8];
///
///     fn len(&self) -> usize {
///         self.pixels.len() / self.width
///     }
///
///     fn split_at(self, index: usize) -> (Self, Self) {
///         let (top, bottom) = self.pixels.split_at_mut(index * self.width);
///         (Rows { pixels: top, ..self }, Rows { pixels: bottom, ..self })
///     }
///
///     fn into_items(self) -> impl Iterator<Item = Self::Item> {
///         self.pixels.chunks_mut(self.width)
///     }
/// }
///
/// impl<'a> IntoParallelIterator for &'a mut Image {
///     type Iter = Divided<Rows<'a>>;
///     type Item = &'a mut [u8];
///
///     fn into_par_iter(self) -> Self::Iter {
///         divide(Rows { width: self.width, pixels: &mut self.pixels })
///     }
/// }
///
/// let mut image = Image { width: 2, pixels: vec![0; 6] };
/// image.par_iter_mut().enumerate().for_each(|(y, row)| row.fill(y as u8));
/// assert_eq!(image.pixels, [0, 0, 1, 1, 2, 2]);
/// ```
#[allow(clippy::len_without_is_empty, reason = "only the loop calls it")]
pub trait Divisible: Send + Sized {
    /// What it holds.
    type Item: Send;

    /// The number of items.
    fn len(&self) -> usize;

    /// The first `index` items, and the others. Neither part is empty. It may be called for every
    /// item, so it should take constant time.
    fn split_at(self, index: usize) -> (Self, Self);

    /// The items in their order. There must be `len` of them: the loop panics if it finds fewer.
    fn into_items(self) -> impl Iterator<Item = Self::Item>;
}

/// See [`divide`].
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Divided<D> {
    len: usize,
    /// A section has 2 to the power of this many indices.
    shift: u32,
    /// Threads seldom meet in a section, so its lock is nearly always free.
    sections: Vec<CachePadded<Seed<Parts<D>>>>,
}

/// What is left of a section, with the indices of each part.
type Parts<D> = Vec<(Range<usize>, D)>;

/// An indexed parallel iterator over the items of `whole`.
pub fn divide<D: Divisible>(whole: D) -> Divided<D> {
    let len = whole.len();
    let shift = section_len(len).next_power_of_two().ilog2() + 1;
    let mut divided = Divided { len, shift, sections: Vec::new() };
    divided.add(0..len, whole);
    divided
}

impl<D: Divisible> Divided<D> {
    /// By halves, so that a `split_at` that copies takes no quadratic time.
    fn add(&mut self, indices: Range<usize>, part: D) {
        let half = (indices.len().div_ceil(1 << self.shift) / 2) << self.shift;
        if half == 0 {
            return self.sections.push(Seed::new(vec![(indices, part)]).into());
        }
        let (front, back) = part.split_at(half);
        self.add(indices.start..indices.start + half, front);
        self.add(indices.start + half..indices.end, back);
    }

    /// Cuts out the span, with a part and its length for each section. A part is missing only if
    /// `split_at` has panicked.
    #[inline]
    fn parts(&self, span: Span) -> impl Iterator<Item = (Option<D>, usize)> {
        let mut left = indices(span);
        std::iter::from_fn(move || {
            let end = left.end.min((left.start | ((1 << self.shift) - 1)).saturating_add(1));
            let wanted = std::mem::replace(&mut left.start, end)..end;
            (!wanted.is_empty()).then(|| (self.cut_out(wanted.clone()), wanted.len()))
        })
    }

    #[inline]
    fn cut_out(&self, wanted: Range<usize>) -> Option<D> {
        let mut parts = self.sections[wanted.start >> self.shift].lock();
        let place = parts.iter().rposition(|(indices, _)| indices.contains(&wanted.start))?;
        let (indices, mut part) = parts.swap_remove(place);
        if indices.start < wanted.start {
            let front;
            (front, part) = part.split_at(wanted.start - indices.start);
            parts.push((indices.start..wanted.start, front));
        }
        if wanted.end < indices.end {
            let back;
            (part, back) = part.split_at(wanted.len());
            parts.push((wanted.end..indices.end, back));
        }
        Some(part)
    }
}

impl<D: Divisible> ParallelIterator for Divided<D> {
    type Item = D::Item;
    type Local = ();

    fn shape(&self) -> Shape {
        Shape::of(self.len as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = D::Item> {
        const MISCOUNT: &str = "a `Divisible` has not as many items as `len` and `split_at` say";
        self.parts(span).flat_map(|(part, len)| {
            let mut items = part.expect("`split_at` has panicked").into_items();
            assert!(items.size_hint().0 <= len, "{MISCOUNT}");
            (0..len).map(move |_| items.next().expect(MISCOUNT))
        })
    }

    unsafe fn discard(&self, span: Span) {
        // A second panic in `split_at` would abort. What stays here is dropped with the iterator.
        if !std::thread::panicking() {
            self.parts(span).for_each(drop);
        }
    }
}

impl<D: Divisible> IndexedParallelIterator for Divided<D> {}

impl<D: Clone> Clone for Divided<D> {
    fn clone(&self) -> Self {
        Divided { sections: self.sections.clone(), ..*self }
    }
}

impl<D> fmt::Debug for Divided<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Divided").field("len", &self.len).finish_non_exhaustive()
    }
}
