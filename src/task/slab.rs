//! Memory for tasks that come in a flood.
//!
//! Allocating on one thread and freeing on another costs the allocator several cache misses each
//! time, many times what a tiny task does. So a submitter carves such tasks from a slab, in the
//! order in which workers will read them, and whoever frees a slab's last piece frees the slab.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use crate::sys::atomic::{AtomicUsize, Ordering, fence};
use crate::sys::prefetch;

/// Bytes in a slab. One task that lives long keeps this much allocated.
const SIZE: usize = 4096;
/// Bytes in the largest piece, so that a slab serves at least a dozen tasks.
const LARGEST_PIECE: usize = 256;
/// What the carver holds of the count, so that it need not add to it for each piece.
const CARVER: usize = SIZE;

/// Alone in its cache line, but for the neighbouring allocation. It asks for no more than the
/// allocator's usual alignment, which keeps to its fast path.
#[repr(C, align(16))]
struct Count(AtomicUsize, MaybeUninit<[u8; 56]>);

const LAYOUT: Layout = match Layout::from_size_align(SIZE, align_of::<Count>()) {
    Ok(layout) => layout,
    Err(_) => panic!("a valid layout"),
};

/// A share of a slab, which starts with the count of its shares.
#[derive(Clone, Copy)]
pub(crate) struct Slab(NonNull<Count>);

impl Slab {
    /// # Safety
    /// The caller has that many shares, and does not use their memory again.
    #[inline]
    unsafe fn release(count: NonNull<Count>, shares: usize) {
        // SAFETY: the shares keep the slab alive up to the subtraction, and only the last frees it.
        unsafe {
            // Release: pairs with the Acquire below, so that every use comes before the free.
            if count.as_ref().0.fetch_sub(shares, Ordering::Release) == shares {
                fence(Ordering::Acquire);
                count.drop_in_place();
                alloc::dealloc(count.as_ptr().cast(), LAYOUT);
            }
        }
    }
}

/// One thread's place in the slab that it carves, and its debt to the one that it last freed from.
pub(crate) struct Carver {
    slab: Cell<Option<NonNull<Count>>>,
    used: Cell<usize>,
    pieces: Cell<usize>,
    freed: Cell<Option<(NonNull<Count>, usize)>>,
}

impl Carver {
    pub(crate) const fn new() -> Carver {
        Carver {
            slab: Cell::new(None),
            used: Cell::new(SIZE),
            pieces: Cell::new(0),
            freed: Cell::new(None),
        }
    }

    /// Room for a `T`, unless that is too large or too aligned.
    #[inline]
    pub(crate) fn carve<T>(&self) -> Option<(NonNull<T>, Slab)> {
        if size_of::<T>() > LARGEST_PIECE || align_of::<T>() > align_of::<Count>() {
            return None;
        }
        if self.used.get().next_multiple_of(align_of::<T>()) + size_of::<T>() > SIZE {
            self.start_slab();
        }
        let (slab, at) = (self.slab.get()?, self.used.get().next_multiple_of(align_of::<T>()));
        self.used.set(at + size_of::<T>());
        self.pieces.set(self.pieces.get() + 1);
        // SAFETY: the piece lies within the slab.
        Some((unsafe { slab.byte_add(at) }.cast(), Slab(slab)))
    }

    /// Takes back a piece of any thread's slab. Pieces of one slab in a row are released together.
    ///
    /// # Safety
    /// The piece that came with this share is not used again.
    #[inline]
    pub(crate) unsafe fn free(&self, slab: Slab) {
        let earlier = match self.freed.get() {
            Some((count, pieces)) if count == slab.0 => pieces,
            _ => {
                self.release_freed();
                // Whoever frees one piece is about to run the next ones.
                prefetch::for_writing(slab.0.as_ptr().cast(), SIZE);
                0
            }
        };
        self.freed.set(Some((slab.0, earlier + 1)));
    }

    /// Like `free`, but the piece that was carved last is carved again.
    ///
    /// # Safety
    /// As for `free`. `piece` came with the share.
    #[inline(always)]
    pub(crate) unsafe fn free_piece<T>(&self, piece: NonNull<T>, slab: Slab) {
        let at = piece.addr().get() - slab.0.addr().get();
        if self.slab.get() == Some(slab.0) && at + size_of::<T>() == self.used.get() {
            self.used.set(at);
            self.pieces.set(self.pieces.get() - 1);
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.free(slab) };
        }
    }

    fn release_freed(&self) {
        if let Some((count, pieces)) = self.freed.take() {
            // SAFETY: `free` was given these shares.
            unsafe { Slab::release(count, pieces) };
        }
    }

    #[cold]
    fn start_slab(&self) {
        self.leave_slab();
        // SAFETY: the layout is not empty, and is aligned for the count.
        unsafe {
            let Some(slab) = NonNull::new(alloc::alloc(LAYOUT).cast::<Count>()) else {
                alloc::handle_alloc_error(LAYOUT)
            };
            slab.write(Count(AtomicUsize::new(CARVER), MaybeUninit::uninit()));
            self.slab.set(Some(slab));
        }
        self.used.set(size_of::<Count>());
    }

    fn leave_slab(&self) {
        if let Some(slab) = self.slab.take() {
            // SAFETY: these are the shares that no piece took.
            unsafe { Slab::release(slab, CARVER - self.pieces.take()) };
        }
    }
}

impl Drop for Carver {
    fn drop(&mut self) {
        self.leave_slab();
        self.release_freed();
    }
}
