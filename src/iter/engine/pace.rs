//! How long a thread's next chunk is, and how often it looks at the alerts.
//!
//! A chunk that *polls*, looking after every position, can be cut short anywhere, so even a few
//! heavy items among cheap ones spread. One that runs in *blocks* can vectorise. Polling is the
//! default. A thread gives it up when it has timed both ways and seen the gain, or if the items
//! were cheap in an earlier run.

use super::board::{Board, Slot};
use super::trials::{Stage, Trials, VECTOR};
use crate::pool::current_num_threads;
use crate::sys::clock::{self, Nanos};

/// How long a chunk should take. Claiming and timing it then cost under 1%.
const CHUNK_TIME: Nanos = 40_000;

/// Work below which a thread claims all that it has left. Moving half of it to another core, and
/// the result back, would take as long.
pub(super) const LEAST_SHARED_TIME: Nanos = 5_000;

/// Bounds on how long a block takes. Starting and ending one costs about 5 ns.
const SHORT_BLOCK_TIME: Nanos = 160;
const LONG_BLOCK_TIME: Nanos = 4_000;

/// Blocks in a loop, within those bounds: enough to share a bunch of 1% of its items.
const BLOCKS: u64 = 512;

/// Positions in the shortest block. Slower items gain too little to give up polling.
const SHORTEST_BLOCK: u64 = 8;

/// Picoseconds per position above which a loop keeps polling without a trial.
const SLOW_ITEM: u64 = 60_000;

/// The most that a chunk grows over the one before it, whose items may not have been typical.
const GROWTH: u64 = 128;

/// While no thread is free: positions in a loop that runs without the clock unless help comes, and
/// in the first chunk of a longer one. Two readings cost as much as a thousand of the cheapest
/// items.
const UNTIMED: u64 = 1024;
pub(super) const UNTIMED_IF_ALONE: u64 = 16 * 1024;

/// Positions in the first chunk that is timed.
const FIRST_TIMED: u64 = 256;

/// Positions in the longest block of a loop that has not been timed.
const LONGEST_UNTIMED_BLOCK: u64 = 512;

/// How long the polled half of a trial takes, and how much work must be left to repay the trial.
/// The first just outweighs the clock. Later ones are exact to about 1%.
const FIRST_TRIAL: (Nanos, Nanos) = (250, 2_500);
const LATER_TRIAL: (Nanos, Nanos) = (2_500, 40_000);

pub(super) struct Pace {
    /// Positions between two looks at the alerts.
    pub(super) block: u64,
    /// `None` until the clock is first read.
    timing: Option<Timing>,
}

#[derive(Default)]
struct Timing {
    chunk_began_at: Nanos,
    /// The positions that the chunk has run, and is to have. A low `max_len` makes it of many
    /// claims.
    done: u64,
    size: u64,
    trials: Trials,
    /// Whether another thread has run out of work, so that the loop is near its end.
    is_ending: bool,
}

impl Pace {
    #[inline]
    pub(super) fn new() -> Pace {
        Pace { block: 1, timing: None }
    }

    /// Starts over with one position, as nothing is known about the next items. After an alert,
    /// the chunks leave half of the segment on the board.
    pub(super) fn restart(&mut self, is_alerted: bool) -> u64 {
        let timing = self.timing.get_or_insert_with(Timing::default);
        (timing.trials.stage, timing.chunk_began_at) = (Stage::Between, clock::now());
        (timing.is_ending, timing.done, timing.size) = (is_alerted, 0, 0);
        self.block = 1;
        1
    }

    /// The size of the first chunk in a stolen segment.
    pub(super) fn begin_segment(&mut self, board: &Board) -> u64 {
        self.restart(false);
        let block = board.first_block.get();
        if let Some(timing) = &mut self.timing
            && block > 0
        {
            if timing.trials.is_first() {
                timing.trials.record(true);
            }
            self.block = block;
        }
        self.block
    }

