//! Cuts a sequence whose items are not known yet, such as the lines of a text.
//!
//! The *sections* depend on its length alone, so floats are grouped in the same way on every run.

/// The number of sections in a sequence of middling length: enough to balance to 0.4%.
const SECTIONS: usize = 256;

/// Elements in the longest section, but for the square root: about 50 µs of scanning.
const LONGEST_SECTION: usize = 64 * 1024;

/// Elements that take about as long to scan as a section takes to begin.
const SHORT_SECTION: usize = 32;

/// The elements in a section. A short sequence has few sections, as its items may be cheap, but
/// several, as they may be heavy.
#[inline]
pub(super) fn section_len(len: usize) -> usize {
    len.isqrt().max((len / SECTIONS).min(LONGEST_SECTION)).max((len / 4).clamp(1, SHORT_SECTION))
}
