//! Takes an accepted task to its one fate, and keeps the books on the way.

use super::cell::{Claim, Concluded, Extras, Queued, TaskRef};
use super::{Count, Fate, Service, TaskError, TaskInfo};
use crate::sched::job::{Runnable, Standing};
use crate::sched::{Priority, enter};
use crate::sys::clock;
use crate::unwind;

impl Runnable for Queued {
    #[inline]
    fn run(self) {
        self.start();
    }

    fn standing(&self) -> Standing {
        if self.is_claimed() { Standing::Spent } else { Standing::Queued }
    }
}

impl Queued {
    /// Not generic, so that it is compiled once, with the claim in registers.
    #[inline(never)]
    fn start(self) {
        // The claim leaves nothing to drop.
        std::mem::ManuallyDrop::new(self).claim(
            #[inline(always)]
            |claim| claim.start(),
        );
    }
}

impl Drop for Queued {
    #[inline]
    fn drop(&mut self) {
        // A spent entry may be the last to hold a value, and goes wherever it is found.
        unwind::contain(|| self.claim(|claim| claim.revoke(TaskError::Discarded)));
    }
}

impl TaskRef {
    /// Resolves the task with `error`, if it has not started.
    pub(super) fn revoke(&self, error: TaskError) -> bool {
        self.preempt(|claim| {
            claim.service.spent.add(1);
            claim.revoke(error);
        })
    }

    /// Runs the task on this thread, which is one of its pool's own, if it has not started.
    pub(super) fn start_ahead(&self) {
        self.preempt(|claim| {
            claim.service.spent.add(1);
            claim.start();
        });
    }

    /// Has the task revoked when its token is cancelled or its deadline passes.
    #[cold]
    pub(super) fn watch(&self, service: &Service, extras: &Extras) {
        let revoker = |error: TaskError| {
            let task = self.clone();
            Box::new(move || _ = task.revoke(error))
        };
        if let Some(token) = &extras.token {
            token.listen(self.key(), revoker(TaskError::Cancelled));
        }
        if let Some(deadline) = extras.deadline {
            service.timer.set((deadline, self.key()), revoker(TaskError::TimedOut));
        }
        // The token may have revoked it before the alarm was set.
        if self.header().state.is_claimed() {
            self.unwatch(service, extras);
        }
    }

    fn unwatch(&self, service: &Service, extras: &Extras) {
        if let Some(token) = &extras.token {
            token.unlisten(self.key());
        }
        if let Some(deadline) = extras.deadline {
            service.timer.clear((deadline, self.key()));
        }
    }
}

impl Extras {
    /// Why the task should stop, by its token or deadline.
    pub(super) fn interruption(&self) -> Option<TaskError> {
        if self.token.as_ref().is_some_and(|token| token.was_cancelled()) {
            return Some(TaskError::Cancelled);
        }
        self.deadline.filter(|&deadline| clock::now() >= deadline).map(|_| TaskError::TimedOut)
    }
}

impl Claim<'_> {
    /// Why the task should not start, or should stop.
    #[inline]
    fn interruption(task: &TaskRef, service: &Service) -> Option<TaskError> {
        let header = task.header();
        if header.state.is_cancel_requested() {
            Some(TaskError::Cancelled)
        } else if service.is_aborting() {
            Some(TaskError::Discarded)
        } else {
            header.extras.as_ref()?.interruption()
        }
    }

    /// Takes the task out of the queue and runs it, unless it is too late for that.
    #[inline(always)]
    pub(super) fn start(self) {
        if let Some(error) = Claim::interruption(self.task, self.service) {
            return self.revoke(error);
        }
        self.service.free_place();
        self.run();
    }

    /// Runs a task that never had a place in the queue.
    pub(super) fn bypass(self) {
        self.service.count(Count::Bypassed);
        match Claim::interruption(self.task, self.service) {
            Some(error) => {
                self.service.count_fate(error.fate());
                self.drop_unstarted(error);
            }
            None => self.run(),
        }
    }

    #[inline(always)]
    fn run(self) {
        let (task, service) = (self.task, self.service);
        let extras = task.header().extras.as_deref();
        let is_cancelled = || Claim::interruption(task, service).is_some();
        let concluded = enter::as_job(
            &service.registry,
            extras.map_or(Priority::Normal, |extras| extras.info.priority),
            &is_cancelled,
            #[inline(always)]
            || {
                if extras.is_none() && !service.observes_tasks {
                    let concluded = self.conclude(None);
                    service.count_fate(concluded.fate);
                    concluded
                } else {
                    self.run_observed(extras.unwrap_or(&Extras::default()))
                }
            },
        );
        // The waker is no part of the task, and must not see its priority or cancellation.
        concluded.publish();
    }

    #[cold]
    fn revoke(self, error: TaskError) {
        let service = self.service;
        // The fate first, so that a shutdown which finds the queue empty reports it.
        service.count_fate(error.fate());
        service.free_place();
        self.drop_unstarted(error);
        if service.admission.is_closed() {
            service.registry.close_if_done();
        }
    }

    fn drop_unstarted(self, error: TaskError) {
        let (task, service) = (self.task, self.service);
        if let Some(extras) = &task.header().extras {
            task.unwatch(service, extras);
            service.tell_breaker(extras, Some(error.fate()));
        }
        self.conclude(Some(error)).publish();
    }
}

impl<'a> Claim<'a> {
    #[inline(never)]
    fn run_observed(self, extras: &Extras) -> Concluded<'a> {
        let (service, info): (_, &TaskInfo) = (self.service, &extras.info);
        let (registry, hooks) = (&service.registry, &service.policy.hooks);
        self.task.unwatch(service, extras);
        hooks.before_task.iter().for_each(|hook| registry.guard(|| hook(info)));
        let timing = extras.sample.map(|sample| (sample, clock::now()));
        if let Some((sample, started_at)) = timing {
            service.queue_wait.record(started_at - sample.accepted_at, sample.weight);
        }
        let concluded = self.conclude(None);
        if let Some((sample, started_at)) = timing {
            let run_time = clock::now() - started_at;
            service.run_time.record(run_time, sample.weight);
            service.note_task_time(run_time);
        }
        hooks.after_task.iter().for_each(|hook| registry.guard(|| hook(info, concluded.fate)));
        service.tell_breaker(extras, Some(concluded.fate));
        service.count_fate(concluded.fate);
        concluded
    }
}

impl Service {
    #[inline]
    fn count_fate(&self, fate: Fate) {
        self.count(match fate {
            Fate::Completed | Fate::Failed => Count::Completed,
            Fate::Panicked => Count::Panicked,
            Fate::Cancelled => Count::Cancelled,
            Fate::TimedOut => Count::TimedOut,
            Fate::Discarded => Count::Discarded,
        });
        if fate == Fate::Failed {
            self.count(Count::Failed);
        }
    }
}
