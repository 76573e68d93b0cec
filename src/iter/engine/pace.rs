//! How long a thread's next chunk is, and how often it polls, by what the last items cost.

use crate::sys::clock::{self, Nanos};

/// How long a chunk should take. Offering the rest and timing it then cost under 1%.
const CHUNK_TIME: Nanos = 25_000;

/// The least work that is worth dividing: finding the half and joining it take about as long.
pub(super) const SPLIT_TIME: Nanos = 4_000;

/// A few cache misses: the least work that is worth dealing to a thread, the time at which a probe
/// aims, and the longest that a block takes. Half of it says more about the items than about noise.
pub(super) const SHORT_TIME: Nanos = 750;

/// The blocks for each thread in a long loop, and the fewest in one that is worth sharing. A bunch
/// of heavy items in one block runs on one thread, which costs more the more there are.
const BLOCKS_PER_THREAD: u64 = 128;
const FEWEST_BLOCKS_PER_THREAD: u64 = 32;

/// Positions in the shortest block: what a vector loop with a long body takes in one turn.
pub(super) const SHORTEST_BLOCK: u64 = 16;

/// Nanoseconds for an item under which polling costs a tenth or more. Slower items run in blocks
/// only where that proves a quarter faster.
const TINY_ITEM: f32 = 5.0;

/// The most that a chunk grows over the one before it, whose items may not have been typical.
const GROWTH: u64 = 16;

/// What a thread knows about the cost of its next items.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    /// Too few have run to tell.
    Probing,
    Measured,
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Positions to run between two readings of the clock.
    pub(super) size: u64,
    /// Positions between two polls. A chunk that polls after each can be cut short anywhere, and
    /// one that runs in blocks can vectorise.
    pub(super) block: u32,
    /// Nanoseconds for each position.
    cost: f32,
    /// The latest cost of the way that is not in use, polled or in blocks, or 0 if it is untried.
    other_cost: f32,
    pub(super) basis: Basis,
}

impl Pace {
    pub(super) const UNKNOWN: Pace =
        Pace { size: 1, block: 1, cost: f32::INFINITY, other_cost: 0.0, basis: Basis::Probing };

    /// The pace that follows a lap in a loop of `len` positions, on a pool of so many `threads`.
    pub(super) fn after(self, Lap { done, took }: Lap, len: u64, threads: u64) -> Pace {
        let cost = took.max(1) as f32 / done as f32;
        if done < self.size / 2 && took < SHORT_TIME {
            // The chunk was cut short, and that may have taken most of its time.
            return self;
        } else if cost > 2.0 * self.cost && took > CHUNK_TIME && done > 1 {
            // The mean hides how heavy the last items were.
            return Pace::UNKNOWN;
        }
        let basis = if took >= SHORT_TIME / 2 { Basis::Measured } else { self.basis };
        let time = if basis == Basis::Measured { CHUNK_TIME } else { SHORT_TIME };
        let size =
            ((time as f32 / cost) as u64).clamp(1, done.saturating_mul(GROWTH).max(self.size));
        // The other way's cost fades, so that it gets another try, and one interrupt decides
        // little.
        let other_cost = self.other_cost * 0.97;
        let (polled, blocked) =
            if self.block > 1 { (other_cost, cost) } else { (cost, other_cost) };
        let pays = cost < TINY_ITEM || (basis == Basis::Measured && blocked < 0.75 * polled);
        let block = if pays && done > 1 { block_for(len, cost, threads) } else { 1 };
        let other_cost = if block > 1 { polled } else { blocked };
        Pace { size, block, cost, other_cost, basis }
    }

    #[inline]
    pub(super) fn repays_sharing(self, positions: u64) -> bool {
        self.basis == Basis::Measured && positions as f32 * self.cost >= SPLIT_TIME as f32
    }

    pub(super) fn time_for(self, positions: u64) -> Nanos {
        (positions as f32 * self.cost) as Nanos
    }

    /// That a thief found the time to come speaks against a short probe.
    #[inline]
    pub(super) fn for_thief(self) -> Pace {
        if self.basis == Basis::Measured { self } else { Pace::UNKNOWN }
    }
}

/// The positions in a block, for a loop of `len` at about `cost` nanoseconds each. Starting and
/// ending one costs about 5 ns, so none is under an eighth of the longest, as far as sharing allows.
#[inline]
fn block_for(len: u64, cost: f32, threads: u64) -> u32 {
    let mut longest = u64::from((SHORT_TIME as f32 / cost) as u32);
    let share = len / threads;
    let block = if cost < TINY_ITEM { (share / BLOCKS_PER_THREAD).max(longest / 8) } else { 0 };
    if len as f32 * cost >= SPLIT_TIME as f32 {
        longest = longest.min(share / FEWEST_BLOCKS_PER_THREAD);
    }
    // Unoptimised code never vectorises.
    if longest < SHORTEST_BLOCK || cfg!(debug_assertions) {
        1
    } else {
        1 << block.clamp(SHORTEST_BLOCK, longest).ilog2()
    }
}

/// One chunk, or several if they are much shorter than the pace allows.
#[derive(Default)]
pub(super) struct Lap {
    done: u64,
    took: Nanos,
}

#[derive(Default)]
pub(super) struct Timer {
    began: Option<Nanos>,
    lap: Lap,
}

impl Timer {
    /// A chunk that directly follows another shares that one's last reading.
    #[inline]
    pub(super) fn start(&mut self) {
        self.began.get_or_insert_with(clock::now);
    }

    /// Precedes or follows something other than a chunk, which should not count.
    #[inline]
    pub(super) fn pause(&mut self) {
        self.began.take_if(|_| self.lap.done == 0);
    }

    /// Counts a chunk, and ends the lap once that has `enough` positions.
    #[inline]
    pub(super) fn stop(&mut self, done: u64, enough: u64) -> Option<Lap> {
        self.lap.done += done;
        let now = (self.lap.done >= enough).then(clock::now)?;
        Some(Lap { took: now - self.began.replace(now)?, ..std::mem::take(&mut self.lap) })
    }
}
