//! The calling thread's `Local`s and context.
//!
//! What these functions return lives at least until the calling function returns, and must not be
//! kept longer.

use std::cell::Cell;
use std::io::{self, Write};
use std::{iter, process, ptr};

use super::fork::context::{Context, Watch};
use super::{Local, Registry};
use crate::sys;

/// Invariant: each pointer is null or alive. Whoever sets one restores it before its target goes.
struct Current {
    /// Where forks go. It belongs to the context's pool.
    local: Cell<*const Local>,
    context: Cell<*const Context>,
    /// The list of the thread's `Local`s, one for each pool that it is in, from the latest.
    latest: Cell<*const Local>,
    /// The last of that list, if the thread is one of a pool's own.
    home: Cell<*const Local>,
    /// An address in the stack frame of the latest `nested` that has not ended.
    innermost: Cell<usize>,
}

sys::local! {
    static CURRENT: Current = Current {
        local: Cell::new(ptr::null()),
        context: Cell::new(ptr::null()),
        latest: Cell::new(ptr::null()),
        home: Cell::new(ptr::null()),
        innermost: Cell::new(0),
    };
}

/// The `Local` in the current pool, of a thread that works for it or is inside a join or scope.
#[inline(always)]
pub(crate) fn local<'call>() -> Option<&'call Local> {
    // SAFETY: the invariant of `Current`.
    CURRENT.with(|current| unsafe { current.local.get().as_ref() })
}

/// The `Local` of a thread that is a worker or a spare, whatever pool it is calling.
#[inline]
pub(crate) fn home<'call>() -> Option<&'call Local> {
    // SAFETY: the invariant of `Current`.
    CURRENT.with(|current| unsafe { current.home.get().as_ref() })
}

/// `home`, if it is in this pool.
#[inline]
pub(crate) fn home_in<'call>(registry: &Registry) -> Option<&'call Local> {
    home().filter(|home| home.is_in(registry))
}

/// The thread's `Local` in each pool that it is in.
#[inline]
pub(crate) fn locals<'call>() -> impl Iterator<Item = &'call Local> {
    // SAFETY: the invariant of `Current`, which holds for the whole list.
    let at = |local: *const Local| unsafe { local.as_ref() };
    let latest = at(CURRENT.with(|current| current.latest.get()));
    iter::successors(latest, move |local| at(local.earlier.get()))
}

#[inline]
pub(crate) fn local_in<'call>(registry: &Registry) -> Option<&'call Local> {
    locals().find(|local| local.is_in(registry))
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
    // SAFETY: a context names only a registry that its creator keeps alive.
    unsafe { context().pool.cast::<Registry>().as_ref() }
}

/// Runs `f`, for whose length the thread's state points into the calling stack frame.
///
/// Later calls build on that state, so they must end first. Stackful coroutines can break that
/// order, and then nothing can be saved: even unwinding would free frames that are in use.
#[inline(always)]
pub(crate) fn nested<R>(f: impl FnOnce() -> R) -> R {
    struct End(usize);
    impl Drop for End {
        #[inline(always)]
        fn drop(&mut self) {
            let innermost = CURRENT.with(|current| current.innermost.replace(self.0));
            if innermost != ptr::from_ref(self).addr() {
                abort_out_of_order();
            }
        }
    }
    let end = End(CURRENT.with(|current| current.innermost.get()));
    CURRENT.with(|current| current.innermost.set(ptr::from_ref(&end).addr()));
    f()
}

#[cold]
#[inline(never)]
extern "C" fn abort_out_of_order() -> ! {
    // A closed stderr must not keep the process from ending.
    let _ = writeln!(
        io::stderr(),
        "leafcutter: a stackful coroutine was suspended inside a scope, a stream, `install` or a \
         token's `run`, and these calls have ended out of order or on another thread. \
         Suspend it outside them. Aborting."
    );
    process::abort()
}

/// Runs `f` in `context`, on `local`, which this thread holds in the context's pool.
#[inline(always)]
pub(crate) fn enter<R>(local: Option<&Local>, context: &Context, f: impl FnOnce() -> R) -> R {
    /// What to put back, and on which thread.
    struct Restore(*const Local, *const Context, *const Current);
    impl Drop for Restore {
        /// Out of line, so that it finds the thread anew, should a coroutine have moved to another.
        #[inline(never)]
        fn drop(&mut self) {
            CURRENT.with(|current| {
                if !ptr::eq(current, self.2) {
                    abort_out_of_order();
                }
                current.local.set(self.0);
                current.context.set(self.1);
            });
        }
    }
    let local = local.map_or(ptr::null(), ptr::from_ref);
    let _restore = CURRENT.with(|current| {
        Restore(current.local.replace(local), current.context.replace(context), current)
    });
    nested(f)
}

/// Like `enter`, where `f` and its forks also count as cancelled when `is_cancelled` says so.
#[inline(always)]
pub(crate) fn watching<R>(
    local: Option<&Local>,
    context: &mut Context,
    is_cancelled: &(dyn Fn() -> bool + Sync),
    f: impl FnOnce() -> R,
) -> R {
    let watch = Watch { is_cancelled, outer: context.watch };
    context.watch = ptr::from_ref(&watch).cast();
    enter(local, context, f)
}

/// Puts the list of `Local`s back.
struct Relist(*const Local, *const Local);

impl Drop for Relist {
    #[inline]
    fn drop(&mut self) {
        CURRENT.with(|current| {
            current.latest.set(self.0);
            current.home.set(self.1);
        });
    }
}

#[inline(always)]
fn add(local: &Local) -> Relist {
    CURRENT.with(|current| {
        let before = Relist(current.latest.replace(local), current.home.get());
        local.earlier.set(before.0);
        if !local.is_caller {
            current.home.set(local);
        }
        before
    })
}

/// Like `enter`, for a `Local` that the thread has just taken.
#[inline(always)]
pub(crate) fn holding<R>(local: &Local, context: &Context, f: impl FnOnce() -> R) -> R {
    let _relist = add(local);
    enter(Some(local), context, f)
}

/// Like `holding`, for the rest of the thread's life.
#[cfg(feature = "adapter")]
pub(crate) fn hold_for_good(local: &'static Local, context: &'static Context) {
    std::mem::forget(add(local));
    CURRENT.with(|current| {
        current.local.set(local);
        current.context.set(context);
    });
}

/// Runs `f` in `context` as a thread that is in no pool.
#[inline]
pub(super) fn outside<R>(context: &Context, f: impl FnOnce() -> R) -> R {
    let take = |list: &Cell<*const Local>| list.replace(ptr::null());
    let _relist = CURRENT.with(|current| Relist(take(&current.latest), take(&current.home)));
    enter(None, context, f)
}

/// Forgets the pools of the thread that called `fork()`, as the child has none of their workers.
pub(crate) fn forget() {
    CURRENT.with(|current| {
        current.context.set(ptr::null());
        for local in [&current.local, &current.latest, &current.home] {
            local.set(ptr::null());
        }
    });
}
