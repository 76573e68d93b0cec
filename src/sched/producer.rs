//! Waits inside a scope's body, for something short of the scope's end: a result, or a free slot.
//!
//! The waiting rule holds as it does for a latch. But the latch does not announce what is waited
//! for, so tasks ring a `Notify`.

use std::time::Duration;

use super::search::Taken;
use super::timeline::Activity;
use super::tuning::{SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use super::{Seat, current};
use crate::sched::fork::deque::End;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::idle::notify::Notify;
use crate::sys::clock::{self, Nanos};
use crate::sys::cpu;

/// What a producer waits for. No method may unwind.
pub(crate) trait Condition {
    /// Rung after each change that makes `is_done` or `needs_help` true, or else when the task that
    /// made it ends.
    fn notify(&self) -> &Notify;

    fn is_done(&self) -> bool;

    /// False while so many tasks are running that the producer should not start another.
    fn needs_help(&self) -> bool {
        true
    }
}

/// The thread in a scope's body, when it takes turns between user code and the scope's tasks.
pub(crate) struct Producer<'a> {
    seat: &'a Seat,
    lane: &'a ScopeFrame,
    /// The thread is also in the body of an outer scope, whose tasks may need its place.
    is_nested: bool,
}

impl<'a> Producer<'a> {
    /// Whether a scope that began now would be nested in another's body.
    pub(crate) fn would_nest() -> bool {
        current::seat().is_some_and(Seat::is_in_body)
    }

