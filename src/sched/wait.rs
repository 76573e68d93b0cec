//! The waiting rule: a thread that waits for a latch runs only forks that the latch waits for.

use std::ptr;
use std::sync::Arc;

use super::fork::context::Context;
use super::fork::deque::{End, Fork};
use super::fork::latch::Latch;
use super::idle::counts::Work;
use super::idle::permits::Permits;
use super::idle::suspend::{Lend, Sleeper};
use super::steal::{self, Taken, Thief};
use super::tuning::{SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use super::{Local, Registry, Remote, call, current, pause};
use crate::sys::clock::{self, Nanos};
use crate::trace::timeline::Activity;

#[derive(PartialEq)]
pub(crate) enum Waited {
    Open,
    /// The latch's own join was still queued. The caller now holds it, and runs its closure.
    Reclaimed,
}

/// What a thread may do while it waits for its forks.
pub(crate) trait Rule {
    /// Returns once `latch` is open, or its join is reclaimed. Never unwinds.
    fn wait(local: &Local, latch: &Latch) -> Waited;
}

/// A fork, and the `Local` of the pool in which to run it.
pub(super) type Found<'a> = (&'a Local, Taken<'a>);

/// A thread's wait for one latch.
pub(crate) struct Waiter<'a> {
    /// The pool that runs the latch's forks.
    registry: &'a Registry,
    latch: &'a Latch,
    pub(super) deadline: Option<Nanos>,
    /// Whether the last thing that the thread did was to sleep.
    was_woken: bool,
    /// Whether the last thing that the thread did was to run a stolen fork.
    has_stolen: bool,
}

impl Rule for Waiter<'_> {
    #[cold]
    #[inline(never)]
    fn wait(local: &Local, latch: &Latch) -> Waited {
        if local.is_shallow.get() {
            return call::stand_in(local.registry(), |worker| Waiter::wait(worker, latch));
        }
        let mut waiter = Waiter::new(local.registry(), latch);
        loop {
            // This answers a rescue, and lets others have what lies below, out of this wait's
            // reach.
            local.publish_if_any();
            if latch.is_open() {
                return Waited::Open;
            }
            if local.signal.peek().is_preempted() {
                pause::answer(local);
            }
            let own = waiter.take_own(local);
            match own.or_else(|| waiter.search(Some(local), &|| latch.is_open(), &Sleeper::new)) {
                Some((_, taken)) if taken.fork.is_join_of(latch) => return Waited::Reclaimed,
                Some(found) => waiter.execute(found, || false),
                None => {}
            }
        }
    }
}

