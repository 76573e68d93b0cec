//! The worker loop.

use std::time::Duration;

use super::jobs::Desk;
use super::search::Taken;
use super::tuning::{FAIRNESS_PERIOD, FIRST_NAP, LONGEST_NAP, SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use super::{Scheduler, Seat, current};
use crate::raw::idle::{Rest, Work};
use crate::raw::job::Job;
use crate::raw::shared::{End, Fork, Shared};
use crate::sys::clock::{self, Nanos};
use crate::sys::cpu;

enum Found<'a> {
    Fork(Taken<'a>),
    Call(Fork),
    Job(Job),
}

pub(crate) struct Worker<'a> {
    scheduler: &'a Scheduler,
    seat: &'a Seat,
    desk: &'a Desk,
    /// The CPU to be pinned to while asleep.
    home: Option<usize>,
    /// Counts the tasks run, to take turns between the sources of work.
    turn: u32,
}

impl<'a> Worker<'a> {
    /// Adds a seat for the worker with this index.
    pub(crate) fn new(scheduler: &'a Scheduler, index: usize) -> Worker<'a> {
        let desk = Some(Box::new(Desk::new(index)));
        let seat = scheduler.seats.push(|at| Seat::new(scheduler, at, desk));
        let desk = seat.desk.as_deref().expect("the seat was just given a desk");
        Worker { scheduler, seat, desk, home: None, turn: 0 }
    }

    /// Says which CPU the worker wakes on, and whether it must pin itself there for each sleep.
    pub(crate) fn set_cpu(&mut self, cpu: Option<usize>, pin_to_sleep: bool) {
        self.seat.bed.cpu.set(cpu.map_or(0, |cpu| cpu as u64 + 1));
        self.home = cpu.filter(|_| pin_to_sleep);
    }

    /// Runs `f` as this worker, and reports its panic.
    pub(crate) fn run_hook(&self, f: impl FnOnce()) {
        current::as_worker(self.seat, || self.scheduler.guard(f));
    }

    /// Works until the pool closes.
    pub(crate) fn run(&mut self) {
        if !self.scheduler.idle.arrive() {
            return;
        }
        current::as_worker(self.seat, || {
            let mut budget = SPIN_AFTER_WAKE;
            while let Some(first) = self.search(budget) {
                self.pass_on_search();
                self.perform(first);
                while let Some(next) = self.take_turn() {
                    self.perform(next);
                }
                self.desk.leads.set(0);
                self.scheduler.idle.start_searching();
                budget = SPIN_AFTER_WORK;
            }
        });
    }

    #[inline]
    fn perform(&self, found: Found<'_>) {
        let scheduler = self.scheduler;
        self.desk.leads.set(u64::from(!matches!(found, Found::Fork(_))));
        match found {
            Found::Job(job) => scheduler.guard(|| job.run()),
            Found::Call(call) => self.seat.execute(call.into(), || false),
            Found::Fork(taken) => self.seat.execute(taken, || {
                let counts = scheduler.idle.counts();
                counts.is_crowded()
                    || (scheduler.has_outside_work_for(self.desk) && !counts.has_idle_workers())
            }),
        }
    }

    /// The next task of a busy worker. Every source gets its turn, however full the others are.
    #[inline]
    fn take_turn(&mut self) -> Option<Found<'a>> {
        self.turn = self.turn.wrapping_add(1);
        let out_of_order = if self.turn.is_multiple_of(FAIRNESS_PERIOD) {
            self.take_neglected()
        } else if self.turn.is_multiple_of(2) {
            self.take_outside_work()
        } else {
            None
        };
        out_of_order.or_else(|| self.look())
    }

