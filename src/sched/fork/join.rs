//! `join`, and its form for loops.

use std::{iter, panic};

use super::deque::Fork;
use super::frame::{Join, JoinHead};
use super::latch::Latch;
use crate::sched::wait::{Rule, Waited, Waiter};
use crate::sched::{Local, current};
use crate::unwind::{self, Payload};

/// Offers `b`, runs `a`, and then runs `b` too unless another thread has taken it.
#[inline(always)]
pub(crate) fn join_on<W: Rule, A, B: Send>(
    local: &Local,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    #[cfg(feature = "tracing")]
    if crate::trace::span::is_traced() {
        return join_in_span::<W, _, _>(local, a, b);
    }
    join_plainly::<W, _, _>(local, a, b)
}

/// Out of line, so that a program without a subscriber pays only for the test.
#[cfg(feature = "tracing")]
#[cold]
#[inline(never)]
fn join_in_span<W: Rule, A, B: Send>(
    local: &Local,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    join_plainly::<W, _, _>(local, a, crate::trace::span::lend(b))
}

#[inline(always)]
fn join_plainly<W: Rule, A, B: Send>(
    local: &Local,
    a: impl FnOnce() -> A,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    let join = Join::new(b, local.top(), current::context_ptr());
    // SAFETY: the frame stays in place until `take_back`, which both paths below go through.
    unsafe {
        local.push(join.head().cast());
        let first = match unwind::catch(a) {
            Ok(first) => first,
            Err(payload) => take_back_and_resume::<W, _, _>(local, &join, payload),
        };
        if take_back::<W>(local, join.head()) {
            (first, join.take_closure()())
        } else {
            (first, join.take_outcome().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        }
    }
}

/// Runs `work` with `rest` on offer, and returns the result of `rest` if another thread has taken
/// it. If not, it is dropped, unless `work` panics.
#[inline(always)]
pub(crate) fn offer<R: Send>(
    local: &Local,
    work: impl FnOnce(),
    rest: impl FnOnce() -> R + Send,
) -> Option<R> {
    #[cfg(feature = "tracing")]
    let rest = crate::trace::span::lend(rest);
    let join = Join::new(rest, local.top(), current::context_ptr());
    // SAFETY: the frame stays in place until `take_back`.
    unsafe {
        local.push(join.head().cast());
        let outcome = unwind::catch(work);
        conclude(take_back::<Waiter>(local, join.head()), &join, outcome)
    }
}

/// Like `offer`, but hands `rest` to the holder of `permit` if that is idle, and else publishes it.
pub(crate) fn deal<R: Send>(
    local: &Local,
    permit: usize,
    work: impl FnOnce(),
    rest: impl FnOnce() -> R + Send,
) -> Option<R> {
    #[cfg(feature = "tracing")]
    let rest = crate::trace::span::lend(rest);
    let join = Join::new(rest, std::ptr::null(), current::context_ptr());
    // SAFETY: the join becomes one fork, and stays in place until that is reclaimed or has run.
    unsafe {
        let (head, fork) = (join.head(), Fork::of_join(join.head()));
        let latch: &Latch = &(*head).latch;
        let mailbox = local.registry().mailbox(permit).filter(|mailbox| mailbox.deal(head));
        if mailbox.is_none() {
            local.publish_if_any();
            local.push_public(iter::once(fork));
        }
        let outcome = unwind::catch(work);
        let is_back = !latch.is_open()
            && (mailbox.is_some_and(|mailbox| mailbox.reclaim(head))
                || Waiter::wait(local, latch) == Waited::Reclaimed);
        conclude(is_back, &join, outcome)
    }
}

/// Ends the offer. True if the closure is this thread's to run, false if another has run it.
///
/// # Safety
/// The join was pushed on `local`, and all younger frames have ended.
#[inline(always)]
unsafe fn take_back<W: Rule>(local: &Local, head: *const JoinHead) -> bool {
    /// Takes the frame's own address, so that the fast path needs no register for the latch's.
    #[cold]
    #[inline(never)]
    unsafe fn wait<W: Rule>(local: &Local, head: *const JoinHead) -> bool {
        // SAFETY: the join is alive.
        W::wait(local, unsafe { &(*head).latch }) == Waited::Reclaimed
    }
    // SAFETY: the caller's promise.
    unsafe { (!(*head).latch.is_published() && local.pop(head.cast())) || wait::<W>(local, head) }
}

/// Out of line, or the fast path would save registers for it.
///
/// # Safety
/// As for `take_back`.
#[cold]
#[inline(never)]
unsafe fn take_back_and_resume<W: Rule, F: FnOnce() -> R + Send, R: Send>(
    local: &Local,
    join: &Join<F, R>,
    payload: Payload,
) -> ! {
    // SAFETY: the caller's promise.
    unsafe { finish_and_resume(take_back::<W>(local, join.head()), join, payload) }
}

/// # Safety
/// The offer has ended. If the join `is_back` nobody has taken it, and otherwise it has run.
#[inline(always)]
unsafe fn conclude<F: FnOnce() -> R + Send, R: Send>(
    is_back: bool,
    join: &Join<F, R>,
    outcome: Result<(), Payload>,
) -> Option<R> {
    // SAFETY: the caller's promise.
    unsafe {
        if let Err(payload) = outcome {
            finish_and_resume(is_back, join, payload);
        }
        if is_back {
            drop(join.take_closure());
            return None;
        }
        Some(join.take_outcome().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }
}

/// # Safety
/// As for `conclude`.
#[cold]
#[inline(never)]
unsafe fn finish_and_resume<F: FnOnce() -> R + Send, R: Send>(
    is_back: bool,
    join: &Join<F, R>,
    payload: Payload,
) -> ! {
    // SAFETY: the caller's promise. Through `run`, the closure needs no second call site, which
    // would keep it from being inlined into the first.
    unsafe {
        if is_back {
            JoinHead::run(join.head());
        }
        unwind::discard(join.take_outcome());
    }
    panic::resume_unwind(payload)
}
