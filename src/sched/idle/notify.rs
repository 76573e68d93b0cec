//! Wakes one thread, the listener, after a change that it may be waiting for.
//!
//! A notifier makes its change, fences and reads `is_awaited`. The listener sets that, fences and
//! looks for the change. So one of them sees the other.

use std::sync::Arc;

use super::suspend::Sleeper;
use crate::sys::Mutex;
use crate::sys::atomic::{AtomicBool, Ordering, fence};

#[derive(Default)]
pub(crate) struct Notify {
    is_awaited: AtomicBool,
    listener: Mutex<Option<Arc<Sleeper>>>,
}

impl Notify {
    #[inline]
    pub(crate) fn notify(&self) {
        // SeqCst: pairs with the fence in `listen`.
        fence(Ordering::SeqCst);
        // Relaxed: ordered by the fence.
        if self.is_awaited.load(Ordering::Relaxed) {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        if let Some(sleeper) = self.replace_listener(None) {
            sleeper.wake();
        }
    }

    fn replace_listener(&self, new: Option<Arc<Sleeper>>) -> Option<Arc<Sleeper>> {
        let mut listener = self.listener.lock();
        // Relaxed: the lock orders the writers, and the fences the readers.
        self.is_awaited.store(new.is_some(), Ordering::Relaxed);
        std::mem::replace(&mut listener, new)
    }

    /// A sleeper that the next `notify` wakes. The listener must then look for the change once
    /// more.
    pub(crate) fn listen(&self) -> Arc<Sleeper> {
        let sleeper = Sleeper::new();
        self.replace_listener(Some(Arc::clone(&sleeper)));
        // SeqCst: pairs with the fence in `notify`.
        fence(Ordering::SeqCst);
        sleeper
    }
}
