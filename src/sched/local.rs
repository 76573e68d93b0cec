//! A thread's state in a pool, and what only that thread may do with it.

use std::cell::{Cell, RefCell};
use std::mem::DropGuard;
use std::ops::Deref;
use std::sync::Arc;
use std::{iter, ptr};

use super::fork::batch::{Batch, Kind, ScopeLatch};
use super::fork::context::Context;
use super::fork::deque::{Back, Deque, End, Fork};
use super::fork::frame::{Frame, JoinHead};
use super::fork::latch::Latch;
use super::fork::private::{Private, Step};
use super::fork::scope_frame::ScopeFrame;
use super::fork::signal::Signal;
use super::idle::holder::{Holder, Role, Status};
use super::idle::suspend::{self, Sleeper};
use super::pin::Pin;
use super::queues::Queues;
use super::steal::Taken;
use super::tuning::{
    GATHERING, LEAST_RIPENING, PUBLISH_BURST, RESCUE_DELAY, RIPENING, SPAWNS_PER_LOOK,
};
use super::{Priority, Registry, Remote, current, pause};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, Hint};
use crate::trace::timeline::Activity;
use crate::unwind;

/// A worker keeps its `Local`. A caller holds one for the length of its outermost join or scope.
/// It is neither `Send` nor `Sync`, so a reference to one proves that the thread is its owner.
#[repr(C)]
pub(crate) struct Local {
    /// First, so that a scope frame's owner is both.
    remote: Remote,
    back: Back,
    pub(super) queues: Queues,
    /// The next in the thread's list. See `current::locals`.
    pub(super) earlier: Cell<*const Local>,
    /// Whether nothing has been published since the call or job began.
    pub(crate) is_fresh: Cell<bool>,
    /// Whether it is a caller's that has too little stack for tasks. See `enter::visit_shallow`.
    pub(crate) is_shallow: Cell<bool>,
    /// Whether the outermost task on the thread is a job, and not a fork or a `run`.
    pub(super) is_in_job: Cell<bool>,
    /// The threads that have paused for the task that this one runs.
    pub(super) paused: RefCell<Vec<Arc<Sleeper>>>,
    /// The time up to which publishing has used its allowance.
    spent_until: Cell<Nanos>,
    /// Until when spawns may gather though a thief has asked, and for how many before the next
    /// look.
    gathering: Cell<(Nanos, u32)>,
    /// Empty between uses.
    outgoing: RefCell<Vec<Fork>>,
    random: Cell<u64>,
    pub(super) pin: Pin,
}

impl Deref for Local {
    type Target = Remote;

    #[inline(always)]
    fn deref(&self) -> &Remote {
        &self.remote
    }
}

impl Local {
    pub(super) fn new(registry: &Registry, id: usize, role: Role) -> Local {
        let ((deque, back), (queues, jobs)) = (Deque::new(), Queues::new());
        let is_caller = role == Role::Caller;
        let status = if is_caller { Status::Running } else { Status::Vacant };
        let remote = Remote {
            signal: Signal::new(),
            may_have_jobs: AtomicBool::new(false),
            is_caller,
            ripe_at: Hint::default(),
            lineage: Hint::default(),
            call: Hint::default(),
            priority: Hint::default(),
            deque,
            private: Private::new().into(),
            body: Default::default(),
            usage: Default::default(),
            id,
            holder: Arc::new(Holder::new(role, status)),
            jobs,
            track: Default::default(),
            tenant: Default::default(),
            registry,
        };
        remote.call.set(remote.own_call().into());
        remote.priority.set(Priority::Normal as u64);
        Local {
            remote,
            back,
            queues,
            earlier: Cell::new(ptr::null()),
            is_fresh: Cell::new(true),
            is_shallow: Cell::new(false),
            is_in_job: Cell::new(false),
            paused: RefCell::default(),
            spent_until: Cell::new(0),
            gathering: Cell::default(),
            outgoing: RefCell::default(),
            random: Cell::new(id as u64),
            pin: Pin::default(),
        }
    }

