//! The links of a private stack, which live in the stack frames of `join` and `scope`.

use std::mem::{ManuallyDrop, MaybeUninit};

use super::context::Context;
use super::latch::Latch;
use crate::sys::SharedCell;
use crate::unwind::{self, Payload};

/// The first field of a `Join` or a `ScopeFrame`.
pub(crate) struct Frame {
    /// The next older frame. Written only while this one is off the stack.
    older: SharedCell<*const Frame>,
    /// Runs a join's closure. `None` marks a scope frame.
    run: Option<unsafe fn(*const JoinHead)>,
}

impl Frame {
    #[inline(always)]
    pub(crate) fn for_scope(older: *const Frame) -> Frame {
        Frame { older: SharedCell::new(older), run: None }
    }

    pub(crate) fn is_join(&self) -> bool {
        self.run.is_some()
    }

    #[inline(always)]
    pub(crate) fn older(&self) -> *const Frame {
        // SAFETY: the field's invariant rules out a concurrent write.
        self.older.with(|older| unsafe { *older })
    }

    /// # Safety
    /// The frame is on no stack.
    pub(crate) unsafe fn make_oldest(&self) {
        // SAFETY: only the owner reaches a frame that is off the stack.
        self.older.with_mut(|older| unsafe { *older = std::ptr::null() });
    }
}

/// The part of a `Join` that does not depend on its closure.
#[repr(C)]
pub(crate) struct JoinHead {
    frame: Frame,
    pub(crate) latch: Latch,
}

impl JoinHead {
    /// Runs the closure, and stores its result or panic for the waiter.
    ///
    /// # Safety
    /// `this` came from `Join::head`, and the caller has taken that join, so it alone runs it.
    pub(crate) unsafe fn run(this: *const JoinHead) {
        // SAFETY: `Join::new` sets `run`, for this very type.
        unsafe { (*this).frame.run.unwrap_unchecked()(this) }
    }
}

/// The second half of a `join`.
#[repr(C)]
pub(crate) struct Join<F, R> {
    head: JoinHead,
    /// The closure until someone takes it, then the outcome if that was through `JoinHead::run`.
    stage: SharedCell<Stage<F, R>>,
}

union Stage<F, R> {
    closure: ManuallyDrop<F>,
    outcome: ManuallyDrop<MaybeUninit<Result<R, Payload>>>,
}

impl<F: FnOnce() -> R + Send, R: Send> Join<F, R> {
    #[inline(always)]
    pub(crate) fn new(closure: F, older: *const Frame, context: *const Context) -> Self {
        let frame = Frame { older: SharedCell::new(older), run: Some(Self::run) };
        Join {
            head: JoinHead { frame, latch: Latch::new(context) },
            stage: SharedCell::new(Stage { closure: ManuallyDrop::new(closure) }),
        }
    }

    #[inline(always)]
    pub(crate) fn head(&self) -> *const JoinHead {
        std::ptr::from_ref(self).cast()
    }

    unsafe fn run(head: *const JoinHead) {
        // SAFETY: `JoinHead::run`'s contract gives this thread the stage, with the closure in it.
        unsafe {
            let this = &*head.cast::<Self>();
            let outcome = MaybeUninit::new(unwind::catch(this.take_closure()));
            this.stage.with_mut(|stage| (*stage).outcome = ManuallyDrop::new(outcome));
        }
    }

    /// # Safety
    /// No other thread can take the join, and nobody has taken the closure.
    #[inline(always)]
    pub(crate) unsafe fn take_closure(&self) -> F {
        // SAFETY: the caller's promise.
        self.stage.with_mut(|stage| unsafe { ManuallyDrop::take(&mut (*stage).closure) })
    }

    /// # Safety
    /// The latch is open, and this is the first call.
    #[inline]
    pub(crate) unsafe fn take_outcome(&self) -> Result<R, Payload> {
        // SAFETY: whoever opened the latch stored the outcome first.
        self.stage.with_mut(|stage| unsafe { (*stage).outcome.assume_init_read() })
    }
}
