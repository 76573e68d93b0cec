//! Runs forks and lanes.

use super::search::Taken;
use super::timeline::Activity;
use super::{Seat, current};
use crate::sched::fork::batch::{Batch, Kind};
use crate::sched::fork::context::Context;
use crate::sched::fork::deque::Fork;
use crate::sched::fork::frame::JoinHead;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::unwind;

impl Seat {
    /// Runs a join's half, or half of a batch with its private offspring. Between tasks, `pause`
    /// may have the rest shared instead.
    pub(super) fn execute(&self, taken: Taken<'_>, pause: impl Fn() -> bool) {
        let _running = self.doing(Activity::Run);
        let registry = self.registry();
        let latch: *const Latch = taken.fork.latch();
        // SAFETY: this thread holds the fork's count until `finish`.
        let context = unsafe { self.context_for(&*latch) };
        // A waiter may have armed this seat and seen it answer, back when it ran something else.
        registry.wake_waiters(registry.idle.counts(), &context);
        current::enter(Some(self), &context, || match taken.fork {
            Fork::Join(head) => {
                self.count_steal(taken.victim, 1);
                // SAFETY: this thread has taken the join.
                unsafe { JoinHead::run(head) }
            }
            Fork::Batch(batch) => {
                let batch = self.keep_half(batch, taken.victim);
                let lane = self.new_lane(batch.scope_latch);
                // SAFETY: the lane is new, and `drain` takes it off the stack.
                unsafe {
                    self.private.push_lane(&lane, Some(batch));
                    self.drain(&lane, pause);
                }
            }
        });
        // SAFETY: the fork's count, given up once.
        unsafe { registry.finish(latch) };
    }

    /// # Safety
    /// As for `Context::for_task`.
    #[inline]
    pub(super) unsafe fn context_for(&self, latch: &Latch) -> Context {
        // SAFETY: the caller's promise.
        let mut context = unsafe { Context::for_task(latch) };
        context.pool = self.registry().id();
        context
    }

    /// A thief keeps the older half, and an owner the newer one. The rest goes back.
    fn keep_half(&self, batch: Batch, victim: Option<&Seat>) -> Batch {
        let (mut half, rest) = batch.halve(victim.is_some());
        self.count_steal(victim, half.tasks());
        if let Some(rest) = rest.map(Fork::Batch) {
            match victim {
                Some(victim) => victim.shared.shelve_oldest(rest),
                // SAFETY: this is the owner.
                None => unsafe { self.shared.push(std::iter::once(rest)) },
            }
            self.registry().announce_forks(current::context());
        }
        half
    }

    pub(super) fn count_steal(&self, victim: Option<&Seat>, tasks: usize) {
        self.note_steal(victim, tasks);
        if let Some(victim) = victim {
            victim.notes.was_robbed.set(1);
            self.steals.bump(1);
            self.tasks_stolen.bump(tasks as u64);
        }
    }

    /// Runs the lane's tasks, newest first, and takes it off the stack. Never unwinds.
    ///
    /// # Safety
    /// The lane was opened on this seat, and all younger frames have ended.
    #[inline(always)]
    pub(crate) unsafe fn drain(&self, lane: &ScopeFrame, pause: impl Fn() -> bool) {
        let run_all = || {
            while let Some(end) = lane.newest() {
                // SAFETY: the owner's newest record ends there.
                unsafe { (Kind::ending_at(end).run)(lane, end) };
                if pause() {
                    self.share_if_any();
                }
            }
        };
        while let Err(payload) = unwind::catch(run_all) {
            // SAFETY: a scope runs for as long as one of its lanes is drained.
            unsafe { (*lane.scope_latch).record_panic(payload) };
        }
        if lane.is_on_stack() {
            // SAFETY: the caller's promise.
            unsafe { self.pop(lane.as_frame()) };
        }
    }
}
