//! Locks and cells on loom.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::atomic::Canary;
use super::clock;

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

pub(crate) struct MutexGuard<'a, T>(loom::sync::MutexGuard<'a, T>, &'a Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    #[track_caller]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(self.0.lock().unwrap(), self)
    }

    #[track_caller]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(MutexGuard(self.0.try_lock().ok()?, self))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(loom::sync::Condvar);

impl Condvar {
    /// A timeout never ends the wait, unless the model has called `clock::allow_timeouts`.
    #[track_caller]
    pub(crate) fn wait<'a, T>(
        &self,
        MutexGuard(guard, mutex): MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, T> {
        if timeout.is_some_and(clock::try_to_pass) {
            drop(guard);
            loom::thread::yield_now();
            return mutex.lock();
        }
        MutexGuard(self.0.wait(guard).unwrap(), mutex)
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Loom checks each access for a race, and the drop counts as a write.
pub(crate) struct SharedCell<T>(UnsafeCell<T>, Accesses);

/// Apart from the value, so that a cell has no destructor that could see its `T`.
struct Accesses(loom::cell::UnsafeCell<()>, Canary);

impl Drop for Accesses {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

impl<T> SharedCell<T> {
    #[track_caller]
    pub(crate) fn new(value: T) -> Self {
        Self(UnsafeCell::new(value), Accesses(loom::cell::UnsafeCell::new(()), Canary::new()))
    }

    #[track_caller]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        self.1.1.check();
        self.1.0.with(|_| read(self.0.get()))
    }

    #[track_caller]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        self.1.1.check();
        self.1.0.with_mut(|_| write(self.0.get()))
    }
}

/// One yield for each wait. Crossbeam's own would make up to 64.
pub(crate) struct Backoff;

impl Backoff {
    pub(crate) fn new() -> Backoff {
        Backoff
    }

    pub(crate) fn spin(&self) {
        loom::thread::yield_now();
    }

    pub(crate) fn is_completed(&self) -> bool {
        true
    }

    pub(crate) fn snooze(&self) {
        loom::thread::yield_now();
    }
}
