//! What the threads of one loop share: the unclaimed positions, and where to stop.
//!
//! Positions change hands only under a slot's lock. The other atomics merely save work: a thread
//! that misses a change runs items that it could have skipped or shared.

use super::{Shape, Span};
use crate::pool::registry;
use crate::sched::table::Table;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::atomic::{AtomicBool, AtomicU64};
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint, Mutex};

/// How long the first helper lets a loop run. Its owner can meanwhile time it, and claim all of
/// one that is too short to share.
const GRACE: Nanos = 1_000;

/// The unclaimed end of one thread's segment. Both ends are places where the shape allows a cut.
pub(super) struct Slot {
    /// Held to change the ends, and orders those changes. Without it they are only a hint.
    lock: Mutex<()>,
    /// Where the owner's claim begins.
    claim: AtomicU64,
    start: AtomicU64,
    end: AtomicU64,
}

impl Slot {
    #[inline]
    fn new(Span { start, end }: Span) -> Slot {
        let [claim, start, end] = [start, start, end].map(AtomicU64::new);
        Slot { lock: Mutex::new(()), claim, start, end }
    }

    #[inline]
    fn span(&self) -> Span {
        self.start.load(Relaxed)..self.end.load(Relaxed)
    }

    #[inline]
    pub(super) fn start(&self) -> u64 {
        self.span().start
    }

    /// About how many positions there are.
    #[inline]
    pub(super) fn left(&self) -> u64 {
        let span = self.span();
        span.end.saturating_sub(span.start)
    }

    /// Moves the end of the owner's claim, forwards or back, to `end` or the end of the segment.
    #[inline]
    pub(super) fn claim_until(&self, end: u64) -> u64 {
        let _guard = self.lock.lock();
        // SAFETY: the lock is held.
        unsafe { self.claim_unlocked(end) }
    }

    /// # Safety
    /// No other thread can reach the slot.
    #[inline]
    pub(super) unsafe fn claim_unlocked(&self, end: u64) -> u64 {
        let end = end.min(self.span().end);
        self.claim.store(self.span().start.min(end), Relaxed);
        self.start.store(end, Relaxed);
        end
    }

    /// Puts the rest of a new segment in the owner's empty slot.
    pub(super) fn refill(&self, span: Span) {
        assert!(span.start <= span.end);
        let _guard = self.lock.lock();
        self.claim.store(span.start, Relaxed);
        self.start.store(span.start, Relaxed);
        self.end.store(span.end, Relaxed);
    }

    /// Takes the back half of what the owner has yet to do, which includes most of its claim.
    fn take_half(&self, shape: Shape) -> Span {
        let _guard = self.lock.lock();
        let span = self.span();
        let claimed = span.start - self.claim.load(Relaxed);
        let middle = shape.middle_of(&(span.start - claimed / 4 * 3..span.end)).max(span.start);
        self.end.store(middle, Relaxed);
        middle..span.end
    }
}

pub(super) struct Board {
    pub(super) shape: Shape,
    /// The slot of the thread that began the loop.
    pub(super) first: CachePadded<Slot>,
    /// The slot of the first helper, which so needs no allocation. It is taken once `has_helpers`.
    second: CachePadded<Slot>,
    has_helpers: AtomicBool,
    others: Table<CachePadded<Slot>>,
    /// Changes when a thread leaves for want of work, or the loop is stopped.
    pub(super) alerts: Hint,
    /// A good length for a first block, once blocks are known to pay.
    pub(super) first_block: Hint,
    /// No result depends on the positions from here on.
    limit: AtomicU64,
    has_panicked: AtomicBool,
    is_finished: AtomicBool,
}

impl Board {
    /// The first thread has claimed the shortest chunk that the shape allows.
    #[inline]
    pub(super) fn new(shape: Shape) -> Board {
        let claimed = shape.end_of_chunk(0, 1);
        Board {
            shape,
            first: CachePadded::new(Slot::new(claimed..shape.len)),
            second: CachePadded::new(Slot::new(0..0)),
            has_helpers: AtomicBool::new(false),
            others: Table::new(),
            alerts: Hint::default(),
            first_block: Hint::default(),
            limit: AtomicU64::new(u64::MAX),
            has_panicked: AtomicBool::new(false),
            is_finished: AtomicBool::new(false),
        }
    }

    pub(super) fn add_slot(&self) -> &Slot {
        if !self.has_helpers.swap(true, Relaxed) {
            return &self.second;
        }
        self.others.push(|_| CachePadded::new(Slot::new(0..0)))
    }

    #[inline]
    pub(super) fn has_helpers(&self) -> bool {
        self.has_helpers.load(Relaxed)
    }

    /// Takes half of the longest unclaimed span.
    fn steal(&self) -> Option<Span> {
        loop {
            let slots = self.others.iter().chain([&self.second, &self.first]);
            let slots = slots.map(|slot| (slot.left(), slot)).filter(|&(left, _)| left > 0);
            let stolen = slots.max_by_key(|&(left, _)| left)?.1.take_half(self.shape);
            if !stolen.is_empty() {
                return Some(stolen);
            }
        }
    }

    /// A first segment for a thread that has come by an invitation.
    pub(super) fn enter(&self, patience: Nanos) -> Option<Span> {
        if !self.has_helpers() && self.first_block.get() == 0 {
            self.spin(GRACE, || None);
        }
        self.steal_or_alert(patience)
    }

    /// Looks for a segment for this long. If the loop goes on without one, it raises an alert.
    pub(super) fn steal_or_alert(&self, patience: Nanos) -> Option<Span> {
        let segment = self.spin(patience, || self.steal());
        if segment.is_none() && !self.is_finished() {
            self.alerts.add(1);
        }
        segment
    }

    fn spin(&self, patience: Nanos, look: impl Fn() -> Option<Span>) -> Option<Span> {
        let look = |_| if self.is_finished() { Some(None) } else { look().map(Some) };
        look(0).or_else(|| registry().spin(patience, look))?
    }

    pub(super) fn stop_at(&self, position: u64) {
        // Release: pairs with the Acquire in `needs`, so that `has_panicked` is seen with it.
        self.limit.fetch_min(position, Release);
        self.alerts.add(1);
    }

    pub(super) fn stop_for_panic(&self) {
        self.has_panicked.store(true, Relaxed);
        self.stop_at(0);
        self.finish();
    }

    #[inline]
    pub(super) fn needs(&self, position: u64) -> bool {
        // Acquire: pairs with the Release in `stop_at`.
        position < self.limit.load(Acquire)
    }

    #[inline]
    pub(super) fn has_panicked(&self) -> bool {
        self.has_panicked.load(Relaxed)
    }

    /// Tells late and lingering helpers that nothing more will come.
    #[inline]
    pub(super) fn finish(&self) {
        self.is_finished.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.is_finished.load(Relaxed)
    }
}
