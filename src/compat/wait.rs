//! rayon's rule for a thread that is idle or waits: it runs its own newest task, or else a broadcast,
//! or else another thread's oldest task, or else work from outside.

use super::spin::spin;
use super::worker::Worker;
use crate::sched::fork::deque::{End, settle};
use crate::sched::fork::latch::Latch;
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sched::steal::{self, Taken, Thief};
use crate::sched::tuning::{RESCUE_DELAY, SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use crate::sched::wait::{Rule, Waited};
use crate::sched::{Local, Registry, Remote};
use crate::sys::clock::Nanos;

pub(super) struct AnyTask;

impl Rule for AnyTask {
    #[cold]
    #[inline(never)]
    fn wait(local: &Local, latch: &Latch) -> Waited {
        let goal = Goal::Latch(latch, local.registry());
        Worker::with(|worker| worker.expect("only a worker forks under this rule").work_for(goal))
    }
}

/// What ends a wait.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// The opening of a latch whose forks this registry runs.
    Latch(&'a Latch, &'a Registry),
    PoolEnd,
}

impl<'a> Worker<'a> {
    pub(super) fn work_until_end(&self) {
        self.work_for(Goal::PoolEnd);
    }

    /// Runs one pending task, and says whether there was one. Unless it `steals`, that is one of
    /// the thread's own or a broadcast.
    pub fn run_one(&self, steals: bool) -> bool {
        self.enter(|_| {
            self.local.publish_if_any();
            let other = || self.steal_any().or_else(|| self.take_injected());
            let taken = self.take_own().or_else(|| steals.then(other)?);
            taken.map(|taken| self.execute(taken, &|| true)).is_some()
        })
    }

    #[inline]
    fn is_reached(&self, goal: Goal<'_>) -> bool {
        match goal {
            Goal::Latch(latch, _) => latch.is_open(),
            Goal::PoolEnd => self.pool.has_ended(),
        }
    }

    pub(super) fn work_for(&self, goal: Goal<'_>) -> Waited {
        loop {
            // The deque then has all of the thread's tasks, in order of age.
            self.local.publish_if_any();
            if self.is_reached(goal) {
                return Waited::Open;
            }
            let Some(taken) = self.take_own().or_else(|| self.search(goal)) else { continue };
            if matches!(goal, Goal::Latch(latch, _) if taken.fork.is_join_of(latch)) {
                return Waited::Reclaimed;
            }
            self.execute(taken, &|| self.is_reached(goal));
        }
    }

    /// Between the tasks of a batch, `stops` may have the rest published instead.
    #[inline(never)]
    fn execute(&self, taken: Taken<'_>, stops: &dyn Fn() -> bool) {
        let is_detached = self.pool.is_detached(&taken.fork);
        self.local.execute(taken, stops);
        if is_detached {
            self.pool.end_if_done();
        }
    }

    #[inline]
    fn take_own(&self) -> Option<Taken<'a>> {
        let own = match self.pool.is_breadth_first {
            false => self.local.take_own(|_| true),
            true => self.local.deque.take_if(End::Oldest, |_| true),
        };
        own.or_else(|| self.pool.take_broadcast(self.index())).map(Taken::from)
    }

    fn steal_public(&self) -> Option<Taken<'a>> {
        steal::from_any(self.local, self.index(), |_| true)
    }

    /// Misses no fork that another thread made before this call and still has.
    fn steal_any(&self) -> Option<Taken<'a>> {
        let hides = |remote: &&Remote| remote.may_hide_forks() && !remote.private.top().is_null();
        let hiders = || self.pool.registry.remotes().filter(hides);
        let is_all_public = hiders().next().is_none();
        let stolen = self.steal_public();
        if is_all_public || stolen.is_some() {
            return stolen;
        }
        hiders().for_each(|remote| remote.signal.ask());
        spin(RESCUE_DELAY, |_| self.steal_public()).or_else(|| {
            self.pool.registry.rescue_all();
            self.steal_public()
        })
    }

    fn take_injected(&self) -> Option<Taken<'a>> {
        settle(|| self.pool.injector.steal()).map(Taken::from)
    }

    /// If there is work from outside: that, unless a fork comes first. It may block until the fork
    /// has run.
    #[inline]
    fn take_outside_work(&self) -> Option<Taken<'a>> {
        (!self.pool.injector.is_empty())
            .then(|| self.steal_any().or_else(|| self.take_injected()))?
    }

    /// Polls and sleeps until there is work or the goal is reached.
    #[inline(never)]
    fn search(&self, goal: Goal<'_>) -> Option<Taken<'a>> {
        self.local.signal.arm();
        if let Some(taken) = self.take_outside_work() {
            return Some(taken);
        }
        let sleepers = &self.pool.sleepers;
        let (mut is_searching, mut budget) = (sleepers.try_start_searching(), SPIN_AFTER_WORK);
        let found = loop {
            if let Some(found) = self.poll(goal, budget) {
                break found;
            }
            let found = self.sleep(goal, is_searching).or_else(|| self.steal_public());
            (is_searching, budget) = (true, SPIN_AFTER_WAKE);
            if found.is_some() {
                break found;
            }
        };
        if is_searching && sleepers.stop_searching() {
            self.pool.notify_pending();
        }
        found
    }

    /// `None` if the budget is spent.
    fn poll(&self, goal: Goal<'_>, budget: Nanos) -> Option<Option<Taken<'a>>> {
        let mut thief = Thief::default();
        spin(budget, |now| {
            if self.is_reached(goal) {
                return Some(None);
            }
            let steal = || {
                let favourite = match goal {
                    Goal::Latch(latch, registry) if self.local.is_in(registry) => latch.thief(),
                    _ => None,
                };
                let victim = thief.next_victim(self.local, now, favourite)?;
                thief.probe(self.local, victim, now, |victim| victim.deque.try_steal())
            };
            self.take_own().or_else(|| self.take_outside_work()).or_else(steal).map(Some)
        })
    }

    /// Sleeps once, unless a last look finds work. Either way the thread is then a searcher.
    fn sleep(&self, goal: Goal<'_>, is_searching: bool) -> Option<Taken<'a>> {
        let (sleepers, sleeper) = (&self.pool.sleepers, Sleeper::new());
        if let Goal::Latch(latch, registry) = goal {
            registry.waiters.insert(latch, &sleeper, false);
            latch.expect_opening();
        }
        sleepers.lie_down(&sleeper, is_searching);
        let look = || {
            self.pool.registry.rescue_all();
            self.take_own().or_else(|| self.steal_public()).or_else(|| self.take_injected())
        };
        let found = (!self.is_reached(goal)).then(look);
        if let Some(None) = found {
            sleeper.sleep(Lend::Nowhere, None);
        }
        sleepers.get_up(&sleeper);
        if let Goal::Latch(latch, registry) = goal {
            latch.cancel_wake();
            registry.waiters.remove(latch);
        }
        found.flatten()
    }
}
