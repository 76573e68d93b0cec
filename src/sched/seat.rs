//! A seat: one thread's two tiers of forks, and the operations of their owner.

use std::ptr;
use std::sync::Arc;

use super::desk::Desk;
use super::tuning::{MOST_HASTY_VISITS, SHARE_COST, SLOW_PATH_COST, TIDYING_PERIOD};
use super::{Registry, current};
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::deque::Deque;
use crate::sched::fork::frame::Frame;
use crate::sched::fork::private::{Private, Step};
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::idle::bed::Bed;
use crate::sched::idle::place::Place;
use crate::sys::{CachePadded, Hint, clock, heap};

/// A worker keeps its seat. A caller holds one for the length of its outermost join or scope.
///
/// Methods that take `&self` as the acting thread's seat are for its owner: they are reached
/// only through `current::seat` and `current::home`, or by the worker loop.
#[repr(C)]
pub(crate) struct Seat {
    /// First, so that a lane's owner is also its seat.
    pub(super) private: Private,
    pub(super) place: Place,
    /// Odd while the owner is in the body of a scope, and different for each outermost body.
    pub(super) body: Hint,
    /// Different for each caller's visit.
    pub(super) visit: Hint,
    /// Nanoseconds that the owner may still spend on sharing unasked.
    pub(super) eagerness: Hint,
    /// Non-zero if that comes of a rescue.
    pub(super) was_rescued: Hint,
    /// One more than the index that the owner holds, if the pool has roles.
    pub(super) role: Hint,
    /// Nanoseconds that the owner searches before it presses others.
    pub(super) reticence: Hint,
    /// When `tidy_heap` is due again.
    next_tidying: Hint,
    registry: *const Registry,
    pub(super) shared: CachePadded<Deque>,
    pub(super) notes: CachePadded<Notes>,
    pub(crate) index: usize,
    pub(crate) bed: Arc<Bed>,
    pub(crate) desk: Option<Box<Desk>>,
    pub(crate) steals: Hint,
    pub(crate) tasks_stolen: Hint,
    pub(crate) parks: Hint,
    #[cfg(feature = "timeline")]
    pub(super) track: super::timeline::Track,
}

/// What other threads have observed about a seat, and when.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) visit: Hint,
    pub(super) visit_seen_at: Hint,
    pub(super) asked_at: Hint,
    /// The visit from which thieves are patient again.
    pub(super) hasty_until: Hint,
    hasty_visits: Hint,
    pub(super) body: Hint,
    pub(super) probed_at: Hint,
    /// Non-zero if a thief has been here since the owner last shared.
    pub(super) was_robbed: Hint,
}

impl Notes {
    /// For a visit that has outlasted a thief's patience. One alone may have met an interrupt, so
    /// the haste grows only while they follow each other.
    pub(super) fn grow_hasty(&self, visit: u64) {
        let follows = visit.saturating_sub(self.hasty_until.get()) <= self.hasty_visits.get() / 4;
        let visits =
            if follows { (4 * self.hasty_visits.get()).clamp(1, MOST_HASTY_VISITS) } else { 1 };
        self.hasty_visits.set(visits);
        self.hasty_until.set(visit + visits);
    }
}

// SAFETY: the parts that are for the owner alone are behind `unsafe` methods, and `place`
// hands them from one owner to the next.
unsafe impl Send for Seat {}
// SAFETY: as above.
unsafe impl Sync for Seat {}

impl Seat {
    pub(super) fn new(registry: &Registry, index: usize, desk: Option<Box<Desk>>) -> Seat {
        let role = Hint::default();
        if let Some(desk) = desk.as_ref().filter(|_| registry.settings.has_roles) {
            role.set(desk.index as u64 + 1);
        }
        Seat {
            private: Private::new(),
            place: if desk.is_some() { Place::held_by_worker() } else { Place::held_by_caller() },
            body: Hint::default(),
            visit: Hint::default(),
            eagerness: Hint::default(),
            was_rescued: Hint::default(),
            role,
            reticence: Hint::default(),
            next_tidying: Hint::default(),
            registry,
            shared: CachePadded::new(Deque::new()),
            notes: CachePadded::default(),
            index,
            bed: Arc::new(Bed::new(desk.as_ref().map_or(0, |desk| desk.index))),
            desk,
            steals: Hint::default(),
            tasks_stolen: Hint::default(),
            parks: Hint::default(),
            #[cfg(feature = "timeline")]
            track: Default::default(),
        }
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        // SAFETY: the scheduler owns its seats, and does not move.
        unsafe { &*self.registry }
    }

