//! Wakes one thread, the listener, after a change that it may be waiting for.
//!
//! A ringer makes its change, fences and reads `is_awaited`. The listener sets that, fences and
//! looks for the change. So one of them sees the other.

use std::sync::Arc;

use crate::sched::idle::bed::Bed;
use crate::sys::atomic::{AtomicBool, Ordering, fence};
use crate::sys::{Mutex, barrier};

pub(crate) struct Notify {
    is_awaited: AtomicBool,
    /// The listener pays for both fences. Only it sets this, and for good.
    is_light: AtomicBool,
    listener: Mutex<Option<Arc<Bed>>>,
}

impl Notify {
    pub(crate) fn new() -> Notify {
        Notify {
            is_awaited: AtomicBool::new(false),
            is_light: AtomicBool::new(false),
            listener: Mutex::default(),
        }
    }

    /// Makes ringing nearly free and sleeping dearer, if the OS allows. For the listener.
    pub(crate) fn lighten(&self) {
        // Relaxed: a ringer that misses it uses a real fence, which is always enough.
        if !self.is_light.load(Ordering::Relaxed) && barrier::is_ready() {
            self.is_light.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn ring(&self) {
        // Relaxed: see `lighten`. Either fence pairs with those in `listen`.
        if self.is_light.load(Ordering::Relaxed) {
            barrier::light();
        } else {
            fence(Ordering::SeqCst);
        }
        // Relaxed: ordered by the fence.
        if self.is_awaited.load(Ordering::Relaxed) {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        if let Some(bed) = self.replace_listener(None) {
            bed.parker.unpark();
        }
    }

    fn replace_listener(&self, new: Option<Arc<Bed>>) -> Option<Arc<Bed>> {
        let mut listener = self.listener.lock();
        // Relaxed: the lock orders the writers, and the fences the readers.
        self.is_awaited.store(new.is_some(), Ordering::Relaxed);
        std::mem::replace(&mut listener, new)
    }

    /// Calls `sleep`, which looks for the change once more and otherwise parks in `bed`.
    pub(crate) fn listen<R>(&self, bed: &Arc<Bed>, sleep: impl FnOnce() -> R) -> R {
        self.replace_listener(Some(Arc::clone(bed)));
        // SeqCst: pairs with the fence in `ring`, as the heavy one does with the light one.
        fence(Ordering::SeqCst);
        // Relaxed: this thread's own write.
        if self.is_light.load(Ordering::Relaxed) {
            barrier::heavy();
        }
        let result = sleep();
        self.replace_listener(None);
        result
    }
}
