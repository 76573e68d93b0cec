//! Waits inside a scope's body, for something short of the scope's end: a result, or a free slot.
//!
//! The waiting rule holds as it does for a latch. But the latch does not announce what is waited
//! for, so tasks use a `Notify`.

use super::fork::Scope;
use super::fork::deque::End;
use super::fork::latch::Latch;
use super::fork::scope_frame::ScopeFrame;
use super::idle::counts::Work;
use super::idle::holder::Status;
use super::idle::notify::Notify;
use super::idle::suspend::{self, Lend, Sleeper};
use super::wait::Waiter;
use super::{Local, call, current};
use crate::sys::clock::{self, Nanos};
use crate::trace::timeline::Activity;

/// What a producer waits for. No method may unwind.
pub(crate) trait Condition: Sync {
    /// Notified after each change that makes `is_done` or `needs_help` true, or else when the task
    /// that made it ends.
    fn notify(&self) -> &Notify;

    fn is_done(&self) -> bool;

    /// False while so many tasks are running that the producer should not start another.
    fn needs_help(&self) -> bool;
}

/// The thread in a scope's body, when it takes turns between user code and the scope's tasks.
pub(crate) struct Producer<'a> {
    local: &'a Local,
    frame: &'a ScopeFrame,
    latch: &'a Latch,
    /// The thread is also in the body of an outer scope, whose tasks may need its place.
    is_nested: bool,
}

impl<'a> Producer<'a> {
    /// Runs a scope whose body is a producer.
    pub(crate) fn scope<'scope, R>(
        local: &Local,
        body: impl FnOnce(&Scope<'scope>, &Producer<'_>) -> R,
    ) -> R {
        let is_nested = local.is_in_body();
        super::fork::scope_on::<Waiter, _>(local, |scope| {
            let (frame, latch) = (scope.frame(), scope.latch());
            body(scope, &Producer { local, frame, latch, is_nested })
        })
    }

    /// Runs `f` as work, which keeps the thread's place in the pool however long it takes.
    #[inline]
    pub(crate) fn working<R>(&self, f: impl FnOnce() -> R) -> R {
        let local = self.local;
        if self.is_nested || !local.is_in_body() {
            return f();
        }
        local.body.bump(1);
        // The end of a body takes back a place that was lent.
        local.in_body(true, || ());
        let result = f();
        local.body.bump(1);
        result
    }

    /// Runs `f`, which may block: if it lingers, a worker takes a caller's place. Should it unwind,
    /// the end of the scope's own body puts that right.
    #[inline(always)]
    pub(crate) fn maybe_blocking<R>(&self, f: impl FnOnce() -> R) -> R {
        self.local.in_body(false, f)
    }

    /// Publishes the tasks spawned so far without waiting to be asked.
    pub(crate) fn offer(&self) {
        self.local.publish_if_any();
    }

    /// Has the workers that another thread wakes for this scope keep off this thread's CPU.
    pub(crate) fn reserve_cpu(&self) {
        self.local.registry().reserve_cpu();
    }

    /// Whether a worker is waiting to take the thread's place.
    pub(crate) fn is_caller(&self) -> bool {
        self.local.is_caller
    }

    /// Whether the thread has too little stack to run tasks.
    pub(crate) fn is_shallow(&self) -> bool {
        self.local.is_shallow.get()
    }

    /// Runs `f` as one of the scope's tasks, whatever pool or tokens the body has entered since.
    #[inline]
    pub(crate) fn as_task(&self, never_unwinds: impl FnOnce()) {
        let _running = self.local.track.doing(Activity::Run);
        // SAFETY: the scope is running.
        let context = unsafe { self.local.context_for(self.latch) };
        self.working(|| current::enter(Some(self.local), &context, never_unwinds));
    }

    /// Whether a task that the body spawned is sure to start after what the thread has written so
    /// far. This is the owner's half of a rescue's handshake, so it costs no fence.
    #[inline(always)]
    pub(crate) fn has_unseen_task(&self) -> bool {
        let signal = &self.local.signal;
        !(signal.is_raised() && signal.confirm().is_wanted()) && self.frame.newest().is_some()
    }

    /// Runs the scope's tasks and their forks, or sleeps, until the condition is done. A worker
    /// does that for a shallow thread.
    #[inline(never)]
    pub(crate) fn assist(&self, condition: &impl Condition) {
        let Producer { local, latch, .. } = *self;
        if !self.is_shallow() {
            self.working(|| assist(local, latch, condition));
        } else if !condition.is_done() {
            call::stand_in(local.registry(), |worker| assist(worker, latch, condition));
        }
    }

    /// Sleeps without a look for work, for a thread whose scope has none.
    pub(crate) fn sleep(&self, sleeper: &Sleeper) {
        sleeper.sleep(Lend::In(self.local.registry()), None);
    }

    /// Gives the thread's place to a worker and sleeps, until the condition is done or has needed
    /// help for `patience`. A caller that is `working` then takes its place back, and any other
    /// does when it next is.
    pub(crate) fn stand_aside(&self, condition: &impl Condition, patience: Nanos) {
        let (local, registry) = (self.local, self.local.registry());
        if local.is_caller && !condition.is_done() {
            local.publish_if_any();
            if registry.permits.lend_place(&local.holder, Status::Lingering)
                && registry.permits.counts().has_room(Work::Fork)
            {
                registry.notify_pending(false);
            }
        }
        let mut deadline = None;
        while !condition.is_done() && deadline.is_none_or(|deadline| clock::now() < deadline) {
            let sleeper = condition.notify().listen();
            deadline = condition.needs_help().then(|| deadline.unwrap_or(clock::now() + patience));
            if !condition.is_done() {
                sleeper.sleep(Lend::In(registry), deadline);
            }
        }
        if !local.is_in_body() {
            suspend::stop_lingering(local, false);
        }
    }

    /// False if `budget` was spent first.
    pub(crate) fn spin_until(&self, is_done: impl Fn() -> bool, budget: Nanos) -> bool {
        self.local.registry().spin(budget, |_| is_done().then_some(())).is_some()
    }
}

fn assist(local: &Local, latch: &Latch, condition: &impl Condition) {
    let mut waiter = Waiter::new(local.registry(), latch);
    let is_over = || condition.is_done() || !condition.needs_help();
    while !condition.is_done() {
        local.publish_if_any();
        if !condition.needs_help() {
            let sleeper = condition.notify().listen();
            if !condition.is_done() && !condition.needs_help() {
                sleeper.sleep(Lend::In(local.registry()), None);
            }
            continue;
        }
        // The oldest, so that an endless producer starves none.
        let own = local.deque.take_if(End::Oldest, |fork| waiter.may_run(local, fork));
        let own = own.map(|fork| (local, fork.into()));
        let search = || waiter.search(Some(local), &is_over, &|| condition.notify().listen());
        if let Some(found) = own.or_else(search) {
            waiter.execute(found, || condition.is_done());
        }
    }
}
