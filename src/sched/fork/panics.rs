//! The panics of a scope's tasks, until the scope ends.

use std::ptr;
use std::sync::Arc;

use crate::sys::Mutex;
use crate::sys::atomic::{AtomicBool, AtomicPtr, Ordering};
use crate::unwind::{self, Payload};

/// A panic that goes to whoever takes it first: the task's handle, or the scope at its end.
pub(crate) struct SharedPanic(Arc<Mutex<Option<Payload>>>);

impl SharedPanic {
    pub(crate) fn take(&self) -> Option<Payload> {
        self.0.lock().take()
    }
}

struct Entry {
    panic: SharedPanic,
    earlier: *mut Entry,
}

/// The atomics are Relaxed: only the waiter follows a pointer, after the latch has opened.
#[derive(Default)]
pub(crate) struct Panics {
    latest: AtomicPtr<Entry>,
    /// Whether one is here that no handle can take.
    has_final: AtomicBool,
}

impl Panics {
    /// For a task without a handle.
    #[cold]
    pub(crate) fn record(&self, payload: Payload) {
        match self.has_final.swap(true, Ordering::Relaxed) {
            true => unwind::discard(payload),
            false => drop(self.share(payload)),
        }
    }

    #[cold]
    pub(crate) fn share(&self, payload: Payload) -> SharedPanic {
        let shared = Arc::new(Mutex::new(Some(payload)));
        let entry = Entry { panic: SharedPanic(Arc::clone(&shared)), earlier: ptr::null_mut() };
        let entry = Box::into_raw(Box::new(entry));
        // SAFETY: the calling task keeps the scope running, so nobody else uses the entry yet.
        unsafe { (*entry).earlier = self.latest.swap(entry, Ordering::Relaxed) };
        SharedPanic(shared)
    }

    /// The earliest panic that no handle has taken. The others are dropped.
    ///
    /// # Safety
    /// The scope's latch is open for good, and this is the first call.
    #[inline(always)]
    pub(crate) unsafe fn take(&self) -> Option<Payload> {
        #[cold]
        unsafe fn take_from(mut next: *mut Entry) -> Option<Payload> {
            let mut earliest = None;
            while !next.is_null() {
                // SAFETY: `share` leaked the box, and nobody else takes it.
                let entry = unsafe { Box::from_raw(next) };
                unwind::discard(entry.panic.take().map(|payload| earliest.replace(payload)));
                next = entry.earlier;
            }
            earliest
        }
        let latest = self.latest.load(Ordering::Relaxed);
        // SAFETY: the caller's promise.
        if latest.is_null() { None } else { unsafe { take_from(latest) } }
    }
}
