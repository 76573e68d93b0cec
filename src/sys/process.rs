//! The process as a whole.

use super::{barrier, cpu, fork};

/// Runs while the program loads, before it can start a thread, pin one or fork.
#[cfg(all(target_os = "linux", not(miri)))]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        prepare();
    }
    on_load
};

/// Must come before a pool's first thread.
pub(crate) fn prepare() {
    fork::watch();
    cpu::note_first_mask();
    barrier::register_if_cheap();
}

/// Whether the calling thread is known to be the process's only one.
#[cfg(all(target_os = "linux", not(miri)))]
pub(super) fn is_single_threaded() -> bool {
    use std::os::unix::fs::MetadataExt;
    use std::sync::atomic::{AtomicU8, Ordering};
    // SAFETY: the name ends in a NUL. Where glibc has the symbol it is a byte that lives as
    // long as the process. Relaxed: while it is set, no other thread exists.
    let has_never_had_threads = unsafe {
        let flag = libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr());
        !flag.is_null() && AtomicU8::from_ptr(flag.cast()).load(Ordering::Relaxed) != 0
    };
    // This takes ten times as long. The directory has its own two links, and one for each thread.
    has_never_had_threads
        || std::fs::metadata("/proc/self/task").is_ok_and(|tasks| tasks.nlink() == 3)
}
