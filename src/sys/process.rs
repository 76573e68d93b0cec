//! The process as a whole.

use super::clock::Nanos;

/// Calls `reset` in the child of every later `fork()`, where only the forking thread exists.
pub(crate) fn after_fork(reset: extern "C" fn()) {
    // The deques start this on first use. A child forked in the middle of that would wait for ever.
    crossbeam_epoch::default_collector();
    #[cfg(all(unix, not(miri), not(target_family = "wasm")))]
    // SAFETY: the handler is a plain function, valid for as long as this code is loaded.
    unsafe {
        libc::pthread_atfork(None, None, Some(reset));
    }
    let _ = reset;
}

/// The CPU time that all threads have used, where the OS tells.
pub(crate) fn cpu_time() -> Option<Nanos> {
    #[cfg(all(any(target_os = "linux", target_os = "macos"), not(miri)))]
    // SAFETY: a `timespec` is integers, and the call writes one.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        if libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) == 0 {
            return Some(time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos);
        }
    }
    None
}
