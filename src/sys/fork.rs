//! Surviving `fork()`, whose child has only the forking thread.
//!
//! What another thread was in the middle of stays so for good there. Pools are simply abandoned,
//! but two things that they use belong to the whole process: crossbeam's epoch, which a thread in a
//! steal holds back, and a lock that std takes when a thread starts or ends. So a fork first waits
//! until none of our threads is in either, and keeps them out until it is over.

use std::mem::DropGuard;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering, fence};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, ptr};

use super::clock::{self, Nanos};
use super::{CachePadded, barrier};

const CAN_FORK: bool = cfg!(all(unix, not(miri), not(target_family = "wasm")));

/// How long a fork and the other threads wait for each other: many time slices. Not for ever, as
/// another library's fork handler may hold or want a lock that one of them needs.
const PATIENCE: Nanos = 200_000_000;

/// The sleep between two looks meanwhile: about half of a small process's fork.
const NAP: Duration = Duration::from_micros(50);

/// The forks between the first process and this one. Relaxed: it changes only while the process has
/// one thread.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// The forks under way, and until when they keep threads out.
static FORKS: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));
static DEADLINE: AtomicU64 = AtomicU64::new(0);

/// Which process something was made in.
#[derive(Clone, Copy)]
pub(crate) struct Origin(usize);

impl Origin {
    #[inline]
    pub(crate) fn here() -> Origin {
        Origin(GENERATION.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn is_inherited(self) -> bool {
        self.0 != Origin::here().0
    }

    /// Panics in a child of the process that made the pool, where waiting for it would hang.
    #[inline]
    pub(crate) fn check(self) {
        assert!(
            !self.is_inherited(),
            "this pool was built before a fork(), and its threads stayed in the parent process: \
             build a new pool in the child, or use the global one"
        );
    }
}

/// A static of which the child of a `fork()` gets a new one, whatever state the parent's was in.
pub struct PerProcess<T: 'static>(AtomicPtr<(Origin, T)>);

impl<T: Default + Send + Sync> PerProcess<T> {
    /// Makes nothing yet.
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> PerProcess<T> {
        PerProcess(AtomicPtr::new(ptr::null_mut()))
    }

    /// This process's value, which starts as the default.
    #[inline]
    pub fn get(&self) -> &'static T {
        // Acquire: pairs with the Release in `replace`.
        let latest = self.0.load(Ordering::Acquire);
        // SAFETY: a value that was published is never freed.
        match unsafe { latest.as_ref() } {
            Some((origin, value)) if !origin.is_inherited() => value,
            _ => self.replace(latest),
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (Origin, T)) -> &'static T {
        watch();
        let fresh = Box::into_raw(Box::new((Origin::here(), T::default())));
        // Release: pairs with the Acquire in `get`.
        if self.0.compare_exchange(stale, fresh, Ordering::Release, Ordering::Relaxed).is_err() {
            // SAFETY: the box was not published.
            drop(unsafe { Box::from_raw(fresh) });
        }
        self.get()
    }
}

/// Functions that run around each `fork()`, once they are registered.
pub(crate) struct Handlers {
    /// Before the fork, and after it in the parent and in the child.
    functions: [Option<unsafe extern "C" fn()>; 3],
    is_registered: AtomicBool,
}

impl Handlers {
    pub(crate) const fn in_child(reset: extern "C" fn()) -> Handlers {
        Handlers { functions: [None, None, Some(reset)], is_registered: AtomicBool::new(false) }
    }