impl<'a> Waiter<'a> {
    pub(super) fn new(registry: &'a Registry, latch: &'a Latch) -> Waiter<'a> {
        Waiter { registry, latch, deadline: None, was_woken: false, has_stolen: false }
    }

    /// For a latch whose own fork is for the pool's workers alone.
    pub(super) fn help_until_deadline(&mut self) {
        let (latch, deadline) = (self.latch, self.deadline);
        while !latch.is_open() && deadline.is_none_or(|deadline| clock::now() < deadline) {
            if let Some(found) = self.search(None, &|| latch.is_open(), &Sleeper::new) {
                self.execute(found, || false);
            }
        }
    }

    /// For a thread that is free to leave, and so does that where another would sleep.
    pub(super) fn help_while_awake(&mut self, local: &'a Local, is_over: &dyn Fn() -> bool) {
        local.publish_if_any();
        let must_leave = || local.signal.peek().is_preempted() || must_give_way(local);
        while !is_over() && !must_leave() {
            let polled = || self.poll(local, is_over).unwrap_or_else(|| self.steal(local));
            let Some(found) = self.take_own(local).or_else(polled) else { return };
            self.execute(found, || false);
        }
    }

    pub(super) fn execute(&mut self, (local, taken): Found<'_>, pause: impl Fn() -> bool) {
        (self.has_stolen, self.was_woken) = (taken.victim.is_some(), false);
        local.publish_if_any();
        local.execute(taken, pause);
    }

    pub(super) fn may_run(&self, local: &Local, fork: &Fork) -> bool {
        // SAFETY: the fork is held, or is under the lock of its deque.
        let context = unsafe { Context::for_task(fork.latch()) };
        !(local.is_caller && (context.workers_only || local.is_shallow.get()))
            && context.latches().any(|latch| ptr::eq(latch, self.latch))
    }

    fn take_own(&self, local: &'a Local) -> Option<Found<'a>> {
        Some((local, local.take_own(|fork| self.may_run(local, fork))?.into()))
    }

    /// Looks at every other thread of the pool.
    pub(super) fn steal(&self, local: &'a Local) -> Option<Found<'a>> {
        let (wanted, calls) =
            (|fork: &Fork| self.may_run(local, fork), &local.registry().awaited.calls);
        let stolen = steal::from_any(local, self.latch.thief().unwrap_or(local.id), wanted);
        Some((local, stolen.or_else(|| calls.take_if(End::Oldest, wanted).map(Taken::from))?))
    }

    /// Looks in every pool that the thread is in, as what it waits for may come back to any.
    fn find_anywhere(&self) -> Option<Found<'a>> {
        current::locals().find_map(|local| self.take_own(local).or_else(|| self.steal(local)))
    }

    /// Polls for a fork in the pool of `local`, and then sleeps once, unless the wait `is_over`.
    pub(super) fn search(
        &mut self,
        local: Option<&'a Local>,
        is_over: &dyn Fn() -> bool,
        sleeper: &dyn Fn() -> Arc<Sleeper>,
    ) -> Option<Found<'a>> {
        // If this one slept at once, its waking would put the next to sleep, and so on.
        let is_clear = |_| (is_over() || !local.is_some_and(must_give_way)).then_some(());
        let gives_way = std::mem::take(&mut self.has_stolen)
            && is_clear(0).or_else(|| self.registry.spin(SPIN_AFTER_WORK, is_clear)).is_none();
        if let Some(local) = local.filter(|_| !gives_way) {
            let _searching = local.track.doing(Activity::Search);
            let found = self.was_woken.then(|| self.find_anywhere()).flatten();
            if let Some(found) = found.map(Some).or_else(|| self.poll(local, is_over)) {
                return found;
            }
        }
        self.was_woken = true;
        self.sleep(&sleeper(), is_over, gives_way)
    }

    /// `None` if the budget is spent.
    fn poll(&self, local: &'a Local, is_over: &dyn Fn() -> bool) -> Option<Option<Found<'a>>> {
        let (mut thief, fingerprint) = (Thief::default(), self.latch.fingerprint());
        let take = |victim: &Remote| victim.deque.try_take_if(|fork| self.may_run(local, fork));
        let is_related = |victim: &Remote| victim.lineage.get() & fingerprint == fingerprint;
        let mut own_forks = local.deque.len();
        local.signal.arm();
        // Waiters that sleep wake each other one by one, and their chains grow with the pool.
        let threads = self.registry.size().min(self.registry.settings.cpus) as u64;
        self.registry.spin(SPIN_AFTER_WORK.max(threads * SPIN_AFTER_WAKE), |now| {
            if is_over() {
                return Some(None);
            }
            let victim = thief.next_victim(local, now, self.latch.thief())?;
            // A thief puts the rest of a batch back, and other threads spawn into a scope's frame.
            if std::mem::replace(&mut own_forks, local.deque.len()) != own_forks
                && let Some(own) = self.take_own(local)
            {
                return Some(Some(own));
            }
            let taken = is_related(victim).then(|| thief.probe(local, victim, now, take))??;
            Some(Some((local, taken)))
        })
    }

    /// Sleeps until the latch opens or gets new work, unless a last look finds some. A thread that
    /// `gives_way` takes no such look.
    fn sleep(
        &self,
        sleeper: &Arc<Sleeper>,
        is_over: &dyn Fn() -> bool,
        gives_way: bool,
    ) -> Option<Found<'a>> {
        // Under `Pool::run` a caller could not help.
        // SAFETY: the latch's context is that of a call which is waiting here.
        let workers_only = unsafe { Context::under(self.latch.context) }.workers_only;
        let helps_in =
            |local: &Local| !(workers_only && local.is_caller && local.is_in(self.registry));
        let pools =
            || current::locals().filter(|local| helps_in(local)).map(|local| local.registry());
        let others =
            || pools().all(|registry| !ptr::eq(registry, self.registry)).then_some(self.registry);
        others().inspect(|registry| registry.waiters.insert(self.latch, sleeper, false));
        for registry in pools() {
            registry.waiters.insert(self.latch, sleeper, true);
        }
        Permits::fence();
        self.latch.expect_wake();
        current::locals().for_each(|local| {
            local.publish_if_any();
            local.signal.arm();
        });
        let found = (!gives_way && !is_over()).then(|| {
            for registry in pools() {
                // A rescue interrupts every thread, and one that polls will come for hidden forks.
                if registry.has_poller() { sleeper.nudge() } else { registry.rescue_all() }
            }
            self.find_anywhere()
        });
        let found = found.flatten();
        if found.is_none() && !is_over() {
            if gives_way {
                sleeper.nudge();
            }
            sleeper.sleep(Lend::In(self.registry), self.deadline);
        }
        self.latch.cancel_wake();
        pools().chain(others()).for_each(|registry| drop(registry.waiters.remove(self.latch)));
        found
    }
}

/// Whether the fork that this thread has just finished may have woken a thread that needs its
/// place.
fn must_give_way(local: &Local) -> bool {
    let (registry, counts) = (local.registry(), local.registry().permits.counts());
    (!local.is_caller && counts.has_ready())
        || (!counts.allows(Work::Fork) && registry.tasks_under_way(local.call.get()) > counts.size)
}
