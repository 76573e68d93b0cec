//! How a loop ends early, and takes the inner loops of a `flat_map` with it.

use std::cell::Cell;
use std::ptr;

use crate::sys;
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering};

sys::local! {
    /// The stop and the first position of the chunk that the thread is running.
    ///
    /// Invariant: the pointer is null or alive.
    static RUNNING: Cell<(*const Stop<'static>, u64)> = Cell::new((ptr::null(), 0));
}

sys::local! {
    static DEPTH: Cell<u32> = Cell::new(0);
}

/// Where a loop has been stopped. Nobody writes to it before that.
pub(super) struct Stop<'a> {
    /// The positions from here on are not to be begun.
    limit: AtomicU64,
    /// No result depends on the positions from here on, so those that have begun may be cut short.
    wanted: AtomicU64,
    outer: Option<&'a Outer<'a>>,
    /// In the outermost loop: whether any loop has lowered `wanted`, and whether one has panicked.
    has_stopped: AtomicBool,
    has_panicked: AtomicBool,
}

/// The chunk to whose result an inner loop adds.
pub(super) struct Outer<'a> {
    stop: &'a Stop<'a>,
    /// Its first. That can stand for all, as no other thread stops the loop in between.
    position: u64,
    outermost: &'a Stop<'a>,
}

impl Outer<'_> {
    /// Calls `f` with the chunk that the thread is running.
    #[inline]
    pub(super) fn with<R>(f: impl FnOnce(Option<&Outer<'_>>) -> R) -> R {
        let (stop, position) = RUNNING.with(Cell::get);
        // SAFETY: the invariant of `RUNNING`. The chunk encloses this call.
        let stop = unsafe { stop.as_ref() };
        f(stop.map(|stop| Outer { stop, position, outermost: stop.outermost() }).as_ref())
    }

    /// Whether the chunk's result still counts.
    #[inline]
    pub(super) fn is_wanted(&self) -> bool {
        // Relaxed, like `wanted`: a thread that misses a stop only does needless work, and one that
        // is handed a part which was cut short gets it with a fork.
        !self.outermost.has_stopped.load(Ordering::Relaxed) || self.is_wanted_by_all()
    }

    #[cold]
    fn is_wanted_by_all(&self) -> bool {
        // Relaxed: see `is_wanted`.
        std::iter::successors(Some(self), |chunk| chunk.stop.outer)
            .all(|chunk| chunk.position < chunk.stop.wanted.load(Ordering::Relaxed))
    }
}

/// How many chunks the thread is in the middle of.
#[inline]
pub(super) fn depth() -> u32 {
    DEPTH.with(Cell::get)
}

/// Whether no result depends on the chunk that the thread is running. An item that may go on for
/// long asks now and then.
#[inline]
pub(in crate::iter) fn is_stopped() -> bool {
    with_stop_test(|test| test.is_stopped())
}

/// Gives `f` a form of `is_stopped` that is cheap enough for every item.
#[inline]
pub(in crate::iter) fn with_stop_test<R>(f: impl FnOnce(StopTest<'_>) -> R) -> R {
    Outer::with(|chunk| f(StopTest(chunk)))
}

#[derive(Clone, Copy)]
pub(in crate::iter) struct StopTest<'a>(pub(super) Option<&'a Outer<'a>>);

impl StopTest<'_> {
    #[inline]
    pub(in crate::iter) fn is_stopped(self) -> bool {
        self.0.is_some_and(|chunk| !chunk.is_wanted())
    }
}

impl<'a> Stop<'a> {
    #[inline]
    pub(super) fn new(outer: Option<&'a Outer<'a>>) -> Stop<'a> {
        Stop {
            limit: AtomicU64::new(u64::MAX),
            wanted: AtomicU64::new(u64::MAX),
            outer,
            has_stopped: AtomicBool::new(false),
            has_panicked: AtomicBool::new(false),
        }
    }

    #[inline]
    fn outermost(&self) -> &Stop<'a> {
        self.outer.map_or(self, |outer| outer.outermost)
    }

    /// Shows this as the stop of the running chunk, until the result is dropped.
    ///
    /// # Safety
    /// The result is dropped, and after any that the thread makes later.
    #[inline(always)]
    pub(super) unsafe fn enter(&self, position: u64) -> impl Drop {
        struct Restore((*const Stop<'static>, u64));
        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                RUNNING.with(|running| running.set(self.0));
                DEPTH.with(|depth| depth.set(depth.get().wrapping_sub(1)));
            }
        }
        DEPTH.with(|depth| depth.set(depth.get().wrapping_add(1)));
        Restore(RUNNING.with(|running| running.replace((ptr::from_ref(self).cast(), position))))
    }

    /// Says that no result depends on the positions from here on.
    pub(super) fn at(&self, position: u64) {
        // Relaxed: see `Outer::is_wanted`.
        self.wanted.fetch_min(position, Ordering::Relaxed);
        self.outermost().has_stopped.store(true, Ordering::Relaxed);
        self.begin_none_from(position);
    }

    /// Lets the positions that have begun run to their end, inner loops and all.
    pub(super) fn begin_none_from(&self, position: u64) {
        // Release: pairs with the Acquire in `spares`, so that `has_panicked` is seen with it.
        self.limit.fetch_min(position, Ordering::Release);
    }

    /// The panic will reach the outermost loop, so that stops at once.
    pub(super) fn for_panic(&self) {
        // Relaxed: see `begin_none_from`.
        self.outermost().has_panicked.store(true, Ordering::Relaxed);
        self.outermost().at(0);
        if self.outer.is_some() {
            self.begin_none_from(0);
        }
    }

    /// Whether the position is still to be run.
    #[inline]
    pub(super) fn spares(&self, position: u64) -> bool {
        // Acquire: pairs with the Release in `begin_none_from`.
        position < self.limit.load(Ordering::Acquire) && self.outer.is_none_or(Outer::is_wanted)
    }

    /// A quicker test, which leaves out the outer loops.
    #[inline(always)]
    pub(super) fn excludes(&self, position: u64) -> bool {
        // Relaxed: the runner goes on to `spares`.
        position >= self.limit.load(Ordering::Relaxed)
    }

    /// Whether the result of a position that has begun still counts.
    #[inline]
    pub(super) fn wants(&self, position: u64) -> bool {
        Outer { stop: self, position, outermost: self.outermost() }.is_wanted()
    }

    #[inline]
    pub(super) fn has_panicked(&self) -> bool {
        // Relaxed: see `for_panic`.
        self.outermost().has_panicked.load(Ordering::Relaxed)
    }
}