    #[inline]
    pub(crate) fn is_in(&self, registry: &Registry) -> bool {
        ptr::eq(self.registry, registry)
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> *const Frame {
        self.private.top()
    }

    /// At least the number of forks in the shared queue.
    #[inline]
    pub(crate) fn shared_forks(&self) -> usize {
        self.shared.len()
    }

    /// Offers a join to other threads.
    ///
    /// # Safety
    /// The frame's `older` is the top. It stays in place until `pop` or `wait` has ended its offer.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, frame: *const Frame) {
        // SAFETY: the caller's promise, and the signal is checked next.
        unsafe { self.private.set_top(frame) };
        if self.private.signal.is_raised() {
            self.attend(Step::Other);
        }
    }

    /// Takes the newest frame off the stack. False if a rescuer had it first.
    ///
    /// # Safety
    /// The frame is the top.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, frame: *const Frame) -> bool {
        // SAFETY: the caller's promise, and the signal is checked next.
        unsafe { self.private.set_top((*frame).older()) };
        !self.private.signal.is_raised() || self.attend(Step::PoppedFrame(frame))
    }

    /// The slow path of every push and pop. Says whether what was popped is still the owner's.
    #[cold]
    #[inline(never)]
    pub(super) fn attend(&self, step: Step) -> bool {
        let reading = self.private.signal.confirm();
        if reading.is_probed() {
            self.private.signal.set_probe(false);
            if self.body.get().is_multiple_of(2) {
                self.take_place_back();
            }
        }
        let shares = reading.wants_work() || (reading.is_eager() && self.spend_eagerness(step));
        !shares || self.share(step)
    }

    /// Whether to share unasked after `step`. Spawns wait for the next pop, and go as one batch,
    /// unless that has lately been too long a wait.
    fn spend_eagerness(&self, step: Step) -> bool {
        let shares = match step {
            Step::Other => true,
            // SAFETY: the owner is draining that lane.
            Step::PoppedTask(lane) => unsafe { (*lane).newest() }.is_some(),
            Step::PushedTask => self.was_rescued.get() != 0,
            Step::PoppedFrame(_) => false,
        };
        let cost = if shares { SHARE_COST } else { SLOW_PATH_COST };
        let left = self.eagerness.get().saturating_sub(cost);
        self.eagerness.set(left);
        if left == 0 {
            self.private.signal.set_eager(false);
        }
        shares
    }

    /// Shares all private work. Says whether what `step` popped is still the owner's.
    pub(super) fn share(&self, step: Step) -> bool {
        // SAFETY: this is the owner, and `step` is passed straight from where it was made.
        let answer = unsafe { self.private.answer(step, &self.shared) };
        if answer.published {
            self.registry().last_sharer.set(self.index as u64);
            self.registry().announce_forks(current::context());
            if self.notes.was_robbed.get() != 0 {
                self.notes.was_robbed.set(0);
                self.tidy_heap();
            }
        }
        answer.kept
    }

    /// For a thread whose memory has been changing hands. See `sys::heap`.
    fn tidy_heap(&self) {
        let (registry, now) = (self.registry(), clock::now());
        // Threads that outnumber the CPUs mostly block, and come to share arenas anyway.
        if now >= self.next_tidying.get() && registry.idle.size() <= registry.settings.cpus {
            heap::return_foreign_blocks();
            self.next_tidying.set(now + TIDYING_PERIOD * (clock::now() - now));
        }
    }

    #[inline]
    pub(crate) fn share_if_any(&self) {
        if !self.top().is_null() {
            self.share(Step::Other);
        }
    }

    /// A lane for `open_lane`.
    #[inline(always)]
    pub(crate) fn new_lane(&self, scope_latch: *const ScopeLatch) -> ScopeFrame {
        ScopeFrame::new(ptr::from_ref(self).cast(), self.top(), scope_latch)
    }

    /// # Safety
    /// The lane has just come from `new_lane`, and stays in place until `drain` has returned.
    #[inline(always)]
    pub(crate) unsafe fn open_lane(&self, lane: &ScopeFrame) {
        // SAFETY: the caller's promise.
        unsafe { self.private.push_lane(lane, None) }
    }

    /// Runs a scope's body, in which the standby may find a caller lingering.
    #[inline(always)]
    pub(crate) fn in_body<R>(&self, never_unwinds: impl FnOnce() -> R) -> R {
        let before = self.body.get();
        self.body.set(before | 1);
        let result = never_unwinds();
        if before.is_multiple_of(2) {
            self.body.set(before + 2);
            if self.place.is_lent() {
                self.take_place_back();
            }
        }
        result
    }

    #[cold]
    pub(super) fn take_place_back(&self) {
        if self.place.take_back() {
            self.registry().idle.add_caller();
        }
    }
}
