//! Calls from threads that are not the pool's own.
//!
//! Waking a thread takes longer than a short call does. So while its caller polls for the result,
//! the caller *watches* the call: the worker that runs it wakes nobody, and if the call outlasts
//! the watch, the caller looks for work to wake a thread for.

use std::panic;
use std::sync::Arc;

use super::pool::{Pool, counted_job, traced};
use super::spin::{HAND_OVER, spin};
use super::wait::Goal;
use super::worker::Worker;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sched::job::Job;
use crate::sched::result_spin::Skips;
use crate::sched::tuning::SPIN_FOR_RESULT;
use crate::sys;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::Nanos;
use crate::unwind;

/// How long a call runs on one thread before another is woken for it: about what it costs to wake
/// that one and then the caller.
const WATCH: Nanos = 12_000;

sys::local! {
    /// A watch in vain keeps a CPU from a worker.
    static SKIPS: Skips = Skips::new();
}

/// Both are Relaxed. The worker reads `is_on` behind a publisher's fence, which pairs with the one
/// in `notify_pending`.
pub(super) struct Watch {
    is_on: AtomicBool,
    has_started: AtomicBool,
}

impl Pool {
    /// Runs `f` on one of the pool's threads. It is told whether that is not the calling thread.
    #[inline]
    pub fn install<R: Send>(&self, f: impl FnOnce(bool) -> R + Send) -> R {
        self.with_worker(|worker| match worker {
            Some(worker) => worker.enter(|| f(false)),
            None => self.call(|| f(true)),
        })
    }

    #[inline(never)]
    fn call<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        let is_watched = Worker::with(|worker| worker.is_none()) && SKIPS.with(Skips::is_spin_due);
        let watch = Watch { is_on: is_watched.into(), has_started: false.into() };
        let (latch, mut call) = (Latch::new(&self.root), (Some(traced(f)), None));
        let run = || {
            let ((f, outcome), watch) = (&mut call, &watch);
            Worker::current(|worker| {
                let _watched = Watched::begin(worker, watch);
                *outcome = f.take().map(unwind::catch);
            });
        };
        // SAFETY: nothing unwinds before the latch is open.
        let job = unsafe { counted_job(&latch, run) };
        if is_watched {
            self.inject_and_watch(job, &latch, &watch);
        } else {
            self.inject(job);
        }
        self.wait_outside(&latch);
        call.1.expect("the call has run").unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    fn inject_and_watch(&self, call: Job, latch: &Latch, watch: &Watch) {
        let holds = self.holds();
        self.injector.push(call);
        let has_started = |_| watch.has_started.load(Ordering::Relaxed).then_some(());
        // A thread that is up has most likely just ended this caller's last call.
        let has_started = (self.sleepers.asleep() < self.size()
            && spin(HAND_OVER, HAND_OVER, has_started).is_some())
            || {
                self.sleepers.notify_after_injecting();
                spin(SPIN_FOR_RESULT, 0, has_started).is_some()
            };
        let saw_end =
            has_started && spin(WATCH, WATCH, |_| latch.is_open().then_some(())).is_some();
        SKIPS.with(|skips| skips.note_spin(saw_end));
        if !saw_end {
            watch.is_on.store(false, Ordering::Relaxed);
            self.notify_pending();
        }
        // On rayon, detached tasks that the call leaves behind get ahead of the caller while that
        // wakes. Programs rely on it without knowing, as by a send to a receiver that it soon drops.
        if latch.is_open() && self.holds() > holds {
            spin(WATCH, HAND_OVER, |_| (self.holds() <= holds).then_some(()));
        }
    }

    /// Waits for work that this pool runs. A worker of another pool works for that meanwhile.
    pub(super) fn wait_outside(&self, latch: &Latch) {
        if latch.is_open() {
            return;
        }
        Worker::with(|worker| match worker {
            Some(worker) => _ = worker.work_for(Goal::Latch(latch, &self.registry)),
            None => self.block_on(latch),
        });
    }

    fn block_on(&self, latch: &Latch) {
        // Were the worker to free one for each call, its small allocations would come to lie in
        // this thread's arena, and share its lock.
        std::thread_local!(static SLEEPER: Arc<Sleeper> = Sleeper::new());
        let sleeper = SLEEPER.try_with(Arc::clone).unwrap_or_else(|_| Sleeper::new());
        while !latch.is_open() {
            self.registry.waiters.insert(latch, &sleeper, false);
            latch.expect_wake();
            if !latch.is_open() {
                sleeper.sleep(Lend::Nowhere, None);
            }
            self.registry.waiters.remove(latch);
        }
    }
}

impl Worker<'_> {
    /// Whether a caller will see to the wake-up for what this thread has just published.
    pub(super) fn defers_wake(&self) -> bool {
        // SAFETY: the caller waits for as long as `Watched` leaves the pointer in place.
        let watch = unsafe { self.watch.get().as_ref() };
        let defers = watch.is_some_and(|watch| watch.is_on.load(Ordering::Relaxed));
        self.has_deferred.set(self.has_deferred.get() || defers);
        defers
    }
}

/// A worker's run of one call, and the watch of the call around it.
struct Watched<'a>(&'a Worker<'a>, *const Watch);

impl<'a> Watched<'a> {
    #[inline]
    fn begin(worker: &'a Worker<'a>, watch: &'a Watch) -> Watched<'a> {
        watch.has_started.store(true, Ordering::Relaxed);
        worker.local.is_fresh.set(true);
        Watched(worker, worker.watch.replace(watch))
    }
}

impl Drop for Watched<'_> {
    /// A caller that gets its result takes no look, so the worker makes up for what it deferred.
    fn drop(&mut self) {
        let Watched(worker, outer) = *self;
        // SAFETY: the caller is still waiting.
        let watch = unsafe { &*worker.watch.replace(outer) };
        worker.expects_call.set(watch.is_on.load(Ordering::Relaxed));
        if worker.has_deferred.take() {
            worker.local.publish_if_any();
            worker.local.signal.arm();
            if !worker.local.deque.is_empty() {
                worker.pool.notify_pending();
            }
        }
    }
}
