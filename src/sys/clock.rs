//! A monotonic clock whose readings fit in an atomic.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Nanoseconds: a span, or a moment counted from the first reading.
pub(crate) type Nanos = u64;

/// Bare wasm has none, so time stands still there.
pub(super) const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// The moment at which `span` will have passed.
pub(crate) fn after(span: Duration) -> Nanos {
    // A deadline that never comes would turn a bounded search into a hang.
    if !HAS_CLOCK {
        panic!("this target has no clock, so a timeout cannot pass: cancel a token yourself");
    }
    now().saturating_add(nanos(span))
}

pub(crate) fn now() -> Nanos {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    if !HAS_CLOCK {
        return 0;
    }
    START.elapsed().as_nanos() as Nanos
}

/// Waits without giving up the CPU.
pub(crate) fn spin_until(moment: Nanos) {
    while HAS_CLOCK && now() < moment {
        std::hint::spin_loop();
    }
}
