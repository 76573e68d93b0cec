//! Keeps panics from crossing the scheduler's frames.

use std::any::Any;
use std::mem::DropGuard;
use std::panic::{self, AssertUnwindSafe};

pub(crate) type Payload = Box<dyn Any + Send>;

/// Catches a panic of `f`. Whoever resumes or reports it keeps the usual unwind safety.
#[inline(always)]
pub(crate) fn catch<R>(f: impl FnOnce() -> R) -> Result<R, Payload> {
    panic::catch_unwind(AssertUnwindSafe(f))
}

/// Runs `f`, and lets no panic out, not even one from dropping a payload.
#[inline]
pub(crate) fn contain(f: impl FnOnce()) {
    if let Err(payload) = catch(f)
        && let Err(again) = catch(|| drop(payload))
    {
        // A payload whose destructor panics may throw another of its kind for ever.
        if again.is::<&str>() || again.is::<String>() {
            drop(again);
        } else {
            std::mem::forget(again);
        }
    }
}

/// Calls `f`, and `on_panic` if that unwinds.
#[inline(always)]
pub(crate) fn or_on_panic<R>(f: impl FnOnce() -> R, on_panic: impl Fn()) -> R {
    with_cleanup(&mut (), |()| f(), |()| on_panic())
}

/// Like `or_on_panic`, where both need `state`.
#[inline(always)]
pub(crate) fn with_cleanup<S, R>(
    state: &mut S,
    f: impl FnOnce(&mut S) -> R,
    on_panic: impl Fn(&mut S),
) -> R {
    let mut guard = DropGuard::new(state, on_panic);
    let result = f(&mut guard);
    DropGuard::dismiss(guard);
    result
}

/// Drops a value that lost to a panic, whatever its destructor does.
pub(crate) fn discard<T>(value: T) {
    contain(|| drop(value));
}

/// The value of `outcome`, unless it or something beside it panicked. Then one panic resumes.
#[inline(always)]
pub(crate) fn conclude<R>(outcome: Result<R, Payload>, other_panic: Option<Payload>) -> R {
    #[cold]
    fn resume_instead_of<T>(payload: Payload, loser: T) -> ! {
        discard(loser);
        panic::resume_unwind(payload)
    }
    match (outcome, other_panic) {
        (Ok(result), None) => result,
        (Ok(result), Some(payload)) => resume_instead_of(payload, result),
        (Err(payload), other) => resume_instead_of(payload, other),
    }
}
