//! rayon's rule for a thread that is idle or waits: it runs its own newest task, or else a
//! broadcast, or else another thread's oldest task, or else work from outside.

use super::spin::{HAND_OVER, spin};
use super::worker::Worker;
use crate::sched::fork::batch::Kind;
use crate::sched::fork::deque::{End, settle};
use crate::sched::fork::latch::Latch;
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sched::job::Job;
use crate::sched::steal::{self, Taken, Thief};
use crate::sched::tuning::{RESCUE_DELAY, SPIN_FOR_RESULT};
use crate::sched::wait::{Rule, Waited};
use crate::sched::{Local, Registry, Remote, current};
use crate::sys::clock::Nanos;
use crate::unwind;

/// How long a thread polls before it sleeps, for each thread of its pool, up to `WIDEST` of them.
/// The wider the pool, the longer work takes to reach all of it, and to wake it again.
const SPIN_PER_THREAD: Nanos = 4_000;
const WIDEST: usize = 256;

pub(super) struct AnyTask;

impl Rule for AnyTask {
    #[cold]
    #[inline(never)]
    fn wait(local: &Local, latch: &Latch) -> Waited {
        let goal = Goal::Latch(latch, local.registry());
        Worker::current(|worker| worker.work_for(goal))
    }
}

/// What ends a wait.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// The opening of a latch whose forks this registry runs.
    Latch(&'a Latch, &'a Registry),
    PoolEnd,
}

enum Task<'a> {
    Fork(Taken<'a>),
    Job(Job),
}

impl<'a> Worker<'a> {
    /// Runs one pending task, and says whether there was one. Unless it `steals`, that is one of
    /// the thread's own or a broadcast.
    pub fn run_one(&self, steals: bool) -> bool {
        self.enter(|| {
            if self.run_private_task() {
                return true;
            }
            self.local.publish_if_any();
            let task = self.take_own().or_else(|| steals.then(|| self.take_any_other())?);
            task.map(|task| self.execute(task, &|| true)).is_some()
        })
    }

    /// Runs the thread's newest task in place, if that lies in the top frame.
    fn run_private_task(&self) -> bool {
        let Some((frame, end)) = self.top_frame().and_then(|top| Some((top, top.newest()?))) else {
            return false;
        };
        // SAFETY: the owner's newest task ends there. Its scope runs for as long as the frame is
        // alive.
        unsafe {
            unwind::catch(|| (Kind::ending_at(end).run)(frame, end)).unwrap_or_else(|payload| {
                (*frame.scope_latch).record_panic(payload);
                true
            })
        }
    }

    #[inline]
    fn is_reached(&self, goal: Goal<'_>) -> bool {
        match goal {
            Goal::Latch(latch, _) => latch.is_open(),
            Goal::PoolEnd => self.pool.has_ended(),
        }
    }

    pub(super) fn work_for(&self, goal: Goal<'_>) -> Waited {
        if !self.is_in_own_pool() {
            return self.come_back(|| self.work_for(goal));
        }
        loop {
            // The deque then has all of the thread's tasks, in order of age.
            self.local.publish_if_any();
            if self.is_reached(goal) {
                return Waited::Open;
            }
            match (self.next_task(goal), goal) {
                (Some(Task::Fork(taken)), Goal::Latch(latch, _))
                    if taken.fork.is_join_of(latch) =>
                {
                    return Waited::Reclaimed;
                }
                (Some(task), _) => self.execute(task, &|| self.is_reached(goal)),
                (None, _) => {}
            }
        }
    }

    /// Between the tasks of a batch, `stops` may have the rest published instead.
    #[inline]
    fn execute(&self, task: Task<'_>, stops: &dyn Fn() -> bool) {
        match task {
            Task::Fork(taken) => {
                // Publishing nothing would arm the signal, and so publish the next fork.
                // SAFETY: this is the owner.
                let pause = || stops() && unsafe { self.local.private.has_work() };
                self.local.execute(taken, pause);
            }
            Task::Job(job) => current::enter(Some(self.local), &self.pool.root, || job.run()),
        }
    }

