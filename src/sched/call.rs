//! `Pool::run`: a borrowed closure that only workers may run.

use std::panic;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::tuning::{CYCLE_PATIENCE, SPIN_AFTER_WAKE};
use super::{Scheduler, Seat, Waited, current};
use crate::raw::bed::Bed;
use crate::raw::frame::Join;
use crate::raw::latch::Latch;
use crate::raw::shared::{End, Fork};

impl Scheduler {
    pub(crate) fn run<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        let mut context = current::child_context();
        context.pool = self.id();
        context.workers_only = true;
        context.job_of = self.id();
        if let Some(home) = self.home() {
            self.wake_waiters(self.idle.counts(), &context);
            return current::enter(Some(home), &context, f);
        }
        let call = Join::new(f, ptr::null(), &context);
        // SAFETY: `await_call` returns only once the call has run or is this thread's again.
        unsafe {
            if self.await_call(Fork::of_join(call.head()), &(*call.head()).latch) {
                call.take_outcome().unwrap_or_else(|payload| panic::resume_unwind(payload))
            } else {
                self.install(call.take_closure())
            }
        }
    }

    /// Has a worker run `call`. False if the pool has no workers left.
    fn await_call(&self, call: Fork, latch: &Latch) -> bool {
        self.calls.shelve_newest(std::iter::once(call));
        // SAFETY: the latch's context is the calling function's.
        self.wake_waiters(self.idle.counts_after_publishing(), unsafe { &*latch.context });
        if !self.announce_job() && self.withdraw_call(latch).is_some() {
            return false;
        }
        let home = current::home();
        if home.is_none() && self.spin(SPIN_AFTER_WAKE, |_| latch.is_open().then_some(())).is_some()
        {
            return true;
        }
        let bed = home.map_or_else(|| Arc::new(Bed::new(0)), |home| Arc::clone(&home.bed));
        self.waiters.insert(latch, &bed, false);
        if let Some(home) = home {
            self.await_as_worker(home, latch);
        } else {
            latch.expect_wake();
            while !latch.is_open() {
                bed.parker.park(None);
            }
        }
        self.waiters.remove(latch);
        true
    }

    fn withdraw_call(&self, latch: &Latch) -> Option<Fork> {
        self.calls.take_if(End::Newest, |call| ptr::eq(call.latch(), latch))
    }

    /// Waits in the worker's own pool, which the call may come back to.
    fn await_as_worker(&self, home: &Seat, latch: &Latch) {
        let own = home.scheduler();
        while home.wait_for(latch, Some(Duration::from_nanos(CYCLE_PATIENCE))) == Waited::TimedOut {
            // Two pools whose workers all wait for each other can only go on if one of them gives way.
            let is_stuck = !own.calls.is_empty()
                && self.calls.any(|call| ptr::eq(call.latch(), latch))
                && self.stuck_workers() >= self.idle.size()
                && own.stuck_workers() + 1 >= own.idle.size();
            if is_stuck && let Some(call) = own.calls.take_if(End::Oldest, |_| true) {
                home.execute(call.into(), || false);
            }
        }
    }
}
