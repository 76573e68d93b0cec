//! Who is awake, who searches and who sleeps.
//!
//! A publisher makes work visible, fences, and reads the counts. A worker that lies down changes
//! the counts, fences, and looks for work. So one of them sees the other. A publisher wakes
//! nobody while a worker searches, as the last searcher either wakes a successor or takes that
//! last look.
//!
//! Callers count against the pool's size. While they keep sleepers from forks, one sleeper is
//! the *standby*, which wakes on a timer to see whether the callers still work.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::sched::idle::bed::{Bed, Rest};
use crate::sched::idle::counts::{AWAKE, CALLER, Counts, SEARCHING, STANDBY, WAITER, Work};
use crate::sys::atomic::{AtomicU64, AtomicUsize, Ordering, fence};
use crate::sys::{self, CachePadded, Hint, Mutex};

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
    /// The indices of the workers that have a thread and are not dismissed.
    hired: BTreeSet<usize>,
    /// How many of those have yet to `arrive`.
    starting: usize,
    /// How many never will.
    excused: usize,
    phase: Phase,
}

impl Sleepers {
    /// Has `start` make a thread for the lowest free index, if that is below `size`.
    fn hire<E>(
        &mut self,
        size: usize,
        start: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<bool, E> {
        // Without a gap, the search can start at the end.
        let no_gap = self.hired.last().is_none_or(|&last| last + 1 == self.hired.len());
        let from = if no_gap { self.hired.len() } else { 0 };
        let free = (from..size).find(|index| !self.hired.contains(index));
        let Some(index) = free.filter(|_| self.phase != Phase::Closed) else { return Ok(false) };
        start(index)?;
        self.hired.insert(index);
        self.starting += 1;
        Ok(true)
    }

    fn dismiss(&mut self, bed: &Bed) {
        self.hired.remove(&bed.worker);
        bed.set(Rest::Dismissed);
    }

    fn position(&self, bed: &Arc<Bed>) -> Option<usize> {
        self.beds.iter().rposition(|other| Arc::ptr_eq(other, bed))
    }
}

pub(crate) struct Idle {
    state: CachePadded<AtomicU64>,
    size: AtomicUsize,
    sleepers: Mutex<Sleepers>,
    pub(crate) wakes: Hint,
}

impl Idle {
    /// For a pool of `size` threads, at least one, which has no workers yet.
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

    /// Changes the size, and wakes every sleeper to see it. Workers beyond it are dismissed when
    /// they next lie down.
    pub(crate) fn resize(&self, size: usize) {
        let mut sleepers = self.sleepers.lock();
        // Relaxed: see `size`.
        self.size.store(size, Ordering::Relaxed);
        while let Some(last) = sleepers.beds.len().checked_sub(1) {
            self.rouse(&mut sleepers, last).parker.unpark();
        }
    }

