//! The word through which other threads get the attention of a private stack's owner.
//!
//! The owner reads it after every push and pop, and any flag sends it to the slow path. A rescue is
//! a store-then-load handshake: the owner stores a top and loads the signal, while the rescuer
//! stores `HALTED` and loads the top. With a fence on both sides, one sees the other.

use crate::sys::atomic::{AtomicU32, Ordering, fence};
use crate::sys::barrier;

/// A thief has found the deque empty.
const ASKED: u32 = 1;
/// Nothing was private when this was set, and the next fork will be published. Threads may sleep
/// on it.
const ARMED: u32 = 2;
/// A rescuer may read the stack. Cleared only under the stack's lock.
const HALTED: u32 = 4;
/// A thief has long gone without an answer, from an owner that has nothing to rescue.
const OVERDUE: u32 = 8;
/// The heavy fence is not available, so the owner pays for a real one.
const FENCED: u32 = 16;
/// The owner's forks come far enough apart to publish each unasked.
const EAGER: u32 = 32;
/// An urgent job has found no thread.
const PREEMPTED: u32 = 64;
/// The bits from here up count the answers, so that two readings show whether there was one.
const ANSWER: u32 = 256;
const WANTED: u32 = ASKED | ARMED | HALTED | OVERDUE;

pub(crate) struct Signal(AtomicU32);

/// One reading of a signal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Reading(u32);

impl Reading {
    /// Whether another thread is waiting for the owner to publish.
    #[inline]
    pub(crate) fn is_wanted(self) -> bool {
        self.0 & WANTED != 0
    }

    /// Whether that is only a thief, for which an answer may wait.
    #[inline]
    pub(crate) fn is_only_asked(self) -> bool {
        self.0 & WANTED == ASKED
    }

    /// Whether the owner's next fork would be published.
    #[inline]
    pub(crate) fn publishes(self) -> bool {
        self.0 & (WANTED | EAGER) != 0
    }

    #[inline]
    pub(crate) fn is_overdue(self) -> bool {
        self.0 & OVERDUE != 0
    }

    #[inline]
    pub(crate) fn is_preempted(self) -> bool {
        self.0 & PREEMPTED != 0
    }

    pub(crate) fn answers(self) -> u32 {
        self.0 / ANSWER
    }

    pub(crate) fn is_armed(self) -> bool {
        self.0 & ARMED != 0
    }

    pub(super) fn is_halted(self) -> bool {
        self.0 & HALTED != 0
    }
}

impl Signal {
    pub(crate) fn new() -> Signal {
        Signal(AtomicU32::new(if barrier::is_ready() { ARMED } else { ARMED | FENCED }))
    }

    /// The owner's half of the handshake. If this is true, it goes on to `confirm`.
    #[inline(always)]
    pub(crate) fn is_raised(&self) -> bool {
        // Pairs with the heavy fence in `fence_halted`.
        barrier::light();
        !self.peek().0.is_multiple_of(ANSWER)
    }

    /// A reading that orders nothing.
    #[inline(always)]
    pub(crate) fn peek(&self) -> Reading {
        // Relaxed: an owner goes on to the stack's lock, and to others it is a hint.
        Reading(self.0.load(Ordering::Relaxed))
    }

    /// The owner's reading after `is_raised`, behind a real fence if it needs one.
    #[inline]
    pub(crate) fn confirm(&self) -> Reading {
        let reading = self.peek();
        if reading.0 & FENCED == 0 {
            return reading;
        }
        if barrier::is_ready() {
            // Relaxed: a `halt` either comes first and is seen below, or sees the bit gone.
            self.0.fetch_and(!FENCED, Ordering::Relaxed);
        } else {
            barrier::note_fence();
        }
        // SeqCst: pairs with the fence in `fence_halted`.
        fence(Ordering::SeqCst);
        self.peek()
    }

    pub(crate) fn read(&self) -> Reading {
        // Acquire: pairs with the Release in `resume`. Who finds the signal armed also finds the
        // forks that were published before.
        Reading(self.0.load(Ordering::Acquire))
    }

    /// Writes only to make a change, as every thief reads this cache line.
    #[inline]
    fn set(&self, flag: u32, on: bool) {
        // Relaxed: it continues the release sequence of the last `resume`.
        match (self.peek().0 & flag != 0, on) {
            (false, true) => _ = self.0.fetch_or(flag, Ordering::Relaxed),
            (true, false) => _ = self.0.fetch_and(!flag, Ordering::Relaxed),
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn ask(&self) {
        self.set(ASKED, true);
    }

    /// For an owner with nothing private.
    #[inline]
    pub(crate) fn arm(&self) {
        self.set(ARMED, true);
    }

    #[inline]
    pub(crate) fn set_overdue(&self, on: bool) {
        self.set(OVERDUE, on);
    }

    pub(crate) fn set_preempted(&self, on: bool) {
        self.set(PREEMPTED, on);
    }

    /// Starts a rescue, and says whether the owner relies on the heavy fence.
    pub(crate) fn halt(&self) -> bool {
        // Relaxed: `fence_halted` follows.
        let relies = self.0.fetch_or(HALTED, Ordering::Relaxed) & FENCED == 0;
        if relies && !barrier::is_ready() {
            // The OS has withdrawn the heavy fence, so make this the last time that it is needed.
            self.set(FENCED, true);
        }
        relies
    }

    /// The rescuer's half of the handshake, once for any number of halted owners.
    pub(crate) fn fence_halted(heavy: bool) {
        // SeqCst: pairs with the fence in `confirm`.
        fence(Ordering::SeqCst);
        if heavy {
            barrier::heavy();
        }
    }

    /// Ends a request or a halt, under the stack's lock.
    pub(super) fn resume(&self, is_armed: bool, is_eager: bool) {
        let flags = (u32::from(is_armed) * ARMED) | (u32::from(is_eager) * EAGER);
        // To stay armed is no news, and a write would cost every thief a cache miss.
        let is_news = |bits: u32| !is_armed || bits & (WANTED | EAGER) != flags;
        let update = |bits: u32| {
            is_news(bits).then(|| bits.wrapping_add(ANSWER) & !(WANTED | EAGER) | flags)
        };
        // Release: pairs with the Acquire in `read`.
        let _ = self.0.try_update(Ordering::Release, Ordering::Relaxed, update);
    }
}
