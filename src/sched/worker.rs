//! The life of a worker or a spare: it works, polls, and sleeps.

use std::cell::Cell;

use super::fork::context::Context;
use super::fork::deque::End;
use super::fork::mailbox::{Mail, Mailbox};
use super::idle::counts::{Counts, Work};
use super::idle::holder::{Role, Status};
use super::idle::monitor::Monitor;
use super::idle::permits::Rest;
use super::steal::{Taken, Thief};
use super::tuning::{DENSE_CALL_GAP, SPARE_TIMEOUT, SPIN_AFTER_WAKE, SPIN_AFTER_WORK};
use super::turns::{Found, Turns};
use super::{Local, Registry, Settle, current, pause};
use crate::sys::atomic::Ordering;
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, MutexGuard, cpu};
use crate::trace::timeline::Activity;

enum Polled<'a> {
    Work(Found<'a>),
    Interrupted,
    Nothing(Rest),
}

pub(crate) struct Worker<'a> {
    registry: &'a Registry,
    local: &'a Local,
    turns: Turns<'a>,
    /// Whether publishers count on this thread to look everywhere.
    is_searching: Cell<bool>,
    /// When it last woke from a sleep that was longer than it would poll.
    up_since: Cell<Nanos>,
    /// The id of the thread that its work last came from, or `None` if that was a job.
    last_victim: Cell<Option<usize>>,
    /// A fork that this thread has got up for, whatever the counts say.
    stalled: Cell<Option<Taken<'a>>>,
    _tenancy: MutexGuard<'a, ()>,
}

impl<'a> Worker<'a> {
    /// For the thread that was hired for this role. It must go on to `run`.
    pub(crate) fn new(registry: &'a Registry, role: Role, settle: Option<Settle>) -> Worker<'a> {
        let (local, _tenancy) = registry.occupy(role);
        local.pin.reset(settle);
        registry.permits.arrive(&local.holder);
        registry.notify_pending(false);
        local.pin.follow_permit(local);
        let (is_searching, up_since, last_victim, stalled) = Default::default();
        let turns = Turns::new(local);
        Worker { registry, local, turns, is_searching, up_since, last_victim, stalled, _tenancy }
    }

    /// The context of a job, which inherits nothing.
    fn root_context(&self) -> Context {
        let mut context = Context::ROOT;
        (context.pool, context.job_of) = (self.registry.id(), self.registry.id());
        context.call = self.local.own_call();
        context
    }

    /// Calls `never_unwinds` as this worker, and then works until it is dismissed.
    pub(crate) fn run(&self, never_unwinds: impl FnOnce()) {
        let (local, permits) = (self.local, &self.registry.permits);
        current::holding(local, &self.root_context(), || {
            never_unwinds();
            permits.begin();
            self.is_searching.set(true);
            let _searching = local.track.doing(Activity::Search);
            let mut deadline = 0;
            while let Some(first) = self.search(deadline) {
                if self.is_searching.take() {
                    permits.stop_searching();
                    self.wake_successors(matches!(first, Found::Fork(_)));
                    pause::request_if_full(self.registry);
                }
                local.usage.begin_work(clock::now());
                self.perform(first);
                while self.is_wanted()
                    && let Some(next) = self.turns.take_turn()
                {
                    self.perform(next);
                    self.turns.run_batch();
                }
                let now = clock::now();
                local.usage.end_work(now);
                // One short call after a long sleep is no sign that another will follow.
                let earned = (now - self.up_since.get()) / 2;
                let least = self.short_spin().max(DENSE_CALL_GAP);
                deadline = now + earned.clamp(least, SPIN_AFTER_WORK);
            }
        });
    }

    /// Publishers woke nobody while this thread searched. Two successors wake a wide pool as a
    /// tree, and not as a chain.
    fn wake_successors(&self, has_found_fork: bool) {
        let registry = self.registry;
        let (first, counts) = (registry.notify_pending(false), registry.permits.counts());
        // Searchers are never more than the threads that have found work.
        let is_needed = |counts: Counts| {
            counts.has_room(Work::Fork)
                && 2 * counts.searching() <= counts.held() + counts.callers()
        };
        if is_needed(counts) {
            // A fork is likely to split before they are up.
            let has_more = || has_found_fork || registry.has_jobs();
            for _ in usize::from(first.is_some())..2 {
                // If the lock is busy, other threads are waking their own successors.
                if !registry.permits.is_contended() && has_more() {
                    registry.wake(Work::Fork, is_needed);
                }
            }
        }
    }

    /// Whether the thread and its permit are within the pool's size, which may have changed.
    #[inline]
    fn is_wanted(&self) -> bool {
        let (holder, size) = (&self.local.holder, self.registry.size());
        self.local.pin.follow_permit(self.local);
        holder.permit().is_some_and(|permit| permit < size) && !holder.is_beyond(size)
    }

    #[inline]
    fn perform(&self, found: Found<'a>) {
        let (registry, local) = (self.registry, self.local);
        let _running = local.track.doing(Activity::Run);
        local.is_in_job.set(matches!(found, Found::Job(_)));
        match found {
            Found::Job(job) => {
                self.last_victim.set(None);
                local.leave_call();
                local.is_fresh.set(true);
                registry.guard(|| job.run());
            }
            Found::Fork(taken) => {
                let victim = taken.victim.map(|victim| victim.id);
                self.last_victim.set(victim.or(self.last_victim.get()).or(Some(local.id)));
                local.is_fresh.set(victim.is_none());
                local.execute(taken, || self.turns.has_turn_due());
            }
        }
    }

    /// Polls and sleeps until there is work, or the thread is dismissed.
    fn search(&self, mut deadline: Nanos) -> Option<Found<'a>> {
        let (local, permits) = (self.local, &self.registry.permits);
        local.signal.arm();
        local.leave_call();
        if local.may_have_jobs.load(Ordering::Relaxed) && local.queues.len() == 0 {
            // Relaxed: see the field.
            local.may_have_jobs.store(false, Ordering::Relaxed);
        }
        loop {
            let look = || (self.is_searching.get() || !sys::SPINS).then(|| self.turns.look())?;
            let found = self.take_overdue().or_else(|| self.is_wanted().then(look)?);
            if let Some(found) = found {
                return Some(found);
            }
            let rest = match self.is_wanted().then(|| self.poll(&mut deadline)) {
                Some(Polled::Work(found)) => return Some(found),
                Some(Polled::Interrupted) => {
                    self.registry.demand.meet(permits);
                    continue;
                }
                Some(Polled::Nothing(rest)) => rest,
                None => Rest::InAnyCase,
            };
            if permits.lie_down(&local.holder, self.is_searching.get(), rest) {
                self.is_searching.set(true);
                let slept_at = clock::now();
                self.sleep().then_some(())?;
                let now = clock::now();
                if now - slept_at > SPIN_AFTER_WORK {
                    self.up_since.set(now);
                }
                self.registry.demand.meet(permits);
                deadline = clock::now() + self.short_spin();
            }
        }
    }

