//! The slots through which a stream's items go to the pool, and its results come back.
//!
//! Items have consecutive positions. One thread *opens* each position in turn. Any thread may
//! *claim* the oldest unclaimed ones, so work starts in order. One thread takes the results in
//! order.
//!
//! The slots form a ring. When that is full, later positions go to a ring of twice the size, so
//! no slot ever moves, and a large window costs nothing until it is used.

use std::marker::PhantomData;
use std::ops::Range;
use std::{mem, ptr};

use crate::sys::atomic::{AtomicPtr, AtomicU8, AtomicU64, Ordering};
use crate::sys::{CachePadded, SharedCell};

/// A slot's `progress` when its result may be taken: two calls of `vote`, or one of `publish`.
const READY: u8 = 2;

enum Stage<T, R> {
    Empty,
    Item(T),
    Result(R),
}

pub(crate) struct Slot<T, R> {
    /// Belongs to the opener, then to the task that claimed it, and once ready to the taker.
    stage: SharedCell<Stage<T, R>>,
    progress: AtomicU8,
}

// SAFETY: the stage belongs to one thread at a time.
unsafe impl<T: Send, R: Send> Sync for Slot<T, R> {}

impl<T, R> Slot<T, R> {
    /// # Safety
    /// The stage belongs to this thread.
    #[inline]
    unsafe fn replace(&self, new: Stage<T, R>) -> Stage<T, R> {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| mem::replace(unsafe { &mut *stage }, new))
    }

    /// # Safety
    /// The caller has claimed the slot. It calls this once.
    #[inline]
    pub(crate) unsafe fn take_item(&self) -> T {
        // SAFETY: the caller's promise.
        match unsafe { self.replace(Stage::Empty) } {
            Stage::Item(item) => item,
            _ => unreachable!("a claimed slot holds its item"),
        }
    }

    /// # Safety
    /// The caller has claimed the slot, and taken its item. It calls this once.
    #[inline]
    pub(crate) unsafe fn put_result(&self, result: R) {
        // SAFETY: the caller's promise.
        mem::forget(unsafe { self.replace(Stage::Result(result)) });
    }

    /// Makes the result ready.
    ///
    /// # Safety
    /// This follows `put_result`, once, and nobody calls `vote`.
    #[inline]
    pub(crate) unsafe fn publish(&self) {
        // Release: pairs with the Acquire in `is_ready`.
        self.progress.store(READY, Ordering::Release);
    }

    /// Makes the result ready on the second call.
    ///
    /// # Safety
    /// The claimer of the slot arranges for two calls, of which one follows `put_result`.
    pub(crate) unsafe fn vote(&self) {
        // Release: pairs with the Acquire in `is_ready`, whichever vote comes last.
        self.progress.fetch_add(1, Ordering::Release);
    }

    /// Whether the slot of the oldest untaken position, open or not, has its result.
    #[inline]
    pub(crate) fn is_ready(&self) -> bool {
        // Acquire: pairs with the Release in `publish` and `vote`.
        self.progress.load(Ordering::Acquire) == READY
    }

    /// # Safety
    /// One thread takes all results, and this is the slot of the oldest that it has not taken.
    #[inline]
    pub(crate) unsafe fn take_result(&self) -> Option<R> {
        if !self.is_ready() {
            return None;
        }
        // Relaxed: the slot is opened again only after this call.
        self.progress.store(0, Ordering::Relaxed);
        // SAFETY: the slot was ready, and its earlier results were taken.
        match unsafe { self.replace(Stage::Empty) } {
            Stage::Result(result) => Some(result),
            _ => unreachable!("a ready slot holds its result"),
        }
    }
}

struct Ring<T, R> {
    /// Earlier positions are in the older rings.
    first: u64,
    /// A power of two of them.
    slots: Box<[Slot<T, R>]>,
    /// Null, or leaked by `Ring::leak` and freed with the window.
    older: *mut Ring<T, R>,
}

impl<T, R> Ring<T, R> {
    #[cold]
    fn leak(first: u64, slots: usize, older: *mut Self) -> *mut Self {
        let empty = |_| Slot { stage: SharedCell::new(Stage::Empty), progress: AtomicU8::new(0) };
        Box::into_raw(Box::new(Ring { first, slots: (0..slots).map(empty).collect(), older }))
    }

