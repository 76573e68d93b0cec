//! Lets a pipeline, which threads share, hold a value that is only `Send`.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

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
