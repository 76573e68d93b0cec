//! Decides whether a task is accepted, and waits for room if it may.

use std::sync::Arc;
use std::task::Poll;

use super::cell::Extras;
use super::event::Ticket;
use super::interrupt::Interrupt;
use super::{Count, Refusal, Service, TaskError, block_on};
use crate::sched::awaited::demand_drain;
use crate::sched::idle::suspend::Lend;
use crate::sched::job::Standing;
use crate::sched::{Local, Priority, current, jobs};
use crate::sys::clock::{self, Nanos};
use crate::sys::{Hint, thread};
use crate::task::admission::{Blocked, Denied};

/// How often a task that is blocked on a full queue checks that some thread can still drain it.
/// Threads that block on the queue check at once, so this only covers those that get stuck in
/// another wait afterwards.
const NESTED_RECHECK: Nanos = 2_000_000;

/// What [`Pool::submit`](crate::Pool::submit) does when the queue is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Waits for room. While a pool's task waits, another thread drains the queue. It is let in
    /// past the bound only if those threads come to wait too, so nesting cannot deadlock.
    #[default]
    Block,
    /// Returns [`SubmitError::Full`](super::SubmitError::Full).
    Reject,
    /// Runs the task on the submitting thread, which slows the source down.
    CallerRuns,
    /// Discards the oldest queued task of the lowest priority. If only tasks of a higher priority
    /// are queued, the new one is refused instead.
    DropOldest,
}

pub(super) enum Admitted {
    /// With the number of tasks that were queued before.
    Queued(u64),
    OnCaller,
}

impl Service {
    /// Asks the hooks and the breaker.
    #[cold]
    pub(super) fn screen(&self, extras: &mut Extras) -> Result<(), Refusal> {
        if self.admission.is_closed() && !self.admits_as_insider() {
            return Err(Refusal::Closed);
        }
        for hook in &self.policy.hooks.on_submit {
            // A hook that panics loses no task.
            let mut allows = true;
            self.registry.guard(|| allows = hook(&extras.info));
            if !allows {
                return Err(Refusal::Vetoed);
            }
        }
        if let Some(circuit) = &self.circuit {
            extras.permit = Some(circuit.lock().admit(clock::now()).ok_or(Refusal::CircuitOpen)?);
        }
        Ok(())
    }

    /// Books a refusal.
    #[cold]
    pub(super) fn refuse(&self, extras: &Extras, refusal: Refusal) -> Refusal {
        self.count(Count::Rejected);
        self.tell_breaker(extras, None);
        for hook in &self.policy.hooks.on_reject {
            self.registry.guard(|| hook(&extras.info, refusal));
        }
        refusal
    }

    /// Whether the calling thread may still submit while the pool drains.
    #[cold]
    fn admits_as_insider(&self) -> bool {
        self.registry.is_inside() && !self.is_aborting()
    }

    #[inline]
    pub(super) fn enter(&self, bounded: bool) -> Result<Admitted, Refusal> {
        let left = || self.counters.total(Count::Left);
        match self.admission.enter(|| self.admits_as_insider(), bounded, left) {
            Ok(number) => Ok(Admitted::Queued(number)),
            Err(Denied::Full) => Err(Refusal::Full),
            Err(Denied::Closed) => Err(Refusal::Closed),
        }
    }

    /// Follows `when_full`.
    #[cold]
    pub(super) fn overflow(self: &Arc<Self>, extras: &Extras) -> Result<Admitted, Refusal> {
        match self.policy.when_full {
            WhenFull::Block => self.wait_for_room(extras, None),
            WhenFull::Reject => Err(Refusal::Full),
            WhenFull::CallerRuns => Ok(Admitted::OnCaller),
            WhenFull::DropOldest => match extras.reason_to_leave() {
                Some(refusal) => Err(refusal),
                None => self.displace(extras.info.priority),
            },
        }
    }

    fn displace(&self, priority: Priority) -> Result<Admitted, Refusal> {
        let registry = &self.registry;
        loop {
            let drop_one = |&queue: &Priority| {
                jobs::discard(registry, queue, 1, |job| job != Standing::Detached) > 0
            };
            let dropped = Priority::RISING.iter().filter(|&&queue| queue <= priority).any(drop_one);
            match self.enter(true) {
                Err(Refusal::Full) if dropped => {}
                // Without a more urgent task in the way, the places belong to tasks that are on
                // their way in or out.
                Err(Refusal::Full)
                    if !Priority::RISING
                        .iter()
                        .any(|&queue| queue > priority && registry.jobs.has_queued(queue)) =>
                {
                    thread::yield_now();
                }
                decided => return decided,
            }
        }
    }

