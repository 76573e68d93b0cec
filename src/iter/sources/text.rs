//! Strings, by character or piece.

use std::fmt;
use std::ops::{Range, RangeBounds};

use super::drain::{ParallelDrainRange, resolve};
use super::section::section_len;
use crate::iter::engine::{Run, Shape, Sink, Span, Yield, without_positions};
use crate::iter::{ParallelIterator, ParallelString};

/// What a string can be searched for: a `char`, an array or slice of them, or a test of one.
pub trait Pattern: Send + Sync {
    /// The bytes of each matching character.
    #[doc(hidden)]
    fn matches_in(&self, text: &str) -> impl Iterator<Item = Range<usize>>;
}

macro_rules! patterns {
    ($([$($generics:tt)*] $type:ty => |$this:ident| $pattern:expr;)*) => {$(
        impl<$($generics)*> Pattern for $type {
            #[inline]
            fn matches_in(&$this, text: &str) -> impl Iterator<Item = Range<usize>> {
                text.match_indices($pattern).map(|(start, found)| start..start + found.len())
            }
        }
    )*};
}

patterns! {
    [] char => |self| *self;
    [] &[char] => |self| *self;
    [const N: usize] [char; N] => |self| self;
    [const N: usize] &[char; N] => |self| *self;
    [F: Fn(char) -> bool + Send + Sync] F => |self| self;
}

/// A string, with the `view` that says what its items are. Each section is a position.
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Text<'a, V> {
    text: &'a str,
    section_len: usize,
    view: V,
}

impl<V> fmt::Debug for Text<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Text").field("text", &self.text).finish_non_exhaustive()
    }
}