    /// How long to poll after a sleep. The more threads are up, the sooner one of them will fork.
    fn short_spin(&self) -> Nanos {
        SPIN_AFTER_WORK.min(SPIN_AFTER_WAKE * self.registry.permits.counts().held() as Nanos)
    }

    /// Work that has waited for so long that it may run beyond the pool's size.
    fn take_overdue(&self) -> Option<Found<'a>> {
        let awaited = &self.registry.awaited;
        let is_overdue = || self.is_searching.get() && awaited.take_overdue();
        let call = || is_overdue().then(|| awaited.calls.take_if(End::Oldest, |_| true))?;
        self.stalled.take().or_else(|| call().map(Taken::from)).map(Found::Fork)
    }

    /// Polls until `deadline`. A searcher goes on for as long as calls come so densely that the
    /// next would only wake it again.
    fn poll(&self, deadline: &mut Nanos) -> Polled<'a> {
        /// Probes between two looks at the counts, which every caller writes.
        const PROBES_PER_LOOK: usize = 16;
        let (registry, permits) = (self.registry, &self.registry.permits);
        let mailbox = self.local.holder.permit().and_then(|permit| registry.mailbox(permit));
        mailbox.inspect(|mailbox| mailbox.open());
        let (mut thief, start) = (Thief::default(), clock::now());
        let mut counts = permits.counts();
        let favourite = self.last_victim.get().filter(|_| !self.is_searching.get());
        let favourite = favourite.unwrap_or_else(|| registry.waker.get() as usize);
        let outcome = registry.spin(Nanos::MAX, |now| {
            if mailbox.is_some_and(Mailbox::has_mail) {
                return Some(Polled::Interrupted);
            } else if now >= *deadline {
                return Some(Polled::Nothing(Rest::InAnyCase));
            }
            let victim = thief.next_victim(self.local, now, Some(favourite))?;
            if thief.probes() % PROBES_PER_LOOK == 1 {
                counts = permits.counts();
                if self.is_in_the_way(counts) {
                    return Some(Polled::Nothing(Rest::InAnyCase));
                }
                if counts.has_room(Work::Fork) && registry.demand.is_raised() {
                    return Some(Polled::Interrupted);
                }
                if !counts.allows(Work::Fork) || !self.is_wanted() {
                    return Some(
                        self.turns
                            .take_nearest(None)
                            .map_or(Polled::Nothing(Rest::IfSurplus), Polled::Work),
                    );
                }
            }
            if self.is_searching.get() && counts.searching() <= 1 && victim.ripe_at.get() > start {
                *deadline = (*deadline).max(victim.ripe_at.get() + DENSE_CALL_GAP);
            }
            self.turns.poll(&mut thief, victim, now).map(Polled::Work)
        });
        match (
            mailbox.and_then(Mailbox::close),
            outcome.unwrap_or(Polled::Nothing(Rest::InAnyCase)),
        ) {
            (Some(Mail::Dealt(fork)), Polled::Work(found)) => {
                self.local.put_back(fork);
                Polled::Work(found)
            }
            (Some(Mail::Dealt(fork)), _) => Polled::Work(Found::Fork(fork.into())),
            (Some(Mail::Alert), outcome) => {
                if !self.is_searching.replace(true) {
                    permits.start_searching();
                }
                if let Polled::Work(_) = outcome { outcome } else { Polled::Interrupted }
            }
            (None, outcome) => outcome,
        }
    }

    /// Whether polling would keep the thread that feeds the pool from its CPU, and another is up to
    /// do it. A yield would serve too, but gives a whole time slice away on a busy machine.
    fn is_in_the_way(&self, counts: Counts) -> bool {
        counts.callers() == 0
            && counts.held() >= self.registry.settings.cpus.max(2)
            && self.registry.producer_cpu.get() == cpu::tag(cpu::current()).max(1)
    }

    /// Follows `lie_down`. Returns as a searcher again, or false if the thread is dismissed.
    fn sleep(&self) -> bool {
        /// The most outgrown buffers that the last worker to sleep tries to free: about a
        /// millisecond's worth. In a pool that has long been busy, most are gone already.
        const MOST_RETIRED: u64 = 1 << 16;
        let registry = self.registry;
        let retired = &registry.jobs.retired;
        self.local.queues.shrink(retired);
        registry.notify_pending(true);
        if registry.permits.counts().held() == 0 {
            // Only now can no worker be in a steal, which would hold them all back.
            if let buffers @ 1.. = retired.get() {
                retired.set(0);
                sys::free_retired_buffers(buffers.min(MOST_RETIRED));
            }
            registry.close_if_done();
        }
        self.park()
    }

    fn park(&self) -> bool {
        let (registry, permits, holder) =
            (self.registry, &self.registry.permits, &self.local.holder);
        let expiry = match holder.role {
            Role::Spare(_) => Some((0, SPARE_TIMEOUT)),
            _ => registry.settings.expiry,
        };
        let mut expiry = expiry.map(|(keep, after)| (keep, clock::now().saturating_add(after)));
        let mut monitor = None;
        let mut sleep = self.local.pin.sleep(self.local);
        loop {
            let due = match holder.status() {
                Status::Running => return true,
                Status::Monitor => {
                    let now = clock::now();
                    let monitor = monitor.get_or_insert_with(|| Monitor::new(registry, now));
                    if now >= monitor.next_look {
                        self.keep_watch(monitor, now);
                        continue;
                    }
                    Some(monitor.next_look)
                }
                Status::Idle => {
                    monitor = None;
                    if let Some((keep, _)) = expiry.take_if(|(_, due)| clock::now() >= *due) {
                        permits.expire(holder, keep);
                        continue;
                    }
                    expiry.map(|(_, due)| due)
                }
                _ => return false,
            };
            self.local.usage.parks.bump(1);
            let _parked = self.local.track.doing(Activity::Park);
            sleep.park(due);
        }
    }

    fn keep_watch(&self, monitor: &mut Monitor<'a>, now: Nanos) {
        let (permits, holder) = (&self.registry.permits, &self.local.holder);
        if let Some(taken) = monitor.look(now) {
            match permits.get_up(holder) {
                true => self.stalled.set(Some(taken)),
                false => self.local.put_back(taken.fork),
            }
        } else if permits.resign_if_unneeded(holder) {
            // A caller that leaves wakes nobody.
            self.registry.notify_pending(true);
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.local.pin.reset(None);
        self.registry.depart(self.local);
    }
}
