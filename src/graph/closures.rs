//! A graph's closures, one after another in one buffer, with no box for each.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::unwind;

type Word = MaybeUninit<*const ()>;

/// What the closures of one type share. A pointer to it precedes each.
struct Kind<T, E> {
    /// The length of the pointer and the closure.
    words: usize,
    call: unsafe fn(*const Word, &[&T]) -> Result<T, E>,
    drop: unsafe fn(*const Word),
}

type Closure<'a, T, E> = dyn FnOnce(&[&T]) -> Result<T, E> + Send + 'a;

/// A closure is named by its offset. It is moved in and out unaligned, so any type fits.
pub(super) struct Closures<'a, T, E> {
    words: Vec<Word>,
    owns: PhantomData<Box<Closure<'a, T, E>>>,
}

// SAFETY: the closures are `Send`.
unsafe impl<T, E> Send for Closures<'_, T, E> {}
// SAFETY: a shared reference can only move a closure out, unsafely, and to one thread.
unsafe impl<T, E> Sync for Closures<'_, T, E> {}

impl<'a, T, E> Closures<'a, T, E> {
    pub(super) fn new() -> Self {
        Closures { words: Vec::new(), owns: PhantomData }
    }

    /// The offset of the next closure.
    #[inline]
    pub(super) fn end(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub(super) fn push<F: FnOnce(&[&T]) -> Result<T, E> + Send + 'a>(&mut self, closure: F) {
        let kind = const {
            &Kind::<T, E> {
                words: 1 + size_of::<F>().div_ceil(size_of::<Word>()),
                // SAFETY: both are called once, with the `F` that is written below.
                call: |at, inputs| unsafe { at.cast::<F>().read_unaligned()(inputs) },
                // SAFETY: likewise.
                drop: |at| drop(unsafe { at.cast::<F>().read_unaligned() }),
            }
        };
        self.words.reserve(kind.words);
        // SAFETY: there is room, and a word may hold anything.
        unsafe {
            let at = self.words.as_mut_ptr().add(self.words.len());
            at.cast::<*const Kind<T, E>>().write(kind);
            at.add(1).cast::<F>().write_unaligned(closure);
            self.words.set_len(self.words.len() + kind.words);
        }
    }

    /// # Safety
    /// A closure was pushed at `offset`.
    #[inline]
    unsafe fn at(words: &[Word], offset: usize) -> (&Kind<T, E>, *const Word) {
        // SAFETY: `push` wrote a pointer to a constant there.
        unsafe {
            let at = words.as_ptr().add(offset);
            (&*at.cast::<*const Kind<T, E>>().read(), at.add(1))
        }
    }

    /// # Safety
    /// A closure was pushed at `offset`, and is called only once. `drop_uncalled` must follow.
    #[inline]
    pub(super) unsafe fn call(&self, offset: usize, inputs: &[&T]) -> Result<T, E> {
        // SAFETY: the caller's promise.
        unsafe {
            let (kind, closure) = Self::at(&self.words, offset);
            (kind.call)(closure, inputs)
        }
    }

    /// Drops the closures at these offsets, whatever their destructors do, and forgets the others.
    ///
    /// # Safety
    /// They are distinct offsets of closures that were not called.
    pub(super) unsafe fn drop_uncalled(&mut self, offsets: impl Iterator<Item = usize>) {
        let words = std::mem::take(&mut self.words);
        for offset in offsets {
            // SAFETY: the caller's promise.
            unwind::contain(|| unsafe {
                let (kind, closure) = Self::at(&words, offset);
                (kind.drop)(closure);
            });
        }
    }
}

impl<T, E> Drop for Closures<'_, T, E> {
    fn drop(&mut self) {
        let (mut offsets, mut offset) = (Vec::new(), 0);
        while offset < self.end() {
            offsets.push(offset);
            // SAFETY: each closure ends where the next begins.
            offset += unsafe { Self::at(&self.words, offset) }.0.words;
        }
        // SAFETY: none was called, or `drop_uncalled` would have emptied the buffer.
        unsafe { self.drop_uncalled(offsets.into_iter()) };
    }
}