    /// `is_nested` is what `would_nest` said just before the scope began.
    ///
    /// # Safety
    /// The caller is the body of the scope that was given `lane`.
    pub(crate) unsafe fn new(lane: &'a ScopeFrame, is_nested: bool) -> Producer<'a> {
        // SAFETY: `new_lane` made the owner from the seat that the body runs on.
        Producer { seat: unsafe { &*lane.owner.cast::<Seat>() }, lane, is_nested }
    }

    /// Runs `f` as work, which keeps the thread's place in the pool however long it takes.
    #[inline]
    pub(crate) fn working<R>(&self, f: impl FnOnce() -> R) -> R {
        let seat = self.seat;
        if self.is_nested || !seat.is_in_body() {
            return f();
        }
        seat.body.bump(1);
        // The end of a body takes back a place that was lent.
        seat.in_body(|| ());
        let result = f();
        seat.body.bump(1);
        result
    }

    /// Runs `f`, which may block: if it lingers, a worker takes the thread's place. Should it
    /// unwind, the end of the scope's own body puts that right.
    #[inline(always)]
    pub(crate) fn maybe_blocking<R>(&self, f: impl FnOnce() -> R) -> R {
        self.seat.in_body(f)
    }

    /// Shares the tasks spawned so far without waiting to be asked, if a thread is free for them.
    pub(crate) fn offer(&self) {
        if self.seat.registry().idle.counts().has_free_thread() {
            self.seat.share_if_any();
        }
    }

    /// Has the workers that another thread wakes for this scope keep off this thread's CPU.
    pub(crate) fn reserve_cpu(&self) {
        let (reserved, here) = (&self.seat.registry().feeder_cpu, cpu::tag(cpu::current()));
        if reserved.get() != here {
            reserved.set(here);
        }
    }

    /// Whether the thread is a worker, which the running tasks may need in its own pool.
    pub(crate) fn must_help() -> bool {
        current::home().is_some()
    }

    /// Runs `f` as one of the scope's tasks, whatever pool or tokens the body has entered since.
    #[inline]
    pub(crate) fn as_task(&self, never_unwinds: impl FnOnce()) {
        let _running = self.seat.doing(Activity::Run);
        // SAFETY: the scope is running.
        let context = unsafe { self.seat.context_for(self.latch()) };
        self.working(|| current::enter(Some(self.seat), &context, never_unwinds));
    }

    /// Whether a task that the body spawned is sure to start after what the thread has written so
    /// far. This is the owner's half of a rescue's handshake, so it costs no fence.
    #[inline(always)]
    pub(crate) fn has_unseen_task(&self) -> bool {
        !self.seat.private.signal.is_raised() && self.lane.newest().is_some()
    }

    /// Runs the scope's tasks and their forks, or sleeps, until the condition is done.
    #[inline(never)]
    pub(crate) fn assist(&self, condition: &impl Condition) {
        let mut budget = SPIN_AFTER_WORK;
        self.working(|| {
            while !condition.is_done() {
                self.seat.share_if_any();
                let Some((seat, taken)) = self.search(condition, budget) else {
                    budget = SPIN_AFTER_WAKE;
                    continue;
                };
                seat.execute(taken, || condition.is_done());
                budget = SPIN_AFTER_WORK;
            }
        });
    }

    /// Presses the other threads to share, and runs the oldest shared fork, if there is one, for
    /// up to `budget` and one task.
    pub(crate) fn relieve_others(&self, budget: Nanos) -> bool {
        let now = clock::now();
        self.seat.press_others(now);
        let Some((seat, taken)) = self.find() else { return false };
        self.seat.share_if_any();
        self.working(|| seat.execute(taken, || clock::now() >= now + budget));
        true
    }

    /// Gives a caller's place to a worker and sleeps, until the condition is done or has needed help
    /// for `patience`. A thread that is `working` then takes its place back, and any other does
    /// when it next is.
    pub(crate) fn stand_aside(&self, condition: &impl Condition, patience: Nanos) {
        let (seat, registry) = (self.seat, self.seat.registry());
        self.seat.share_if_any();
        if seat.place.lend() {
            registry.idle.remove_caller();
            registry.wake_for_leftovers(registry.idle.counts_after_publishing());
        }
        let mut deadline = None;
        while !condition.is_done() && deadline.is_none_or(|deadline| clock::now() < deadline) {
            condition.notify().listen(&seat.bed, || {
                let now = clock::now();
                deadline = (Producer::must_help() || condition.needs_help())
                    .then(|| deadline.unwrap_or(now + patience));
                if !condition.is_done() {
                    let _parked = seat.doing(Activity::Park);
                    let left = deadline.map(|at| Duration::from_nanos(at.saturating_sub(now)));
                    seat.bed.parker.park(left);
                }
            });
        }
        if !seat.is_in_body() {
            seat.take_place_back();
        }
    }

    /// Spins until the condition is done, for at most `budget`.
    pub(crate) fn spin_for(&self, condition: &impl Condition, budget: Nanos) {
        self.seat.registry().spin(budget, |_| condition.is_done().then_some(()));
    }

    fn latch(&self) -> &Latch {
        // SAFETY: the scope is running.
        unsafe { &(*self.lane.scope_latch).latch }
    }

    /// Looks for a fork for up to `budget`, and then sleeps once.
    fn search(&self, condition: &impl Condition, budget: Nanos) -> Option<(&'a Seat, Taken<'a>)> {
        let (seat, notify) = (self.seat, condition.notify());
        let may_idle = || !Producer::must_help() && !condition.needs_help();
        // Either sleep lends the thread's place, as the wait may be for input that takes hours.
        if may_idle() {
            notify.listen(&seat.bed, || {
                if !condition.is_done() && may_idle() {
                    let _parked = seat.doing(Activity::Park);
                    self.maybe_blocking(|| seat.bed.parker.park(None));
                }
            });
            return None;
        }
        self.find().or_else(|| {
            seat.private.signal.arm();
            let is_over = || condition.is_done() || may_idle();
            let look = || if is_over() { Some(None) } else { self.find().map(Some) };
            let sleep = || self.maybe_blocking(|| seat.sleep_on(self.latch(), None, is_over));
            seat.spin(budget, look).unwrap_or_else(|| notify.listen(&seat.bed, sleep))
        })
    }

    /// The oldest fork, roughly, so that an endless producer starves none. What other seats hold
    /// has left this one earlier.
    fn find(&self) -> Option<(&'a Seat, Taken<'a>)> {
        let (seat, latch) = (self.seat, self.latch());
        let oldest = seat.steal_under(latch).or_else(|| {
            let own = (!seat.shared.is_empty()).then_some(&seat.shared)?;
            own.take_if(End::Oldest, |fork| seat.may_run(fork, latch)).map(Taken::from)
        });
        oldest.map(|taken| (seat, taken)).or_else(|| seat.find_anywhere(latch))
    }
}

impl Seat {
    #[inline]
    fn is_in_body(&self) -> bool {
        !self.body.get().is_multiple_of(2)
    }
}
