//! Lets other work run in the middle of a task.
//!
//! The task may hold a lock, so the other work must not run on top of it. It goes to another thread,
//! with the task's permit. If it does not end within `PATIENCE`, the task goes on beside it.

use super::fork::deque::Fork;
use super::idle::counts::Work;
use super::idle::suspend::{Lend, Sleeper};
use super::job::Job;
use super::steal::{self, Taken};
use super::tuning::{OVERTAKES, PATIENCE};
use super::{Local, Priority, Registry, current};
use crate::sys::clock;

/// Asks every worker whose work is less urgent than `priority` to pause at its next fork.
#[cold]
pub(super) fn request(registry: &Registry, priority: Priority) {
    for remote in registry.remotes() {
        if !remote.is_caller && remote.priority.get() < priority as u64 {
            remote.signal.set_preempted(true);
        }
    }
}

/// Answers a `request`.
#[cold]
pub(super) fn for_urgent_jobs(local: &Local) {
    local.signal.set_preempted(false);
    let (registry, own) = (local.registry(), current::context().priority);
    let higher = || Priority::RISING.into_iter().rev().filter(move |&priority| priority > own);
    for _ in 0..OVERTAKES {
        let is_needed = higher().any(|priority| registry.jobs.has_queued(priority))
            && !registry.permits.counts().has_room(Work::Job)
            && registry.permits.may_block();
        let take = || higher().find_map(|priority| registry.jobs.take(priority));
        let Some(job) = is_needed.then(take).flatten() else { return };
        hand_over(registry, move || job.run());
    }
    // What is still queued must not wait for a further job's request.
    local.signal.set_preempted(true);
}

/// Has one pending task run: one of this thread's own, or if it `steals`, any. False if there is
/// none.
pub(crate) fn for_one_task(local: &Local, steals: bool) -> bool {
    let registry = local.registry();
    local.publish_if_any();
    let take_other = || {
        let job = registry.jobs.take_any().or_else(|| {
            let mut victims = registry.remotes().filter(|remote| remote.has_jobs());
            victims.find_map(|victim| victim.jobs.steal())
        });
        job.or_else(|| {
            registry.rescue_all();
            steal::from_any(local, 0, |_| true).map(|taken| job_for(taken.fork))
        })
    };
    let own = || take_newest_task(local).map(job_for).or_else(|| local.queues.spawned.pop());
    let task = registry.permits.may_block().then(|| own().or_else(|| steals.then(take_other)?));
    task.flatten().map(|task| hand_over(registry, move || task.run())).is_some()
}

/// The rest of a batch stays with this thread, for its next turn.
fn take_newest_task(local: &Local) -> Option<Fork> {
    let mut fork = local.take_own(|_| true)?;
    while let Fork::Batch(batch) = fork {
        let (newer, rest) = batch.halve(false);
        fork = Fork::Batch(newer);
        let Some(rest) = rest else { break };
        local.put_back(Fork::Batch(rest));
    }
    Some(fork)
}

fn job_for(fork: Fork) -> Job {
    Job::new(move || {
        let worker = current::local().expect("a handed task runs on a worker");
        worker.execute(Taken::from(fork), || true);
    })
}

fn hand_over(registry: &Registry, task: impl FnOnce() + Send + 'static) {
    let sleeper = Sleeper::new();
    let paused = sleeper.clone();
    registry.awaited.handed.push(Job::new(move || {
        current::registry().expect("a job runs in its pool").guard(task);
        paused.wake();
    }));
    registry.notify(Work::Awaited, registry.permits.counts_after_injecting());
    sleeper.sleep(Lend::Nowhere, Some(clock::now() + PATIENCE));
}
