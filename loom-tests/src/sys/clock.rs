//! A clock that stands still, so that no timeout can hide a lost wake-up.

use std::cell::Cell;
use std::time::Duration;

pub(crate) type Nanos = u64;

thread_local! {
    static NOW: Cell<Nanos> = const { Cell::new(0) };
    static TIMEOUTS_LEFT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn now() -> Nanos {
    NOW.get()
}

pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

pub(crate) fn after(span: Duration) -> Nanos {
    now().saturating_add(nanos(span))
}

pub(crate) fn spin_until(_: Nanos) {}

pub(crate) fn spin_for(_: Nanos) {}

/// Has the next `count` timed waits of this execution time out, for models of a timer.
pub(crate) fn allow_timeouts(count: usize) {
    TIMEOUTS_LEFT.set(count);
}

pub(super) fn try_to_pass(timeout: Duration) -> bool {
    let Some(left) = TIMEOUTS_LEFT.get().checked_sub(1) else { return false };
    TIMEOUTS_LEFT.set(left);
    NOW.set(after(timeout));
    true
}

pub(super) fn reset() {
    NOW.set(0);
    TIMEOUTS_LEFT.set(0);
}
