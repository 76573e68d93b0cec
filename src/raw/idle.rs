//! Who is awake, who searches and who sleeps.
//!
//! A publisher makes work visible, fences, and reads the counts. A worker that lies down changes
//! the counts, fences, and looks for work. So one of them sees the other. A publisher wakes
//! nobody while a worker searches, as the last searcher either wakes a successor or takes that
//! last look.
//!
//! Callers count against the pool's size. While they keep sleepers from forks, one sleeper is
//! the *standby*, which wakes on a timer to see whether the callers still work.

use std::sync::Arc;

use crate::sys::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering, fence};
use crate::sys::{CachePadded, Hint, Mutex, Parker, cpu};

const SEARCHING: u64 = 1;
const AWAKE: u64 = 1 << 13;
const STANDBY: u64 = 1 << 26;
const WAITER: u64 = 1 << 27;
/// Topmost, as a lent caller can be uncounted just before it is counted.
const CALLER: u64 = 1 << 45;

/// One consistent reading of the pool's threads.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    bits: u64,
    size: usize,
}

impl Counts {
    fn field(self, unit: u64, next: u64) -> usize {
        (self.bits % next / unit) as usize
    }

    pub(crate) fn searching(self) -> usize {
        self.field(SEARCHING, AWAKE)
    }

    /// Workers that search or work.
    pub(crate) fn awake(self) -> usize {
        self.field(AWAKE, STANDBY)
    }

    /// Threads asleep in a join or scope.
    pub(crate) fn waiters(self) -> usize {
        self.field(WAITER, CALLER)
    }

    pub(crate) fn callers(self) -> usize {
        (self.bits as i64 >> CALLER.ilog2()).max(0) as usize
    }

    pub(crate) fn has_standby(self) -> bool {
        self.bits & STANDBY != 0
    }

    /// Whether some worker searches or sleeps, and so would see to a new job.
    pub(crate) fn has_idle_workers(self) -> bool {
        self.searching() > 0 || self.awake() < self.size
    }

    /// Whether one more worker may run forks.
    pub(crate) fn has_room(self) -> bool {
        self.awake() + self.callers() < self.size
    }

    /// Whether more threads are up than the pool's size allows for forks.
    pub(crate) fn is_crowded(self) -> bool {
        self.awake() + self.callers() > self.size
    }

    /// Whether new work of this kind would go unnoticed without a wake-up.
    #[inline]
    pub(crate) fn needs_wake(self, work: Work) -> bool {
        self.searching() == 0
            && self.awake() < self.size
            && (work == Work::Job || self.has_room() || !self.has_standby())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// Part of a join or scope, for which callers count as threads.
    Fork,
    /// Work that only workers run.
    Job,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Rest {
    Asleep,
    Standby,
    /// Counted as awake and searching.
    Woken,
    Dismissed,
}

/// Where one worker sleeps.
pub(crate) struct Bed {
    pub(crate) parker: Parker,
    /// One more than the CPU that the worker wakes on, or zero.
    pub(crate) cpu: Hint,
    /// A `Rest`, written under the lock of the sleepers.
    rest: AtomicU8,
}

impl Bed {
    pub(crate) fn new() -> Bed {
        let rest = AtomicU8::new(Rest::Woken as u8);
        Bed { parker: Parker::default(), cpu: Hint::default(), rest }
    }

    pub(crate) fn rest(&self) -> Rest {
        // Acquire: pairs with the Release in `set`, so a woken worker sees why it was woken.
        let rest = self.rest.load(Ordering::Acquire);
        [Rest::Asleep, Rest::Standby, Rest::Woken, Rest::Dismissed][usize::from(rest)]
    }

    fn set(&self, rest: Rest) {
        // Release: pairs with the Acquire in `rest`.
        self.rest.store(rest as u8, Ordering::Release);
    }
}

#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub(crate) enum Phase {
    #[default]
    Open,
    /// The workers leave as soon as all are idle.
    Closing,
    Closed,
}

#[derive(Default)]
struct Sleepers {
    /// The most recent sleeper, whose cache is warmest, is last.
    beds: Vec<Arc<Bed>>,
    phase: Phase,
}

pub(crate) struct Idle {
    state: CachePadded<AtomicU64>,
    size: AtomicUsize,
    sleepers: Mutex<Sleepers>,
    pub(crate) wakes: Hint,
}

impl Idle {
    /// For a pool of `size` threads, at least one, whose workers have yet to `arrive`.
    pub(crate) fn new(size: usize) -> Idle {
        Idle {
            state: CachePadded::new(AtomicU64::new(0)),
            size: AtomicUsize::new(size),
            sleepers: Mutex::default(),
            wakes: Hint::default(),
        }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        // Relaxed: whoever changes it then wakes a worker, through the lock.
        self.size.load(Ordering::Relaxed)
    }

    pub(crate) fn set_size(&self, size: usize) {
        // Relaxed: see `size`.
        self.size.store(size, Ordering::Relaxed);
    }

    /// A reading that may be stale.
    #[inline]
    pub(crate) fn counts(&self) -> Counts {
        // Relaxed: who needs more uses `counts_after_publishing`.
        Counts { bits: self.state.load(Ordering::Relaxed), size: self.size() }
    }

    #[inline]
    pub(crate) fn counts_after_publishing(&self) -> Counts {
        // SeqCst: pairs with the fence in `change_then_look`.
        fence(Ordering::SeqCst);
        self.counts()
    }

