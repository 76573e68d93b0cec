//! Bounds the submitted tasks that wait.
//!
//! Submitters count the tasks that enter, and each worker counts those that leave, so the two
//! sides share no cache line until the queue looks full. A departure notifies one blocked submitter,
//! unless one of them is pacing itself. Each that stops waiting notifies the next if there is room.

use super::event::{Event, Listener};
use crate::sys::CachePadded;
use crate::sys::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};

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
    blocked: CachePadded<AtomicUsize>,
    /// Whether a blocked submitter will look for room unprompted.
    is_paced: AtomicBool,
    /// Whoever closes the queue or changes its capacity notifies all.
    pub(crate) room: Event,
}

impl Admission {
    pub(crate) fn new(capacity: usize) -> Admission {
        let entrance = Entrance { entered: AtomicU64::new(0), left_at_least: AtomicU64::new(0) };
        Admission {
            entrance: CachePadded::new(entrance),
            capacity: AtomicUsize::new(capacity),
            blocked: CachePadded::default(),
            is_paced: AtomicBool::new(false),
            room: Event::default(),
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
        // SeqCst: pairs with the fences in `Listener::listen`, `Pacing::drop` and `close`.
        fence(Ordering::SeqCst);
        // Relaxed: ordered by the fences.
        if self.room.has_listeners() && !self.is_paced.load(Ordering::Relaxed) {
            self.room.notify_one();
        }
    }

    /// Counts a submitter as blocked, unless `limit` are. `left` sums the departures.
    pub(crate) fn block<L: Fn() -> u64>(&self, limit: usize, left: L) -> Option<Blocked<'_, L>> {
        let one_more = |blocked| (blocked < limit).then(|| blocked + 1);
        // Relaxed: one word decides.
        self.blocked.try_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Blocked { listener: self.room.listener(), _leave: Leave(self, left) })
    }

    /// Relieves departures of notifying, for one blocked submitter at a time.
    pub(crate) fn pace(&self) -> Option<Pacing<'_>> {
        // Relaxed: a departure that misses it only notifies once more.
        (!self.is_paced.swap(true, Ordering::Relaxed)).then(|| Pacing(self))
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
        self.room.notify_all();
    }

    pub(crate) fn is_closed(&self) -> bool {
        // Relaxed: `enter` decides.
        self.entrance.entered.load(Ordering::Relaxed) & CLOSED != 0
    }

    /// `room.notify_all` must follow, once the caller holds no lock.
    pub(crate) fn close(&self) {
        // Relaxed: a blocked submitter is ordered after this by `room`.
        self.entrance.entered.fetch_or(CLOSED, Ordering::Relaxed);
        // SeqCst: pairs with the fence in `announce_departure`. Either a task that is revoked sees
        // the pool closed, or the closer sees that the task has left.
        fence(Ordering::SeqCst);
    }

    pub(crate) fn reopen(&self) {
        // Relaxed: the workers' own state is behind a lock.
        self.entrance.entered.fetch_and(!CLOSED, Ordering::Relaxed);
    }
}

/// One blocked submitter.
pub(crate) struct Blocked<'a, L: Fn() -> u64> {
    /// Dropped first, so that a notification which took it out of the line is passed on.
    pub(crate) listener: Listener<'a>,
    _leave: Leave<'a, L>,
}

struct Leave<'a, L: Fn() -> u64>(&'a Admission, L);

impl<L: Fn() -> u64> Drop for Leave<'_, L> {
    fn drop(&mut self) {
        let Leave(admission, left) = self;
        // Relaxed: see `block`.
        admission.blocked.fetch_sub(1, Ordering::Relaxed);
        let has_room = || admission.entered().saturating_sub(left()) < admission.capacity() as u64;
        if admission.room.has_listeners() && has_room() {
            admission.room.pass_on();
        }
    }
}

pub(crate) struct Pacing<'a>(&'a Admission);

impl Drop for Pacing<'_> {
    fn drop(&mut self) {
        // Relaxed: the fence follows.
        self.0.is_paced.store(false, Ordering::Relaxed);
        // SeqCst: pairs with the fence in `announce_departure`, so this submitter sees each
        // departure that notified nobody for its sake.
        fence(Ordering::SeqCst);
    }
}
