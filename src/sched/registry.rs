//! What the threads of one pool share, and how they tell each other of work.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};
use std::{io, ptr};

use super::awaited::Awaited;
use super::fork::context::Context;
use super::fork::latch::Latch;
use super::fork::mailbox::Mailbox;
use super::fork::signal::Signal;
use super::idle::counts::{Counts, Work};
use super::idle::demand::Demand;
use super::idle::holder::Role;
use super::idle::permits::{Permits, Woke};
use super::idle::waiters::Waiters;
use super::jobs::Jobs;
use super::presence::Presence;
use super::tuning::SPIN_AFTER_WAKE;
use super::{Local, Remote, current, pause};
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, CachePadded, Hint, List, Mutex, MutexGuard, cpu, thread};
use crate::unwind::{self, Payload};

pub(crate) type PanicHandler = Arc<dyn Fn(Payload) + Send + Sync>;

/// Whoever provides a pool's threads.
pub(crate) trait Host: Any + Send + Sync {
    /// Starts a thread that runs the `Worker` with this role, and is named for `number`. Called
    /// under the lock of the permits.
    fn start_thread(self: Arc<Self>, role: Role, number: usize) -> io::Result<()>;

    /// Whether every task that the pool has accepted has left its queue. Called under that lock.
    fn is_drained(&self) -> bool;

    /// The last thread has been dismissed.
    fn closed(&self);
}

/// Keeps the sleepers and the detached jobs of a pool that follows rayon's rules. See `compat`.
#[cfg(feature = "adapter")]
pub(crate) trait Hook: Send + Sync {
    /// Follows the publishing of forks and a fence.
    fn notify(&self);

    fn spawn(&self, job: super::job::Job);
}

/// What a registry is built with.
pub(crate) struct Settings {
    pub(crate) size: usize,
    /// How many threads the machine can run at once.
    pub(crate) cpus: usize,
    /// How many threads may be blocked with another in their place.
    pub(crate) max_spares: usize,
    /// The bytes of stack that a task may count on, if the user has said.
    pub(crate) stack_size: Option<usize>,
    /// Whether workers may take several injected jobs at once.
    pub(crate) batches: bool,
    /// How many workers to keep, and after what sleep the others leave. `None` keeps all.
    pub(crate) expiry: Option<(usize, Nanos)>,
    pub(crate) on_panic: Option<PanicHandler>,
}

impl Settings {
    pub(crate) fn new(size: usize, cpus: usize, max_spares: usize) -> Settings {
        Settings {
            size,
            cpus,
            max_spares,
            stack_size: None,
            batches: true,
            expiry: None,
            on_panic: None,
        }
    }
}

/// Shows all threads the `Remote`, and gives the rest to one at a time.
struct Slot(Local);

// SAFETY: the status of a caller's holder, or a worker's tenancy, hands the `Local` on. A worker
// takes its `Settle` away when it leaves.
unsafe impl Send for Slot {}
// SAFETY: as above.
unsafe impl Sync for Slot {}

/// Must not move once a thread has entered it.
pub(crate) struct Registry {
    pub(crate) permits: Permits,
    threads: List<Slot>,
    pub(super) presence: Presence,
    pub(crate) jobs: Jobs,
    pub(crate) awaited: Awaited,
    pub(crate) waiters: Waiters,
    pub(super) demand: Demand,
    /// By permit.
    mailboxes: Box<[CachePadded<Mailbox>]>,
    /// Held to halt threads, so that each has one rescuer.
    rescuing: CachePadded<Mutex<()>>,
    /// The id of the thread whose forks the latest wake-up was for.
    pub(super) waker: CachePadded<Hint>,
    /// The `cpu::tag` of the last outside thread that fed the pool, and needs that CPU to go on.
    pub(super) producer_cpu: CachePadded<Hint>,
    pub(crate) barriers: CachePadded<Hint>,
    pub(crate) settings: Settings,
    pub(crate) host: OnceLock<Weak<dyn Host>>,
    /// What this registry is a part of.
    #[cfg(feature = "adapter")]
    pub(crate) hook: Option<Weak<dyn Hook>>,
    /// The events that each thread's log keeps, or 0 while nothing is recorded.
    #[cfg(feature = "timeline")]
    pub(crate) recording: Mutex<usize>,
}

