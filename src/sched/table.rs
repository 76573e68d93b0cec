//! A list that only grows, and that threads read without a lock.

use std::ptr::{self, NonNull};

use crate::sys::atomic::{AtomicPtr, AtomicUsize, Ordering};
use crate::sys::{Mutex, SharedCell};

type Slot<T> = SharedCell<Option<NonNull<T>>>;

/// Items keep their address until the table is dropped.
pub(crate) struct Table<T> {
    /// The newest of `generations`. Its first `len` slots are filled, and never change.
    slots: AtomicPtr<Slot<T>>,
    len: AtomicUsize,
    /// Outgrown arrays stay, as readers may still be in them. Each is twice the one before.
    generations: Mutex<Vec<Vec<Slot<T>>>>,
}

// SAFETY: the table owns its items, and hands out only shared references.
unsafe impl<T: Send + Sync> Send for Table<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

impl<T> Table<T> {
    pub(crate) fn new() -> Table<T> {
        Table {
            slots: AtomicPtr::new(ptr::null_mut()),
            len: AtomicUsize::new(0),
            generations: Mutex::new(Vec::new()),
        }
    }

    /// Adds the item that `make` builds from its index.
    pub(crate) fn push(&self, make: impl FnOnce(usize) -> T) -> &T {
        let mut generations = self.generations.lock();
        let len = self.len();
        if generations.last().is_none_or(|slots| slots.len() == len) {
            let copy = |index| SharedCell::new(self.pointer(index));
            generations.push((0..(2 * len).max(2)).map(copy).collect());
            let newest = generations[generations.len() - 1].as_ptr();
            // Release: pairs with the Acquire in `pointer`, which reads the copied slots.
            self.slots.store(newest.cast_mut(), Ordering::Release);
        }
        let item = NonNull::from(Box::leak(Box::new(make(len))));
        // SAFETY: no reader goes past `len`, and the lock keeps other writers out.
        generations[generations.len() - 1][len].with_mut(|slot| unsafe { *slot = Some(item) });
        // Release: pairs with the Acquire in `len`, which then reads the slot and the item.
        self.len.store(len + 1, Ordering::Release);
        // SAFETY: the item lives as long as the table.
        unsafe { item.as_ref() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        // Acquire: pairs with the Release in `push`.
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    fn pointer(&self, index: usize) -> Option<NonNull<T>> {
        if index >= self.len() {
            return None;
        }
        // Acquire: pairs with the Release in `push`.
        let slots = self.slots.load(Ordering::Acquire);
        // SAFETY: the array is at least as new as the length, so the slot is filled.
        unsafe { (*slots.add(index)).with(|slot| *slot) }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: the item lives as long as the table.
        self.pointer(index).map(|item| unsafe { item.as_ref() })
    }

    /// Every item, from `first` round to the one before it.
    pub(crate) fn iter_from(&self, first: usize) -> impl Iterator<Item = &T> {
        let len = self.len();
        let first = first.min(len);
        (first..len).chain(0..first).filter_map(|index| self.get(index))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.iter_from(0)
    }
}

impl<T> Drop for Table<T> {
    #[inline]
    fn drop(&mut self) {
        for item in (0..self.len()).filter_map(|index| self.pointer(index)) {
            // SAFETY: `push` leaked the box, and no reader is left.
            drop(unsafe { Box::from_raw(item.as_ptr()) });
        }
    }
}
