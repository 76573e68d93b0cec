//! How long a thread's next chunk is, and how often it polls, by what the last items cost.

use crate::sys::clock::{self, Nanos};

/// How long a chunk should take. Offering the rest and timing it then cost under 1%.
const CHUNK_TIME: Nanos = 25_000;

/// The shortest time that says more about the items than about the clock.
const PROBE_TIME: Nanos = 200;

/// The least work that repays moving it to another core, and its result back.
const SHARE_TIME: Nanos = 700;

/// The longest that a block should take. Starting and ending one costs about 5 ns.
const BLOCK_TIME: Nanos = 1_000;

/// The fewest blocks in a long loop: enough to share a bunch of 1% of its items.
const BLOCKS: u64 = 256;

/// Positions that the widest vector loops take in one turn.
const VECTOR: u64 = 32;

/// The most that a chunk grows over the one before it, whose items may not have been typical.
const GROWTH: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Positions to run between two readings of the clock.
    pub(super) size: u64,
    /// Positions between two polls. A chunk that polls after each can be cut short anywhere, and
    /// one that runs in blocks can vectorise.
    pub(super) block: u64,
    /// Picoseconds for each position, or 0 if that is not known.
    cost: u64,
    /// Whether `cost` is more than an upper bound.
    pub(super) is_measured: bool,
}

/// Times one chunk, or several if they are much shorter than the pace allows.
#[derive(Default)]
pub(super) struct Timer {
    began: Nanos,
    done: u64,
}

impl Timer {
    #[inline]
    pub(super) fn start(&mut self) {
        if self.done == 0 {
            self.began = clock::now();
        }
    }

    /// Counts a chunk, and gives the positions and the time so far once there are `enough`.
    #[inline]
    pub(super) fn stop(&mut self, done: u64, enough: u64) -> Option<(u64, Nanos)> {
        self.done += done;
        (self.done >= enough).then(|| (std::mem::take(&mut self.done), clock::now() - self.began))
    }
}

impl Pace {
    /// For items of which nothing is known.
    pub(super) const UNKNOWN: Pace = Pace { size: 1, block: 1, cost: 0, is_measured: false };

    /// The pace after `done` positions of a loop of `len` have taken so long.
    pub(super) fn after(self, (done, took): (u64, Nanos), len: u64) -> Pace {
        let cost = (took.saturating_mul(1000) / done).max(1);
        if self.cost > 0 && cost / 2 > self.cost && took > CHUNK_TIME && done > 1 {
            // The mean hides how heavy the last items were.
            return Pace { cost, ..Pace::UNKNOWN };
        }
        let positions_in = |time: Nanos| time * 1000 / cost;
        let is_measured = self.is_measured || took >= PROBE_TIME;
        let size = positions_in(if is_measured { CHUNK_TIME } else { 2 * PROBE_TIME });
        let size = size.min(done.saturating_mul(GROWTH).max(self.size)).max(1);
        // Unoptimised code never vectorises.
        let longest =
            if cfg!(debug_assertions) || done == 1 { 0 } else { positions_in(BLOCK_TIME) };
        let block = (len / BLOCKS).max(longest / 8).max(VECTOR).min(longest) / VECTOR * VECTOR;
        Pace { size, block: block.max(1), cost, is_measured }
    }

    /// Among how many threads it pays to divide so many positions.
    #[inline]
    pub(super) fn shares(self, positions: u64) -> u64 {
        match self.cost {
            0 => positions,
            cost => (positions.saturating_mul(cost) / (SHARE_TIME * 1000)).min(positions),
        }
    }
}
