//! An owned task, small enough to travel through a queue without an allocation of its own.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

type Storage<const WORDS: usize> = MaybeUninit<[*const (); WORDS]>;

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

pub(crate) trait Runnable: Send + Sized {
    fn run(self);

    fn standing(&self) -> Standing {
        Standing::Detached
    }
}

impl<F: FnOnce() + Send> Runnable for F {
    fn run(self) {
        self();
    }
}

struct Vtable {
    /// Moves the value out of its storage, and runs it (true) or drops it (false).
    consume: unsafe fn(*const (), bool),
    standing: unsafe fn(*const ()) -> Standing,
}

/// An owned task. With three words of storage it is half a cache line.
pub(crate) type Job = Packed<'static, 3>;

/// Any `Runnable` that lives for `'a`. One that exceeds the storage is boxed.
pub(crate) struct Packed<'a, const WORDS: usize> {
    vtable: &'static Vtable,
    storage: Storage<WORDS>,
    borrows: PhantomData<&'a ()>,
}

// SAFETY: a `Runnable` is `Send`.
unsafe impl<const WORDS: usize> Send for Packed<'_, WORDS> {}

impl<'a, const WORDS: usize> Packed<'a, WORDS> {
    const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Storage<WORDS>>() && align_of::<T>() <= align_of::<*const ()>()
    }

    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'a>(closure: F) -> Self {
        if Self::fits::<F>() { Self::in_place(closure) } else { Self::in_place(Box::new(closure)) }
    }

    /// For a value that fits the storage.
    #[inline]
    pub(crate) fn in_place<T: Runnable + 'a>(value: T) -> Self {
        unsafe fn consume<T: Runnable>(storage: *const (), run: bool) {
            // SAFETY: `in_place` wrote a `T` there, and a job is consumed once.
            let value = unsafe { storage.cast::<T>().read() };
            if run {
                value.run();
            }
        }
        unsafe fn standing<T: Runnable>(storage: *const ()) -> Standing {
            // SAFETY: `in_place` wrote a `T` there.
            unsafe { (*storage.cast::<T>()).standing() }
        }
        assert!(Self::fits::<T>());
        let mut storage = Storage::<WORDS>::uninit();
        // SAFETY: it fits.
        unsafe { storage.as_mut_ptr().cast::<T>().write(value) };
        Packed {
            vtable: const { &Vtable { consume: consume::<T>, standing: standing::<T> } },
            storage,
            borrows: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn run(self) {
        Self::run_if_any(Some(self));
    }

    /// Runs what a queue has returned where it lies. Moving it out of the `Option` would read
    /// across the stores that put it there, which stalls for as long as a tiny task takes.
    #[inline(always)]
    pub(crate) fn run_if_any(job: Option<Self>) {
        let job = ManuallyDrop::new(job);
        let Some(job) = &*job else { return };
        // SAFETY: the job is not dropped, so this is its one use.
        unsafe { (job.vtable.consume)(job.storage.as_ptr().cast(), true) }
    }

    pub(crate) fn standing(&self) -> Standing {
        // SAFETY: the storage is filled until the job is consumed.
        unsafe { (self.vtable.standing)(self.storage.as_ptr().cast()) }
    }
}

impl<const WORDS: usize> Drop for Packed<'_, WORDS> {
    fn drop(&mut self) {
        // SAFETY: a job that ran is never dropped.
        unsafe { (self.vtable.consume)(self.storage.as_ptr().cast(), false) }
    }
}
