//! Counts the heap, but only on request, as the shared counter would distort a timing.

#[path = "../../../../tests/tasks/heap.rs"]
mod heap;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_COUNTING: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Switch = Switch;

struct Switch;

fn chosen() -> &'static dyn GlobalAlloc {
    if IS_COUNTING.load(Relaxed) { &heap::Counting } else { &System }
}

// SAFETY: either way, every request goes to `System` unchanged.
unsafe impl GlobalAlloc for Switch {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { chosen().alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { chosen().dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { chosen().realloc(block, layout, size) }
    }
}

/// How many bytes the heap rises by during `work`. A block that grows counts with its old copy.
pub fn peak_of(work: impl FnOnce()) -> usize {
    // Leaves room below, for blocks that are freed but were never counted.
    heap::LIVE.store(usize::MAX / 2, Relaxed);
    IS_COUNTING.store(true, Relaxed);
    let peak = heap::peak_of(work);
    IS_COUNTING.store(false, Relaxed);
    peak
}