    #[inline]
    fn change(&self, add: u64, sub: u64) -> Counts {
        let delta = add.wrapping_sub(sub);
        // AcqRel: pairs with itself. A sleeper sees the seat and signal of a caller that entered
        // before it, and a later caller sees the sleeper.
        let before = self.state.fetch_add(delta, Ordering::AcqRel);
        Counts { bits: before.wrapping_add(delta), size: self.size() }
    }

    /// A change after which the thread will see all work whose publisher missed the change.
    fn change_then_look(&self, add: u64, sub: u64) -> Counts {
        let counts = self.change(add, sub);
        // SeqCst: pairs with the fence in `counts_after_publishing`.
        fence(Ordering::SeqCst);
        counts
    }

    #[inline]
    pub(crate) fn add_caller(&self) -> Counts {
        self.change(CALLER, 0)
    }

    #[inline]
    pub(crate) fn remove_caller(&self) -> Counts {
        self.change(0, CALLER)
    }

    pub(crate) fn add_waiter(&self) {
        self.change_then_look(WAITER, 0);
    }

    pub(crate) fn remove_waiter(&self) {
        self.change(0, WAITER);
    }

    /// Counts a new worker as searching, unless the pool is closed.
    pub(crate) fn arrive(&self) -> bool {
        let sleepers = self.sleepers.lock();
        let open = sleepers.phase != Phase::Closed;
        if open {
            self.change_then_look(AWAKE + SEARCHING, 0);
        }
        open
    }

    pub(crate) fn start_searching(&self) -> Counts {
        self.change(SEARCHING, 0)
    }

    /// For a searcher that found work. It must then pass on the duty, as a publisher would.
    pub(crate) fn stop_searching(&self) -> Counts {
        self.change_then_look(0, SEARCHING)
    }

    /// Counts a searcher as asleep. If it was the last, it must look for work once more.
    pub(crate) fn lie_down(&self, bed: &Arc<Bed>) -> Counts {
        let mut sleepers = self.sleepers.lock();
        sleepers.beds.push(Arc::clone(bed));
        let counts = self.change_then_look(0, AWAKE + SEARCHING);
        if !counts.has_room() && counts.needs_wake(Work::Fork) {
            self.appoint(bed);
        } else {
            bed.set(Rest::Asleep);
        }
        counts
    }

    fn appoint(&self, bed: &Bed) {
        self.change(STANDBY, 0);
        bed.set(Rest::Standby);
    }

    fn rouse(&self, sleepers: &mut Sleepers, at: usize) -> Arc<Bed> {
        let bed = sleepers.beds.remove(at);
        let standby = if bed.rest() == Rest::Standby { STANDBY } else { 0 };
        self.change(AWAKE + SEARCHING, standby);
        bed.set(Rest::Woken);
        bed
    }

    /// Makes the worker in `bed`, which is the caller, a searcher again if it still sleeps.
    pub(crate) fn get_up(&self, bed: &Arc<Bed>) {
        let mut sleepers = self.sleepers.lock();
        if let Some(at) = sleepers.beds.iter().rposition(|other| Arc::ptr_eq(other, bed)) {
            self.rouse(&mut sleepers, at);
        }
    }

    /// Wakes a searcher, or appoints a standby, if `work` still needs it.
    #[cold]
    pub(crate) fn wake(&self, work: Work) -> Phase {
        let here = cpu::current().map(|cpu| cpu as u64 + 1);
        let mut sleepers = self.sleepers.lock();
        let (counts, phase) = (self.counts(), sleepers.phase);
        if !counts.needs_wake(work) || sleepers.beds.is_empty() {
            return phase;
        }
        let bed = if work == Work::Job || counts.has_room() {
            // A worker that is pinned to this CPU would only take turns with the publisher.
            let elsewhere = |bed: &Arc<Bed>| Some(bed.cpu.get()) != here;
            let beds = &sleepers.beds;
            let best = beds.iter().rposition(|bed| elsewhere(bed) && bed.rest() == Rest::Asleep);
            let at = best.or_else(|| beds.iter().rposition(elsewhere)).unwrap_or(beds.len() - 1);
            self.rouse(&mut sleepers, at)
        } else {
            self.appoint(&sleepers.beds[0]);
            Arc::clone(&sleepers.beds[0])
        };
        self.wakes.bump(1);
        drop(sleepers);
        bed.parker.unpark();
        phase
    }

    /// Lets the workers leave once they are all idle.
    pub(crate) fn begin_closing(&self) {
        let mut sleepers = self.sleepers.lock();
        if sleepers.phase == Phase::Open {
            sleepers.phase = Phase::Closing;
        }
    }

    /// Dismisses the workers, if the pool is closing, none is awake and no job is left. A job
    /// that is published later finds the pool closed when it calls `wake`.
    pub(crate) fn close_if_done(&self, has_jobs: impl FnOnce() -> bool) {
        let mut sleepers = self.sleepers.lock();
        if sleepers.phase != Phase::Closing || self.counts().awake() > 0 || has_jobs() {
            return;
        }
        sleepers.phase = Phase::Closed;
        for bed in sleepers.beds.drain(..) {
            if bed.rest() == Rest::Standby {
                self.change(0, STANDBY);
            }
            bed.set(Rest::Dismissed);
            bed.parker.unpark();
        }
    }
}