    #[inline]
    fn slot(&self, position: u64) -> &Slot<T, R> {
        // SAFETY: there is at least one slot, so the masked index is below their number.
        unsafe { self.slots.get_unchecked(position as usize & (self.slots.len() - 1)) }
    }
}

/// Dropping it drops the items and results that it still holds.
pub(crate) struct Window<T, R> {
    newest: AtomicPtr<Ring<T, R>>,
    /// How many positions were opened.
    opened: CachePadded<AtomicU64>,
    /// The oldest position that no task has claimed.
    unclaimed: CachePadded<AtomicU64>,
    owns: PhantomData<Stage<T, R>>,
}

// SAFETY: a slot's content belongs to one thread at a time.
unsafe impl<T: Send, R: Send> Sync for Window<T, R> {}

impl<T, R> Window<T, R> {
    /// A window with room for `slots` before it first grows.
    pub(crate) fn new(slots: usize) -> Self {
        Window {
            newest: AtomicPtr::new(Ring::leak(0, slots.next_power_of_two(), ptr::null_mut())),
            opened: CachePadded::new(AtomicU64::new(0)),
            unclaimed: CachePadded::new(AtomicU64::new(0)),
            owns: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn slot(&self, position: u64) -> &Slot<T, R> {
        // Acquire: pairs with the Release in `open`, and shows the ring's fields.
        // SAFETY: rings live as long as the window, and the oldest starts at 0.
        let mut ring = unsafe { &*self.newest.load(Ordering::Acquire) };
        while position < ring.first {
            // SAFETY: as above.
            ring = unsafe { &*ring.older };
        }
        ring.slot(position)
    }

    /// Leaves `item` at `position`, where its result will be too.
    ///
    /// # Safety
    /// Each position is opened once, after the one before it, and after the results before
    /// `untaken` were taken.
    #[inline]
    pub(crate) unsafe fn open(&self, position: u64, untaken: u64, item: T) {
        // Relaxed: only the opener writes it.
        let mut newest = self.newest.load(Ordering::Relaxed);
        // SAFETY: as in `slot`.
        let ring = unsafe { &*newest };
        if position - untaken.max(ring.first) >= ring.slots.len() as u64 {
            newest = Ring::leak(position, 2 * ring.slots.len(), newest);
            // Release: pairs with the Acquire in `slot`.
            self.newest.store(newest, Ordering::Release);
        }
        // SAFETY: the slot's last result was taken, and no task knows of this position yet.
        mem::forget(unsafe { (*newest).slot(position).replace(Stage::Item(item)) });
        // Release: pairs with the Acquire in `claim_items`, and shows the items.
        self.opened.store(position + 1, Ordering::Release);
    }

    /// How many items nobody has claimed. It may count some that just were.
    #[inline]
    pub(crate) fn unclaimed_items(&self) -> u64 {
        // Relaxed: the helpers' fences order it, and `claim_items` decides.
        self.opened.load(Ordering::Relaxed).saturating_sub(self.unclaimed.load(Ordering::Relaxed))
    }

    /// Claims the oldest items, if there are any. `share` says how many of them, and is pure.
    #[inline]
    pub(crate) fn claim_items(&self, share: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        // Acquire: pairs with the Release in `open`.
        let opened = self.opened.load(Ordering::Acquire);
        let end = |first: u64| {
            (first < opened).then(|| first + share(opened - first).clamp(1, opened - first))
        };
        // Relaxed: it only divides the positions among the claimers.
        let first = self.unclaimed.try_update(Ordering::Relaxed, Ordering::Relaxed, end).ok()?;
        Some(first..end(first)?)
    }
}

impl<T, R> Drop for Window<T, R> {
    fn drop(&mut self) {
        let mut rings = Vec::new();
        // Relaxed: nobody else has the window any more.
        let mut next = self.newest.load(Ordering::Relaxed);
        while !next.is_null() {
            // SAFETY: `Ring::leak` made it, and only this loop frees it.
            let ring = unsafe { Box::from_raw(next) };
            next = ring.older;
            rings.push(ring);
        }
        // Only now, so that an item whose destructor panics leaks no other.
        drop(rings);
    }
}
