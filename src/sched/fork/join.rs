//! `join`.

use std::panic;

use crate::sched::fork::frame::{Join, JoinHead};
use crate::sched::{Seat, Waited, current};
use crate::unwind::{self, Payload};

/// Offers `b`, runs `a`, and then runs `b` too unless another thread has taken it.
#[inline(always)]
pub(crate) fn join_on<A, B, RA, RB>(seat: &Seat, a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    let join = Join::new(b, seat.top(), current::context_ptr());
    // SAFETY: the frame stays in place until `take_back`, which both paths below go through.
    unsafe {
        seat.push(join.head().cast());
        let first = match unwind::catch(a) {
            Ok(first) => first,
            Err(payload) => finish_and_resume(seat, &join, payload),
        };
        if take_back(seat, &join) {
            (first, join.take_closure()())
        } else {
            match join.take_outcome() {
                Ok(second) => (first, second),
                Err(payload) => panic::resume_unwind(payload),
            }
        }
    }
}

/// Runs `work` while `invitation` is on offer, and says whether that stayed private. If so, it is
/// dropped. If not, another thread may be running it, and `meanwhile` precedes the wait for that.
#[inline(always)]
pub(crate) fn try_in_private<S>(
    seat: &Seat,
    state: &mut S,
    work: impl FnOnce(&mut S),
    meanwhile: impl FnOnce(&mut S),
    invitation: impl FnOnce() + Send,
) -> bool {
    let join = Join::new(invitation, seat.top(), current::context_ptr());
    // SAFETY: the frame stays in place until it is withdrawn, or its latch has been waited for.
    unsafe {
        seat.push(join.head().cast());
        if let Err(payload) = unwind::catch(|| work(state)) {
            finish_and_resume(seat, &join, payload);
        }
        if withdraw(seat, &join) {
            drop(join.take_closure());
            return true;
        }
        let outcome = unwind::catch(|| meanwhile(state));
        if seat.wait(&(*join.head()).latch) == Waited::Reclaimed {
            JoinHead::run(join.head());
        }
        unwind::conclude(outcome, join.take_outcome().err());
    }
    false
}

/// Takes the join off the private stack. False if it has been shared.
///
/// # Safety
/// As for `take_back`.
#[inline(always)]
unsafe fn withdraw<F: FnOnce() -> R + Send, R: Send>(seat: &Seat, join: &Join<F, R>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { !(*join.head()).latch.is_marked_shared() && seat.pop(join.head().cast()) }
}

/// Ends the offer. True if the closure is this thread's to run, false if another has run it.
///
/// # Safety
/// The join was pushed on `seat`, and all younger frames have ended.
#[inline(always)]
unsafe fn take_back<F: FnOnce() -> R + Send, R: Send>(seat: &Seat, join: &Join<F, R>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { withdraw(seat, join) || seat.wait(&(*join.head()).latch) == Waited::Reclaimed }
}

/// # Safety
/// As for `take_back`.
#[cold]
#[inline(never)]
unsafe fn finish_and_resume<F, R>(seat: &Seat, join: &Join<F, R>, payload: Payload) -> !
where
    F: FnOnce() -> R + Send,
    R: Send,
{
    // SAFETY: the caller's promise. Through `run`, the closure needs no second call site, which
    // would keep it from being inlined into the first.
    unsafe {
        if take_back(seat, join) {
            JoinHead::run(join.head());
        }
        unwind::discard(join.take_outcome());
    }
    panic::resume_unwind(payload)
}