    /// The size of the second chunk in a loop that expects no help. Should some come, it
    /// waits for no more than an item, or a block of cheap ones.
    #[inline]
    pub(super) fn alone(&mut self, share: u64, most: u64, in_blocks: bool) -> u64 {
        if !fits_blocks(share) {
            return if share < 2 { 1 } else { most };
        }
        if !in_blocks {
            // Slow items can afford a few claims, which leave a helper something to take at once.
            return (share / 2).min(most);
        }
        self.block = whole_vectors(share.min(LONGEST_UNTIMED_BLOCK));
        most
    }

    /// The size of the next chunk, after one of `done` positions.
    #[inline(never)]
    pub(super) fn next(&mut self, board: &Board, slot: &Slot, done: u64) -> u64 {
        let share = fair_share(board.shape.len, current_num_threads());
        let Some(timing) = &mut self.timing else {
            if board.first_block.get() > 0 {
                return self.begin_segment(board);
            }
            if board.shape.len <= UNTIMED && !board.has_helpers() {
                return share.div_ceil(2);
            }
            self.restart(false);
            return if board.has_helpers() { 1 } else { share.min(FIRST_TIMED) };
        };
        timing.done += done;
        if done == board.shape.max_len && timing.done < timing.size {
            return timing.size - timing.done;
        }
        let (now, done) = (clock::now(), std::mem::take(&mut timing.done));
        let took = now - std::mem::replace(&mut timing.chunk_began_at, now);
        // In picoseconds per position.
        let cost = (took.saturating_mul(1000) / done.max(1)).max(1);
        let positions_in = |time: Nanos| time * 1000 / cost;
        let left = slot.left();
        let is_last = !timing.is_ending && left <= positions_in(LEAST_SHARED_TIME);
        let most = if !is_last {
            left / 3
        } else if share < FIRST_TIMED {
            share
        } else {
            u64::MAX
        };
        let size = positions_in(CHUNK_TIME).min(done.saturating_mul(GROWTH)).min(most).max(1);

        let trials = &mut timing.trials;
        let (trial_time, payback) = if trials.is_first() { FIRST_TRIAL } else { LATER_TRIAL };
        let is_fast = cost < SLOW_ITEM && done >= VECTOR;
        trials.advance(cost, is_fast && left > positions_in(payback));
        if cost >= SLOW_ITEM && done >= VECTOR && board.first_block.get() != 0 {
            board.first_block.set(0);
        }
        let usual_block = block_for(board.shape.len, cost);
        let (block, size) = match trials.stage {
            Stage::Polled => (1, positions_in(trial_time).max(4 * VECTOR).min(size)),
            _ if !is_fast => (1, size),
            Stage::InBlocks if trials.is_first() => (usual_block.clamp(VECTOR, 4 * VECTOR), done),
            Stage::InBlocks => (usual_block, done),
            Stage::Between if trials.blocks_pay() => {
                if board.first_block.get() == 0 {
                    board.first_block.set(usual_block);
                }
                (usual_block, size)
            }
            Stage::Between => (1, size),
        };
        (self.block, timing.size) = (block.max(1), size);
        size
    }
}

/// Readies the loop for positions of `cost` picoseconds, which earlier runs have shown.
pub(super) fn expect(board: &Board, cost: u64) {
    let share = fair_share(board.shape.len, 2 * current_num_threads());
    board.first_block.set(block_for(board.shape.len, cost).min(whole_vectors(share)));
}

/// The positions in a block, for a loop of `len` at `cost` picoseconds each.
fn block_for(len: u64, cost: u64) -> u64 {
    let [shortest, longest] = [SHORT_BLOCK_TIME, LONG_BLOCK_TIME].map(|time| time * 1000 / cost);
    whole_vectors((len / BLOCKS).clamp(shortest, longest))
}

#[inline]
fn whole_vectors(positions: u64) -> u64 {
    if positions < VECTOR { positions } else { positions / VECTOR * VECTOR }
}

/// Whether a loop that expects no help is long enough to gain from blocks.
#[inline]
pub(super) fn fits_blocks(share: u64) -> bool {
    share >= 2 * SHORTEST_BLOCK
}

/// At most one thread's part of an even loop. With no longer chunks, n threads run n items at once.
#[inline]
pub(super) fn fair_share(len: u64, threads: usize) -> u64 {
    // Divides by the next power of two.
    (len >> (usize::BITS - (threads - 1).leading_zeros())).max(1)
}
