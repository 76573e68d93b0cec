//! Counts one thread's items into a progress bar, in batches, as each `inc` reads the clock and
//! writes to memory that all threads share.

use indicatif::{ProgressBar, ProgressStyle};

use crate::sys::clock::{self, Nanos};

/// How long a thread keeps its count to itself. Handing it in costs up to 500 ns in cache misses,
/// and indicatif looks at a bar only once in a millisecond.
const FLUSH_GAP: Nanos = 250_000;

/// How long a batch, the items between two readings of the clock, should take.
const BATCH_TIME: Nanos = 20_000;

/// The most items in a batch, and so the most that go unseen when items turn slow. For items of
/// 100 ns, the clock then costs under 1%.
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
#[derive(Debug)]
pub struct Meter {
    pub(crate) bar: Option<ProgressBar>,
    /// Items until the batch ends: the one field that each item touches.
    left: u64,
    /// `left`, plus the items that the bar does not show yet.
    owed: u64,
    batch: u64,
    batch_began: Nanos,
    flushed_at: Nanos,
}

impl Default for Meter {
    fn default() -> Meter {
        Meter { bar: None, left: 1, owed: 1, batch: 1, batch_began: 0, flushed_at: 0 }
    }
}

impl Meter {
    /// Counts one finished item. A meter without a bar takes `bar` at its first.
    #[inline(always)]
    pub(crate) fn count(&mut self, bar: Option<&ProgressBar>) {
        self.left -= 1;
        if self.left == 0 {
            self.end_batch(bar);
        }
    }

    #[cold]
    #[inline(never)]
    fn end_batch(&mut self, bar: Option<&ProgressBar>) {
        if self.bar.is_none() {
            self.bar = bar.cloned();
        }
        if self.bar.is_none() {
            (self.left, self.owed) = (u64::MAX, u64::MAX);
            return;
        }
        let now = clock::now();
        let took = now - std::mem::replace(&mut self.batch_began, now);
        // At most doubled, as a few fast items say little about the next.
        let fitting = BATCH_TIME * self.batch / took.max(1);
        self.batch = fitting.min(2 * self.batch).clamp(1, LARGEST_BATCH);
        self.left = self.batch;
        self.owed += self.batch;
        if self.batch == 1 || now - self.flushed_at >= FLUSH_GAP {
            self.flushed_at = now;
            self.flush();
        }
    }

    /// Shows all that was counted.
    #[inline]
    pub(crate) fn flush(&mut self) {
        if let Some(bar) = &self.bar
            && self.owed > self.left
        {
            bar.inc(std::mem::replace(&mut self.owed, self.left) - self.left);
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.flush();
    }
}
