//! An asymmetric fence. A `light` on one thread and a `heavy` on another order memory like two
//! `SeqCst` fences, and the light side costs no instruction.

use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::time::Duration;

static READY: AtomicBool = AtomicBool::new(false);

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

/// Asks the OS for the heavy fence, once per process. It can take milliseconds.
pub(crate) fn register() {
    // Not a `Once`: the child of a `fork()` would wait for ever for a call that was under way.
    static ASKED: AtomicBool = AtomicBool::new(false);
    if !ASKED.swap(true, Ordering::Relaxed) {
        READY.store(os::register(), Ordering::Relaxed);
    }
}

/// Makes every running thread of the process execute a fence.
pub(crate) fn heavy() {
    if !os::flush() {
        READY.store(false, Ordering::Relaxed);
        std::thread::sleep(STORE_DRAIN_TIME);
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod os {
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
    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn flush() -> bool {
        false
    }
}