impl Registry {
    pub(crate) fn new(settings: Settings) -> Registry {
        Registry {
            permits: Permits::new(settings.size, settings.max_spares),
            threads: List::default(),
            // The workers, as many callers or spares, and a few more for a small pool.
            presence: Presence::new(2 * settings.size + 4),
            jobs: Jobs::new(),
            awaited: Awaited::new(),
            waiters: Waiters::default(),
            demand: Demand::default(),
            mailboxes: (0..settings.size).map(|_| Default::default()).collect(),
            rescuing: CachePadded::default(),
            waker: CachePadded::default(),
            producer_cpu: CachePadded::default(),
            barriers: CachePadded::default(),
            settings,
            host: OnceLock::new(),
            #[cfg(feature = "adapter")]
            hook: None,
            #[cfg(feature = "timeline")]
            recording: Mutex::default(),
        }
    }

    /// How a context names this pool.
    #[inline]
    pub(crate) fn id(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.permits.size()
    }

    /// Every thread that the pool has had, by id.
    pub(crate) fn all_remotes(&self) -> impl Iterator<Item = &Remote> {
        self.threads.iter().map(|slot| &*slot.0)
    }

    /// Every thread that may have work, by id.
    pub(crate) fn remotes(&self) -> impl Iterator<Item = &Remote> {
        self.presence.among(0..self.id_bound()).filter_map(|id| self.remote(id))
    }

    /// The same, from the one with this id round to the one before.
    pub(crate) fn remotes_from(&self, first: usize) -> impl Iterator<Item = &Remote> {
        let (len, present) = (self.id_bound(), |ids| self.presence.among(ids));
        present(first..len).chain(present(0..first.min(len))).filter_map(|id| self.remote(id))
    }

    #[inline]
    pub(crate) fn remote(&self, id: usize) -> Option<&Remote> {
        self.threads.get(id).map(|slot| &*slot.0)
    }

    /// More than the id of any thread that may have work.
    #[inline]
    pub(crate) fn id_bound(&self) -> usize {
        self.presence.bound(self.threads.len())
    }

    #[inline]
    pub(crate) fn mailbox(&self, permit: usize) -> Option<&Mailbox> {
        self.mailboxes.get(permit).map(|mailbox| &**mailbox)
    }

    fn add_slot(&self, role: Role) -> &Slot {
        #[cfg(feature = "timeline")]
        let recording = self.recording.lock();
        let slot = self.threads.push(|id| Slot(Local::new(self, id, role)));
        #[cfg(feature = "timeline")]
        slot.0.track.start(*recording);
        slot
    }

    fn slot_for(&self, role: Role) -> &Slot {
        let vacated = self.threads.iter().find(|slot| slot.0.holder.role == role);
        vacated.unwrap_or_else(|| self.add_slot(role))
    }

    /// Makes the state of a thread that is about to start. So ids follow the workers' numbers.
    pub(crate) fn prepare(&self, role: Role) {
        self.slot_for(role);
    }

    /// The `Local` of a prepared role, which is the calling thread's for as long as it has the
    /// guard.
    pub(crate) fn occupy(&self, role: Role) -> (&Local, MutexGuard<'_, ()>) {
        let local = &self.slot_for(role).0;
        let tenancy = local.tenant.lock();
        self.presence.set(local.id, true);
        (local, tenancy)
    }

    /// A caller's `Local`, which is the calling thread's until `Permits::remove_caller`.
    #[inline]
    pub(crate) fn claim_caller(&self, likely_id: usize) -> &Local {
        let claims = |slot: &&Slot| slot.0.is_caller && self.permits.claim(&slot.0.holder);
        let slot = self.threads.get(likely_id).filter(claims);
        let slot = slot
            .or_else(|| self.threads.iter().find(claims))
            .unwrap_or_else(|| self.add_slot(Role::Caller));
        self.presence.set(slot.0.id, true);
        &slot.0
    }

    /// Lets searches skip a thread that is about to give up its `Local`.
    #[inline]
    pub(super) fn depart(&self, local: &Local) {
        if self.presence.is_guest(local.id) && local.deque.is_empty() && !local.has_jobs() {
            self.presence.set(local.id, false);
        }
    }

    /// Runs `f`, and reports a panic that nobody else will receive.
    #[inline]
    pub(crate) fn guard(&self, f: impl FnOnce()) {
        if let Err(payload) = unwind::catch(f) {
            self.report_panic(payload);
        }
    }

    #[cold]
    fn report_panic(&self, payload: Payload) {
        match &self.settings.on_panic {
            Some(handler) => unwind::contain(|| handler(payload)),
            None => unwind::discard(payload),
        }
    }

    pub(crate) fn host(&self) -> Option<Arc<dyn Host>> {
        self.host.get()?.upgrade()
    }

