//! Progress bars for streams.

use indicatif::ProgressBar;

use super::Stream;
use crate::trace::meter::default_bar;

impl<I: Iterator, S> Stream<I, S> {
    /// Shows a bar on stderr, if that is a terminal, and clears it at the end. If the source does
    /// not know its length, it shows a count.
    ///
    /// An item counts once the sink has returned for it, or when its turn comes if it was filtered
    /// out.
    ///
    /// ```
    /// let mut sum = 0;
    /// leafcutter::stream(1..=100).map(|n| n * n).progress().for_each(|square| sum += square);
    /// assert_eq!(sum, 338_350);
    /// ```
    pub fn progress(self) -> Self {
        let (least, most) = self.source.size_hint();
        self.progress_with(default_bar((most == Some(least)).then_some(least as u64)))
    }

    /// Advances `bar` by one for each such item, and changes nothing else about it. A stream
    /// has one bar: the last that it was given.
    pub fn progress_with(mut self, bar: ProgressBar) -> Self {
        self.settings.meter.bar = Some(bar);
        self
    }
}
