//! An owned task, small enough to travel through a queue without an allocation of its own.

use std::mem::{ManuallyDrop, MaybeUninit};

/// Three words, so that a job is half a cache line. Larger closures are boxed.
type Storage = MaybeUninit<[*const (); 3]>;

/// A `FnOnce() + Send + 'static`.
pub(crate) struct Job {
    /// Moves the closure out of `storage`, and calls it (true) or drops it (false).
    consume: unsafe fn(*const Storage, bool),
    storage: Storage,
}

// SAFETY: `new` takes only `Send` closures.
unsafe impl Send for Job {}

impl Job {
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(closure: F) -> Job {
        if size_of::<F>() <= size_of::<Storage>() {
            // SAFETY: just checked.
            unsafe { Job::in_place(closure) }
        } else {
            // SAFETY: a thin box is one word.
            unsafe { Job::in_place(Box::new(closure)) }
        }
    }

    /// # Safety
    /// `F` fits in `Storage`.
    #[inline]
    unsafe fn in_place<F: FnOnce()>(closure: F) -> Job {
        unsafe fn consume<F: FnOnce()>(storage: *const Storage, call: bool) {
            // SAFETY: `in_place` wrote an `F` there, and a job is consumed once.
            let closure = unsafe { storage.cast::<F>().read_unaligned() };
            if call {
                closure();
            }
        }
        let mut storage = Storage::uninit();
        // SAFETY: the caller's promise.
        unsafe { storage.as_mut_ptr().cast::<F>().write_unaligned(closure) };
        Job { consume: consume::<F>, storage }
    }

    #[inline]
    pub(crate) fn run(self) {
        let job = ManuallyDrop::new(self);
        // SAFETY: the job is not dropped, so this is its one use.
        unsafe { (job.consume)(&job.storage, true) }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: a job that ran is never dropped.
        unsafe { (self.consume)(&self.storage, false) }
    }
}
