//! Lets other work run in the middle of a task.
//!
//! The task may hold a lock, so the other work must not run on top of it. It goes to another
//! thread, with the task's permit. The pause lasts until that work ends or sleeps, and at most
//! `PATIENCE`.

use std::sync::Arc;

use super::fork::context::Context;
use super::fork::deque::{End, Fork};
use super::idle::counts::Work;
use super::idle::holder::Status;
use super::idle::permits::Permits;
use super::idle::roster::Phase;
use super::idle::suspend::{self, Lend, Sleeper};
use super::job::Job;
use super::steal;
use super::tuning::{LEAST_PATIENCE, OVERTAKES, PATIENCE};
use super::turns::Found;
use super::{Local, Priority, Registry, Remote, current};
use crate::sys::{Mutex, clock};

/// Follows the queueing of a job, a `run` or a job's fork, and a fence. The pool's urgency then
/// stays up until a pausing thread finds no such work, so a flood of it costs one round of
/// requests.
#[inline]
pub(super) fn request(registry: &Registry, priority: Priority) {
    let urgency = &registry.jobs.urgency;
    if registry.jobs.may_outrank(priority) && urgency.get() < priority as u64 {
        urgency.raise(priority as u64);
        request_if_full(registry);
    }
}

/// Asks every worker whose work is below the pool's urgency to pause at its next fork. While a
/// permit is free, that is left to the thread that takes it.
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

/// For a worker that begins work at `priority`, and so may have missed a request.
#[inline]
pub(super) fn catch_up(local: &Local, priority: Priority) {
    if !local.is_caller && local.registry().jobs.urgency.get() > priority as u64 {
        local.signal.set_preempted(true);
    }
}

/// For a thread that is ready. It asks those with less urgent work for a permit, and once it
/// `is_late` all. A loop could otherwise keep one for so long that the thread overdraws.
pub(super) fn request_permit(local: &Local, is_late: bool) {
    let (registry, own) = (local.registry(), current::context().priority);
    if is_late || registry.jobs.may_outrank(own) {
        let holders =
            registry.remotes().filter(|it| !it.is_caller && it.holder.status() == Status::Running);
        for remote in holders.filter(|remote| is_late || remote.priority.get() < own as u64) {
            remote.signal.set_preempted(true);
        }
    }
}

/// Lets a long stretch without forks pause.
#[inline]
pub(crate) fn point() {
    if let Some(local) = current::local().filter(|local| local.signal.peek().is_preempted()) {
        answer(local);
    }
}

/// Answers either request.
#[cold]
pub(super) fn answer(local: &Local) {
    local.signal.set_preempted(false);
    let (registry, own) = (local.registry(), current::context().priority);
    let permits = &registry.permits;
    let may_pause = || permits.may_block() && !permits.is_exhausted();
    let is_outranked = || registry.jobs.urgency.get() > own as u64;
    if !is_outranked() {
        if permits.counts().has_ready() && may_pause() {
            suspend::during(Lend::In(registry), || ());
        }
    } else if may_pause() {
        let tasks = std::iter::from_fn(|| is_outranked().then(|| take_urgent(registry, own))?);
        tasks.take(OVERTAKES as usize).for_each(|task| hand_over(local, task, own as u64 + 1));
        // What is left must not wait for a further request.
        if is_outranked() {
            local.signal.set_preempted(true);
        }
    }
}

/// Work that needs the permit of a thread at priority `own`. Lowers the urgency if there is none.
fn take_urgent(registry: &Registry, own: Priority) -> Option<Found<'_>> {
    let (jobs, handed, counts) =
        (&registry.jobs, &registry.awaited.handed, registry.permits.counts());
    let higher = || Priority::RISING.into_iter().rev().filter(move |&priority| priority > own);
    let has_room = counts.has_room(Work::Job);
    let is_pending = || {
        let has_forks = |it: &Remote| it.priority.get() > own as u64 && !it.deque.is_empty();
        higher().any(|priority| jobs.has_queued(priority)) || registry.remotes().any(has_forks)
    };
    // In an overdrawn pool the permit would only pay the debt.
    if counts.held() > counts.size || (has_room && is_pending()) {
        return None;
    }
    if !handed.is_empty() {
        // The permit that came with a handed task may have gone to a thread that was ready.
        let is_stranded = !has_room
            && counts.searching() == 0
            && clock::now() >= registry.awaited.handed_at.get() + LEAST_PATIENCE;
        return is_stranded.then(|| handed.take(true, None))?.map(Found::Job);
    }
    // Before the look, so that work which it misses makes a new request.
    let urgency = jobs.urgency.get();
    jobs.urgency.set(if jobs.may_outrank(own) { own as u64 } else { 0 });
    Permits::fence();
    let job = || higher().find_map(|priority| jobs.take(priority)).map(Found::Job);
    let fork = || take_urgent_fork(registry, own).map(|fork| Found::Fork(fork.into()));
    if has_room || !handed.is_empty() {
        // Such work may have come meanwhile, and left its request to the urgency that was up.
        (is_pending() || !handed.is_empty()).then(|| jobs.urgency.raise(urgency));
        return None;
    }
    let task = job().or_else(fork)?;
    // There may be more, for other threads.
    jobs.urgency.raise(urgency);
    Some(task)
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
        // Any thread may have such a fork, left over from a batch.
        registry.remotes().find_map(|victim| {
            let take = || victim.deque.take_if(End::Oldest, is_urgent);
            let fork = take();
            if fork.is_none() && victim.priority.get() > own as u64 {
                if !victim.private.top().is_null() {
                    registry.try_rescue(victim);
                }
                // So that its next fork makes a request.
                victim.signal.ask();
                return take();
            }
            fork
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
    let permits = &registry.permits;
    let has_threads = permits.may_block() && permits.roster(|it| it.phase != Phase::Closed);
    let task = has_threads.then(|| own().or_else(|| steals.then(take_other)?));
    task.flatten().map(|task| hand_over(local, task, 0)).is_some()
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
/// Work below `urgency` pauses for it if that permit goes elsewhere.
fn hand_over(local: &Local, task: Found<'_>, urgency: u64) {
    let (registry, sleeper) = (local.registry(), Sleeper::new());
    let (job, fork) = match task {
        Found::Job(job) => (Some(job), None),
        Found::Fork(taken) => (None, Some(Arc::new(Mutex::new(Some(taken.fork))))),
    };
    let (paused, handed_fork) = (Arc::clone(&sleeper), fork.clone());
    registry.awaited.handed_at.set(clock::now());
    registry.awaited.handed.push(Job::new(move || {
        let worker = current::local().expect("a handed task runs on a worker");
        worker.paused.borrow_mut().push(paused);
        match handed_fork.and_then(|fork| fork.lock().take()) {
            Some(fork) => worker.execute(fork.into(), || true),
            None => worker.registry().guard(|| Job::run_if_any(job)),
        }
        release_paused(worker);
    }));
    registry.notify(Work::Awaited, registry.permits.counts_after_publishing());
    // While the task was in no queue, another thread may have found nothing and lowered it.
    registry.jobs.urgency.raise(urgency);
    sleeper.sleep(Lend::In(registry), Some(clock::now() + PATIENCE));
    // If no thread came, the fork's waiter must be able to find it.
    if let Some(fork) = fork.and_then(|fork| fork.lock().take()) {
        local.put_back(fork);
    }
}

/// For a thread whose task ends, or has given its permit up.
pub(super) fn release_paused(local: &Local) {
    local.paused.take().iter().for_each(|paused| paused.wake());
}