pub trait View<'a>: Send + Sync + Sized {
    type Item: Send;

    /// The section lies on character boundaries. An empty text has one empty section.
    fn items(&self, text: &'a str, section: Range<usize>) -> impl Iterator<Item = Self::Item>;

    #[inline]
    fn of(self, text: &'a str) -> Text<'a, Self> {
        Text { text, section_len: section_len(text.len()), view: self }
    }
}

impl<'a, V: View<'a>> ParallelIterator for Text<'a, V> {
    type Item = V::Item;
    type Local = ();
    const YIELD: Yield = Yield::Any;

    #[inline]
    fn shape(&self) -> Shape {
        Shape::of(self.text.len().div_ceil(self.section_len).max(1) as u64)
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = V::Item> {
        let start_of = |section| self.text.ceil_char_boundary(section as usize * self.section_len);
        let items = || self.view.items(self.text, start_of(span.start)..start_of(span.end));
        (!span.is_empty()).then(items).into_iter().flatten()
    }
}

#[inline]
fn found(
    text: &str,
    section: Range<usize>,
    pattern: &impl Pattern,
) -> impl Iterator<Item = Range<usize>> {
    let offset = section.start;
    pattern.matches_in(&text[section]).map(move |bytes| offset + bytes.start..offset + bytes.end)
}

/// Where the pieces of a section begin. They are the very first, and the one after each separator
/// in it. So a section within a long piece looks no further than its own end.
#[inline]
fn first_piece(text: &str, section: Range<usize>, pattern: &impl Pattern) -> Option<usize> {
    if section.start == 0 { Some(0) } else { Some(found(text, section, pattern).next()?.end) }
}

/// The bytes of each piece of the section, without and with the separator after it.
#[inline]
fn split(
    text: &str,
    section: Range<usize>,
    pattern: &impl Pattern,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut next = first_piece(text, section.clone(), pattern);
    let mut separators = found(text, next.unwrap_or(0)..text.len(), pattern);
    std::iter::from_fn(move || {
        let start = next.take()?;
        let Some(separator) = separators.next() else {
            return Some((start..text.len(), start..text.len()));
        };
        next = Some(separator.end).filter(|&end| end <= section.end);
        Some((start..separator.start, start..separator.end))
    })
}

/// The text from the first piece of the section to its last, for std to split.
#[inline]
fn whole_pieces(text: &str, section: Range<usize>, pattern: impl Pattern) -> &str {
    let Some(start) = first_piece(text, section.clone(), &pattern) else { return "" };
    let last_separator = found(text, section.end..text.len(), &pattern).next();
    &text[start..last_separator.map_or(text.len(), |bytes| bytes.end)]
}

/// Declares the type that each method of `ParallelString` returns.
macro_rules! views {
    ($(
        $method:ident -> $name:ident $(<$P:ident>)?: $item:ty =
        |$this:ident, $text:ident, $section:ident| $items:expr;
    )*) => {
        pub mod view {
            $(
                #[derive(Clone)]
                pub struct $name $(<$P>(pub(in crate::iter) $P))?;
            )*
        }
        $(
            #[doc = concat!("See [`ParallelString::", stringify!($method), "`].")]
            pub type $name<'a $(, $P)?> = Text<'a, view::$name $(<$P>)?>;

            impl<'a $(, $P: Pattern)?> View<'a> for view::$name $(<$P>)? {
                type Item = $item;

                #[inline]
                fn items(&$this, $text: &'a str, $section: Range<usize>) -> impl Iterator<Item = $item> {
                    $items
                }
            }
        )*
    };
}

views! {
    par_chars -> Chars: char = |self, text, section| text[section].chars();
    par_char_indices -> CharIndices: (usize, char) = |self, text, section| {
        let offset = section.start;
        text[section].char_indices().map(move |(index, letter)| (offset + index, letter))
    };
    par_encode_utf16 -> EncodeUtf16: u16 = |self, text, section| text[section].encode_utf16();
    par_matches -> Matches<P>: &'a str = |self, text, section| {
        found(text, section, &self.0).map(|bytes| &text[bytes])
    };
    par_match_indices -> MatchIndices<P>: (usize, &'a str) = |self, text, section| {
        found(text, section, &self.0).map(|bytes| (bytes.start, &text[bytes]))
    };
    par_split -> Split<P>: &'a str = |self, text, section| {
        split(text, section, &self.0).map(|(piece, _)| &text[piece])
    };
    par_split_inclusive -> SplitInclusive<P>: &'a str = |self, text, section| {
        split(text, section, &self.0).map(|(_, whole)| &text[whole]).filter(|whole| !whole.is_empty())
    };
    par_split_terminator -> SplitTerminator<P>: &'a str = |self, text, section| {
        split(text, section, &self.0).filter(|(_, whole)| !whole.is_empty()).map(|(piece, _)| &text[piece])
    };
    par_lines -> Lines: &'a str = |self, text, section| whole_pieces(text, section, '\n').lines();
    par_split_whitespace -> SplitWhitespace: &'a str = |self, text, section| {
        whole_pieces(text, section, char::is_whitespace).split_whitespace()
    };
    par_split_ascii_whitespace -> SplitAsciiWhitespace: &'a str = |self, text, section| {
        whole_pieces(text, section, |it: char| it.is_ascii_whitespace()).split_ascii_whitespace()
    };
}

/// See [`ParallelDrainRange::par_drain`].
#[derive(Debug)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Drain<'a> {
    text: &'a mut String,
    range: Range<usize>,
}

impl<'a> ParallelDrainRange for &'a mut String {
    type Iter = Drain<'a>;
    type Item = char;

    #[track_caller]
    fn par_drain<R: RangeBounds<usize>>(self, range: R) -> Drain<'a> {
        let range = resolve(range, self.len());
        assert!(
            self.get(range.clone()).is_some(),
            "`par_drain` of {range:?} would cut a character"
        );
        Drain { text: self, range }
    }
}

impl ParallelIterator for Drain<'_> {
    type Item = char;
    without_positions!();

    fn drive<S: Sink<char>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        self.text[self.range.clone()].par_chars().drive(sink, run);
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        self.text.drain(self.range.clone());
    }
}
