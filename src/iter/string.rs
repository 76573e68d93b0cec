//! Characters, lines and other pieces of strings.

use super::sources::text::{
    CharIndices, Chars, EncodeUtf16, Lines, MatchIndices, Matches, Pattern, Split,
    SplitAsciiWhitespace, SplitInclusive, SplitTerminator, SplitWhitespace, View, view,
};
use super::{Copied, IntoParallelIterator, Iter, ParallelIterator};

/// See [`ParallelString::par_bytes`].
pub type Bytes<'a> = Copied<Iter<'a, u8>>;

/// Parallel views of a string. Each yields what the method of `str` without `par_` does.
///
/// A pattern is a `char`, an array or slice of them, or a test of one. It cannot be a string.
///
/// ```
/// use leafcutter::prelude::*;
///
/// let table = "1,2\n30,40\n";
/// let cells = table.par_lines().flat_map_iter(|line| line.split(','));
/// assert_eq!(cells.map(|cell| cell.parse::<u32>()).sum::<Result<u32, _>>(), Ok(73));
/// ```
pub trait ParallelString {
    /// The string that the other methods work on.
    fn as_parallel_string(&self) -> &str;

    /// The characters.
    fn par_chars(&self) -> Chars<'_> {
        view::Chars.of(self.as_parallel_string())
    }

    /// The characters, each after the index of its first byte.
    fn par_char_indices(&self) -> CharIndices<'_> {
        view::CharIndices.of(self.as_parallel_string())
    }

    /// The bytes.
    fn par_bytes(&self) -> Bytes<'_> {
        self.as_parallel_string().as_bytes().into_par_iter().copied()
    }

    /// The UTF-16 code units.
    fn par_encode_utf16(&self) -> EncodeUtf16<'_> {
        view::EncodeUtf16.of(self.as_parallel_string())
    }

    /// The pieces between the separators.
    fn par_split<P: Pattern>(&self, separator: P) -> Split<'_, P> {
        view::Split(separator).of(self.as_parallel_string())
    }

    /// The pieces, each with the separator that ends it.
    fn par_split_inclusive<P: Pattern>(&self, separator: P) -> SplitInclusive<'_, P> {
        view::SplitInclusive(separator).of(self.as_parallel_string())
    }

    /// Like [`par_split`](Self::par_split), without an empty last piece.
    fn par_split_terminator<P: Pattern>(&self, terminator: P) -> SplitTerminator<'_, P> {
        view::SplitTerminator(terminator).of(self.as_parallel_string())
    }

    /// The lines, without their `\n` or `\r\n`.
    fn par_lines(&self) -> Lines<'_> {
        view::Lines.of(self.as_parallel_string())
    }

    /// The words between runs of whitespace.
    fn par_split_whitespace(&self) -> SplitWhitespace<'_> {
        view::SplitWhitespace.of(self.as_parallel_string())
    }

    /// The words between runs of ASCII whitespace.
    fn par_split_ascii_whitespace(&self) -> SplitAsciiWhitespace<'_> {
        view::SplitAsciiWhitespace.of(self.as_parallel_string())
    }

    /// The characters that match, as strings.
    fn par_matches<P: Pattern>(&self, pattern: P) -> Matches<'_, P> {
        view::Matches(pattern).of(self.as_parallel_string())
    }

    /// The characters that match, as strings, each after the index of its first byte.
    fn par_match_indices<P: Pattern>(&self, pattern: P) -> MatchIndices<'_, P> {
        view::MatchIndices(pattern).of(self.as_parallel_string())
    }
}

impl ParallelString for str {
    #[inline]
    fn as_parallel_string(&self) -> &str {
        self
    }
}
