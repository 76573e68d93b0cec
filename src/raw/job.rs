//! An owned task, small enough to travel through a queue without an allocation of its own.

use std::mem::{ManuallyDrop, MaybeUninit};

/// Three words, so that a job is half a cache line. Larger closures are boxed.
type Storage = MaybeUninit<[*const (); 3]>;

/// What a queue may do with a job besides running it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    /// It must run.
    Detached,
    /// A submitted task, which dropping discards.
    Queued,
    /// What is left of a submitted task that was resolved in the queue.
    Spent,
}

pub(crate) trait Runnable: Send + Sized + 'static {
    fn run(self);

    fn standing(&self) -> Standing {
        Standing::Detached
    }
}

impl<F: FnOnce() + Send + 'static> Runnable for F {
    fn run(self) {
        self();
    }
}

struct Vtable {
    /// Moves the value out of its storage, and runs it (true) or drops it (false).
    consume: unsafe fn(*const Storage, bool),
    standing: unsafe fn(*const Storage) -> Standing,
}

/// Any `Runnable`.
pub(crate) struct Job {
    vtable: &'static Vtable,
    storage: Storage,
}

// SAFETY: a `Runnable` is `Send`.
unsafe impl Send for Job {}

const fn fits<T>() -> bool {
    size_of::<T>() <= size_of::<Storage>() && align_of::<T>() <= align_of::<Storage>()
}

impl Job {
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(closure: F) -> Job {
        if fits::<F>() { Job::in_place(closure) } else { Job::in_place(Box::new(closure)) }
    }

    /// For a value of at most three words.
    #[inline]
    pub(crate) fn in_place<T: Runnable>(value: T) -> Job {
        unsafe fn consume<T: Runnable>(storage: *const Storage, run: bool) {
            // SAFETY: `in_place` wrote a `T` there, and a job is consumed once.
            let value = unsafe { storage.cast::<T>().read() };
            if run {
                value.run();
            }
        }
        unsafe fn standing<T: Runnable>(storage: *const Storage) -> Standing {
            // SAFETY: `in_place` wrote a `T` there.
            unsafe { (*storage.cast::<T>()).standing() }
        }
        assert!(fits::<T>());
        let mut storage = Storage::uninit();
        // SAFETY: it fits.
        unsafe { storage.as_mut_ptr().cast::<T>().write(value) };
        Job {
            vtable: const { &Vtable { consume: consume::<T>, standing: standing::<T> } },
            storage,
        }
    }

    #[inline]
    pub(crate) fn run(self) {
        let job = ManuallyDrop::new(self);
        // SAFETY: the job is not dropped, so this is its one use.
        unsafe { (job.vtable.consume)(&job.storage, true) }
    }

    pub(crate) fn standing(&self) -> Standing {
        // SAFETY: the storage is filled until the job is consumed.
        unsafe { (self.vtable.standing)(&self.storage) }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // SAFETY: a job that ran is never dropped.
        unsafe { (self.vtable.consume)(&self.storage, false) }
    }
}
