//! What the threads of one loop share: the unclaimed positions, and where to stop.
//!
//! Positions change hands only under a slot's lock. The atomics merely save work: a thread that
//! misses a change runs items that it could have skipped or shared.

use super::{Shape, Span};
use crate::raw::table::Table;
use crate::sys::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::sys::{CachePadded, Hint, Mutex};

/// The unclaimed end of one thread's segment.
pub(super) struct Slot {
    /// Both ends are places where the shape allows a cut.
    rest: Mutex<Span>,
    /// The length of `rest`, for choosing a victim without its lock.
    left: Hint,
}

impl Slot {
    #[inline]
    fn new(rest: Span) -> Slot {
        let left = Hint::default();
        left.set(rest.end - rest.start);
        Slot { rest: Mutex::new(rest), left }
    }

    #[inline]
    pub(super) fn left(&self) -> u64 {
        self.left.get()
    }

    /// Moves the end of the owner's claim, forwards or back, to `end` or the end of the segment.
    #[inline]
    pub(super) fn claim_until(&self, end: u64) -> u64 {
        let mut rest = self.rest.lock();
        rest.start = end.min(rest.end);
        self.left.set(rest.end - rest.start);
        rest.start
    }

    /// Puts the rest of a new segment in the owner's empty slot.
    pub(super) fn refill(&self, span: Span) {
        let mut rest = self.rest.lock();
        self.left.set(span.end - span.start);
        *rest = span;
    }

    /// Takes the back half, rounded up: the owner is busy with a chunk.
    fn take_half(&self, shape: Shape) -> Span {
        let mut rest = self.rest.lock();
        let middle = shape.cut_before(rest.start + (rest.end - rest.start) / 2).max(rest.start);
        self.left.set(middle - rest.start);
        middle..std::mem::replace(&mut rest.end, middle)
    }
}

pub(super) struct Board {
    pub(super) shape: Shape,
    /// The slot of the thread that began the loop.
    pub(super) first: Slot,
    helpers: Table<CachePadded<Slot>>,
    /// Changes when a thread leaves for want of work, or the loop is stopped.
    pub(super) alerts: Hint,
    /// No result depends on the positions from here on.
    limit: AtomicU64,
    has_panicked: AtomicBool,
    is_finished: AtomicBool,
}

impl Board {
    /// The first thread has claimed the positions before `claimed`.
    #[inline]
    pub(super) fn new(shape: Shape, claimed: u64) -> Board {
        Board {
            shape,
            first: Slot::new(claimed..shape.len),
            helpers: Table::new(),
            alerts: Hint::default(),
            limit: AtomicU64::new(u64::MAX),
            has_panicked: AtomicBool::new(false),
            is_finished: AtomicBool::new(false),
        }
    }

    pub(super) fn add_slot(&self) -> &Slot {
        self.helpers.push(|_| CachePadded::new(Slot::new(0..0)))
    }

    #[inline]
    pub(super) fn has_helpers(&self) -> bool {
        self.helpers.len() > 0
    }

    /// Takes half of the longest unclaimed span.
    pub(super) fn steal(&self) -> Option<Span> {
        loop {
            let slots = self.helpers.iter().map(|slot| &**slot).chain([&self.first]);
            let slots = slots.map(|slot| (slot.left(), slot)).filter(|&(left, _)| left > 0);
            let stolen = slots.max_by_key(|&(left, _)| left)?.1.take_half(self.shape);
            if !stolen.is_empty() {
                return Some(stolen);
            }
        }
    }

    pub(super) fn stop_at(&self, position: u64) {
        // Release: pairs with the Acquire in `needs`, so that `has_panicked` is seen with it.
        self.limit.fetch_min(position, Ordering::Release);
        self.alerts.add(1);
    }

    pub(super) fn stop_for_panic(&self) {
        self.has_panicked.store(true, Ordering::Relaxed);
        self.stop_at(0);
        self.finish();
    }

    #[inline]
    pub(super) fn needs(&self, position: u64) -> bool {
        // Acquire: pairs with the Release in `stop_at`.
        position < self.limit.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn has_panicked(&self) -> bool {
        self.has_panicked.load(Ordering::Relaxed)
    }

    /// Tells late and lingering helpers that nothing more will come.
    #[inline]
    pub(super) fn finish(&self) {
        self.is_finished.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Relaxed)
    }
}
