//! Fits a stream's window to the speed of its items.

use crate::sys::clock::{self, Nanos};

/// The default window holds what the stream delivers in this time: enough to keep the threads busy
/// while one is woken, or while the caller is in an item that is far slower than the rest.
pub(super) const WINDOW_SPAN: Nanos = 1_000_000;

/// The most items per thread in the default window. A stream of tiny items gains little from more.
const MOST_ITEMS_PER_THREAD: u64 = 1024;

/// Items in a young stream's window, at most, for each that it has delivered.
const FIRST_GROWTH: u64 = 8;

/// How often the rate is looked at while one window of results is delivered.
const LOOKS_PER_WINDOW: u64 = 4;

/// The least size of the default window.
pub(super) fn smallest_window(threads: usize) -> u64 {
    2 * threads as u64
}

/// Sizes the window by the rate of deliveries. That covers source, stages and sink, so quick stages
/// do not pile up large items in front of a slow sink.
pub(super) struct Pace {
    pub(super) window: u64,
    /// The number of deliveries at which `observe` is due. Reading the clock takes about 25 ns.
    pub(super) next_look: u64,
    smallest: u64,
    largest: u64,
    /// The time and the number of deliveries at which the running measurement began.
    since: (Nanos, u64),
    /// Until then, that measurement is the first.
    young_until: Nanos,
}

impl Pace {
    pub(super) fn new(fixed: Option<u64>, threads: usize) -> Pace {
        let smallest = fixed.unwrap_or(smallest_window(threads));
        let largest = fixed.unwrap_or(MOST_ITEMS_PER_THREAD * threads as u64);
        let now = clock::now();
        let young_until = now + WINDOW_SPAN;
        Pace { window: smallest, next_look: 0, smallest, largest, since: (now, 0), young_until }
    }

    /// Takes note that `delivered` results have gone through the sink so far.
    pub(super) fn observe(&mut self, delivered: u64) {
        if self.smallest < self.largest {
            self.observe_at(clock::now(), delivered);
        }
        self.next_look = delivered + self.window / LOOKS_PER_WINDOW;
    }

    /// Goes back to the smallest window, and forgets the rate so far.
    pub(super) fn restart(&mut self, delivered: u64) {
        (self.window, self.next_look) = (self.smallest, delivered);
        (self.since, self.young_until) = ((clock::now(), delivered), 0);
    }

    fn observe_at(&mut self, now: Nanos, delivered: u64) {
        let (elapsed, items) = (now - self.since.0, delivered - self.since.1);
        // Counted from the start, any number of results shows the rate.
        if now < self.young_until {
            let largest = (items * FIRST_GROWTH).clamp(self.smallest, self.largest);
            self.window = (items * WINDOW_SPAN / elapsed.max(1)).clamp(self.smallest, largest);
            return;
        }
        // Later, one window of results may have been ready all along, so only two do.
        let largest = match items >= 2 * self.window {
            true => self.largest.min(4 * self.window),
            false if elapsed > 4 * WINDOW_SPAN => self.window,
            false => return,
        };
        self.window = (items * WINDOW_SPAN / elapsed.max(1)).clamp(self.smallest, largest);
        self.since = (now, delivered);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Delivers `items` more, one every `interval`.
    fn deliver(pace: &mut Pace, at: &mut (Nanos, u64), items: u64, interval: Nanos) {
        for _ in 0..items {
            *at = (at.0 + interval, at.1 + 1);
            pace.observe_at(at.0, at.1);
        }
    }

    #[test]
    fn the_default_window_follows_the_rate_both_ways() {
        let mut pace = Pace::new(None, 4);
        let mut at = pace.since;
        deliver(&mut pace, &mut at, 1000, 1_000_000);
        assert_eq!(pace.window, 8);
        deliver(&mut pace, &mut at, 1000, 2_000);
        assert_eq!(pace.window, 500);
        deliver(&mut pace, &mut at, 100_000, 10);
        assert_eq!(pace.window, 4 * MOST_ITEMS_PER_THREAD);
        deliver(&mut pace, &mut at, 10, 1_000_000);
        assert_eq!(pace.window, 8);
    }

    #[test]
    fn a_late_first_burst_does_not_grow_the_window() {
        let mut pace = Pace::new(None, 4);
        let mut at = (pace.since.0 + 9_000_000, 0);
        pace.observe_at(at.0, 0);
        deliver(&mut pace, &mut at, 8, 10);
        assert_eq!(pace.window, 8);
    }

    #[test]
    fn bursts_of_slow_results_do_not_grow_the_window() {
        let mut pace = Pace::new(None, 4);
        let mut at = pace.since;
        for _ in 0..100 {
            deliver(&mut pace, &mut at, 1, 2_000_000);
            deliver(&mut pace, &mut at, 7, 10);
            assert_eq!(pace.window, 8);
        }
    }
}
