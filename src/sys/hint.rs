//! A number that threads share without ordering anything.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A statistic or a heuristic's input. A stale value costs time at most, so loom leaves it alone.
#[derive(Debug, Default)]
pub(crate) struct Hint(AtomicU64);

impl Hint {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Like `set`, but leaves the cache line alone if nothing changes.
    #[inline]
    pub(crate) fn update(&self, value: u64) {
        if self.get() != value {
            self.set(value);
        }
    }

    /// Adds to a counter that has one writer at a time.
    #[inline]
    pub(crate) fn bump(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }

    /// Raises the number to at least `value`, from any thread, and returns the result.
    pub(crate) fn raise(&self, value: u64) -> u64 {
        self.0.fetch_max(value, Relaxed).max(value)
    }

    /// Adds to a counter that any thread may write.
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn sub(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }
}
