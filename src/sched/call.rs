//! `Pool::run`: a borrowed closure that only workers may run.

use std::panic;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::tuning::{CYCLE_PATIENCE, SPIN_FOR_CALL};
use super::{Registry, current};
use crate::sched::fork::deque::{End, Fork};
use crate::sched::fork::frame::Join;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::bed::Bed;

impl Registry {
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
        self.await_workers(latch);
        true
    }

    /// Waits for work that only this pool's workers run.
    pub(crate) fn await_workers(&self, latch: &Latch) {
        let home = current::home();
        if home.is_none() && self.spin(SPIN_FOR_CALL, |_| latch.is_open().then_some(())).is_some() {
            return;
        }
        let bed = home.map_or_else(|| Arc::new(Bed::new(0)), |home| Arc::clone(&home.bed));
        self.waiters.insert(latch, &bed, false);
        let patience = Some(Duration::from_nanos(CYCLE_PATIENCE));
        let is_queued = || self.calls.any(|call| ptr::eq(call.latch(), latch));
        // Timed, for as long as the call has not started.
        let mut timeout = patience;
        while !latch.is_open() {
            if let Some(home) = home {
                // In the worker's own pool, which the call may come back to.
                home.wait_for(latch, timeout);
            } else {
                latch.expect_wake();
                if !latch.is_open() {
                    bed.parker.park(timeout);
                }
            }
            timeout = patience.filter(|_| !latch.is_open() && is_queued());
            if timeout.is_some() {
                self.relieve_stuck_workers();
            }
        }
        self.waiters.remove(latch);
    }

    fn withdraw_call(&self, latch: &Latch) -> Option<Fork> {
        self.calls.take_if(End::Newest, |call| ptr::eq(call.latch(), latch))
    }
}
