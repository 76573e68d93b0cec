//! Calls from threads that are not the pool's own.
//!
//! Waking a thread takes longer than a short call does. So while its caller polls for the result, the
//! caller *watches* the call: the worker that runs it wakes nobody, and if the call outlasts the
//! watch, the caller looks for work to wake a thread for.

use std::{panic, ptr};

use super::pool::{Pool, traced};
use super::spin::spin;
use super::wait::Goal;
use super::worker::Worker;
use crate::sched::fork::deque::Fork;
use crate::sched::fork::frame::Join;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sched::tuning::{SPIN_AFTER_WAKE, SPIN_FOR_RESULT};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::Nanos;

/// How long a call runs on one thread before another is woken for it: about what the waking costs.
const WATCH: Nanos = 5_000;

/// Both are Relaxed. The worker reads `is_on` behind a publisher's fence, which pairs with the one
/// in `notify_pending`.
pub(super) struct Watch {
    is_on: AtomicBool,
    has_started: AtomicBool,
}

impl Pool {
    /// Runs `f` on one of the pool's threads, where it is `Active`. It is told whether that is not the calling thread.
    #[inline]
    pub fn install<R: Send>(&self, f: impl FnOnce(bool) -> R + Send) -> R {
        self.with_worker(|worker| match worker {
            Some(worker) => worker.enter(|_| f(false)),
            None => self.call(|| f(true)),
        })
    }

    #[inline(never)]
    fn call<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        let is_watched = Worker::with(|worker| worker.is_none());
        let watch =
            Watch { is_on: AtomicBool::new(is_watched), has_started: AtomicBool::new(false) };
        let watch = &watch;
        let run = move || {
            Worker::with(|worker| {
                let worker = worker.expect("only workers take from the injector");
                let _watched = Watched::begin(worker, watch);
                f()
            })
        };
        let call = Join::new(traced(run), ptr::null(), &self.root);
        // SAFETY: the call becomes one fork, and stays in place until that has run.
        unsafe {
            let (fork, latch) = (Fork::of_join(call.head()), &(*call.head()).latch);
            if is_watched {
                self.push_and_watch(fork, latch, watch);
            } else {
                self.push(fork);
            }
            self.wait_outside(latch);
            call.take_outcome().unwrap_or_else(|payload| panic::resume_unwind(payload))
        }
    }

    fn push_and_watch(&self, call: Fork, latch: &Latch, watch: &Watch) {
        self.injector.push(call);
        let has_started = |_| watch.has_started.load(Ordering::Relaxed).then_some(());
        // A thread that is up has most likely just ended this caller's last call.
        if self.sleepers.asleep() == self.size() || spin(SPIN_AFTER_WAKE / 2, has_started).is_none()
        {
            self.sleepers.notify_after_injecting();
            spin(SPIN_FOR_RESULT, has_started);
        }
        if spin(WATCH, |_| latch.is_open().then_some(())).is_none() {
            watch.is_on.store(false, Ordering::Relaxed);
            self.notify_pending();
        }
    }

    /// Waits for forks that this pool runs. A worker of another pool works for that meanwhile.
    pub(super) fn wait_outside(&self, latch: &Latch) {
        if latch.is_open() {
            return;
        }
        Worker::with(|worker| match worker {
            Some(worker) => {
                _ = worker.enter(|_| worker.work_for(Goal::Latch(latch, &self.registry)))
            }
            None => self.block_on(latch),
        });
    }

    fn block_on(&self, latch: &Latch) {
        spin(SPIN_FOR_RESULT, |_| latch.is_open().then_some(()));
        while !latch.is_open() {
            let sleeper = Sleeper::new();
            self.registry.waiters.insert(latch, &sleeper, false);
            latch.expect_opening();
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
        worker.watch.set(outer);
        if worker.has_deferred.take() {
            worker.local.publish_if_any();
            worker.local.signal.arm();
            if !worker.local.deque.is_empty() {
                worker.pool.notify_pending();
            }
        }
    }
}
