//! The worker loop.

use std::cell::Cell;

use super::desk::Desk;
use super::search::EVERYONE;
use super::timeline::Activity;
use super::tuning::{
    ASK_DELAY, DENSE_CALL_GAP, DOZE, NEIGHBOURS, SEARCHERS_PER_SHARED_CPU, SPIN_AFTER_WAKE,
    SPIN_AFTER_WORK, SPIN_IF_SURPLUS,
};
use super::turns::{Found, Turns};
use super::{Registry, Seat, current};
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, MutexGuard, cpu};

/// Where a worker belongs.
#[derive(Clone, Copy, Default)]
pub(crate) enum Spot {
    #[default]
    Anywhere,
    Pinned(usize),
    /// The worker pins itself to this CPU for each sleep.
    Home(usize),
}

pub(crate) struct Worker<'a> {
    pub(super) registry: &'a Registry,
    pub(super) seat: &'a Seat,
    pub(super) desk: &'a Desk,
    pub(super) turns: Turns,
    pub(super) spot: Cell<Spot>,
    /// Moves the thread to its spot in a pool of the given size.
    settle: &'a dyn Fn(usize) -> Spot,
    /// The size that `spot` is for.
    size: Cell<usize>,
    /// Whether the worker has slept since it last worked.
    pub(super) was_woken: Cell<bool>,
    _tenancy: MutexGuard<'a, ()>,
}