    #[inline]
    fn take_own(&self) -> Option<Task<'a>> {
        let own = match self.pool.is_breadth_first {
            false => self.local.take_own(|_| true),
            true => self.local.deque.take_if(End::Oldest, |_| true),
        };
        let broadcast = || self.pool.take_broadcast(self.index()).map(Task::Job);
        own.map(|fork| Task::Fork(fork.into())).or_else(broadcast)
    }

    fn steal_public(&self) -> Option<Task<'a>> {
        steal::from_any(self.local, self.index(), |_| true).map(Task::Fork)
    }

    /// Misses no fork that another thread made before this call and still has.
    fn steal_any(&self) -> Option<Task<'a>> {
        let hides = |remote: &&Remote| remote.may_hide_forks() && !remote.private.top().is_null();
        let hiders = || self.pool.registry.remotes().filter(hides);
        let is_all_public = hiders().next().is_none();
        let stolen = self.steal_public();
        if is_all_public || stolen.is_some() {
            return stolen;
        }
        hiders().for_each(|remote| remote.signal.ask());
        spin(RESCUE_DELAY, HAND_OVER, |_| self.steal_public()).or_else(|| {
            self.pool.registry.rescue_all();
            self.steal_public()
        })
    }

    fn take_injected(&self) -> Option<Task<'a>> {
        settle(|| self.pool.injector.steal()).map(Task::Job)
    }

    /// A fork comes before work from outside, which may block until the fork has run.
    #[inline(never)]
    fn take_any_other(&self) -> Option<Task<'a>> {
        self.steal_any().or_else(|| self.take_injected())
    }

    #[inline]
    fn take_queued(&self) -> Option<Task<'a>> {
        self.take_own()
            .or_else(|| (!self.pool.injector.is_empty()).then(|| self.take_any_other())?)
    }

    /// Polls and sleeps until there is work or the goal is reached. Out of line, as nested waits
    /// would pile its stack frame up.
    #[inline(never)]
    fn next_task(&self, goal: Goal<'_>) -> Option<Task<'a>> {
        if let Some(task) = self.take_queued() {
            return Some(task);
        }
        self.local.signal.arm();
        let sleepers = &self.pool.sleepers;
        let least = SPIN_PER_THREAD * self.pool.size().min(WIDEST) as Nanos;
        let (mut is_searching, mut budget) =
            (sleepers.try_start_searching(), least.max(SPIN_FOR_RESULT));
        let found = loop {
            if let Some(found) = self.poll(goal, budget) {
                break found;
            }
            let found = self.sleep(goal, is_searching).or_else(|| self.steal_public());
            (is_searching, budget) = (true, least);
            if found.is_some() {
                break found;
            }
        };
        if is_searching && sleepers.stop_searching() {
            self.pool.notify_pending();
        }
        if is_searching && matches!(found, Some(Task::Fork(_))) {
            sleepers.wake_successors();
        }
        found
    }

    /// `None` if the budget is spent.
    fn poll(&self, goal: Goal<'_>, budget: Nanos) -> Option<Option<Task<'a>>> {
        let mut thief = Thief::default();
        let greed = if self.expects_call.take() { HAND_OVER } else { 0 };
        spin(budget, greed, |now| {
            if self.is_reached(goal) {
                return Some(None);
            }
            let steal = || {
                let favourite = match goal {
                    Goal::Latch(latch, registry) if self.local.is_in(registry) => latch.thief(),
                    _ => None,
                };
                let next = thief.next_victim(self.local, now, favourite)?;
                // A yield takes far longer than a probe, so it looks at every deque in between.
                let mut victims = self.pool.registry.remotes_from(next.id);
                let victim = victims.find(|victim| !victim.deque.is_empty()).unwrap_or(next);
                thief
                    .probe(self.local, victim, now, |victim| victim.deque.try_steal())
                    .map(Task::Fork)
            };
            self.take_queued().or_else(steal).map(Some)
        })
    }

    /// Sleeps once, unless a last look finds work. Either way the thread is then a searcher.
    fn sleep(&self, goal: Goal<'_>, is_searching: bool) -> Option<Task<'a>> {
        let (sleepers, sleeper) = (&self.pool.sleepers, Sleeper::new());
        if let Goal::Latch(latch, registry) = goal {
            registry.waiters.insert(latch, &sleeper, false);
            latch.expect_wake();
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
