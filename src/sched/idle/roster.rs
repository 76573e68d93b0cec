//! Which threads a pool has, and which of them are idle. It lies under the lock of the permits.

use std::sync::Arc;

use super::holder::{Holder, Role, Status};
use super::numbers::Numbers;
use super::permits::{Start, Woke};

#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub(crate) enum Phase {
    #[default]
    Open,
    /// The threads leave as soon as all are idle.
    Closing,
    Closed,
}

#[derive(Default)]
pub(crate) struct Roster {
    /// The most recent, whose cache is warmest, is last.
    pub(super) idle: Vec<Arc<Holder>>,
    /// The numbers of those that have a thread and are not dismissed.
    workers: Numbers,
    spares: Numbers,
    /// How many of them have yet to look for work.
    pub(crate) starting: usize,
    /// Whether the OS refused the last thread.
    pub(super) is_exhausted: bool,
    pub(crate) phase: Phase,
}

impl Roster {
    pub(crate) fn workers(&self) -> usize {
        self.workers.len()
    }

    pub(crate) fn spares(&self) -> usize {
        self.spares.len()
    }

    pub(super) fn threads(&self) -> usize {
        self.workers() + self.spares()
    }

    pub(crate) fn parked(&self) -> usize {
        self.idle.len()
    }

    pub(super) fn is_all_idle(&self) -> bool {
        self.idle.len() == self.threads()
    }

    pub(super) fn position(&self, holder: &Arc<Holder>) -> Option<usize> {
        self.idle.iter().rposition(|other| Arc::ptr_eq(other, holder))
    }

    /// The idle thread to wake. Workers whose own permit is free come first, so that spares expire.
    pub(super) fn best_idle(&self, busy_cpu: u64, taken: &Numbers) -> Option<usize> {
        // A worker that is pinned to the busy CPU would only take turns with its thread.
        let elsewhere = |it: &Holder| busy_cpu == 0 || it.cpu.get() != busy_cpu;
        let is_free = |it: &Holder| matches!(it.role, Role::Worker(n) if !taken.contains(n));
        let find = |suits: &dyn Fn(&Holder) -> bool| self.idle.iter().rposition(|it| suits(it));
        find(&|it| is_free(it) && elsewhere(it) && it.status() == Status::Idle)
            .or_else(|| find(&|it| is_free(it) && elsewhere(it)))
            .or_else(|| find(&is_free))
            .or_else(|| find(&|_| true))
    }

    /// The idle worker whose number comes next after this one, going round.
    pub(super) fn next_idle(&self, after: usize) -> Option<usize> {
        let distance = |at: usize| Some((self.idle[at].role.number()?.wrapping_sub(after + 1), at));
        (0..self.idle.len()).filter_map(distance).min().map(|(_, at)| at)
    }

    fn hire<E>(&mut self, role: Role, number: usize, start: Start<'_, E>) -> Result<(), E> {
        let started = start(role, number);
        self.is_exhausted = started.is_err();
        started?;
        match role {
            Role::Spare(spare) => self.spares.insert(spare),
            _ => self.workers.insert(number),
        }
        self.starting += 1;
        Ok(())
    }

    /// Starts workers until there are `wanted` with numbers below `size`.
    pub(crate) fn hire_workers<E>(
        &mut self,
        wanted: usize,
        size: usize,
        start: Start<'_, E>,
    ) -> Result<(), E> {
        let wanted = if self.phase == Phase::Closed { 0 } else { wanted.min(size) };
        ((0..size).filter(|&number| self.workers.contains(number)).count()..wanted).try_for_each(
            |_| {
                let number = self.workers.first_gap();
                self.hire(Role::Worker(number), number, start)
            },
        )
    }

    /// Starts a missing worker, or else a spare for the permit `number`.
    pub(super) fn hire_one(
        &mut self,
        size: usize,
        max_spares: usize,
        number: usize,
        start: Start<'_>,
    ) -> Woke {
        // One at a time: a new thread searches first, and then calls for the next.
        if self.starting > 0 {
            return Woke::Someone;
        }
        let next = match self.workers.first_gap() {
            worker if worker < size => Some((Role::Worker(worker), worker)),
            _ => {
                (self.spares() < max_spares).then(|| (Role::Spare(self.spares.first_gap()), number))
            }
        };
        if let Some((role, number)) = next
            && self.phase != Phase::Closed
            && self.hire(role, number, start).is_ok()
        {
            return Woke::Someone;
        }
        if self.threads() == 0 { Woke::NeverWill } else { Woke::Nobody }
    }

    pub(crate) fn dismiss(&mut self, role: Role) {
        match role {
            Role::Worker(number) => self.workers.remove(number),
            Role::Spare(number) => self.spares.remove(number),
            Role::Caller => {}
        }
        self.is_exhausted = false;
    }
}