    /// Threads that race may each register them. A `Once` could be left running in a child.
    pub(crate) fn register(&self) {
        // Relaxed: the state that it stands for is libc's.
        if !self.is_registered.load(Ordering::Relaxed) {
            let [_before, _in_parent, _in_child] = self.functions;
            #[cfg(all(unix, not(miri), not(target_family = "wasm")))]
            // SAFETY: they are safe functions, valid for as long as this code is loaded.
            unsafe {
                libc::pthread_atfork(_before, _in_parent, _in_child);
            }
            self.is_registered.store(true, Ordering::Relaxed);
        }
    }
}

/// Makes all else in this module take effect.
pub(super) fn watch() {
    static HANDLERS: Handlers = Handlers {
        functions: [Some(before_fork), Some(in_parent), Some(in_child)],
        is_registered: AtomicBool::new(false),
    };
    HANDLERS.register();
}

extern "C" fn before_fork() {
    // This also sees the clock's first reading to its end. Relaxed: the next line publishes it.
    DEADLINE.store(clock::now() + PATIENCE, Ordering::Relaxed);
    // Release: pairs with the Acquire in `Flag::raise`.
    FORKS.fetch_add(1, Ordering::Release);
    // SeqCst: pairs with the fence in `Claim::new`. The heavy one pairs with that in `Flag::raise`.
    // Without it a flag may be missed, but only a thread that stalls just then is still inside
    // when the kernel copies the process.
    fence(Ordering::SeqCst);
    if barrier::is_ready() && !FLAGS.is_empty() {
        barrier::heavy();
    }
    for (_, flag) in &FLAGS {
        // Acquire: pairs with the Release in `Flag::lower`.
        wait_while(|| flag.is_raised.load(Ordering::Acquire));
    }
}

extern "C" fn in_parent() {
    // Relaxed: it guards no data.
    FORKS.fetch_sub(1, Ordering::Relaxed);
}

extern "C" fn in_child() {
    // Relaxed: the child has one thread.
    GENERATION.fetch_add(1, Ordering::Relaxed);
    FORKS.store(0, Ordering::Relaxed);
    FLAGS.iter().for_each(|(_, flag)| flag.lower());
    barrier::restart();
}

#[cold]
fn wait_while(condition: impl Fn() -> bool) -> bool {
    while condition() {
        // Relaxed: see `before_fork`.
        if clock::now() >= DEADLINE.load(Ordering::Relaxed) {
            return false;
        }
        thread::sleep(NAP);
    }
    true
}

/// Raised while its thread does what a fork must not interrupt.
struct Flag {
    is_raised: AtomicBool,
    is_claimed: AtomicBool,
}

static FLAGS: boxcar::Vec<CachePadded<Flag>> = boxcar::Vec::new();

impl Flag {
    #[inline]
    fn raise(&self) {
        // Acquire: pairs with the Release in `before_fork`.
        let is_forking = || FORKS.load(Ordering::Acquire) > 0;
        let mut is_patient = true;
        loop {
            // Relaxed: the fence orders it, and pairs with the heavy one in `before_fork`.
            self.is_raised.store(true, Ordering::Relaxed);
            barrier::light();
            if !is_forking() || !is_patient {
                return;
            }
            self.lower();
            is_patient = wait_while(is_forking);
        }
    }

    #[inline]
    fn lower(&self) {
        // Release: pairs with the Acquire in `before_fork`.
        self.is_raised.store(false, Ordering::Release);
    }
}

/// The sole use of a flag.
struct Claim(&'static Flag);

impl Claim {
    #[cold]
    fn new() -> Claim {
        // Acquire: pairs with the Release in `drop`.
        let claims = |flag: &&CachePadded<Flag>| {
            !flag.is_claimed.load(Ordering::Relaxed)
                && !flag.is_claimed.swap(true, Ordering::Acquire)
        };
        let add = || {
            let flag = Flag { is_raised: false.into(), is_claimed: true.into() };
            &FLAGS[FLAGS.push(flag.into())]
        };
        let flag = FLAGS.iter().map(|(_, flag)| flag).find(claims).unwrap_or_else(add);
        // SeqCst: pairs with the fence in `before_fork`, which sees the new flag or is seen.
        fence(Ordering::SeqCst);
        Claim(flag)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.lower();
        // Release: pairs with the Acquire in `new`.
        self.0.is_claimed.store(false, Ordering::Release);
    }
}

thread_local!(static CLAIM: Claim = Claim::new());

/// Runs a short `f`, while no `fork()` can happen. That costs two plain stores.
#[inline(always)]
pub(super) fn held_off<R>(f: impl FnOnce() -> R) -> R {
    let flag = CAN_FORK.then(|| CLAIM.try_with(|claim| claim.0).ok()).flatten();
    // Relaxed: only this thread writes it.
    let _lower = flag.filter(|flag| !flag.is_raised.load(Ordering::Relaxed)).map(|flag| {
        flag.raise();
        DropGuard::new(flag, Flag::lower)
    });
    f()
}

/// Starts a thread, neither whose start nor whose end a `fork()` interrupts.
pub fn spawn(
    builder: thread::Builder,
    f: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let starting = Claim::new();
    starting.0.raise();
    builder.spawn(move || {
        drop(starting);
        // Thread-locals are destroyed from the last, so this one outlives crossbeam's.
        let flag = CLAIM.with(|claim| claim.0);
        f();
        flag.raise();
    })
}
