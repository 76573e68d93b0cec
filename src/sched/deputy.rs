//! A deputy: a thread that runs what a sleeping worker, its *principal*, may not.
//!
//! It works in its principal's place, so the pool's counts leave it out, and it never searches or
//! sleeps for want of work. Its index is its principal's plus a multiple of `MAX_THREADS`. Users
//! see only the remainder, so what they keep for each worker has an entry for it.

use std::collections::BTreeMap;

use super::search::steal_fork;
use super::{Registry, Worker};
use crate::sched::fork::deque::Deque;
use crate::sched::idle::counts::{MAX_THREADS, Work};
use crate::sys::{Mutex, clock};

/// The index under which users know the worker or deputy with this one.
#[inline]
pub(crate) fn public_index(index: usize) -> usize {
    index % MAX_THREADS
}

/// What a deputy is for. It takes nothing else, which might block it.
#[derive(Clone, Copy, PartialEq)]
enum Charge {
    /// One queued `Pool::run`.
    Call,
    /// Pending forks, for as long as the thread with this index sleeps.
    Forks(usize),
}

type Charges = BTreeMap<usize, Charge>;

/// The deputies that have a thread, by index. The sleepers' lock comes before this one.
#[derive(Default)]
pub(super) struct Deputies(Mutex<Charges>);

impl Deputies {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}

impl Registry {
    /// For a thread that has long slept beside pending forks. It gets one deputy at a time.
    pub(super) fn relieve_waiter(&self, index: usize) {
        let (mut charges, charge) = (self.deputies.0.lock(), Charge::Forks(index));
        if !charges.values().any(|&other| other == charge) {
            self.hire_deputy(&mut charges, index, charge);
        }
    }

    /// Pools whose workers all wait for each other's calls can go on only with another thread, as
    /// a waiting worker may not run someone else's call.
    #[cold]
    pub(super) fn relieve_stuck_workers(&self) {
        let available = self.idle.available();
        if available == 0 {
            // The last start of a thread has failed.
            self.wake(Work::Job);
            return;
        }
        let desks = self.workers().map(|(_, desk)| desk);
        let stuck: Vec<_> = desks.filter(|it| !it.is_deputy() && it.is_stuck()).collect();
        let mut charges = self.deputies.0.lock();
        let is_on_call = |(&index, &charge)| charge == Charge::Call && !self.is_stuck(index);
        // A queued call also shows, under this lock, that the pool has not closed.
        if stuck.len() >= available && !self.calls.is_empty() && !charges.iter().any(is_on_call) {
            let helpers = |of| charges.keys().filter(|&&index| public_index(index) == of).count();
            let principal = stuck.iter().map(|desk| desk.index).min_by_key(|&index| helpers(index));
            self.hire_deputy(&mut charges, principal.expect("a stuck worker"), Charge::Call);
        }
    }

    /// If the thread cannot start, the caller tries again later.
    fn hire_deputy(&self, charges: &mut Charges, principal: usize, charge: Charge) {
        let mut index = public_index(principal) + MAX_THREADS;
        while charges.contains_key(&index) {
            index += MAX_THREADS;
        }
        if self.start_worker(index).is_ok() {
            charges.insert(index, charge);
        }
    }

    fn is_stuck(&self, index: usize) -> bool {
        self.workers().any(|(_, desk)| desk.index == index && desk.is_stuck())
    }
}

impl Worker<'_> {
    /// A deputy's whole work.
    pub(super) fn deputise(&self) {
        let (registry, index) = (self.registry, self.desk.index);
        let charge = registry.deputies.0.lock()[&index];
        self.desk.begin_work(clock::now());
        match charge {
            Charge::Call => self.take_call().into_iter().for_each(|call| self.perform(call)),
            Charge::Forks(principal) => self.run_forks_until(|| !registry.is_stuck(principal)),
        }
        self.desk.end_work(clock::now());
        self.seat.private.signal.arm();
        registry.deputies.0.lock().remove(&index);
        if charge == Charge::Call && !registry.calls.is_empty() {
            registry.relieve_stuck_workers();
        }
        // It may leave jobs behind, or have been all that kept a closing pool open.
        registry.wake_for_leftovers(registry.idle.counts_after_publishing());
        registry.close_if_done();
    }

    fn run_forks_until(&self, is_over: impl Fn() -> bool) {
        let seats = || self.seat.others().chain([self.seat]);
        while !is_over()
            && let Some(taken) = steal_fork(seats(), Deque::steal)
        {
            self.seat.execute(taken, &is_over);
        }
    }
}
