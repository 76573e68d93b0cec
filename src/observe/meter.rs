//! Counts one thread's items into a progress bar, in batches, as each `inc` reads the clock and
//! writes to memory that all threads share.

use indicatif::{ProgressBar, ProgressStyle};

use crate::sys::clock::{self, Nanos};

/// How long a batch should take. Handing it in costs about 100 ns.
const BATCH_TIME: Nanos = 20_000;

/// The most items in a batch, and so the most by which the bar lags when items turn slow. For
/// items of 100 ns that makes the cost about 1%.
const LARGEST_BATCH: u64 = 128;

/// A bar on stderr if the length is known, or else a spinner with a count.
pub(crate) fn default_bar(len: Option<u64>) -> ProgressBar {
    let template = match len {
        Some(_) => "{wide_bar} {human_pos}/{human_len} [{elapsed}, {eta} left]",
        None => "{spinner} {human_pos} [{elapsed}]",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    len.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
}

/// Public only as the thread's state of a parallel iterator. Other crates cannot name it.
#[derive(Debug, Default)]
pub struct Meter {
    pub(crate) bar: Option<ProgressBar>,
    pending: u64,
    batch: u64,
    batch_began: Nanos,
}

impl Meter {
    /// Counts one finished item.
    #[inline(always)]
    pub(crate) fn count(&mut self) {
        self.pending += 1;
        if self.pending >= self.batch {
            self.end_batch();
        }
    }

    #[cold]
    fn end_batch(&mut self) {
        if self.bar.is_none() {
            self.batch = u64::MAX;
            return;
        }
        let now = clock::now();
        let took = now - std::mem::replace(&mut self.batch_began, now);
        // At most doubled, as a few fast items say little about the next.
        let fitting = BATCH_TIME * self.pending / took.max(1);
        self.batch = fitting.min(2 * self.batch).clamp(1, LARGEST_BATCH);
        self.flush();
    }

    /// Shows all that was counted.
    #[inline]
    pub(crate) fn flush(&mut self) {
        if let Some(bar) = &self.bar
            && self.pending > 0
        {
            bar.inc(std::mem::take(&mut self.pending));
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.flush();
    }
}