    /// The thread's place among those that a loop is dealt to.
    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.holder.permit().unwrap_or_else(|| self.registry().permits.vacancy.get() as usize)
    }

    /// Whether no fork encloses the running code, as far as the thread can cheaply tell.
    #[inline]
    pub(crate) fn is_outermost(&self) -> bool {
        self.top().is_null() && self.deque.is_empty() && !current::context().is_forked
    }

    /// Whether the running code is sure not to be one of many parts of a call. The thread has
    /// nothing private.
    pub(crate) fn is_alone_in_call(&self) -> bool {
        self.is_fresh.get() && !current::context().chain().any(|context| context.is_forked)
    }

    /// Keeps thieves off for so long, unless the thread has forks for them already.
    pub(crate) fn ripen(&self, time: Nanos) {
        if self.deque.is_empty() {
            self.is_fresh.set(false);
            self.ripe_at.set(clock::now() + time);
        }
    }

    /// Shows that the thread is in no other thread's call.
    #[inline]
    pub(super) fn leave_call(&self) {
        self.call.update(self.own_call().into());
    }

    /// A number below `bound`.
    pub(super) fn random(&self, bound: usize) -> usize {
        // Knuth's linear congruential generator, of which only the high bits are any good.
        let next = self.random.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        self.random.set(next);
        (((next >> 32) * bound as u64) >> 32) as usize
    }

    /// Precedes each push to the deques of jobs.
    #[inline]
    pub(super) fn expect_jobs(&self) {
        // Relaxed: see the fields.
        if !self.may_have_jobs.load(Ordering::Relaxed) {
            self.may_have_jobs.store(true, Ordering::Relaxed);
            self.registry().jobs.note_local_jobs();
        }
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> *const Frame {
        self.private.top()
    }

    /// Offers a join to other threads.
    ///
    /// # Safety
    /// The frame's `older` is the top. It stays in place until `pop` or a wait has ended its offer.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, frame: *const Frame) {
        // SAFETY: the caller's promise, and the signal is checked next.
        unsafe {
            self.private.set_top(frame);
            self.check_signal(Step::Other);
        }
    }

    /// Takes the newest frame off the stack. False if a rescuer had it first.
    ///
    /// # Safety
    /// The frame is the top.
    #[inline(always)]
    pub(crate) unsafe fn pop(&self, frame: *const Frame) -> bool {
        // SAFETY: the caller's promise, and the signal is checked next.
        unsafe {
            self.private.set_top((*frame).older());
            self.check_signal(Step::PoppedFrame(frame))
        }
    }

    /// Follows each change of the private stack. Says whether what was popped is still the owner's.
    ///
    /// # Safety
    /// `step` is the last thing that the thread did to the stack.
    #[inline(always)]
    pub(crate) unsafe fn check_signal(&self, step: Step) -> bool {
        // SAFETY: the caller's promise.
        !self.signal.is_raised() || unsafe { self.attend(step) }
    }

    /// Answers the signal, for a thread that may not push or pop for a while.
    #[inline]
    pub(crate) fn attend_now(&self) {
        // SAFETY: every earlier step has had its check.
        unsafe { self.check_signal(Step::Other) };
    }

    /// # Safety
    /// As for `check_signal`.
    #[cold]
    #[inline(never)]
    unsafe fn attend(&self, step: Step) -> bool {
        let reading = self.signal.confirm();
        let publishes = match step {
            Step::PushedTask if reading.is_only_asked() => !self.gathers(),
            // Spawns wait for the next pop, and then go as one batch.
            Step::PushedTask | Step::PoppedFrame(_) => reading.is_wanted(),
            Step::Other | Step::PoppedTask(_) => reading.publishes(),
        };
        // SAFETY: the caller's promise.
        let kept = !publishes || unsafe { self.publish(step) };
        if reading.is_preempted() {
            pause::answer(self);
        }
        kept
    }

    fn gathers(&self) -> bool {
        let (until, spawns) = self.gathering.get();
        let gathers = spawns > 0 || (sys::SPINS && clock::now() < until);
        self.gathering.set((until, spawns.checked_sub(1).unwrap_or(SPAWNS_PER_LOOK)));
        gathers
    }

    /// Moves all private work to the deque.
    ///
    /// # Safety
    /// As for `check_signal`.
    unsafe fn publish(&self, step: Step) -> bool {
        let (registry, now) = (self.registry(), clock::now());
        // A scope's tasks all go at once, and each time must be split again to be taken back.
        let burst = if let Step::PoppedTask(_) = step { 1 } else { PUBLISH_BURST };
        let earliest = now.saturating_sub(burst * RESCUE_DELAY);
        let spent_until = self.spent_until.get().max(earliest) + RESCUE_DELAY;
        self.spent_until.set(spent_until.min(now));
        self.gathering.set((now + GATHERING, 0));
        let is_eager = spent_until <= now && registry.size() > 1;
        let push = |forks: &mut Vec<Fork>| {
            if !forks.is_empty() && self.is_fresh.take() {
                self.ripe_at.set(now + LEAST_RIPENING.max(RIPENING / registry.size() as Nanos));
            }
            self.deque.push(&self.back, forks.drain(..).rev());
        };
        let mut outgoing = self.outgoing.borrow_mut();
        // SAFETY: this is the owner, and the rest is the caller's promise.
        let answer =
            unsafe { self.private.answer(step, &self.signal, is_eager, &mut outgoing, push) };
        drop(outgoing);
        if answer.published {
            self.is_fresh.set(false);
            registry.notify_forks(current::context());
        }
        answer.kept
    }

    #[inline]
    pub(crate) fn publish_if_any(&self) {
        if !self.top().is_null() {
            // SAFETY: every earlier step has had its check.
            unsafe { self.publish(Step::Other) };
        }
    }

    /// Adds forks of the current context to the deque, oldest first.
    pub(crate) fn push_public(&self, forks: impl ExactSizeIterator<Item = Fork>) {
        self.is_fresh.set(false);
        self.deque.push(&self.back, forks);
        self.registry().notify_forks(current::context());
    }

    /// Takes the thread's newest published fork that `wanted` accepts.
    pub(crate) fn take_own(&self, wanted: impl Fn(&Fork) -> bool) -> Option<Fork> {
        if self.deque.is_empty() {
            return None;
        }
        match self.deque.pop(&self.back) {
            Some(fork) if wanted(&fork) => return Some(fork),
            Some(fork) => self.put_back(fork),
            None => {}
        }
        self.deque.take_if(End::Newest, wanted)
    }

    /// Returns a fork that this thread has taken but may not run.
    #[cold]
    pub(crate) fn put_back(&self, fork: Fork) {
        let latch: *const Latch = fork.latch();
        // SAFETY: the extra count keeps the latch closed after the fork has left this thread.
        unsafe {
            (*latch).add();
            self.deque.push_newest(iter::once(fork));
            self.registry().notify_fork_of(&*latch);
            self.registry().finish(latch);
        }
    }

    /// A frame to push with `Private::push_scope`.
    #[inline(always)]
    pub(crate) fn scope_frame(&self, scope_latch: *const ScopeLatch) -> ScopeFrame {
        ScopeFrame::new(ptr::from_ref(self).cast(), self.top(), scope_latch)
    }

    /// Runs a scope's body, in which the monitor may find a caller lingering. At its end, the
    /// caller `waits` for the worker that has taken its place, or else works beside it.
    #[inline(always)]
    pub(crate) fn in_body<R>(&self, waits: bool, never_unwinds: impl FnOnce() -> R) -> R {
        let before = self.body.get();
        self.body.set(before | 1);
        let result = current::nested(never_unwinds);
        if before.is_multiple_of(2) {
            self.body.set(before + 2);
            if self.holder.status() == Status::Lingering {
                suspend::stop_lingering(self, waits);
            }
        }
        result
    }

    #[inline]
    pub(super) fn is_in_body(&self) -> bool {
        !self.body.get().is_multiple_of(2)
    }

    /// The context in which this thread runs a task that `latch` counts.
    ///
    /// # Safety
    /// As for `Context::for_task`.
    #[inline]
    pub(super) unsafe fn context_for(&self, latch: &Latch) -> Context {
        // SAFETY: the caller's promise.
        let mut context = unsafe { Context::for_task(latch) };
        context.pool = self.registry().id();
        if context.call == 0 {
            (context.call, context.is_forked) = (self.own_call(), false);
        }
        context
    }

    #[inline]
    fn show(&self, [lineage, call, priority]: [u64; 3]) {
        self.lineage.update(lineage);
        self.call.update(call);
        self.priority.update(priority);
    }

    /// Runs `f` in `context`, and shows other threads whose work that is.
    #[inline]
    pub(super) fn work_in<R>(&self, context: &Context, f: impl FnOnce() -> R) -> R {
        let before = [self.lineage.get(), self.call.get(), self.priority.get()];
        let _restore = DropGuard::new(before, |before| self.show(before));
        self.show([before[0] | context.lineage, context.call.into(), context.priority as u64]);
        pause::catch_up(self, context.priority);
        // A waiter may have armed this thread and seen it answer, back when it ran something else.
        if self.registry().waiters.may_want(context) {
            self.gathering.take();
            self.signal.ask();
        }
        if self.registry().jobs.urgency.get() > context.priority as u64 && !self.is_caller {
            self.signal.set_preempted(true);
        }
        current::enter(Some(self), context, f)
    }

    /// Runs a join's half, or half of a batch with its private offspring. Between tasks, `pause`
    /// may have the rest published instead.
    pub(crate) fn execute(&self, Taken { fork, victim }: Taken<'_>, pause: impl Fn() -> bool) {
        let _running = self.track.doing(Activity::Run);
        let latch: *const Latch = fork.latch();
        // SAFETY: this thread holds the fork's count until `finish`.
        let context = unsafe {
            if victim.is_some() {
                (*latch).set_thief(self.id);
            }
            self.context_for(&*latch)
        };
        self.signal.set_overdue(false);
        self.work_in(&context, || match fork {
            Fork::Join(head) => {
                self.count_steal(victim, 1);
                // SAFETY: this thread has taken the join.
                unsafe { JoinHead::run(head) }
            }
            Fork::Batch(batch) => {
                let batch = self.keep_half(batch, victim);
                let frame = self.scope_frame(batch.scope_latch);
                // SAFETY: the frame is new, and `drain` takes it off the stack.
                unsafe {
                    self.private.push_scope(&frame, Some(batch));
                    self.drain(&frame, pause);
                }
            }
        });
        // SAFETY: the fork's count, given up once.
        unsafe { self.registry().finish(latch) };
    }

    /// A thief keeps the older half, and an owner the newer one. The rest goes back.
    fn keep_half(&self, batch: Batch, victim: Option<&Remote>) -> Batch {
        let (mut half, rest) = batch.halve(victim.is_some());
        self.count_steal(victim, half.tasks());
        match (rest.map(Fork::Batch), victim) {
            (Some(rest), Some(victim)) => {
                victim.deque.push_oldest(rest);
                self.registry().notify_forks(current::context());
            }
            (Some(rest), None) => self.push_public(iter::once(rest)),
            (None, _) => {}
        }
        half
    }

    pub(super) fn count_steal(&self, victim: Option<&Remote>, tasks: usize) {
        if let Some(victim) = victim {
            self.track.note_steal(victim.id, tasks);
            self.usage.steals.bump(1);
            self.usage.tasks_stolen.bump(tasks as u64);
        }
    }

    /// Runs the frame's tasks, newest first, and takes it off the stack. Never unwinds.
    ///
    /// # Safety
    /// The frame was pushed on this stack, and all younger frames have ended.
    #[inline(always)]
    pub(crate) unsafe fn drain(&self, frame: &ScopeFrame, pause: impl Fn() -> bool) {
        let run_all = || {
            while let Some(end) = frame.newest() {
                // SAFETY: the owner's newest task ends there.
                unsafe { (Kind::ending_at(end).run)(frame, end) };
                if pause() {
                    self.publish_if_any();
                }
            }
        };
        while let Err(payload) = unwind::catch(run_all) {
            // SAFETY: a scope runs for as long as one of its frames is drained.
            unsafe { (*frame.scope_latch).record_panic(payload) };
        }
        // SAFETY: the caller's promise.
        unsafe {
            if frame.is_on_stack() {
                self.pop(frame.as_frame());
            }
            self.private.recycle(frame);
        }
    }
}
