//! What a thread remembers of the loops that it has begun.
//!
//! A loop of microseconds ends before it can find out that its items are cheap. But its speed
//! matters only if it runs again and again, and then the last run has shown that.

use std::cell::Cell;

use crate::sys;
use crate::sys::clock::{self, Nanos};

/// Loops that a thread remembers, at most. A power of two.
const PLACES: usize = 64;

/// Picoseconds per position, and the time of a whole loop, above which the last run does not
/// count. Slower items gain little from blocks, and a longer loop can afford to time itself.
const SLOWEST_ITEM: u64 = 30_000;
const LONGEST_LOOP: Nanos = 400_000;

/// A cost rises by at most one part in this many for each run, as interrupts only ever add time.
const SLOWEST_RISE: u64 = 16;

/// A run that takes this many times as long as foreseen, and then some, is a surprise.
const SURPRISE_FACTOR: u64 = 4;

/// After a surprise, one run for each such span of it starts without help from memory. So a
/// loop that is heavy now and then is always treated as one that may be.
const TIME_PER_DOUBT: Nanos = 20_000;
const MOST_DOUBTS: u64 = 4096;

/// Of the runs that begin alone, one in so many is timed, as the clock costs as much as such a
/// run's start. One in the second number polls, to see if blocks pay.
const TIMING_PERIOD: u16 = 64;
const POLLING_PERIOD: u16 = 1024;

/// Polling is chosen if it saves one part in this many. Vector code for 64-bit products, for one,
/// can be slower than plain code.
const LEAST_SAVING: u16 = 8;

#[derive(Clone, Copy)]
struct Entry {
    /// The low bits of the loop's code address.
    site: u32,
    /// Picoseconds per position, or 0.
    cost: u16,
    doubts: u16,
    /// The cost in the last run that polled as a trial.
    polled_cost: u16,
    /// The runs that began alone, modulo 2^16.
    lone_runs: u16,
}

impl Entry {
    const fn new(site: u32) -> Entry {
        Entry { site, cost: 0, doubts: 0, polled_cost: u16::MAX, lone_runs: 0 }
    }

    fn is_cheap(self) -> bool {
        self.cost > 0 && self.doubts == 0
    }
}

sys::local! {
    static ENTRIES: [Cell<Entry>; PLACES] =
        [const { Cell::new(Entry::new(0)) }; PLACES];
}

/// One run of a loop.
pub(super) struct Run {
    entry: Entry,
    len: u64,
    began_at: Nanos,
    is_polling_trial: bool,
}

/// Each site has a pair of places, so that two loops which take turns do not evict each other.
#[inline]
fn with_entry<R>(site: u32, f: impl FnOnce(&Cell<Entry>) -> R) -> R {
    let place = (site.wrapping_mul(0x9E37_79B9) >> (u32::BITS - PLACES.ilog2())) as usize;
    ENTRIES.with(|entries| {
        let (newer, older) = (&entries[place & !1], &entries[place | 1]);
        if older.get().site == site {
            return f(older);
        }
        if newer.get().site != site {
            older.set(newer.replace(Entry::new(site)));
        }
        f(newer)
    })
}

/// For a loop that begins alone: whether to run it in blocks, or `None` if it is to be timed.
#[inline]
pub(super) fn glance(site: usize) -> Option<bool> {
    with_entry(site as u32, |place| {
        let entry = place.get();
        if entry.lone_runs.is_multiple_of(TIMING_PERIOD) {
            return None;
        }
        let (lone_runs, doubts) = (entry.lone_runs.wrapping_add(1), entry.doubts.saturating_sub(1));
        place.set(Entry { lone_runs, doubts, ..entry });
        Some(entry.is_cheap() && entry.polled_cost >= entry.cost - entry.cost / LEAST_SAVING)
    })
}

impl Run {
    /// `site` tells the program's loops apart.
    pub(super) fn begin(site: usize, len: u64) -> Run {
        let entry = with_entry(site as u32, Cell::get);
        Run { entry, len, began_at: clock::now(), is_polling_trial: false }
    }

    /// Like `begin`, where `glance` gave `None`. Also says whether to run in blocks.
    pub(super) fn begin_alone(site: usize, len: u64) -> (Run, bool) {
        let mut run = Run::begin(site, len);
        run.is_polling_trial = run.entry.lone_runs % POLLING_PERIOD == TIMING_PERIOD;
        run.entry.lone_runs = run.entry.lone_runs.wrapping_add(1);
        let in_blocks = run.entry.is_cheap() && !run.is_polling_trial;
        (run, in_blocks)
    }

    /// The picoseconds that each position is likely to take, if the loop is cheap and short.
    pub(super) fn cost(&self) -> Option<u64> {
        (self.entry.is_cheap() && self.foreseen() <= LONGEST_LOOP).then_some(self.entry.cost.into())
    }

    fn foreseen(&self) -> Nanos {
        self.len.saturating_mul(self.entry.cost.into()) / 1000
    }

    /// This thread `ran` so many positions. If it waited for another, `before_waiting` says when it
    /// first did, and how many it had run by then.
    pub(super) fn end(self, before_waiting: Option<(Nanos, u64)>, ran: u64) {
        let now = clock::now();
        let (until, positions) = before_waiting.unwrap_or((now, ran));
        let cost = (until - self.began_at).saturating_mul(1000).div_ceil(positions.max(1));
        if self.is_polling_trial {
            let polled_cost = cost.try_into().unwrap_or(u16::MAX);
            return with_entry(self.entry.site, |place| {
                place.set(Entry { polled_cost, ..self.entry })
            });
        }
        let last = u64::from(self.entry.cost);
        let cost = match cost {
            0..=SLOWEST_ITEM if last > 0 => cost.min(last + last.div_ceil(SLOWEST_RISE)) as u16,
            0..=SLOWEST_ITEM => cost as u16,
            _ => 0,
        };
        let allowed = self.foreseen().saturating_mul(SURPRISE_FACTOR);
        let excess =
            if self.entry.cost > 0 { (now - self.began_at).saturating_sub(allowed) } else { 0 };
        let doubts = (excess / TIME_PER_DOUBT).min(MOST_DOUBTS) as u16;
        let doubts = doubts.max(self.entry.doubts.saturating_sub(1));
        with_entry(self.entry.site, |place| place.set(Entry { cost, doubts, ..self.entry }));
    }
}
