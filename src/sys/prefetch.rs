//! Asks for cache lines ahead of their use.

/// Starts fetching `bytes` from `start`, to be written. It reads nothing, so any address will do.
#[inline]
pub(crate) fn for_writing(start: *const u8, bytes: usize) {
    for _line in (0..bytes).step_by(64).map(|offset| start.wrapping_add(offset)) {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: a prefetch has no effect but on the cache, and never faults.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
        }
        #[cfg(all(target_arch = "aarch64", not(miri)))]
        // SAFETY: as above.
        unsafe {
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _line, options(nostack, preserves_flags, readonly));
        }
    }
}