    #[cfg(feature = "adapter")]
    #[inline]
    pub(super) fn hook(&self) -> Option<&dyn Hook> {
        // SAFETY: the registry is a part of it.
        self.hook.as_ref().map(|hook| unsafe { &*hook.as_ptr() })
    }

    /// Whether the calling thread runs one of this pool's jobs, or something that one waits for.
    #[inline]
    pub(crate) fn is_inside(&self) -> bool {
        current::context().job_of == self.id() || current::home_in(self).is_some()
    }

    /// Whether a worker might be waiting for what the calling thread is doing.
    pub(crate) fn may_await_caller(&self) -> bool {
        let is_work = |context: &Context| {
            context.job_of == self.id() || (context.pool == self.id() && context.call != 0)
        };
        current::local_in(self).is_some() || current::context().chain().any(is_work)
    }

    /// How many threads run a task of this call, or are away from one.
    pub(super) fn tasks_under_way(&self, call: u64) -> usize {
        self.remotes().filter(|remote| remote.has_task_of(call)).count()
    }

    /// Calls `look`, with the time, until it finds something or `budget` is spent.
    pub(crate) fn spin<T>(
        &self,
        budget: Nanos,
        mut look: impl FnMut(Nanos) -> Option<T>,
    ) -> Option<T> {
        let start = clock::now();
        let mut now = start;
        while sys::SPINS && now - start < budget {
            if let Some(found) = look(now) {
                return Some(found);
            }
            // On a busy machine a yield gives a whole time slice away, so only a pool that is
            // itself the cause does it.
            if self.size() > self.settings.cpus && now - start > SPIN_AFTER_WAKE / 2 {
                thread::yield_now();
            } else {
                std::hint::spin_loop();
            }
            now = clock::now();
        }
        None
    }

    /// Has idle workers keep off the calling thread's CPU.
    #[inline]
    pub(super) fn reserve_cpu(&self) {
        self.producer_cpu.update(cpu::tag(cpu::current()));
    }

    /// Undoes `reserve_cpu`, for a thread that is about to sleep until its work is done.
    pub(crate) fn release_cpu(&self) {
        self.producer_cpu.update(0);
    }

    /// Follows the publishing of forks that were made in or above `context`.
    #[inline]
    pub(crate) fn notify_forks(&self, context: &Context) {
        self.notify_waiters(context);
        #[cfg(feature = "adapter")]
        if let Some(hook) = self.hook() {
            return hook.notify();
        }
        if self.permits.counts().needs_wake(Work::Fork) {
            self.wake(Work::Fork, |counts| counts.needs_wake(Work::Fork));
        }
        if context.job_of == self.id() {
            pause::request(self, context.priority);
        }
    }

    /// Fences, and wakes the threads that wait for the work in `context`.
    #[inline]
    pub(super) fn notify_waiters(&self, context: &Context) {
        Permits::fence();
        if self.waiters.may_want(context) {
            self.waiters.wake_above(self, context);
        }
    }

    /// Follows the publishing of a fork of `latch`, which the caller keeps closed.
    pub(crate) fn notify_fork_of(&self, latch: &Latch) {
        // SAFETY: a closed latch keeps its context alive.
        self.notify_forks(&unsafe { Context::for_task(latch) });
    }

    /// Follows the queueing of such work and a fence. False if no thread will ever come for it.
    #[inline]
    pub(crate) fn notify(&self, work: Work, counts: Counts) -> bool {
        let work =
            if counts.reserved() > 0 && self.awaited.drains() { Work::Awaited } else { work };
        !counts.needs_wake(work) || self.wake(work, |now| now.needs_wake(work)) != Woke::NeverWill
    }

    /// The look that follows each change which makes room for a thread, or ends a search. It wakes
    /// a thread for any work that is pending. If it `rescues`, hidden forks count only once they
    /// are seen to exist. Returns the kind of that work.
    pub(crate) fn notify_pending(&self, rescues: bool) -> Option<Work> {
        Permits::fence();
        let counts = self.permits.counts();
        let has_forks = || {
            // The signal first: a thread is armed only after its forks were published.
            let may_have = |remote: &Remote| remote.may_hide_forks() || !remote.deque.is_empty();
            self.remotes_from(self.waker.get() as usize).any(may_have)
                && (!rescues
                    || !counts.has_room(Work::Fork)
                    || self.has_poller()
                    || self.has_published_forks()
                    || {
                        self.rescue_all();
                        self.has_published_forks()
                    })
        };
        let work =
            Work::ALL.into_iter().filter(|&work| counts.needs_wake(work)).find(
                |work| match work {
                    Work::Awaited => self.awaited.is_pending(self, counts),
                    Work::Job => self.has_jobs(),
                    Work::Fork => has_forks(),
                },
            )?;
        self.wake(work, |counts| counts.needs_wake(work));
        Some(work)
    }