    /// Starts workers until `wanted` are within the size. Each must then `arrive`.
    pub(crate) fn hire<E>(
        &self,
        wanted: usize,
        start: impl Fn(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut sleepers = self.sleepers.lock();
        for _ in sleepers.hired.range(..self.size()).count()..wanted {
            sleepers.hire(self.size(), &start)?;
        }
        Ok(())
    }

    /// The workers that are up, or could be woken.
    pub(crate) fn available(&self) -> usize {
        let sleepers = self.sleepers.lock();
        // After the pool has shrunk, the workers that are still up may be all that it allows.
        let kept_asleep = if self.counts().awake() < self.size() { 0 } else { sleepers.beds.len() };
        sleepers.hired.len() - kept_asleep
    }

    pub(crate) fn workers(&self) -> usize {
        self.sleepers.lock().hired.len()
    }

    pub(crate) fn sleepers(&self) -> usize {
        self.sleepers.lock().beds.len()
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

    /// Like `counts_after_publishing`, after a push to an injector, which moves its tail with
    /// `SeqCst`.
    #[inline]
    pub(crate) fn counts_after_injecting(&self) -> Counts {
        // SeqCst: with the push, it pairs with the fence that follows a `resize`.
        let bits = sys::load_after_seq_cst(&self.state);
        Counts { bits, size: self.size.load(Ordering::SeqCst) }
    }

    #[inline]
    fn change(&self, add: u64, sub: u64) -> Counts {
        let delta = add.wrapping_sub(sub);
        // Release: pairs with the fence in `change_then_look`. A sleeper sees the seat and signal
        // of a caller that entered before it, and a later caller sees the sleeper in the result.
        let before = self.state.fetch_add(delta, Ordering::Release);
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

    /// Counts a new worker as searching.
    pub(crate) fn arrive(&self, bed: &Bed) {
        let mut sleepers = self.sleepers.lock();
        bed.set(Rest::Woken);
        sleepers.starting -= 1;
        self.change_then_look(AWAKE + SEARCHING, 0);
    }

    pub(crate) fn start_searching(&self) -> Counts {
        self.change(SEARCHING, 0)
    }

    /// For a searcher that found work. It must then pass on the duty, as a publisher would.
    pub(crate) fn stop_searching(&self) -> Counts {
        self.change_then_look(0, SEARCHING)
    }

    /// Counts a searcher as asleep, or dismisses it. If it was the last, it must look for work
    /// once more.
    pub(crate) fn lie_down(&self, bed: &Arc<Bed>) -> Counts {
        let mut sleepers = self.sleepers.lock();
        let counts = self.change_then_look(0, AWAKE + SEARCHING);
        if bed.worker >= counts.size {
            sleepers.dismiss(bed);
            return counts;
        }
        sleepers.beds.push(Arc::clone(bed));
        if !counts.has_room() && counts.needs_wake(Work::Fork) {
            self.appoint(bed);
        } else {
            bed.set(Rest::Asleep);
        }
        counts
    }

    /// Dismisses the worker in `bed`, which is the caller, if it sleeps and more than `keep`
    /// remain.
    pub(crate) fn expire(&self, bed: &Arc<Bed>, keep: usize) {
        let mut sleepers = self.sleepers.lock();
        if bed.rest() == Rest::Asleep
            && sleepers.hired.len() > keep
            && let Some(at) = sleepers.position(bed)
        {
            sleepers.beds.remove(at);
            sleepers.dismiss(bed);
        }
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

    /// Makes the worker in `bed`, which is the caller, a searcher again. False if it is not among
    /// the sleepers.
    pub(crate) fn get_up(&self, bed: &Arc<Bed>) -> bool {
        let mut sleepers = self.sleepers.lock();
        sleepers.position(bed).map(|at| self.rouse(&mut sleepers, at)).is_some()
    }

    /// Wakes one particular worker. False if it is not among the sleepers.
    pub(crate) fn wake_worker(&self, worker: usize) -> bool {
        let mut sleepers = self.sleepers.lock();
        let at = sleepers.beds.iter().position(|bed| bed.worker == worker);
        let bed = at.map(|at| self.rouse(&mut sleepers, at));
        drop(sleepers);
        bed.map(|bed| bed.parker.unpark()).is_some()
    }

    /// Takes the longest sleeper off the list, so that nothing wakes it until `return_bed`.
    pub(crate) fn lend_bed(&self) -> Option<Arc<Bed>> {
        let mut sleepers = self.sleepers.lock();
        let at = sleepers.beds.iter().position(|bed| bed.rest() == Rest::Asleep)?;
        Some(sleepers.beds.remove(at))
    }

    /// Like `lie_down`, this must be followed by a look for work.
    pub(crate) fn return_bed(&self, bed: &Arc<Bed>) -> Counts {
        self.sleepers.lock().beds.insert(0, Arc::clone(bed));
        self.counts_after_publishing()
    }

    /// Notes that a hired worker will never `arrive`.
    #[cfg_attr(not(feature = "adapter"), allow(dead_code))]
    pub(crate) fn excuse(&self) {
        let mut sleepers = self.sleepers.lock();
        sleepers.starting -= 1;
        sleepers.excused += 1;
    }

    /// Wakes a searcher, starts one or appoints a standby, if `work` still needs it. False if the
    /// pool has no worker and cannot get one. `busy_cpu` is a `cpu::tag`.
    #[cold]
    pub(crate) fn wake<E>(
        &self,
        work: Work,
        busy_cpu: u64,
        start: impl FnOnce(usize) -> Result<(), E>,
    ) -> bool {
        let mut sleepers = self.sleepers.lock();
        let counts = self.counts();
        if !counts.needs_wake(work) {
            return true;
        }
        if sleepers.beds.is_empty() {
            // One at a time: a new worker searches first, and then calls for the next.
            if sleepers.starting == 0 {
                // The workers that exist will do the work, or else the caller.
                let _ = sleepers.hire(counts.size, start);
            }
            return !sleepers.hired.is_empty();
        }
        let bed = if work == Work::Job || counts.has_room() {
            // A worker that is pinned to the busy CPU would only take turns with its thread.
            let elsewhere = |bed: &Arc<Bed>| busy_cpu == 0 || bed.cpu.get() != busy_cpu;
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
        true
    }

    /// Moves from one phase to the next, or from `Closed` to `Open`. False if it is in another.
    pub(crate) fn change_phase(&self, from: Phase, to: Phase) -> bool {
        let mut sleepers = self.sleepers.lock();
        let matches = sleepers.phase == from;
        if matches {
            sleepers.phase = to;
        }
        matches
    }

    /// Dismisses the workers, if the pool is closing, all are asleep and no job is left. A job
    /// that is published later finds no worker when it calls `wake`. True if this call did it.
    pub(crate) fn close_if_done(&self, has_jobs: impl FnOnce() -> bool) -> bool {
        let mut sleepers = self.sleepers.lock();
        let all_asleep = sleepers.beds.len() + sleepers.excused == sleepers.hired.len();
        if sleepers.phase != Phase::Closing || !all_asleep || has_jobs() {
            return false;
        }
        sleepers.phase = Phase::Closed;
        for bed in std::mem::take(&mut sleepers.beds) {
            if bed.rest() == Rest::Standby {
                self.change(0, STANDBY);
            }
            sleepers.dismiss(&bed);
            bed.parker.unpark();
        }
        true
    }
}
