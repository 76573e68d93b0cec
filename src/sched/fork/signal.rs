//! The word through which other threads get the attention of a private stack's owner.
//!
//! The owner reads it after every push and pop, and any set bit sends it to the slow path. A
//! halt is a store-then-load handshake: the owner stores a top and loads the signal, while the
//! rescuer stores `HALTED` and loads the tops. With a fence on both sides, one sees the other.

use crate::sys::atomic::{AtomicU32, Ordering, fence};
use crate::sys::barrier;

/// A thief would like the private work. Only a hint.
const ASKED: u32 = 1;
/// Nothing was private when this was set, and the next fork will be shared. Threads may sleep on
/// it.
const ARMED: u32 = 2;
/// A rescuer may read the stack. Cleared only under the stack's lock.
const HALTED: u32 = 4;
/// The standby worker wants to know whether the owner still forks and pops.
const PROBED: u32 = 8;
/// The heavy fence is not available, so the owner pays for a real one.
const FENCED: u32 = 16;
/// The owner's leaves have kept a thief waiting, so for a while it shares without being asked.
const EAGER: u32 = 32;

const WANTED: u32 = ASKED | ARMED | HALTED;

pub(crate) struct Signal(AtomicU32);

/// One reading of a signal.
#[derive(Clone, Copy)]
pub(crate) struct Reading(u32);

impl Reading {
    /// Whether the owner must answer under the stack's lock.
    pub(crate) fn wants_work(self) -> bool {
        self.0 & WANTED != 0
    }

    pub(crate) fn is_armed(self) -> bool {
        self.0 & ARMED != 0
    }

    pub(crate) fn is_probed(self) -> bool {
        self.0 & PROBED != 0
    }

    pub(crate) fn is_eager(self) -> bool {
        self.0 & EAGER != 0
    }

    pub(super) fn is_halted(self) -> bool {
        self.0 & HALTED != 0
    }
}

impl Signal {
    pub(super) fn new() -> Signal {
        Signal(AtomicU32::new(if barrier::is_ready() { ARMED } else { ARMED | FENCED }))
    }

    /// The owner's half of the handshake. If this is true, it goes on to `confirm`.
    #[inline(always)]
    pub(crate) fn is_raised(&self) -> bool {
        // Pairs with the heavy fence in `fence_halted`.
        barrier::light();
        // Relaxed: a raised signal is followed by the lock.
        self.0.load(Ordering::Relaxed) != 0
    }

    /// The owner's reading after `is_raised`, behind a real fence if it needs one.
    #[inline]
    pub(crate) fn confirm(&self) -> Reading {
        // Relaxed: as in `is_raised`.
        let bits = self.0.load(Ordering::Relaxed);
        if bits & FENCED == 0 {
            return Reading(bits);
        }
        if barrier::is_ready() {
            // Relaxed: a `halt` either comes first and is seen below, or sees the bit gone.
            self.0.fetch_and(!FENCED, Ordering::Relaxed);
        }
        // SeqCst: pairs with the fence in `fence_halted`.
        fence(Ordering::SeqCst);
        Reading(self.0.load(Ordering::Relaxed))
    }

    pub(crate) fn read(&self) -> Reading {
        // Acquire: pairs with the Release in `resume`. Who finds the signal armed also finds the
        // work that was shared before.
        Reading(self.0.load(Ordering::Acquire))
    }

    pub(crate) fn ask(&self) {
        self.set_hint(ASKED, true);
    }

    pub(crate) fn set_probe(&self, on: bool) {
        self.set_hint(PROBED, on);
    }

    pub(crate) fn set_eager(&self, on: bool) {
        self.set_hint(EAGER, on);
    }

    fn set_hint(&self, bit: u32, on: bool) {
        // Relaxed: no guarantee rests on these bits.
        if on {
            self.0.fetch_or(bit, Ordering::Relaxed);
        } else {
            self.0.fetch_and(!bit, Ordering::Relaxed);
        }
    }

    /// For an owner with nothing private.
    pub(crate) fn arm(&self) {
        if !self.read().is_armed() {
            // Relaxed: it continues the release sequence of the `resume` that followed the sharing.
            self.0.fetch_or(ARMED, Ordering::Relaxed);
        }
    }

    /// For an owner with an empty stack, which afterwards checks for sleepers and arms again if
    /// there are any.
    #[inline]
    pub(crate) fn disarm(&self) {
        if self.read().0 & (ASKED | ARMED) != 0 {
            // Relaxed: ordered before the check by the idle state's own read-modify-write.
            self.0.fetch_and(!(ASKED | ARMED), Ordering::Relaxed);
        }
    }

    /// Starts a rescue, and says whether the owner relies on the heavy fence.
    pub(crate) fn halt(&self) -> bool {
        // Relaxed: `fence_halted` follows.
        let relies = self.0.fetch_or(HALTED, Ordering::Relaxed) & FENCED == 0;
        if relies && !barrier::is_ready() {
            // The OS has withdrawn the heavy fence, so make this the last time that it is needed.
            self.0.fetch_or(FENCED, Ordering::Relaxed);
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

    /// Ends a request or a halt, under the stack's lock. Unless `satisfied`, it stays armed.
    pub(super) fn resume(&self, satisfied: bool) {
        let armed = if satisfied { 0 } else { ARMED };
        // Release: pairs with the Acquire in `read`.
        let update = |bits| Some(bits & !WANTED | armed);
        let _ = self.0.fetch_update(Ordering::Release, Ordering::Relaxed, update);
    }
}
