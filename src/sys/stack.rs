//! How much stack the calling thread has left.

use std::cell::Cell;
use std::ops::Range;

/// The bytes of stack that std gives a thread, and so rayon a worker.
const USUAL_SIZE: usize = 2 << 20;

thread_local! {
    /// The start and length of the thread's `bounds`, once it has looked them up.
    static BOUNDS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Whether about as much stack is left as a new thread of this size, or the usual one, would have.
/// On a coroutine's stack it is not. If the OS does not tell, only the usual size is taken on trust.
#[inline]
pub(crate) fn has_left(size: Option<usize>) -> bool {
    let Some((start, len)) = known_bounds() else {
        return size.is_none();
    };
    // A thread has used some before it makes its first call.
    let needed = size.unwrap_or(USUAL_SIZE) / 16 * 15;
    (needed..len).contains(&position().wrapping_sub(start))
}

/// Whether the thread is known to have used three quarters of its stack.
#[inline(always)]
pub(crate) fn is_low() -> bool {
    known_bounds().is_some_and(|(start, len)| position().wrapping_sub(start) < len / 4)
}

#[inline(always)]
fn known_bounds() -> Option<(usize, usize)> {
    #[cold]
    fn look_up() -> Option<(usize, usize)> {
        BOUNDS.set(bounds().map(|bounds| (bounds.start, bounds.len()))?);
        Some(BOUNDS.get())
    }
    Some(BOUNDS.get()).filter(|it| it.1 > 0).or_else(look_up)
}

/// An address near the top of the stack. It is read from the register where it can be, as
/// AddressSanitizer moves locals off the stack.
#[inline(always)]
fn position() -> usize {
    let position: usize;
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {:r}, rsp", out(reg) position, options(nomem, nostack)) };
        }
        all(target_arch = "aarch64", not(miri)) => {
            // SAFETY: it only copies a register.
            unsafe { std::arch::asm!("mov {:x}, sp", out(reg) position, options(nomem, nostack)) };
        }
        _ => {
            let marker = std::mem::MaybeUninit::<u8>::uninit();
            position = marker.as_ptr().addr();
        }
    }
    position
}

/// The addresses of the stack that the OS gave the calling thread, which grows down from the end.
fn bounds() -> Option<Range<usize>> {
    os::bounds().filter(|bounds| !bounds.is_empty())
}

/// The bytes that `RUST_MIN_STACK` asks for, read as std reads it, if that is more than usual.
pub(crate) fn requested_size() -> Option<usize> {
    std::env::var("RUST_MIN_STACK").ok()?.parse().ok().filter(|&size| size > USUAL_SIZE)
}

#[cfg(all(any(target_os = "linux", target_os = "android", target_os = "freebsd"), not(miri)))]
mod os {
    use std::mem::MaybeUninit;
    use std::ops::Range;

    #[cfg(target_os = "freebsd")]
    use libc::pthread_attr_get_np as read_attributes;
    #[cfg(not(target_os = "freebsd"))]
    use libc::pthread_getattr_np as read_attributes;

    pub(super) fn bounds() -> Option<Range<usize>> {
        #[cfg(target_os = "linux")]
        if let Some(bounds) = of_main_thread() {
            return Some(bounds);
        }
        let (mut attributes, mut start, mut size) =
            (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the attributes are initialised before they are read, and destroyed once.
        let is_known = unsafe {
            if libc::pthread_attr_init(attributes) != 0 {
                return None;
            }
            let is_known = read_attributes(libc::pthread_self(), attributes) == 0
                && libc::pthread_attr_getstack(attributes, &mut start, &mut size) == 0;
            libc::pthread_attr_destroy(attributes);
            is_known
        };
        is_known.then(|| start.addr()..start.addr() + size)
    }

    /// For this thread glibc would parse `/proc/self/maps`, and musl would give only the part in
    /// use. The kernel puts the program's name at the very end of the stack.
    #[cfg(target_os = "linux")]
    fn of_main_thread() -> Option<Range<usize>> {
        /// Bytes that an unlimited stack counts as. The kernel maps nothing this near to it.
        const UNLIMITED: usize = 1 << 30;

        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the one pointer is to a local.
        let (name, page) = unsafe {
            if libc::syscall(libc::SYS_gettid) != libc::getpid() as libc::c_long
                || libc::getrlimit(libc::RLIMIT_STACK, &mut limit) != 0
            {
                return None;
            }
            (libc::getauxval(libc::AT_EXECFN) as usize, libc::getauxval(libc::AT_PAGESZ) as usize)
        };
        let size = match limit.rlim_cur {
            libc::RLIM_INFINITY => UNLIMITED,
            bytes => usize::try_from(bytes).unwrap_or(UNLIMITED),
        };
        let end = name.checked_add(libc::PATH_MAX as usize)?.checked_next_multiple_of(page)?;
        // The child of a `fork()` has a main thread on the stack of whichever thread forked.
        Some(end.checked_sub(size)?..end).filter(|it| it.contains(&(&raw const limit).addr()))
    }
}

#[cfg(all(target_vendor = "apple", not(miri)))]
mod os {
    pub(super) fn bounds() -> Option<std::ops::Range<usize>> {
        // SAFETY: the thread is this one, so it is alive.
        let (end, size) = unsafe {
            let thread = libc::pthread_self();
            (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
        };
        Some(end.checked_sub(size)?..end)
    }
}

#[cfg(all(windows, not(miri)))]
mod os {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadStackLimits(start: &mut usize, end: &mut usize);
    }

    pub(super) fn bounds() -> Option<std::ops::Range<usize>> {
        let (mut start, mut end) = (0, 0);
        GetCurrentThreadStackLimits(&mut start, &mut end);
        Some(start..end)
    }
}

#[cfg(any(
    miri,
    not(any(
        target_os = "linux",
        target_os = "android",
        target_os = "freebsd",
        target_vendor = "apple",
        windows
    ))
))]
mod os {
    pub(super) fn bounds() -> Option<std::ops::Range<usize>> {
        None
    }
}

#[cfg(all(test, target_os = "linux", not(miri)))]
#[test]
fn a_thread_is_inside_its_bounds_which_have_its_size() {
    const SIZE: usize = 3 << 20;
    let check = || {
        let bounds = bounds().unwrap();
        assert!(bounds.contains(&position()));
        // glibc may reuse a larger stack.
        assert!((SIZE - (64 << 10)..=4 * SIZE).contains(&bounds.len()), "{bounds:x?}");
    };
    std::thread::Builder::new().stack_size(SIZE).spawn(check).unwrap().join().unwrap();
}
