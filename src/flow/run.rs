//! A run: the items of one stage that a thread has claimed at once.

use super::pipe::Pipe;
use crate::sys::Hint;
use crate::sys::clock::{self, Nanos};

/// How long a run should take. A claim moves a few cache lines between cores, at up to 200 ns each.
pub(super) const RUN_SPAN: Nanos = 64_000;

/// The most items in a run: more would save under a nanosecond for each.
pub(super) const LARGEST_GRAIN: u64 = 256;

/// Items between two readings of the clock, which take about 25 ns each. So many may pass unnoticed
/// when items turn slow or large.
pub(super) const LAP: u64 = 8;

/// How many items a thread claims at once, which follows their time.
#[derive(Default)]
pub(super) struct Grain {
    beyond_one: Hint,
}

impl Grain {
    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.beyond_one.get() + 1
    }

    /// One slow run shrinks the grain at once, while it grows in steps.
    fn record(&self, items: u64, time: Nanos) {
        let (fits, grain) = (RUN_SPAN * items / time.max(1), self.get());
        // Within a factor of two it stays, as each write costs every thread a cache miss.
        if 2 * fits < grain || fits >= 2 * grain {
            self.beyond_one.update(fits.clamp(1, LARGEST_GRAIN.min(2 * grain)) - 1);
        }
    }
}

pub(super) struct Run<'a> {
    pipe: &'a Pipe<'a>,
    /// Keeps an invitation pending if there is work.
    invite: &'a dyn Fn(),
    items: u64,
    began: Nanos,
    lap_began: Nanos,
}

impl<'a> Run<'a> {
    pub(super) fn new(pipe: &'a Pipe<'a>, invite: &'a dyn Fn()) -> Run<'a> {
        let now = clock::now();
        Run { pipe, invite, items: 0, began: now, lap_began: now }
    }

    /// Every item passes through here, in every stage. A stream that has stopped drops it.
    #[inline(always)]
    pub(super) fn item<R>(&self, f: impl FnOnce() -> R) -> Option<R> {
        // The item may block, so other threads must hear of the work that this one leaves.
        if !self.pipe.helpers.is_invited() {
            (self.invite)();
        }
        (!self.pipe.is_stopped()).then(f)
    }

    /// Follows the handing on of each result. False if the run has taken too long.
    #[inline(always)]
    pub(super) fn goes_on(&mut self) -> bool {
        // Its fence also comes between the result and the next look at the invitations.
        self.pipe.notify.notify();
        self.items += 1;
        !self.items.is_multiple_of(LAP) || self.end_lap(LAP) - self.began < 4 * RUN_SPAN
    }

    fn end_lap(&mut self, items: u64) -> Nanos {
        let now = clock::now();
        if self.pipe.brake.charge(items, now - self.lap_began) {
            self.pipe.brake.apply();
        }
        self.lap_began = now;
        now
    }

    pub(super) fn end(mut self, grain: &Grain) {
        if !self.items.is_multiple_of(LAP) {
            self.end_lap(self.items % LAP);
        }
        if self.items > 0 {
            grain.record(self.items, self.lap_began - self.began);
        }
    }
}
