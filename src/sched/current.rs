//! The calling thread's seat and context.

use std::cell::Cell;
use std::ptr;

use super::desk::Stuck;
use super::{Registry, Seat};
use crate::sched::fork::context::{Context, Watch};
use crate::sys;

/// Invariant: each pointer is null or alive. Whoever sets one restores it before its target goes.
struct Current {
    /// The seat that forks go to. It belongs to the context's pool.
    seat: Cell<*const Seat>,
    context: Cell<*const Context>,
    /// The seat that this thread holds as a worker, or in a worker's stead, whatever pool it is
    /// calling.
    home: Cell<*const Seat>,
    /// Where this thread last found a free seat.
    last_seat: Cell<usize>,
    /// The pool of the innermost `nest`, and how many in a row are for it.
    nesting: Cell<(*const (), usize)>,
}

sys::local! {
    static CURRENT: Current = Current {
        seat: Cell::new(ptr::null()),
        context: Cell::new(ptr::null()),
        home: Cell::new(ptr::null()),
        last_seat: Cell::new(0),
        nesting: Cell::new((ptr::null(), 0)),
    };
}

/// The seat of a thread that is a worker or inside a join or scope. It is held at least until
/// the calling function returns, and must not be kept longer.
#[inline(always)]
pub(crate) fn seat<'call>() -> Option<&'call Seat> {
    // SAFETY: the invariant of `Current`.
    CURRENT.with(|current| unsafe { current.seat.get().as_ref() })
}

/// A number that tells the seats apart.
#[inline]
pub(crate) fn seat_address() -> usize {
    CURRENT.with(|current| current.seat.get().addr())
}

/// The seat of a thread that is a worker.
#[inline]
pub(crate) fn home<'call>() -> Option<&'call Seat> {
    // SAFETY: the invariant of `Current`.
    CURRENT.with(|current| unsafe { current.home.get().as_ref() })
}

/// Marks the calling thread, if it is a worker, as unable to take jobs until the result is dropped.
pub(crate) fn stuck<'call>() -> Option<Stuck<'call>> {
    Some(home()?.desk.as_deref()?.stuck())
}

#[inline(always)]
pub(crate) fn context_ptr() -> *const Context {
    CURRENT.with(|current| current.context.get())
}

#[inline]
pub(crate) fn context<'call>() -> &'call Context {
    // SAFETY: the invariant of `Current`.
    unsafe { context_ptr().as_ref() }.unwrap_or(&Context::ROOT)
}

/// A context to change and then `enter`.
#[inline]
pub(crate) fn child_context() -> Context {
    // SAFETY: the current context outlives the calling function.
    unsafe { Context::under(context_ptr()) }
}

/// The pool of the running task or `install`. `None` stands for the global pool.
#[inline]
pub(crate) fn registry<'call>() -> Option<&'call Registry> {
    // SAFETY: a context names only a scheduler that its creator keeps alive.
    unsafe { context().pool.cast::<Registry>().as_ref() }
}

#[inline]
pub(super) fn last_seat() -> usize {
    CURRENT.with(|current| current.last_seat.get())
}

#[inline]
pub(super) fn set_last_seat(index: usize) {
    CURRENT.with(|current| current.last_seat.set(index));
}

/// Calls `never_unwinds`, unless `limit` such calls for this pool directly enclose this one.
pub(super) fn nest(registry: &Registry, limit: usize, never_unwinds: impl FnOnce()) {
    let outer = CURRENT.with(|current| current.nesting.get());
    let depth = if outer.0 == registry.id() { outer.1 } else { 0 };
    if depth < limit {
        CURRENT.with(|current| current.nesting.set((registry.id(), depth + 1)));
        never_unwinds();
        CURRENT.with(|current| current.nesting.set(outer));
    }
}

/// Puts the thread's seat and context back.
pub(super) struct Restore(*const Seat, *const Context);

impl Restore {
    /// Switches seat and context until the result is dropped, which must be before they are.
    #[inline]
    pub(super) fn after(seat: Option<&Seat>, context: *const Context) -> Restore {
        let seat = seat.map_or(ptr::null(), ptr::from_ref);
        CURRENT
            .with(|current| Restore(current.seat.replace(seat), current.context.replace(context)))
    }
}

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        CURRENT.with(|current| {
            current.seat.set(self.0);
            current.context.set(self.1);
        });
    }
}

/// Runs `f` in `context`, on `seat`, which this thread holds in the context's pool.
#[inline(always)]
pub(crate) fn enter<R>(seat: Option<&Seat>, context: &Context, f: impl FnOnce() -> R) -> R {
    let _restore = Restore::after(seat, context);
    f()
}

/// Runs `f` in `context`, where it and its forks also count as cancelled when `is_cancelled` says
/// so.
#[inline(always)]
pub(crate) fn watching<R>(
    seat: Option<&Seat>,
    context: &mut Context,
    is_cancelled: &(dyn Fn() -> bool + Sync),
    f: impl FnOnce() -> R,
) -> R {
    let watch = Watch { is_cancelled, outer: context.watch };
    context.watch = ptr::from_ref(&watch).cast();
    enter(seat, context, f)
}

/// Runs `f` as the worker that holds `seat`.
pub(super) fn as_worker<R>(seat: &Seat, f: impl FnOnce() -> R) -> R {
    at_home(seat, || enter(Some(seat), &seat.registry().root_context(), f))
}

/// Like `as_worker`, for the rest of the thread's life.
#[cfg_attr(not(feature = "adapter"), allow(dead_code))]
pub(super) fn become_worker(seat: &'static Seat) {
    CURRENT.with(|current| {
        current.seat.set(seat);
        current.context.set(Box::leak(Box::new(seat.registry().root_context())));
        current.home.set(seat);
    });
}

/// Runs `f` with `seat` as the one that the thread serves whenever it waits.
pub(super) fn at_home<R>(seat: &Seat, f: impl FnOnce() -> R) -> R {
    struct Leave(*const Seat);
    impl Drop for Leave {
        fn drop(&mut self) {
            CURRENT.with(|current| current.home.set(self.0));
        }
    }
    let _leave = Leave(CURRENT.with(|current| current.home.replace(seat)));
    f()
}

/// Forgets the pool of the thread that called `fork()`, as the child has none of its workers.
pub(crate) fn forget() {
    CURRENT.with(|current| {
        current.seat.set(ptr::null());
        current.context.set(ptr::null());
        current.home.set(ptr::null());
    });
}
