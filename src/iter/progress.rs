//! Progress bars for parallel iterators.

use indicatif::ProgressBar;

use super::ParallelIterator;
use super::adaptors::{Stage, staged};
use super::engine::Yield;
use crate::trace::meter::{Meter, default_bar};

/// Progress bars for every parallel iterator. It is in the prelude.
///
/// An item counts once the rest of the loop is through with it, wherever in the chain the call is.
/// Each thread reports fast items a few times in a millisecond, and slow ones one by one.
pub trait ParallelProgress: ParallelIterator {
    /// Shows a bar on stderr, if that is a terminal, and clears it at the end. Where the length
    /// is unknown, as after `filter`, it shows a count.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let sum: u64 = (0..1000u64).into_par_iter().progress().map(|n| n * n).sum();
    /// assert_eq!(sum, 332_833_500);
    /// ```
    fn progress(self) -> Progress<Self> {
        let len = self.opt_len().map(|len| len as u64);
        self.progress_with(default_bar(len))
    }

    /// Advances `bar` by one for each finished item, and changes nothing else about it, so several
    /// loops can share one.
    ///
    /// ```
    /// use leafcutter::observe::indicatif::ProgressBar;
    /// use leafcutter::prelude::*;
    ///
    /// let bar = ProgressBar::new(1000);
    /// (0..1000).into_par_iter().progress_with(bar.clone()).for_each(drop);
    /// assert_eq!(bar.position(), 1000);
    /// ```
    fn progress_with(self, bar: ProgressBar) -> Progress<Self> {
        Progress { base: self, stage: Counting(bar) }
    }
}

impl<P: ParallelIterator> ParallelProgress for P {}

staged!(indexed ParallelProgress::progress -> Progress<P>: Counting);

#[derive(Clone)]
pub struct Counting(ProgressBar);

impl<T: Send> Stage<T> for Counting {
    type Item = T;
    type Local = Tab;
    const YIELD: Yield = Yield::One;

    #[inline]
    fn apply(&self, tab: &mut Tab, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        Counted { items, tab, bar: &self.0 }
    }
}

/// Has no destructor, which would keep it in memory around every item.
struct Counted<'a, 'b, I> {
    items: I,
    tab: &'a mut Tab,
    bar: &'b ProgressBar,
}

/// One thread's count. Other crates cannot name it.
#[derive(Debug, Default)]
pub struct Tab {
    meter: Meter,
    /// An item from `next` counts when the consumer comes back for another, or leaves the loop.
    is_item_out: bool,
}

impl Tab {
    #[inline(always)]
    fn settle(&mut self) {
        if self.is_item_out {
            self.is_item_out = false;
            self.meter.count(None);
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.settle();
        }
    }
}

impl<I: Iterator> Iterator for Counted<'_, '_, I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.tab.settle();
        self.tab.meter.bar.get_or_insert_with(|| self.bar.clone());
        self.items.next().inspect(|_| self.tab.is_item_out = true)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }

    #[inline(always)]
    fn fold<A, F: FnMut(A, I::Item) -> A>(self, init: A, mut f: F) -> A {
        self.tab.settle();
        self.items.fold(init, |acc, item| {
            let acc = f(acc, item);
            self.tab.meter.count(Some(self.bar));
            acc
        })
    }
}
