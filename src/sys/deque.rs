//! crossbeam's queues. Each call that may pin the epoch holds off `fork()`, or the child could
//! never free a buffer again.

use std::ops::Deref;

use crossbeam_deque as inner;
pub(crate) use crossbeam_deque::Steal;

use super::fork::held_off;

pub(crate) struct Worker<T>(inner::Worker<T>);

impl<T> Worker<T> {
    pub(crate) fn new_lifo() -> Worker<T> {
        Worker(inner::Worker::new_lifo())
    }

    pub(crate) fn new_fifo() -> Worker<T> {
        Worker(inner::Worker::new_fifo())
    }

    pub(crate) fn stealer(&self) -> Stealer<T> {
        Stealer(self.0.stealer())
    }

    #[inline]
    pub(crate) fn push(&self, item: T) {
        held_off(|| self.0.push(item));
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        held_off(|| self.0.pop())
    }
}

pub(crate) struct Stealer<T>(inner::Stealer<T>);

impl<T> Stealer<T> {
    #[inline]
    pub(crate) fn steal(&self) -> Steal<T> {
        held_off(|| self.0.steal())
    }

    pub(crate) fn steal_batch_with_limit(&self, to: &Worker<T>, limit: usize) -> Steal<()> {
        held_off(|| self.0.steal_batch_with_limit(to, limit))
    }
}

/// It has no use for the epoch, but a deque that it fills may grow.
pub(crate) struct Injector<T>(inner::Injector<T>);

impl<T> Injector<T> {
    pub(crate) fn new() -> Injector<T> {
        Injector(inner::Injector::new())
    }

    pub(crate) fn steal_batch_with_limit_and_pop(&self, to: &Worker<T>, limit: usize) -> Steal<T> {
        held_off(|| self.0.steal_batch_with_limit_and_pop(to, limit))
    }
}

impl<T> Default for Injector<T> {
    fn default() -> Injector<T> {
        Injector::new()
    }
}

macro_rules! derefs {
    ($($queue:ident)*) => {$(
        impl<T> Deref for $queue<T> {
            type Target = inner::$queue<T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}
derefs!(Worker Stealer Injector);

/// Frees about so many buffers that deques have outgrown, unless another thread is in a steal.
pub(crate) fn free_retired_buffers(buffers: u64) {
    // Each flush advances one epoch and frees at most 8 buffers that are two epochs old.
    for _ in 0..4 + buffers / 8 {
        held_off(|| crossbeam_epoch::pin().flush());
    }
}
