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
