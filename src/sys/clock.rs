//! A monotonic clock whose readings fit in an atomic.

use std::sync::LazyLock;
use std::time::Instant;

/// Nanoseconds: a span, or a moment counted from the first reading.
pub(crate) type Nanos = u64;

pub(crate) fn now() -> Nanos {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // Bare wasm has no clock, and no second thread to wait for.
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return 0;
    }
    START.elapsed().as_nanos() as Nanos
}
