//! A thread's private stack: the joins and scope frames that no other thread has been shown yet.
//!
//! The owner links and unlinks frames with plain stores. When its signal is raised it publishes
//! everything and *cuts* the stack, so no frame is walked twice, and a frame that was published is
//! not popped. An owner that does not answer is halted, and a
//! rescuer takes everything in its place.

use std::ptr;

use super::batch::Batch;
use super::deque::{Deque, Fork};
use super::frame::Frame;
use super::scope_frame::{Buffers, ScopeFrame};
use super::signal::Signal;
use crate::sys::Mutex;
use crate::sys::atomic::{AtomicPtr, Ordering};

/// Invariant: the frames from `top` down are alive and in order of age. The owner checks the
/// signal after each change, and answers before it makes another or frees a frame.
pub(crate) struct Private {
    top: AtomicPtr<Frame>,
    /// The top that a rescuer found, until the owner has answered. Its lock is "the lock".
    rescued: Mutex<*const Frame>,
    /// Only the owner touches them.
    buffers: Buffers,
}

/// The change that the owner made just before it found its signal raised.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    PushedTask,
    Other,
    PoppedFrame(*const Frame),
    PoppedTask(*const ScopeFrame),
}

pub(crate) struct Answer {
    /// What was popped is the owner's to run.
    pub(crate) kept: bool,
    /// Work became visible, so sleepers must hear of it.
    pub(crate) published: bool,
}

impl Private {
    pub(crate) fn new() -> Private {
        let (top, rescued) = (AtomicPtr::new(ptr::null_mut()), Mutex::new(ptr::null()));
        Private { top, rescued, buffers: Buffers::default() }
    }

    /// Exact for the owner, a hint for others.
    #[inline(always)]
    pub(crate) fn top(&self) -> *const Frame {
        // Relaxed: only the owner follows this pointer, and it wrote it.
        self.top.load(Ordering::Relaxed)
    }

    /// Pushes a frame whose `older` is the top, or pops the top by naming its `older`.
    ///
    /// # Safety
    /// The caller is the owner, and keeps the type's invariant.
    #[inline(always)]
    pub(crate) unsafe fn set_top(&self, frame: *const Frame) {
        // Release: pairs with the Acquire in `rescue`, which then reads the frames.
        self.top.store(frame.cast_mut(), Ordering::Release);
    }

    /// Pushes a new scope frame, filled from `batch` if there is one.
    ///
    /// # Safety
    /// As for `set_top`, but an empty scope frame needs no check of the signal.
    #[inline(always)]
    pub(crate) unsafe fn push_scope(&self, scope: &ScopeFrame, batch: Option<Batch>) {
        // SAFETY: the caller's promise.
        unsafe {
            match batch {
                Some(batch) => scope.open_with(batch),
                None => scope.open(&self.buffers),
            }
            self.set_top(scope.as_frame());
        }
    }

    /// Keeps the buffer of a scope frame for the next.
    ///
    /// # Safety
    /// The caller is the owner, and the scope frame is empty and has left the stack.
    #[inline(always)]
    pub(crate) unsafe fn recycle(&self, scope: &ScopeFrame) {
        // SAFETY: the caller's promise.
        unsafe { scope.release(&self.buffers) }
    }

    /// Makes room for `words` in a scope frame of this stack. That fails if the scope frame was cut
    /// off and younger frames may be in its way.
    ///
    /// # Safety
    /// The caller is the owner.
    pub(crate) unsafe fn make_room(&self, scope: &ScopeFrame, words: usize) -> bool {
        if !scope.is_on_stack() {
            if !self.top().is_null() {
                return false;
            }
            // SAFETY: on an empty stack any frame is in order.
            unsafe {
                scope.frame.make_oldest();
                self.push_scope(scope, None);
            }
        }
        if scope.room_for(words).is_none() {
            let _lock = self.rescued.lock();
            // SAFETY: the owner holds the lock, and the scope frame is on the stack.
            unsafe { scope.grow(words) };
        }
        true
    }

    #[cfg(feature = "adapter")]
    /// Whether any fork is private, or was a moment ago.
    ///
    /// # Safety
    /// The caller is the owner.
    pub(crate) unsafe fn has_work(&self) -> bool {
        // SAFETY: the frames are alive by the invariant.
        unsafe {
            frames(self.top())
                .any(|frame| (*frame).is_join() || (*frame.cast::<ScopeFrame>()).newest().is_some())
        }
    }

    /// Settles `step`, has `publish` take all private work out of `forks`, newest first, and cuts
    /// the stack.
    ///
    /// # Safety
    /// The caller owns this stack and `signal`, and `step` is the last thing that it did.
    pub(crate) unsafe fn answer(
        &self,
        step: Step,
        signal: &Signal,
        is_eager: bool,
        forks: &mut Vec<Fork>,
        publish: impl FnOnce(&mut Vec<Fork>),
    ) -> Answer {
        let mut lock = self.rescued.lock();
        let rescued = std::mem::replace(&mut *lock, ptr::null());
        let (kept, mut joins_gone) = match step {
            Step::PushedTask | Step::Other => (true, false),
            Step::PoppedFrame(frame) => (frame != rescued, frame == rescued),
            // SAFETY: the owner is still draining that scope frame.
            Step::PoppedTask(scope) => (unsafe { (*scope).settle_pop() }, false),
        };

        // SAFETY: the owner holds the lock, and the frames are alive by the invariant.
        unsafe {
            for frame in frames(self.top()) {
                joins_gone |= frame == rescued;
                if !(*frame).is_join() {
                    let scope = &*frame.cast::<ScopeFrame>();
                    forks.extend(scope.move_out().map(Fork::Batch));
                    scope.close();
                } else if !joins_gone {
                    forks.push(Fork::of_join(frame.cast()));
                }
            }
            self.set_top(ptr::null());
        }
        let satisfied = !forks.is_empty();
        publish(forks);
        signal.resume(!satisfied, is_eager);
        Answer { kept, published: satisfied || !rescued.is_null() }
    }

    /// Moves all private work to `deque`, unless the owner has answered meanwhile.
    ///
    /// # Safety
    /// The caller found the signal unarmed, halted it and fenced, and no other thread has done
    /// so since. `signal` and `deque` belong to this stack's owner.
    pub(crate) unsafe fn rescue(&self, signal: &Signal, deque: &Deque) {
        let mut rescued = self.rescued.lock();
        if !signal.read().is_halted() {
            return;
        }
        // Acquire: pairs with the Release in `set_top`.
        *rescued = self.top.load(Ordering::Acquire);
        // SAFETY: whatever the owner pops from here on, it then waits for the lock.
        let forks: Vec<Fork> = unsafe {
            let take = |frame: *const Frame| match (*frame).is_join() {
                true => Some(Fork::of_join(frame.cast())),
                false => (*frame.cast::<ScopeFrame>()).copy_out().map(Fork::Batch),
            };
            frames(*rescued).filter_map(take).collect()
        };
        deque.push_newest(forks.into_iter().rev());
        // Its leaves are long, so the owner can afford to publish unasked.
        signal.resume(true, true);
    }
}

/// # Safety
/// The frames from `top` down stay alive and linked while the result is used.
unsafe fn frames(top: *const Frame) -> impl Iterator<Item = *const Frame> {
    let present = |frame: *const Frame| (!frame.is_null()).then_some(frame);
    // SAFETY: the caller's promise.
    std::iter::successors(present(top), move |&frame| present(unsafe { (*frame).older() }))
}