    #[cold]
    fn take_neglected(&self) -> Option<Found<'a>> {
        match self.turn / FAIRNESS_PERIOD % 3 {
            0 => self.desk.oldest_local().map(Found::Job),
            1 => self.scheduler.take_injected(self.desk).map(Found::Job),
            // A sleeping worker would be woken for the forks, or is kept from them on purpose.
            _ if self.scheduler.idle.counts().has_idle_workers() => None,
            _ => self.seat.steal_fork(Shared::steal).map(Found::Fork).or_else(|| {
                self.seat.press_others(clock::now());
                None
            }),
        }
    }

    #[inline]
    fn take_outside_work(&self) -> Option<Found<'a>> {
        let calls = &self.scheduler.calls;
        if !calls.is_empty()
            && let Some(call) = calls.take_if(End::Oldest, |_| true)
        {
            return Some(Found::Call(call));
        }
        self.scheduler.take_injected(self.desk).map(Found::Job)
    }

    /// Looks once everywhere, nearest first.
    #[inline]
    fn look(&self) -> Option<Found<'a>> {
        let (seat, may_fork) = (self.seat, || !self.scheduler.idle.counts().is_crowded());
        if !seat.shared.is_empty() && may_fork() {
            // SAFETY: this is the owner.
            let own = unsafe { seat.shared.pop() };
            if let Some(fork) = own.or_else(|| seat.shared.take_if(End::Newest, |_| true)) {
                return Some(Found::Fork(fork.into()));
            }
        }
        let job = self.desk.newest_local().map(Found::Job);
        job.or_else(|| self.take_outside_work())
            .or_else(|| seat.steal_jobs(self.desk).map(Found::Job))
            .or_else(|| {
                seat.steal_fork(|shared| may_fork().then(|| shared.steal())?).map(Found::Fork)
            })
    }

    /// Searches and sleeps until there is work, or the pool has closed. Counted as a searcher.
    fn search(&self, mut budget: Nanos) -> Option<Found<'a>> {
        self.seat.private.signal.arm();
        loop {
            let found = self.look().or_else(|| self.spin(budget));
            if found.is_some() || !self.sleep() {
                return found;
            }
            // The call that woke this worker has often ended by now, and left nobody to wait for.
            let counts = self.scheduler.idle.counts();
            budget = if counts.awake() + counts.callers() > 1 { SPIN_AFTER_WAKE } else { 0 };
        }
    }

    fn spin(&self, budget: Nanos) -> Option<Found<'a>> {
        let idle = &self.scheduler.idle;
        // More searchers than this would only slow the threads that work.
        if idle.counts().searching() > idle.size().min(self.scheduler.cpus).div_ceil(2) {
            return None;
        }
        let look = || if idle.counts().is_crowded() { Some(None) } else { self.look().map(Some) };
        self.seat.spin(budget, look)?
    }

    /// Publishers woke nobody while this worker searched, so it wakes a successor if there may
    /// be more to do.
    fn pass_on_search(&self) {
        let scheduler = self.scheduler;
        let counts = scheduler.idle.stop_searching();
        if counts.needs_wake(Work::Job) && scheduler.has_jobs() {
            scheduler.idle.wake(Work::Job);
        } else if counts.needs_wake(Work::Fork) && scheduler.may_have_forks() {
            scheduler.idle.wake(Work::Fork);
        }
    }

    /// Returns as a searcher again, or false if the pool has closed.
    fn sleep(&self) -> bool {
        let (scheduler, bed) = (self.scheduler, &self.seat.bed);
        self.desk.shrink();
        let counts = scheduler.idle.lie_down(bed);
        if counts.searching() == 0 {
            let has_forks = || {
                scheduler.sweep();
                scheduler.has_shared_forks()
            };
            if scheduler.has_jobs() || (counts.has_room() && has_forks()) {
                scheduler.idle.get_up(bed);
            } else if counts.awake() == 0 {
                scheduler.close_if_done();
            }
        }
        match self.home.filter(|_| bed.rest() != Rest::Woken) {
            Some(home) => cpu::pinned_during(home, || self.rest()),
            None => self.rest(),
        }
    }

    fn rest(&self) -> bool {
        let (scheduler, bed) = (self.scheduler, &self.seat.bed);
        let (mut nap, mut due) = (FIRST_NAP, None);
        loop {
            let timeout = match bed.rest() {
                Rest::Woken => return true,
                Rest::Dismissed => return false,
                Rest::Asleep => None,
                Rest::Standby => {
                    let now = clock::now();
                    if due.is_none_or(|due| now >= due) {
                        scheduler.lend_unused_places(now);
                        if due.is_some() && scheduler.idle.counts().has_room() {
                            scheduler.idle.get_up(bed);
                            continue;
                        }
                        due = Some(now + nap);
                        nap = LONGEST_NAP.min(2 * nap);
                    }
                    due.map(|due| Duration::from_nanos(due - now))
                }
            };
            self.seat.parks.bump(1);
            bed.parker.park(timeout);
        }
    }
}
