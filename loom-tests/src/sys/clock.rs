//! A clock that stands still, so that no timeout can hide a lost wake-up.

use std::cell::Cell;
use std::time::Duration;

use loom::thread::{self, ThreadId};

pub(crate) type Nanos = u64;

thread_local! {
    static NOW: Cell<Nanos> = const { Cell::new(0) };
    static TIMEOUTS_LEFT: Cell<usize> = const { Cell::new(0) };
    static ONLY_THREAD: Cell<Option<ThreadId>> = const { Cell::new(None) };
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

pub(crate) fn advance(span: Nanos) {
    NOW.set(now() + span);
}

/// Has the next `count` timed waits of this execution time out, for models of a timer.
pub(crate) fn allow_timeouts(count: usize) {
    TIMEOUTS_LEFT.set(count);
}

/// The same for the calling thread alone.
pub(crate) fn allow_own_timeouts(count: usize) {
    allow_timeouts(count);
    ONLY_THREAD.set(Some(thread::current().id()));
}

pub(super) fn try_to_pass(timeout: Duration) -> bool {
    if ONLY_THREAD.get().is_some_and(|only| only != thread::current().id()) {
        return false;
    }
    let Some(left) = TIMEOUTS_LEFT.get().checked_sub(1) else { return false };
    TIMEOUTS_LEFT.set(left);
    NOW.set(after(timeout));
    true
}

pub(super) fn reset() {
    NOW.set(0);
    TIMEOUTS_LEFT.set(0);
    ONLY_THREAD.set(None);
}
