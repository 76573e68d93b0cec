//! What a worker's seat has beyond a caller's: its deques of jobs, and its counters.

use std::cell::Cell;

use super::ledger::Ledger;
use super::tuning::SHRINK_ABOVE_JOBS;
use super::{Registry, Seat, current};
use crate::sched::fork::deque::settle;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sched::job::Job;
use crate::sys::atomic::{AtomicBool, Ordering, fence};
use crate::sys::deque::{self, Stealer};
use crate::sys::{self, CachePadded, Hint, Mutex};

/// One deque of jobs. The seat's owner alone uses `owner`.
pub(super) struct Tray {
    pub(super) owner: deque::Worker<Job>,
    pub(super) stealer: Stealer<Job>,
}

impl Tray {
    fn new(owner: deque::Worker<Job>) -> Tray {
        Tray { stealer: owner.stealer(), owner }
    }

    pub(super) fn steal(&self) -> Option<Job> {
        (!self.stealer.is_empty()).then(|| settle(|| self.stealer.steal()))?
    }

    /// For the owner. A batch reserves room for all that it asks, but ends early if another thread
    /// takes a job meanwhile. So the batches double, which keeps that room in step with the loot.
    /// Returns about how many buffers the growing and later shrinking retire.
    pub(super) fn take_half_of(&self, victim: &Tray) -> u64 {
        /// Jobs that a new deque has room for.
        const FIRST_BATCH: usize = 64;
        let (mut wanted, mut batch) = (victim.stealer.len() / 2, FIRST_BATCH);
        while wanted > 0 {
            let (had, limit) = (self.owner.len(), batch.min(wanted));
            settle(|| victim.stealer.steal_batch_with_limit(&self.owner, limit));
            if self.owner.len() < had + limit {
                break;
            }
            (wanted, batch) = (wanted - limit, 2 * batch);
        }
        2 * u64::from((batch / FIRST_BATCH).ilog2())
    }
}

pub(crate) struct Desk {
    pub(crate) index: usize,
    /// Held by the thread that is this worker, so that its successor waits for it.
    pub(super) tenant: Mutex<()>,
    /// Jobs that this worker spawned, newest first.
    pub(super) local: Tray,
    /// A batch from the injector, oldest first. Kept apart, so that local jobs cannot bury it.
    pub(super) inbox: Tray,
    /// The most jobs that `local` has held since it last shrank.
    peak: Cell<usize>,
    is_stuck: AtomicBool,
    pub(super) ledger: CachePadded<Ledger>,
    /// Non-zero while the worker runs a job or a call, and not just another thread's forks.
    pub(super) leads: Hint,
    /// Non-zero while the worker keeps out of a flooding submitter's way.
    pub(super) dozes: Hint,
    /// Twice the nanoseconds worked. While it works, plus one and minus twice the time it began.
    busy: Hint,
    /// The most that a reader has been told of it.
    reported: Hint,
    /// The `cpu::tag` of where the worker was last seen.
    cpu: Hint,
}

/// See `current::stuck`.
pub(crate) struct Stuck<'a>(&'a AtomicBool);

impl Drop for Stuck<'_> {
    fn drop(&mut self) {
        // Relaxed: a stale `true` lets one task past the queue's bound, at a moment when this
        // worker could not have drained it.
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Desk {
    pub(super) fn new(index: usize) -> Desk {
        Desk {
            index,
            tenant: Mutex::default(),
            local: Tray::new(deque::Worker::new_lifo()),
            inbox: Tray::new(deque::Worker::new_fifo()),
            peak: Cell::new(0),
            is_stuck: AtomicBool::new(false),
            ledger: CachePadded::default(),
            leads: Hint::default(),
            dozes: Hint::default(),
            busy: Hint::default(),
            reported: Hint::default(),
            cpu: Hint::default(),
        }
    }

    pub(super) fn stuck(&self) -> Stuck<'_> {
        // Relaxed: the fence follows.
        self.is_stuck.store(true, Ordering::Relaxed);
        // SeqCst: pairs with itself. Of two workers that get stuck, one sees the other.
        fence(Ordering::SeqCst);
        Stuck(&self.is_stuck)
    }

    pub(crate) fn is_deputy(&self) -> bool {
        self.index >= MAX_THREADS
    }

    pub(super) fn is_stuck(&self) -> bool {
        // Relaxed: see `stuck`.
        self.is_stuck.load(Ordering::Relaxed)
    }

    pub(super) fn note_cpu(&self) {
        self.cpu.set(sys::cpu::tag(sys::cpu::current()));
    }

    pub(crate) fn cpu(&self) -> Option<usize> {
        (self.cpu.get() as usize).checked_sub(1)
    }

    pub(super) fn begin_work(&self, now: u64) {
        self.note_cpu();
        self.busy.set(self.busy.get().wrapping_sub(2 * now) | 1);
    }

    pub(super) fn end_work(&self, now: u64) {
        self.leads.set(0);
        self.busy.set(2 * self.busy_time(now));
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.get() % 2 == 1
    }

    /// Nanoseconds spent in tasks, up to `now`.
    pub(crate) fn busy_time(&self, now: u64) -> u64 {
        let busy = self.busy.get();
        (busy.wrapping_add(busy % 2 * 2 * now) as i64 / 2).max(0) as u64
    }

    /// Like `busy_time`, but never less than before. A reader's clock can be ahead of the one that
    /// ends the work, and Prometheus takes a counter that falls for a restart.
    pub(crate) fn reported_busy_time(&self, now: u64) -> u64 {
        self.reported.raise(self.busy_time(now))
    }

    pub(super) fn note_peak(&self) {
        self.peak.set(self.peak.get().max(self.local.owner.len()));
    }

    /// Returns the memory of a burst, if that is over. What cannot be freed yet is added to
    /// `retired`.
    pub(super) fn shrink(&self, retired: &Hint) {
        /// More than growing and shrinking one deque retires.
        const BUFFERS: u64 = 64;
        if self.peak.get() > SHRINK_ABOVE_JOBS && self.local.owner.is_empty() {
            // A deque halves its buffer only when its owner pops and something remains.
            for _ in 0..=self.peak.take().ilog2() {
                (0..2).for_each(|_| self.local.owner.push(Job::new(|| ())));
                while self.local.owner.pop().is_some() {}
            }
            sys::free_retired_buffers(BUFFERS);
            retired.add(BUFFERS);
        }
    }
}

impl Registry {
    /// Every worker that the pool has had.
    pub(crate) fn workers(&self) -> impl Iterator<Item = (&Seat, &Desk)> {
        self.seats.iter().filter_map(|seat| Some((seat, seat.desk.as_deref()?)))
    }

    /// The calling thread's seat, if it is one of this pool's workers.
    #[inline]
    pub(crate) fn home<'call>(&self) -> Option<&'call Seat> {
        current::home().filter(|home| home.is_in(self))
    }

    /// Whether no worker will take a job before one of them stops waiting for other work.
    pub(crate) fn is_jammed(&self) -> bool {
        let size = self.idle.size();
        let staff = self.idle.workers().min(size);
        // Workers beyond the size take no jobs, but while they are up they keep others asleep.
        self.stuck_below(size) >= staff
            || self.stuck_below(MAX_THREADS) >= staff.max(self.idle.counts().awake())
    }

    fn stuck_below(&self, index: usize) -> usize {
        self.workers().filter(|(_, desk)| desk.index < index && desk.is_stuck()).count()
    }
}
