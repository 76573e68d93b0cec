//! The stand-in for leafcutter's `sys`: the same names, on loom.
//!
//! All of a model's threads share one OS thread, so a std thread-local here is a global of that
//! model which loom does not see.

pub(crate) mod atomic;
pub(crate) mod barrier;
pub(crate) mod clock;
pub(crate) mod deque;
#[path = "../../../src/sys/hint.rs"]
mod hint;
mod list;
pub(crate) mod mutant;
mod parker;
#[path = "../../../src/sys/prefetch.rs"]
pub(crate) mod prefetch;
mod readers;
mod sync;
pub(crate) mod thread;

use std::cell::RefCell;

pub(crate) use crossbeam_utils::CachePadded;

pub(crate) use self::hint::Hint;
pub(crate) use self::list::List;
pub(crate) use self::parker::Parker;
pub(crate) use self::sync::{Backoff, Condvar, Mutex, MutexGuard, SharedCell};

pub(crate) const SPINS: bool = false;

macro_rules! local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;) => {
        loom::thread_local!($(#[$doc])* static $name: $type = $init);
    };
}
pub(crate) use local;

pub(crate) fn free_retired_buffers(_: u64) {}

pub(crate) mod cpu {
    pub(crate) fn current() -> Option<usize> {
        None
    }

    pub(crate) fn tag(_: Option<usize>) -> u64 {
        0
    }

    pub(crate) fn unpinned<R>(f: impl FnOnce() -> R) -> R {
        f()
    }
}

pub(crate) mod fork {
    #[derive(Clone, Copy)]
    pub(crate) struct Origin;

    impl Origin {
        pub(crate) fn here() -> Origin {
            Origin
        }

        pub(crate) fn is_inherited(self) -> bool {
            false
        }

        pub(crate) fn check(self) {}
    }

    pub(crate) fn spawn(
        builder: super::thread::Builder,
        f: impl FnOnce() + Send + 'static,
    ) -> std::io::Result<super::thread::JoinHandle<()>> {
        builder.spawn(f)
    }
}

pub(crate) mod stack {
    pub(crate) fn has_left(_: Option<usize>) -> bool {
        true
    }

    pub(crate) fn is_low() -> bool {
        false
    }
}

std::thread_local!(static ADDRESSES: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

/// Numbers addresses as they come, since loom replays a schedule on other stacks. Each of the first
/// 32 has bits of its own in a latch's fingerprint, so no false match can hide a lost wake-up.
pub(crate) fn hash_address(address: usize) -> u64 {
    let number = ADDRESSES.with_borrow_mut(|seen| {
        seen.iter().position(|&other| other == address).unwrap_or_else(|| {
            seen.push(address);
            seen.len() - 1
        })
    });
    let bit = 2 * number as u64 % 64;
    (bit << 58) | ((bit + 1) << 52)
}

/// Starts an execution.
pub(crate) fn reset(barrier: barrier::Mode) {
    barrier::reset(barrier);
    ADDRESSES.with_borrow_mut(Vec::clear);
    clock::reset();
    deque::reset();
}

/// Loom treats `SeqCst` accesses as `AcqRel`, so their total order has to come from a fence.
pub(crate) fn load_after_seq_cst(word: &atomic::AtomicU64) -> u64 {
    atomic::fence(atomic::Ordering::SeqCst);
    word.load(atomic::Ordering::Relaxed)
}
