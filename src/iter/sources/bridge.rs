//! Shares a sequential iterator among the threads.
//!
//! It has a position for each thread, a *lane*, which takes items for as long as there are any.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::iter::ParallelIterator;
use crate::iter::engine::{Shape, Span, Yield, is_stopped};
use crate::iter::seed::Seed;
use crate::sys::CachePadded;

/// Gives `par_bridge` to every iterator that can be sent.
pub trait ParallelBridge: Sized {
    /// Runs the items of a sequential iterator in parallel, in no set order.
    ///
    /// The threads take turns to call `next`, each for one item that it starts at once. So an
    /// iterator may wait for the results of its earlier items. [`stream`](crate::stream) keeps the
    /// order, and takes an iterator that is not `Send`.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let powers = std::iter::successors(Some(1_u32), |power| power.checked_mul(2));
    /// assert_eq!(powers.par_bridge().sum::<u32>(), u32::MAX);
    /// ```
    fn par_bridge(self) -> IterBridge<Self>;
}

impl<I: Iterator<Item: Send> + Send> ParallelBridge for I {
    fn par_bridge(self) -> IterBridge<I> {
        IterBridge::new(self)
    }
}

/// See [`ParallelBridge::par_bridge`].
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct IterBridge<I> {
    source: CachePadded<Seed<I>>,
    /// Relaxed: `source` is asked for no item after its last, as this is then set under its lock.
    is_over: AtomicBool,
    /// Read once, as a shape must not change when the pool is resized.
    lanes: OnceLock<usize>,
}

impl<I> IterBridge<I> {
    fn new(source: I) -> Self {
        IterBridge {
            source: Seed::new(source).into(),
            is_over: false.into(),
            lanes: OnceLock::new(),
        }
    }
}

/// Ends all lanes when it is dropped. One ends early only for a match, an error or a panic.
struct EndOfAll<'a>(&'a AtomicBool);

impl Drop for EndOfAll<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl<I: Iterator> IterBridge<I> {
    #[inline]
    fn next(&self) -> Option<I::Item> {
        let mut source = self.source.lock_politely();
        if self.is_over.load(Relaxed) || is_stopped() {
            return None;
        }
        let unless_there_is_one = EndOfAll(&self.is_over);
        source.next().inspect(|_| std::mem::forget(unless_there_is_one))
    }
}

impl<I: Iterator<Item: Send> + Send> ParallelIterator for IterBridge<I> {
    type Item = I::Item;
    type Local = ();
    const YIELD: Yield = Yield::Any;

    fn shape(&self) -> Shape {
        Shape {
            max_len: 1,
            ..Shape::of(*self.lanes.get_or_init(crate::current_num_threads) as u64)
        }
    }

    #[inline]
    unsafe fn items(&self, (): &mut (), span: Span) -> impl Iterator<Item = I::Item> {
        let lane = (!span.is_empty()).then(|| EndOfAll(&self.is_over));
        std::iter::from_fn(move || lane.as_ref().and_then(|_| self.next()))
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.is_over.load(Relaxed)
    }
}

impl<I: Clone> Clone for IterBridge<I> {
    fn clone(&self) -> Self {
        IterBridge::new(self.source.get())
    }
}

impl<I: fmt::Debug> fmt::Debug for IterBridge<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IterBridge").field(&*self.source).finish()
    }
}