impl<'a> Worker<'a> {
    /// For the thread that was hired with this index.
    pub(crate) fn new(
        registry: &'a Registry,
        index: usize,
        settle: &'a dyn Fn(usize) -> Spot,
    ) -> Worker<'a> {
        let vacated =
            registry.workers().find(|(_, desk)| desk.index == index).map(|(seat, _)| seat);
        let new_seat = |at| Seat::new(registry, at, Some(Box::new(Desk::new(index))));
        let seat = vacated.unwrap_or_else(|| registry.seats.push(new_seat));
        let desk = seat.desk.as_deref().expect("a worker's seat has a desk");
        let (turns, spot, size, was_woken) = Default::default();
        let worker = Worker {
            registry,
            seat,
            desk,
            turns,
            spot,
            settle,
            size,
            was_woken,
            _tenancy: desk.tenant.lock(),
        };
        worker.is_wanted();
        worker
    }

    /// Runs `f` as this worker, and reports its panic.
    pub(crate) fn run_hook(&self, f: impl FnOnce()) {
        current::as_worker(self.seat, || self.registry.guard(f));
    }

    /// Works until it is dismissed.
    pub(crate) fn run(&self) {
        if self.desk.is_deputy() {
            return current::as_worker(self.seat, || self.deputise());
        }
        self.registry.idle.arrive(&self.seat.bed);
        let _searching = self.seat.doing(Activity::Search);
        current::as_worker(self.seat, || {
            let mut budget = SPIN_AFTER_WAKE;
            while let Some(first) = self.search(budget) {
                // Publishers woke nobody while this worker searched.
                self.registry.wake_for_leftovers(self.registry.idle.stop_searching());
                if self.was_woken.take() && matches!(first, Found::Fork(_)) {
                    self.registry.fan_out();
                }
                let began_at = clock::now();
                let victim =
                    if let Found::Fork(taken) = &first { Some(taken.victim) } else { None };
                self.desk.begin_work(began_at);
                self.perform(first);
                while self.is_wanted()
                    && let Some(next) = self.take_turn()
                {
                    self.perform(next);
                    self.run_batch();
                }
                let now = clock::now();
                self.desk.end_work(now);
                if let Some(victim) = victim {
                    self.seat.weigh_loot(victim, now - began_at);
                }
                self.registry.idle.start_searching();
                budget = SPIN_AFTER_WORK;
            }
        });
    }

    /// Follows a change of the pool's size, and says whether this worker is within it.
    #[inline]
    pub(super) fn is_wanted(&self) -> bool {
        let size = self.registry.idle.size();
        if self.size.replace(size) != size {
            self.spot.set((self.settle)(size));
            self.desk.note_cpu();
            self.seat.bed.cpu.set(cpu::tag(match self.spot.get() {
                Spot::Anywhere => None,
                Spot::Pinned(cpu) | Spot::Home(cpu) => Some(cpu),
            }));
        }
        self.desk.index < size
    }

    #[inline]
    pub(super) fn perform(&self, found: Found<'_>) {
        let registry = self.registry;
        let _running = self.seat.doing(Activity::Run);
        self.desk.leads.set(u64::from(!matches!(found, Found::Fork(_))));
        match found {
            Found::Job(job) => registry.guard(|| job.run()),
            Found::Call(call) => self.seat.execute(call.into(), || false),
            Found::Fork(taken) => self.seat.execute(taken, || {
                let counts = registry.idle.counts();
                counts.is_crowded() || (!counts.has_idle_workers() && self.has_turn_due())
            }),
        }
    }

    /// Searches and sleeps until there is work, or it is dismissed. Counted as a searcher.
    fn search(&self, mut budget: Nanos) -> Option<Found<'a>> {
        self.seat.private.signal.arm();
        loop {
            let reach = if self.was_woken.get() { EVERYONE } else { NEIGHBOURS };
            let look = || self.look_within(reach).or_else(|| self.spin(budget));
            let found = self.is_wanted().then(look).flatten();
            if found.is_some() || !self.sleep() {
                return found;
            }
            self.was_woken.set(true);
            // The call that woke this worker has often ended by now, and left nobody to wait for.
            let counts = self.registry.idle.counts();
            budget = if counts.awake() + counts.callers() > 1 { SPIN_AFTER_WAKE } else { 0 };
        }
    }

    fn spin(&self, budget: Nanos) -> Option<Found<'a>> {
        let (idle, flood) = (&self.registry.idle, &self.registry.flood);
        let is_flooded = || budget > 0 && flood.is_on(clock::now());
        // Spinning on a submitter's CPU would stop the flood, and each sleep would cost the
        // submitter a wake-up. So this worker dozes, still counted as a searcher.
        while is_flooded() && flood.is_in_the_way() {
            (idle.counts().awake() > 1).then(|| self.desk.dozes.set(1))?;
            self.seat.bed.parker.park(Some(DOZE));
            self.desk.dozes.set(0);
            if let Some(found) = self.look() {
                return Some(found);
            }
        }
        // Past the wanted number, searchers slow the threads that work. They stay only for a
        // moment, in case an outside thread is about to hand the workers its next call.
        let (counts, size, cpus) = (idle.counts(), idle.size(), self.registry.settings.cpus);
        let wanted = if size > cpus { SEARCHERS_PER_SHARED_CPU * cpus } else { size.div_ceil(2) };
        let budget = match counts.searching() {
            searching if searching <= wanted + usize::from(is_flooded()) => budget,
            searching if searching <= size.min(cpus) && counts.callers() == 0 => {
                budget.min(SPIN_IF_SURPLUS)
            }
            _ => return None,
        };
        (sys::SPINS && budget > 0).then(|| self.keep_looking(budget))?
    }

    /// Spins for `budget`, and then on for as long as calls come so densely that the next would
    /// only wake it again.
    fn keep_looking(&self, mut budget: Nanos) -> Option<Found<'a>> {
        let (registry, idle) = (self.registry, &self.registry.idle);
        let visits = || registry.seats.iter().map(|seat| seat.visit.get()).sum::<u64>();
        let mut gap = 0;
        loop {
            let look = || {
                clock::spin_for(gap);
                if idle.counts().is_crowded() || !self.is_wanted() {
                    return Some(None);
                }
                self.look().map(Some).or_else(|| registry.take_loan_request().then_some(None))
            };
            let before = visits();
            if let Some(found) = self.seat.spin(budget, look) {
                return found;
            }
            let is_dense = (visits() - before) * DENSE_CALL_GAP >= budget;
            if !is_dense || idle.counts().searching() > 1 || registry.admission.is_closed() {
                return None;
            }
            // Each look takes cache lines from the caller.
            (budget, gap) = (SPIN_AFTER_WORK, ASK_DELAY);
        }
    }
}

impl Worker<'static> {
    /// Gives the calling thread this worker's seat for good, without running its loop.
    #[cfg_attr(not(feature = "adapter"), allow(dead_code))]
    pub(crate) fn stay_for_good(self) {
        current::become_worker(self.seat);
    }
}
