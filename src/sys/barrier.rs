//! An asymmetric fence. A `light` on one thread and a `heavy` on another order memory like two
//! `SeqCst` fences, and the light side costs no instruction.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, compiler_fence};
use std::thread;
use std::time::Duration;

static READY: AtomicBool = AtomicBool::new(false);

/// The real fences that have stood in for light ones, in whole batches.
static FENCES: AtomicUsize = AtomicUsize::new(0);

/// Fences that a thread counts on its own.
const BATCH: usize = 1 << 10;

/// Fences that cost about 20 ms, as registering does in a process with several threads. The process
/// cannot exit meanwhile.
const WORTH_REGISTERING: usize = 1 << 21;

/// Time that stands in for a heavy fence which the OS refuses after it accepted the
/// registration. Store buffers drain in microseconds, and at every timer tick at the latest.
const STORE_DRAIN_TIME: Duration = Duration::from_millis(20);

#[inline(always)]
pub(crate) fn light() {
    compiler_fence(Ordering::SeqCst);
}

/// Whether `heavy` is available. Until it is, both sides must use real fences.
#[inline]
pub(crate) fn is_ready() -> bool {
    // Relaxed: the state that it stands for is the kernel's.
    READY.load(Ordering::Relaxed)
}

fn register() {
    READY.store(os::register(), Ordering::Relaxed);
}

/// Asks the OS for the heavy fence, if that takes only microseconds. Asking again finds out whether
/// a sandbox has taken it away.
pub(super) fn register_if_cheap() {
    if is_ready() || os::is_cheap() {
        register();
    }
}

/// For the child of a `fork()`, which has one thread, and not the one that may be registering.
pub(super) fn restart() {
    if !is_ready() {
        register();
    }
}

/// Counts a real fence, and asks for the heavy one once those have cost as much as asking does.
#[cold]
pub(crate) fn note_fence() {
    thread_local!(static OWN: Cell<usize> = const { Cell::new(0) });
    // Relaxed: it only picks one thread.
    if cfg!(all(target_os = "linux", not(miri)))
        && OWN.replace((OWN.get() + 1) % BATCH) == BATCH - 1
        && FENCES.fetch_add(BATCH, Ordering::Relaxed) == WORTH_REGISTERING
    {
        // The fences just go on if the OS refuses the thread.
        let _ = super::fork::spawn(thread::Builder::new().name("membarrier".into()), register);
    }
}

/// Makes every running thread of the process execute a fence.
pub(crate) fn heavy() {
    if !os::flush() {
        READY.store(false, Ordering::Relaxed);
        thread::sleep(STORE_DRAIN_TIME);
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod os {
    pub(super) use crate::sys::process::is_single_threaded as is_cheap;

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }

    pub(super) fn register() -> bool {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
    }

    pub(super) fn flush() -> bool {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }
}

#[cfg(all(windows, not(miri)))]
mod os {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn FlushProcessWriteBuffers();
    }

    pub(super) fn is_cheap() -> bool {
        true
    }

    pub(super) fn register() -> bool {
        true
    }

    pub(super) fn flush() -> bool {
        FlushProcessWriteBuffers();
        true
    }
}

#[cfg(any(miri, not(any(target_os = "linux", windows))))]
mod os {
    pub(super) fn is_cheap() -> bool {
        false
    }

    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn flush() -> bool {
        false
    }
}