    /// A few mailboxes from all over the pool. If many threads poll, one of these is open.
    fn some_mailboxes(&self) -> impl Iterator<Item = &Mailbox> {
        /// Each costs a cache miss, and all of them as much as waking a thread.
        const SAMPLE: usize = 16;
        let step = self.mailboxes.len().div_ceil(SAMPLE);
        let first = current::local().map_or(0, |local| local.random(step));
        self.mailboxes.iter().skip(first).step_by(step).map(|mailbox| &**mailbox)
    }

    /// True only if a thread polls.
    pub(super) fn has_poller(&self) -> bool {
        self.some_mailboxes().any(|mailbox| !mailbox.has_mail())
    }

    /// Has a thread that polls look at the counts and for work. False if it finds none.
    pub(super) fn alert_poller(&self) -> bool {
        self.some_mailboxes().any(Mailbox::alert)
    }

    /// Alerts a thread that polls, or else goes on to `Permits::wake`.
    #[cold]
    pub(crate) fn wake(&self, work: Work, is_needed: impl Fn(Counts) -> bool) -> Woke {
        let local = current::local_in(self);
        local.inspect(|local| self.waker.update(local.id as u64));
        let holds_one = local.is_some_and(|local| local.holder.permit().is_some());
        if self.permits.counts().held() > usize::from(holds_one) && self.alert_poller() {
            return Woke::Someone;
        }
        // A fork from a thread outside the pool comes from a reader, which is about to sleep.
        let is_from_reader = work == Work::Fork && local.is_none();
        let busy_cpu =
            if is_from_reader { self.producer_cpu.get() } else { cpu::tag(cpu::current()) };
        self.permits.wake(work, is_needed, busy_cpu, &|role, number| {
            self.host().ok_or(())?.start_thread(role, number).map_err(drop)
        })
    }

    /// Precedes the forking of so much work.
    pub(crate) fn expect_work(&self, work: Nanos) {
        self.demand.raise(&self.permits, work);
    }

    pub(crate) fn has_published_forks(&self) -> bool {
        self.remotes_from(self.waker.get() as usize).any(|remote| !remote.deque.is_empty())
    }

    pub(crate) fn has_jobs(&self) -> bool {
        self.jobs.has_injected()
            || (self.jobs.may_be_local() && self.remotes().any(Remote::has_jobs))
    }

    /// Gives up one count of `latch`.
    ///
    /// # Safety
    /// As for `Latch::finish`.
    pub(crate) unsafe fn finish(&self, latch: *const Latch) {
        // SAFETY: the caller's promise.
        if unsafe { Latch::finish(latch) } {
            self.waiters.wake(latch);
        }
    }

    /// Leaves every thread either armed, with its private forks published, or about to notify.
    pub(crate) fn rescue_all(&self) {
        if self.remotes().any(Remote::may_hide_forks) {
            self.rescue(self.rescuing.lock(), self.remotes());
        }
    }

    /// Publishes the private forks of one thread, unless another rescue is under way.
    pub(super) fn try_rescue(&self, victim: &Remote) {
        if let Some(rescuing) = self.rescuing.try_lock() {
            self.rescue(rescuing, [victim].into_iter());
        }
    }

    fn rescue<'a>(&self, _sole: MutexGuard<'_, ()>, victims: impl Iterator<Item = &'a Remote>) {
        let halted: Vec<&Remote> = victims.filter(|victim| victim.may_hide_forks()).collect();
        let heavy = halted.iter().fold(false, |heavy, victim| victim.signal.halt() | heavy);
        self.barriers.bump(u64::from(heavy));
        Signal::fence_halted(heavy);
        for victim in halted {
            // SAFETY: found unarmed, halted and fenced above, under the lock that all rescuers
            // take.
            unsafe { victim.private.rescue(&victim.signal, &victim.deque) };
        }
    }

    /// Dismisses the threads of a pool that is closing, if it has no work left.
    pub(crate) fn close_if_done(&self) {
        let host = self.host();
        // A task that is accepted but not pushed yet is known only to the host.
        let is_drained = || {
            !self.has_jobs()
                && !self.awaited.has_work()
                && host.as_ref().is_none_or(|host| host.is_drained())
        };
        if self.permits.close_if_done(is_drained)
            && let Some(host) = host
        {
            host.closed();
        }
    }
}
