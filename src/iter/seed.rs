//! Lets a pipeline, which threads share, hold a value that is only `Send`.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Spin-loop hints after each try at a lock: some microseconds in all, which a sleep would cost.
const PAUSES: [u32; 4] = [8, 32, 128, 128];

/// A value that one thread at a time may look at. A panic under its lock ends the loop, so poison
/// has nothing to add.
pub(super) struct Seed<T>(Mutex<T>);

impl<T> Seed<T> {
    #[inline]
    pub(super) fn new(value: T) -> Self {
        Seed(Mutex::new(value))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a lock that threads take in quick succession. One that finds it taken stays away for
    /// longer each time, so that the holder gets several turns with the value in its cache.
    #[inline]
    pub(super) fn lock_politely(&self) -> MutexGuard<'_, T> {
        for pauses in PAUSES {
            if let Ok(guard) = self.0.try_lock() {
                return guard;
            }
            (0..pauses).for_each(|_| std::hint::spin_loop());
        }
        self.lock()
    }

    pub(super) fn get(&self) -> T
    where
        T: Clone,
    {
        self.lock().clone()
    }

    #[inline]
    pub(super) fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Clone> Clone for Seed<T> {
    fn clone(&self) -> Self {
        Seed::new(self.get())
    }
}

impl<T: fmt::Debug> fmt::Debug for Seed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lock().fmt(f)
    }
}
