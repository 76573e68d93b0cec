//! Bounds the submitted tasks that wait.
//!
//! Submitters count the tasks that enter, and each worker counts those that leave, so the two
//! sides share no cache line until the queue looks full. A submitter that blocks counts itself,
//! fences, and looks at the departures. Who makes a departure fences and looks at that count.

use crate::sys::atomic::{AtomicU64, AtomicUsize, Ordering, fence};
use crate::sys::{CachePadded, Event, EventListener, Mutex};

/// In `entered`, so that a task either enters before a shutdown or sees it.
const CLOSED: u64 = 1;
const ONE: u64 = 2;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Denied {
    Full,
    Closed,
}

struct Entrance {
    entered: AtomicU64,
    /// At most the number of departures.
    left_at_least: AtomicU64,
}

pub(crate) struct Admission {
    entrance: CachePadded<Entrance>,
    capacity: AtomicUsize,
    blocked: AtomicUsize,
    /// At least the number of listeners to `room` that have not been notified.
    unserved: AtomicUsize,
    /// Held to write `unserved`. It makes listening and counting one step.
    serving: Mutex<()>,
    /// Notified once for each freed place, and for all when anything else changes.
    pub(crate) room: Event,
}

impl Admission {
    pub(crate) fn new(capacity: usize) -> Admission {
        let entrance = Entrance { entered: AtomicU64::new(0), left_at_least: AtomicU64::new(0) };
        Admission {
            entrance: CachePadded::new(entrance),
            capacity: AtomicUsize::new(capacity),
            blocked: AtomicUsize::new(0),
            unserved: AtomicUsize::new(0),
            serving: Mutex::default(),
            room: Event::new(),
        }
    }

    /// Takes a place, and returns how many tasks entered before. `left` sums the departures.
    /// An insider enters after `close` too, and one that is not `bounded` even without room.
    #[inline]
    pub(crate) fn enter(
        &self,
        is_insider: impl Fn() -> bool,
        bounded: bool,
        left: impl Fn() -> u64,
    ) -> Result<u64, Denied> {
        let Entrance { entered, left_at_least } = &*self.entrance;
        // Relaxed, throughout: one word decides, and a stale count of departures is only too low.
        let mut state = entered.load(Ordering::Relaxed);
        loop {
            if state & CLOSED != 0 && !is_insider() {
                return Err(Denied::Closed);
            }
            let fits = |left: u64| (state / ONE).saturating_sub(left) < self.capacity() as u64;
            if bounded && !fits(left_at_least.load(Ordering::Relaxed)) {
                let left = left();
                left_at_least.store(left, Ordering::Relaxed);
                if !fits(left) {
                    return Err(Denied::Full);
                }
            }
            match entered.compare_exchange(state, state + ONE, Ordering::Relaxed, Ordering::Relaxed)
            {
                Ok(_) => return Ok(state / ONE),
                Err(newer) => state = newer,
            }
        }
    }

    /// Follows each count of a departure.
    #[inline]
    pub(crate) fn announce_departure(&self) {
        // SeqCst: pairs with the fence in `listen`.
        fence(Ordering::SeqCst);
        // Relaxed: ordered by the fences, or by `serving`.
        if self.unserved.load(Ordering::Relaxed) > 0 {
            self.serve_one();
        }
    }

    #[cold]
    fn serve_one(&self) {
        let serving = self.serving.lock();
        // Relaxed: see `announce_departure`.
        let unserved = self.unserved.load(Ordering::Relaxed);
        if unserved > 0 {
            self.unserved.store(unserved - 1, Ordering::Relaxed);
        }
        // Every listener is counted by now, and waking may run foreign code.
        drop(serving);
        self.room.notify_additional(1);
    }

    /// Counts a submitter as blocked, unless `limit` are.
    pub(crate) fn block(&self, limit: usize) -> Option<Blocked<'_>> {
        let one_more = |blocked| (blocked < limit).then(|| blocked + 1);
        // Relaxed: one word decides.
        self.blocked.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Blocked(self))
    }

    #[inline]
    pub(crate) fn blocked(&self) -> usize {
        // Relaxed: a statistic.
        self.blocked.load(Ordering::Relaxed)
    }

    pub(crate) fn entered(&self) -> u64 {
        // Acquire: pairs with nothing, but keeps a snapshot's later readings after this one.
        self.entrance.entered.load(Ordering::Acquire) / ONE
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        // Relaxed: a blocked submitter is ordered after a change by `room`.
        self.capacity.load(Ordering::Relaxed)
    }

    pub(crate) fn set_capacity(&self, capacity: usize) {
        // Relaxed: see `capacity`.
        self.capacity.store(capacity, Ordering::Relaxed);
        self.room.notify(usize::MAX);
    }

    pub(crate) fn is_closed(&self) -> bool {
        // Relaxed: `enter` decides.
        self.entrance.entered.load(Ordering::Relaxed) & CLOSED != 0
    }

    pub(crate) fn close(&self) {
        // Relaxed: a blocked submitter is ordered after this by `room`.
        self.entrance.entered.fetch_or(CLOSED, Ordering::Relaxed);
        self.room.notify(usize::MAX);
    }

    pub(crate) fn reopen(&self) {
        // Relaxed: the workers' own state is behind a lock.
        self.entrance.entered.fetch_and(!CLOSED, Ordering::Relaxed);
    }
}

/// Counts one blocked submitter.
pub(crate) struct Blocked<'a>(&'a Admission);

impl Blocked<'_> {
    /// Hears of any place that the submitter's next attempt to enter does not see.
    pub(crate) fn listen(&self) -> EventListener {
        let serving = self.0.serving.lock();
        let listener = self.0.room.listen();
        // Relaxed: the fence follows.
        self.0.unserved.fetch_add(1, Ordering::Relaxed);
        // SeqCst: pairs with the fence in `announce_departure`.
        fence(Ordering::SeqCst);
        drop(serving);
        listener
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        // Relaxed: see `block`.
        self.0.blocked.fetch_sub(1, Ordering::Relaxed);
    }
}
