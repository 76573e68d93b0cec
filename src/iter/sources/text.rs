//! Strings, by character or piece.

use std::fmt;
use std::ops::{Range, RangeBounds};

use super::drain::{ParallelDrainRange, resolve};
use super::scan::{Piece, Scan, Scanned, pieces};
use crate::iter::engine::{Run, Sink, without_positions};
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

/// A string, with the `view` that says what its items are.
#[derive(Clone)]
pub struct Text<'a, V> {
    text: &'a str,
    view: V,
}

impl<V> fmt::Debug for Text<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

pub trait View<'a>: Send + Sync + Sized {
    type Item: Send;

    /// The section lies on character boundaries.
    fn items(&self, text: &'a str, section: Range<usize>) -> impl Iterator<Item = Self::Item>;

    fn of(self, text: &'a str) -> Scanned<Text<'a, Self>> {
        Scanned::new(Text { text, view: self })
    }
}

impl<'a, V: View<'a>> Scan for Text<'a, V> {
    type Item = V::Item;

    #[inline]
    fn len(&self) -> usize {
        self.text.len()
    }

    #[inline]
    fn items_in(&self, section: Range<usize>) -> impl Iterator<Item = V::Item> {
        let align = |mut index| {
            while !self.text.is_char_boundary(index) {
                index += 1;
            }
            index
        };
        self.view.items(self.text, align(section.start)..align(section.end))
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

#[inline]
fn split(text: &str, section: Range<usize>, pattern: &impl Pattern) -> impl Iterator<Item = Piece> {
    pieces(section, text.len(), move |range| found(text, range, pattern).next())
}

/// The text from the first piece of the section to its last, for std to split.
#[inline]
fn whole_pieces(text: &str, section: Range<usize>, pattern: impl Pattern) -> &str {
    let end_of_first = |range| found(text, range, &pattern).next().map(|bytes| bytes.end);
    let start = if section.start == 0 { Some(0) } else { end_of_first(section.clone()) };
    start.map_or("", |start| {
        &text[start..end_of_first(section.end..text.len()).unwrap_or(text.len())]
    })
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
            pub type $name<'a $(, $P)?> = Scanned<Text<'a, view::$name $(<$P>)?>>;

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
        split(text, section, &self.0).map(|piece| &text[piece.body])
    };
    par_split_inclusive -> SplitInclusive<P>: &'a str = |self, text, section| {
        split(text, section, &self.0).filter_map(|piece| Some(&text[piece.inclusive()?]))
    };
    par_split_terminator -> SplitTerminator<P>: &'a str = |self, text, section| {
        split(text, section, &self.0).filter_map(|piece| piece.inclusive().map(|_| &text[piece.body]))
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
