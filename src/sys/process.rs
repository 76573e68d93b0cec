//! The process as a whole.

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

/// Whether the calling thread is known to be the process's only one.
pub(crate) fn is_single_threaded() -> bool {
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        use std::os::unix::fs::MetadataExt;
        // The directory has its own two links, and one for each thread.
        std::fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 3)
    }
    #[cfg(not(all(target_os = "linux", not(miri))))]
    false
}
