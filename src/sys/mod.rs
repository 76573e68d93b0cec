//! Everything that talks to the OS or synchronises threads. The loom package swaps this
//! module for its own, so the layers above name no atomic, lock or clock from elsewhere.

pub(crate) mod barrier;
pub(crate) mod clock;
pub(crate) mod cpu;
pub(crate) mod deque;
pub(crate) mod fork;
mod hint;
mod list;
mod parker;
pub(crate) mod prefetch;
pub(crate) mod process;
pub(crate) mod stack;
mod sync;

pub(crate) use crossbeam_utils::{Backoff, CachePadded};
pub(crate) use std::sync::atomic;
pub(crate) use std::thread;

pub(crate) use self::deque::free_retired_buffers;
pub(crate) use self::hint::Hint;
pub(crate) use self::list::List;
pub(crate) use self::parker::Parker;
pub(crate) use self::sync::{Condvar, Mutex, MutexGuard, SharedCell};

/// Whether threads look for work repeatedly before they sleep. Spinning only saves time,
/// and neither a model checker nor a target without a clock can bound it.
pub(crate) const SPINS: bool = clock::HAS_CLOCK;

/// Declares a thread-local without a destructor, which stays usable while others are destroyed.
macro_rules! local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;) => {
        std::thread_local!($(#[$doc])* static $name: $type = const { $init });
    };
}
pub(crate) use local;

/// Loads `word` as if behind a `SeqCst` fence, for a thread whose last publication was itself a
/// `SeqCst` write. Loom needs the real fence.
#[inline]
pub(crate) fn load_after_seq_cst(word: &atomic::AtomicU64) -> u64 {
    word.load(atomic::Ordering::SeqCst)
}

/// Mixes an address into the high bits. Loom needs a result that is the same in every execution.
#[inline]
pub(crate) fn hash_address(address: usize) -> u64 {
    (address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
