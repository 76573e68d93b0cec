//! Holds back a stream whose default window grew on quick items, when the items turn slow.
//!
//! Memory takes time to fill, so large items are slow ones. The window keeps them from being
//! pulled, but the caller may be in the sink for long, while a full window of small items becomes
//! large results. So any thread may apply the brake, and then only the oldest few items may start.
//!
//! It cannot while the caller is in the source, which may be waiting for all pulled items to run.

use super::pace::{WINDOW_SPAN, smallest_window};
use crate::sys::atomic::Ordering::Relaxed;
use crate::sys::atomic::{AtomicU8, AtomicU64};
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint};

const FREE: u8 = 0;
const BARRED: u8 = 1;
const APPLIED: u8 = 2;

/// The most nanoseconds that one lap adds to the debt, so that neither one slow item nor the loss
/// of a CPU applies the brake. It takes this much for each thread.
const MOST_DEBT_PER_LAP: Nanos = WINDOW_SPAN / 2;

/// Relaxed throughout: the caller invites helpers after each change that lets more items start, and
/// the helpers' fences order that.
pub(crate) struct Brake {
    threads: usize,
    /// The time for each item that the window allows for, or 0 if there is no need to watch.
    budget: Hint,
    /// By how much recent items have exceeded it.
    debt: Hint,
    mode: CachePadded<AtomicU8>,
    delivered: CachePadded<AtomicU64>,
}

impl Brake {
    pub(crate) fn new(threads: usize) -> Brake {
        let (budget, debt, delivered) = Default::default();
        Brake { threads, budget, debt, mode: CachePadded::new(AtomicU8::new(FREE)), delivered }
    }

    /// Follows a change of the number of items that the default window may hold.
    pub(super) fn watch(&self, window: u64) {
        // Twice the time at which the threads would just keep up with it, or more. It is rounded,
        // as each change costs every thread a cache miss.
        let budget = (2 * WINDOW_SPAN * self.threads as u64 / window).next_power_of_two();
        self.budget.update(if window > 4 * smallest_window(self.threads) { budget } else { 0 });
    }

    /// Notes the time of some items in the source or in a stage. True if the window is too large.
    #[inline]
    pub(super) fn charge(&self, items: u64, time: Nanos) -> bool {
        let (budget, debt) = (self.budget.get(), self.debt.get());
        let owed = (debt + time).saturating_sub(items * budget).min(debt + MOST_DEBT_PER_LAP);
        let owed = if budget == 0 { 0 } else { owed };
        self.debt.update(owed);
        owed >= MOST_DEBT_PER_LAP * self.threads.max(2) as u64
    }

    /// Does nothing while the brake is barred.
    #[cold]
    pub(crate) fn apply(&self) {
        _ = self.mode.compare_exchange(FREE, APPLIED, Relaxed, Relaxed);
    }

    #[inline]
    pub(super) fn is_applied(&self) -> bool {
        self.mode.load(Relaxed) == APPLIED
    }

    /// For the caller. False if the brake was applied first.
    #[inline]
    pub(crate) fn bar(&self) -> bool {
        self.mode.compare_exchange(FREE, BARRED, Relaxed, Relaxed).is_ok()
    }

    /// For the caller, which has barred the brake or found it applied.
    #[inline]
    pub(super) fn free(&self) {
        self.mode.store(FREE, Relaxed);
    }

    #[inline]
    pub(super) fn set_delivered(&self, items: u64) {
        self.delivered.store(items, Relaxed);
    }

    /// How many items, from the stream's first, may start.
    #[inline]
    pub(crate) fn limit(&self) -> u64 {
        match self.is_applied() {
            true => self.delivered.load(Relaxed) + smallest_window(self.threads),
            false => u64::MAX,
        }
    }
}
