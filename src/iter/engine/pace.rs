//! How long a thread's next chunk is, and how often it polls, by what the last items cost.

use std::cell::Cell;

use crate::sys::{self, clock, clock::Nanos};

/// How long a chunk should take. Offering the rest and timing it then cost under 1%.
const CHUNK_TIME: Nanos = 25_000;

/// The shortest time that says more about the items than about the clock. It is also the longest
/// that a block should take, as starting and ending one costs only about 5 ns.
const PROBE_TIME: Nanos = 250;

/// The least work that repays moving it to another core, and its result back.
pub(super) const SHARE_TIME: Nanos = 700;

/// The least work that is worth dividing. Finding it and the last join take about as long.
const SPLIT_TIME: Nanos = 4_000;

/// The fewest blocks in a long loop: enough to share a bunch of 1% of its items.
const BLOCKS: u64 = 256;

/// Positions in the shortest block that can gain from vector code.
const SHORTEST_BLOCK: u64 = 8;

/// The most that a chunk grows over the one before it, whose items may not have been typical.
const GROWTH: u64 = 16;

/// Positions in a loop so short that, if it is cheap, timing it would double its cost.
const SHORT_LOOP: u64 = 256;

sys::local! {
    /// The `cost` of the chunk that the thread is running, which bounds that of any loop in it.
    static ENCLOSING: Cell<u64> = Cell::new(0);
}

/// What a thread knows about the cost of its next items.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    /// Too few have run to tell.
    Probing,
    Measured,
    /// The loop is taken to be cheap, and is not timed unless another thread interrupts it.
    Assumed,
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Positions to run between two readings of the clock.
    pub(super) size: u64,
    /// Positions between two polls. A chunk that polls after each can be cut short anywhere, and
    /// one that runs in blocks can vectorise.
    pub(super) block: u64,
    /// Picoseconds for each position, or 0 if that is not known.
    cost: u64,
    pub(super) basis: Basis,
}

impl Pace {
    pub(super) const UNKNOWN: Pace = Pace { size: 1, block: 1, cost: 0, basis: Basis::Probing };

    /// The pace at which a loop begins. A thread `is_quiet` if its forks have lately come too fast
    /// to publish, and nobody is asking for one.
    #[inline]
    pub(super) fn first(len: u64, is_quiet: bool) -> Pace {
        let assumed = |cost, block| Pace { size: len, block, cost, basis: Basis::Assumed };
        match ENCLOSING.with(Cell::get) {
            whole if whole > 0 && whole < SPLIT_TIME * 1000 && len < whole => {
                let cost = whole >> len.ilog2();
                assumed(cost, block_for(len, cost))
            }
            _ if is_quiet && len <= SHORT_LOOP => assumed(1, 1),
            _ => Pace::UNKNOWN,
        }
    }

    /// The pace after `done` positions of a loop of `len` have taken so long.
    pub(super) fn after(self, (done, took): (u64, Nanos), len: u64) -> Pace {
        let cost = (took.saturating_mul(1000) / done).max(1);
        if cost / 2 > self.cost && took > CHUNK_TIME && done > 1 {
            // The mean hides how heavy the last items were.
            return Pace::UNKNOWN;
        }
        let basis = if took >= PROBE_TIME { Basis::Measured } else { self.basis };
        let time = if basis == Basis::Measured { CHUNK_TIME } else { 2 * PROBE_TIME };
        let size = (time * 1000 / cost).clamp(1, done.saturating_mul(GROWTH).max(self.size));
        Pace { size, block: if done > 1 { block_for(len, cost) } else { 1 }, cost, basis }
    }

    #[inline]
    pub(super) fn repays_sharing(self, positions: u64) -> bool {
        self.basis == Basis::Measured && positions.saturating_mul(self.cost) >= SPLIT_TIME * 1000
    }

    /// Among how many threads it pays to divide so many positions.
    pub(super) fn shares(self, positions: u64) -> u64 {
        (positions.saturating_mul(self.cost) / (SHARE_TIME * 1000)).min(positions)
    }

    /// That a thief found the time to come speaks against an assumption.
    #[inline]
    pub(super) fn for_thief(self) -> Pace {
        if self.basis == Basis::Measured { self } else { Pace::UNKNOWN }
    }

    /// Runs a chunk, and shows the loops inside it what its items cost.
    #[inline(always)]
    pub(super) fn enclose(self, chunk: impl FnOnce()) {
        struct Restore(u64);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                ENCLOSING.with(|enclosing| enclosing.set(self.0));
            }
        }
        let _restore = Restore(ENCLOSING.with(|enclosing| enclosing.replace(self.cost)));
        chunk();
    }
}

/// The positions in a block, for a loop of `len` at about `cost` picoseconds each.
#[inline]
fn block_for(len: u64, cost: u64) -> u64 {
    let longest = (PROBE_TIME * 1000) >> cost.ilog2();
    let block = (len / BLOCKS).clamp(longest / 4, longest);
    // Unoptimised code never vectorises.
    if block < SHORTEST_BLOCK || cfg!(debug_assertions) { 1 } else { 1 << block.ilog2() }
}

/// Times one chunk, or several if they are much shorter than the pace allows.
#[derive(Default)]
pub(super) struct Timer {
    began: Option<Nanos>,
    done: u64,
}

impl Timer {
    /// A chunk that directly follows another shares that one's last reading.
    #[inline]
    pub(super) fn start(&mut self) {
        self.began.get_or_insert_with(clock::now);
    }

    /// Precedes or follows something else than a chunk, which should not count.
    #[inline]
    pub(super) fn pause(&mut self) {
        self.began.take_if(|_| self.done == 0);
    }

    /// Counts a chunk, and gives the positions and the time so far once there are `enough`.
    #[inline]
    pub(super) fn stop(&mut self, done: u64, enough: u64) -> Option<(u64, Nanos)> {
        self.done += done;
        let now = (self.done >= enough).then(clock::now)?;
        Some((std::mem::take(&mut self.done), now - self.began.replace(now)?))
    }
}
