//! Lets other work run in the middle of a task.
//!
//! The task may hold a lock, so the other work must not run on top of it. It goes to another thread,
//! with the task's permit. If it does not end within `PATIENCE`, the task goes on beside it.

use std::sync::Arc;

use super::fork::context::Context;
use super::fork::deque::{End, Fork};
use super::idle::counts::Work;
use super::idle::permits::Permits;
use super::idle::suspend::{Lend, Sleeper};
use super::job::Job;
use super::steal;
use super::tuning::{OVERTAKES, PATIENCE};
use super::turns::Found;
use super::{Local, Priority, Registry, current};
use crate::sys::{Mutex, clock};

/// Follows the queueing of a job, a `run` or a job's fork, and a fence. The pool's urgency then stays
/// up until a pausing thread finds no such work, so a flood of it costs one round of requests.
#[inline]
pub(super) fn request(registry: &Registry, priority: Priority) {
    let urgency = &registry.jobs.urgency;
    if registry.jobs.may_outrank(priority) && urgency.get() < priority as u64 {
        urgency.raise(priority as u64);
        request_if_full(registry);
    }
}

/// Asks every worker whose work is below the pool's urgency to pause at its next fork. While a permit
/// is free, that is left to the thread that takes it.
#[inline]
pub(super) fn request_if_full(registry: &Registry) {
    let urgency = registry.jobs.urgency.get();
    if urgency > 0 && !registry.permits.counts().has_room(Work::Job) {
        let workers = registry.remotes().filter(|remote| !remote.is_caller);
        for remote in workers.filter(|remote| remote.priority.get() < urgency) {
            remote.signal.set_preempted(true);
        }
    }
}

/// Answers a request.
#[cold]
pub(super) fn for_urgent_jobs(local: &Local) {
    local.signal.set_preempted(false);
    let (registry, own) = (local.registry(), current::context().priority);
    let (jobs, permits) = (&registry.jobs, &registry.permits);
    let higher = || Priority::RISING.into_iter().rev().filter(move |&priority| priority > own);
    for _ in 0..OVERTAKES {
        let Some(urgency) = higher().find(|&priority| priority as u64 <= jobs.urgency.get()) else {
            return;
        };
        // In an overdrawn pool this thread's permit would only pay the debt, and the task not start.
        let counts = permits.counts();
        let would_help = counts.held() <= counts.size && !counts.has_room(Work::Job);
        if !would_help || !permits.may_block() || permits.is_exhausted() {
            return;
        }
        // Before the look, so that work which it misses makes a new request.
        jobs.urgency.set(if jobs.may_outrank(own) { own as u64 } else { 0 });
        Permits::fence();
        // The permit that came with a handed task may have gone to a thread that was ready.
        let job = registry.awaited.handed.take(true, None);
        let job = job.or_else(|| higher().find_map(|priority| jobs.take(priority)));
        let fork = || take_urgent_fork(registry, own).map(|fork| Found::Fork(fork.into()));
        let Some(task) = job.map(Found::Job).or_else(fork) else { return };
        // There may be more, for other threads.
        jobs.urgency.raise(urgency as u64);
        hand_over(local, task);
    }
    // What is still queued must not wait for a further request.
    local.signal.set_preempted(true);
}

/// A `run`, or a fork of a job, that is more urgent than `own`. A caller's forks are left alone, as
/// their call would have one thread more than the pool's size.
fn take_urgent_fork(registry: &Registry, own: Priority) -> Option<Fork> {
    let is_urgent = |fork: &Fork| {
        // SAFETY: the fork is under the lock of its deque.
        let context = unsafe { Context::for_task(fork.latch()) };
        context.priority > own && context.job_of == registry.id()
    };
    registry.awaited.calls.take_if(End::Oldest, is_urgent).or_else(|| {
        let mut victims = registry.remotes().filter(|remote| remote.priority.get() > own as u64);
        victims.find_map(|victim| {
            if victim.deque.is_empty() && !victim.private.top().is_null() {
                registry.try_rescue(victim);
            }
            // So that its next fork makes a request.
            victim.signal.ask();
            victim.deque.take_if(End::Oldest, is_urgent)
        })
    })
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
        job.map(Found::Job).or_else(|| {
            registry.rescue_all();
            steal::from_any(local, 0, |_| true).map(Found::Fork)
        })
    };
    let own = || {
        let fork = take_newest_task(local).map(|fork| Found::Fork(fork.into()));
        fork.or_else(|| local.queues.spawned.pop().map(Found::Job))
    };
    let task = registry.permits.may_block().then(|| own().or_else(|| steals.then(take_other)?));
    task.flatten().map(|task| hand_over(local, task)).is_some()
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

/// Sleeps while another thread runs the task in this one's place, for at most `PATIENCE`.
fn hand_over(local: &Local, task: Found<'_>) {
    let (registry, sleeper) = (local.registry(), Sleeper::new());
    let (job, fork) = match task {
        Found::Job(job) => (Some(job), None),
        Found::Fork(taken) => (None, Some(Arc::new(Mutex::new(Some(taken.fork))))),
    };
    let (paused, handed_fork) = (Arc::clone(&sleeper), fork.clone());
    registry.awaited.handed.push(Job::new(move || {
        let worker = current::local().expect("a handed task runs on a worker");
        match handed_fork.and_then(|fork| fork.lock().take()) {
            Some(fork) => worker.execute(fork.into(), || true),
            None => worker.registry().guard(|| Job::run_if_any(job)),
        }
        paused.wake();
    }));
    registry.notify(Work::Awaited, registry.permits.counts_after_injecting());
    sleeper.sleep(Lend::In(registry), Some(clock::now() + PATIENCE));
    // If no thread came, the fork's waiter must be able to find it.
    if let Some(fork) = fork.and_then(|fork| fork.lock().take()) {
        local.put_back(fork);
    }
}
