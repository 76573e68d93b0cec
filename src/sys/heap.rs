//! Keeps the threads of one call out of each other's allocator arenas.
//!
//! glibc puts a freed block in the cache of the thread that frees it, whichever arena it is from,
//! and grows a block inside its own arena, under that arena's lock. A caller that drops its
//! workers' results and then works beside them would so take their lock for each `Vec` it grows.
//! It would do so for good, as the outgrown block goes back to the top of its cache.

/// Sends the blocks of other arenas in this thread's cache home. It takes about half a
/// microsecond, and as long again for each size that has any.
pub(crate) fn return_foreign_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64", not(miri)))]
    glibc::return_foreign_blocks();
}

/// Only speed rests on these numbers, which are the defaults in glibc's `malloc.c` and `arena.c`.
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64", not(miri)))]
mod glibc {
    use std::hint::black_box;

    /// Bytes in the smallest and the largest cached block, and between two sizes.
    const SMALLEST: usize = 24;
    const LARGEST: usize = 1032;
    const STEP: usize = 16;

    /// Blocks of each size that the cache holds.
    const CACHED: usize = 7;

    /// Bytes in each of an arena's heaps, which are aligned to that.
    const HEAP: usize = 64 << 20;

    fn block(bytes: usize) -> Vec<u8> {
        black_box(Vec::with_capacity(bytes))
    }

    fn heap_of(block: &[u8]) -> usize {
        block.as_ptr().addr() / HEAP
    }

    /// Replaces the cached blocks of one size, and returns the heap that the new ones are from.
    fn renew(bytes: usize) -> usize {
        // The first empty the cache. The second fill it as they drop, so the first go home.
        let _cached: [_; CACHED] = std::array::from_fn(|_| block(bytes));
        let own: [_; CACHED] = std::array::from_fn(|_| block(bytes));
        heap_of(&own[0])
    }

    pub(super) fn return_foreign_blocks() {
        let own = renew(SMALLEST);
        for bytes in (SMALLEST + STEP..=LARGEST).step_by(STEP) {
            if heap_of(&block(bytes)) != own {
                renew(bytes);
            }
        }
    }

    #[test]
    fn blocks_of_another_thread_are_not_handed_out_again() {
        let made = || (0..3).map(|_| block(200)).collect::<Vec<_>>();
        let foreign = std::thread::spawn(made).join().unwrap();
        let addresses: Vec<_> = foreign.iter().map(|block| block.as_ptr()).collect();
        // Threads share an arena once there are many, and a sanitiser has none.
        let is_foreign = heap_of(&foreign[0]) != heap_of(&block(2 * LARGEST));
        drop(foreign);
        return_foreign_blocks();
        assert!(!is_foreign || made().iter().all(|block| !addresses.contains(&block.as_ptr())));
    }
}
