//! How long a thread's next chunk is, and whether it polls.
//!
//! A chunk that polls can be cut short after any item, so a few heavy items among cheap ones
//! still spread. One that does not can vectorise. Polling is the default, and a thread gives it
//! up when it has timed both ways and seen the gain, or while no thread is free to help.

use super::board::{Board, Slot};
use crate::pool::current_num_threads;
use crate::sched::current;
use crate::sys::clock::{self, Nanos};

/// How long a chunk should take. Claiming and timing it then cost under 1%.
pub(super) const CHUNK_TIME: Nanos = 8_000;

/// The most that a chunk grows over the one before it, whose items may not have been typical.
const GROWTH: u64 = 32;

/// Positions that the first thread runs without the clock, unless help comes. Two readings cost
/// as much as several hundred of the cheapest items.
const UNTIMED: u64 = 1024;

/// Positions in each of the two chunks that compare the ways: enough to outweigh the clock.
const SAMPLE: u64 = 512;

/// Positions in `CHUNK_TIME` below which items are too slow to be vector code: 60 ns each.
const FEWEST_UNPOLLED: u64 = 128;

/// How much faster, in percent, a loop must run without polling to give it up.
const WORTHWHILE_GAIN: u64 = 25;

/// Factor by which the gap between comparisons grows. Repeats undo the effect of a cold cache.
const COMPARISON_BACKOFF: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
enum Trial {
    None,
    Polled,
    Unpolled,
}

pub(super) struct Pace {
    pub(super) polls: bool,
    /// The most positions in an untimed chunk, or 0 before that is known.
    untimed_size: u64,
    /// When the current chunk began, if it is timed.
    began_at: Option<Nanos>,
    trial: Trial,
    /// The least picoseconds per position seen in each kind of trial. Noise only ever adds time.
    polled_cost: u64,
    unpolled_cost: u64,
    timed_chunks: u64,
    next_trial: u64,
    /// Whether another thread has run out of work, so that the loop is near its end.
    is_ending: bool,
}

impl Pace {
    #[inline]
    pub(super) fn new() -> Pace {
        Pace {
            polls: true,
            untimed_size: 0,
            began_at: None,
            trial: Trial::None,
            polled_cost: u64::MAX,
            unpolled_cost: u64::MAX,
            timed_chunks: 0,
            next_trial: 0,
            is_ending: false,
        }
    }

    /// Starts over with one position, as nothing is known about the next items.
    pub(super) fn restart(&mut self) -> u64 {
        (self.polls, self.trial, self.began_at) = (true, Trial::None, Some(clock::now()));
        1
    }

    /// Like `restart`, but also leaves most of the segment on the board from now on.
    pub(super) fn restart_after_alert(&mut self) -> u64 {
        self.is_ending = true;
        self.restart()
    }

    /// The size of the chunk at `position`, after one of `done` positions.
    #[inline]
    pub(super) fn next(&mut self, board: &Board, slot: &Slot, position: u64, done: u64) -> u64 {
        if position > UNTIMED || board.has_helpers() {
            return self.next_timed(board, slot, done);
        }
        if self.untimed_size == 0 {
            self.untimed_size = fair_share(board).min(UNTIMED / 2);
            self.polls = help_may_come();
        }
        self.untimed_size
    }

    #[inline(never)]
    fn next_timed(&mut self, board: &Board, slot: &Slot, done: u64) -> u64 {
        let now = clock::now();
        let Some(began_at) = self.began_at.replace(now) else {
            return done.min(fair_share(board));
        };
        let cost = ((now - began_at).saturating_mul(1000) / done.max(1)).max(1);
        let mut size = (CHUNK_TIME * 1000 / cost).min(done.saturating_mul(GROWTH));
        size = size.min(if self.is_ending { slot.left() / 2 } else { fair_share(board) }).max(1);
        self.timed_chunks += 1;
        let is_fast = size >= FEWEST_UNPOLLED;
        self.advance_trial(cost, is_fast);
        self.polls = match self.trial {
            Trial::Polled => true,
            Trial::Unpolled => false,
            Trial::None => !is_fast || !self.gains_without_polling(),
        };
        if self.trial == Trial::None { size } else { size.min(SAMPLE) }
    }

    fn advance_trial(&mut self, cost: u64, is_fast: bool) {
        // Unoptimised code never vectorises.
        let is_due = is_fast && self.timed_chunks >= self.next_trial && !cfg!(debug_assertions);
        self.trial = match self.trial {
            Trial::None if is_due => Trial::Polled,
            Trial::Polled if is_fast => {
                self.polled_cost = self.polled_cost.min(cost);
                Trial::Unpolled
            }
            Trial::Unpolled => {
                self.unpolled_cost = self.unpolled_cost.min(cost);
                self.next_trial = self.timed_chunks * COMPARISON_BACKOFF;
                Trial::None
            }
            _ => Trial::None,
        };
    }

    fn gains_without_polling(&self) -> bool {
        self.unpolled_cost.saturating_mul(100 + WORTHWHILE_GAIN) / 100 < self.polled_cost
            && self.unpolled_cost != u64::MAX
    }
}

/// One thread's part of an even loop. No chunk is longer, so `n` threads can run `n` items at once.
#[inline]
fn fair_share(board: &Board) -> u64 {
    (board.shape.len / current_num_threads() as u64).max(1)
}

#[inline]
fn help_may_come() -> bool {
    current::seat().is_none_or(|seat| {
        let counts = seat.scheduler().idle.counts();
        counts.searching() > 0 || counts.has_room() || counts.waiters() > 0
    })
}