    /// Blocks until there is room, or until `give_up`.
    #[cold]
    pub(super) fn wait_for_room(
        self: &Arc<Self>,
        extras: &Extras,
        give_up: Option<Nanos>,
    ) -> Result<Admitted, Refusal> {
        let (blocked, _timed) = self.block()?;
        let _interrupt = self.interrupt(blocked.listener.ticket, extras, None);
        // Only work of some pool can be what this pool's threads are waiting for.
        let is_nested = current::locals().next().is_some()
            || !current::context().job_of.is_null()
            || current::context().call != 0;
        // The parts of one call may fill every thread with submitters.
        current::locals().for_each(Local::publish_if_any);
        let is_one_of_many = current::locals().any(|local| !local.is_alone_in_call());
        let mut drain = None;
        let deadline = [give_up, extras.deadline].into_iter().flatten().min();
        let mut is_first_in_line = !self.admission.room.has_listeners();
        loop {
            if is_first_in_line && !is_nested {
                self.let_queue_drain(deadline);
                // A listener slows every departure, and there is most likely room by now.
                if let Poll::Ready(decided) = self.attempt(extras, true) {
                    return decided;
                }
            }
            blocked.listener.listen();
            let is_stuck = is_nested && self.is_stuck();
            if drain.is_none() && (is_stuck || is_one_of_many) {
                drain = Some(demand_drain(&self.registry));
            }
            let none_can_drain = is_stuck && !self.can_start_drain();
            if let Poll::Ready(decided) = self.attempt(extras, !none_can_drain) {
                return decided;
            }
            if give_up.is_some_and(|give_up| clock::now() >= give_up) {
                return Err(Refusal::Full);
            }
            let recheck = is_nested.then(|| clock::now() + NESTED_RECHECK);
            let until = deadline.into_iter().chain(recheck).min();
            is_first_in_line =
                block_on(blocked.listener.notified(), Lend::Nowhere, until).is_some();
        }
    }

    /// Whether no thread but the calling one runs in the pool, or is about to.
    fn is_stuck(&self) -> bool {
        let counts = self.registry.permits.counts();
        let own = usize::from(current::home_in(&self.registry).is_some());
        counts.held() <= own && !counts.has_ready()
    }

    fn can_start_drain(&self) -> bool {
        let permits = &self.registry.permits;
        self.registry.awaited.may_drain(permits.counts(), 1) && !permits.is_exhausted()
    }

    /// Like `wait_for_room`, for an executor.
    pub(super) async fn await_room(self: &Arc<Self>, extras: &Extras) -> Result<Admitted, Refusal> {
        if self.registry.is_inside() {
            // The executor holds a worker, which must give up its permit or nesting would deadlock.
            return self.wait_for_room(extras, None);
        }
        let (blocked, _timed) = self.block()?;
        let _interrupt = self.interrupt(blocked.listener.ticket, extras, extras.deadline);
        loop {
            blocked.listener.listen();
            if let Poll::Ready(decided) = self.attempt(extras, true) {
                return decided;
            }
            blocked.listener.notified().await;
        }
    }

    fn block(&self) -> Result<(Blocked<'_, impl Fn() -> u64>, Timed<'_>), Refusal> {
        let limit = self.policy.max_blocked.unwrap_or(usize::MAX);
        let blocked = self.admission.block(limit, || self.counters.total(Count::Left));
        Ok((blocked.ok_or(Refusal::Full)?, Timed(&self.blocked_time, clock::now())))
    }

    /// Has the task's token, and an `alarm`, notify its blocked submitter.
    fn interrupt<'a>(
        self: &'a Arc<Self>,
        ticket: Ticket,
        extras: &'a Extras,
        alarm: Option<Nanos>,
    ) -> Option<Interrupt<'a>> {
        (extras.token.is_some() || alarm.is_some()).then(|| {
            let (service, alarm) = (Arc::clone(self), alarm.map(|alarm| (&self.timer, alarm)));
            let notify = move || service.admission.room.notify(ticket);
            Interrupt::new(extras.token.as_ref(), alarm, notify)
        })
    }

    fn attempt(&self, extras: &Extras, bounded: bool) -> Poll<Result<Admitted, Refusal>> {
        match self.enter(bounded) {
            Err(Refusal::Full) => {
                extras.reason_to_leave().map(Err).map_or(Poll::Pending, Poll::Ready)
            }
            decided => Poll::Ready(decided),
        }
    }
}

impl Extras {
    /// Why a task that found the queue full no longer wants a place.
    fn reason_to_leave(&self) -> Option<Refusal> {
        self.interruption().map(|error| match error {
            TaskError::Cancelled => Refusal::Cancelled,
            _ => Refusal::TimedOut,
        })
    }
}

/// Adds the time since a moment to a total, when it is dropped.
struct Timed<'a>(&'a Hint, Nanos);

impl Drop for Timed<'_> {
    fn drop(&mut self) {
        self.0.add(clock::now() - self.1);
    }
}
