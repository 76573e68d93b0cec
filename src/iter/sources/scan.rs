//! Sequences whose items are found by scanning, such as the lines of a text.
//!
//! The sequence is cut into *sections* by its length alone, and each is a position. So nothing is
//! scanned before the loop starts, and floats are grouped in the same way on every run.

use std::ops::Range;

use super::indices;
use crate::iter::ParallelIterator;
use crate::iter::engine::{Shape, Span, Yield};

/// The number of sections in a sequence of middling length: enough to balance to 0.4%.
const SECTIONS: usize = 256;

/// Elements in the longest section, but for the square root: about 50 µs of scanning.
const LONGEST_SECTION: usize = 64 * 1024;

/// The elements in a section. A short sequence has few sections, as its items may be cheap, but
/// several, as they may be heavy.
#[inline]
pub(super) fn section_len(len: usize) -> usize {
    len.isqrt().max((len / SECTIONS).min(LONGEST_SECTION)).max(1)
}

/// A sequence in which any section knows its own items.
pub trait Scan: Send + Sync {
    type Item: Send;

    fn len(&self) -> usize;

    /// An empty sequence has one empty section.
    fn items_in(&self, section: Range<usize>) -> impl Iterator<Item = Self::Item>;
}

/// The items that a scan finds in a string or a slice.
#[derive(Clone, Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Scanned<S> {
    scan: S,
    section_len: usize,
}

impl<S: Scan> Scanned<S> {
    #[inline]
    pub(in crate::iter) fn new(scan: S) -> Self {
        Scanned { section_len: section_len(scan.len()), scan }
    }
}

impl<S: Scan> ParallelIterator for Scanned<S> {
    type Item = S::Item;
    type Local = ();
    const YIELD: Yield = Yield::Any;

    #[inline]
    fn shape(&self) -> Shape {
        Shape::of(self.scan.len().div_ceil(self.section_len).max(1) as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = S::Item> {
        let (sections, len) = (indices(span), self.scan.len());
        let start_of = |section: usize| section.saturating_mul(self.section_len).min(len);
        let elements = start_of(sections.start)..start_of(sections.end);
        (!sections.is_empty()).then(|| self.scan.items_in(elements)).into_iter().flatten()
    }
}

/// What lies between two separators, or between one and an end of the sequence.
pub(super) struct Piece {
    pub(super) body: Range<usize>,
    /// Where the separator after it ends. The last piece has none.
    pub(super) separator_end: Option<usize>,
}

impl Piece {
    /// With its separator. There is no empty piece after the last one.
    #[inline]
    pub(super) fn inclusive(&self) -> Option<Range<usize>> {
        let range = self.body.start..self.separator_end.unwrap_or(self.body.end);
        (!range.is_empty()).then_some(range)
    }
}

/// The pieces of a section: the one after each separator that ends in it, and the very first.
/// `find` gives the first separator that ends within a range, or at its end.
#[inline]
pub(super) fn pieces(
    section: Range<usize>,
    len: usize,
    find: impl Fn(Range<usize>) -> Option<Range<usize>>,
) -> impl Iterator<Item = Piece> {
    let mut next = match section.start {
        0 => Some(0),
        _ => find(section.clone()).map(|separator| separator.end),
    };
    std::iter::from_fn(move || {
        let start = next?;
        let separator = find(start..len);
        let separator_end = separator.as_ref().map(|separator| separator.end);
        next = separator_end.filter(|&end| end <= section.end);
        Some(Piece { body: start..separator.map_or(len, |it| it.start), separator_end })
    })
}
