//! A scheduler, with what it needs to take submitted tasks.

use super::admission::Admission;
use super::breaker::Circuit;
use super::cell::Extras;
use super::counters::{Count, Counters};
use super::event::Event;
use super::histogram::Recorder;
use super::hooks::Hooks;
use super::sampler::Sampler;
use super::timer::Timer;
use super::{CircuitBreaker, Fate, WhenFull};
use crate::sched::job::Standing;
use crate::sched::{Priority, Registry, Settings, current, jobs};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::{CachePadded, Hint, Mutex, clock};

#[derive(Default)]
pub(crate) struct Policy {
    pub(crate) when_full: WhenFull,
    pub(crate) max_blocked: Option<usize>,
    pub(crate) breaker: Option<CircuitBreaker>,
    pub(crate) hooks: Hooks,
}

#[repr(C)]
pub(crate) struct Service {
    /// First, so that a task can tell its pool by the address.
    pub(crate) registry: Registry,
    pub(crate) admission: Admission,
    pub(crate) counters: Counters,
    pub(crate) policy: Policy,
    /// Whether a submission must pass hooks or the breaker.
    pub(super) screens_tasks: bool,
    /// Whether hooks run around each task.
    pub(super) observes_tasks: bool,
    aborting: AtomicBool,
    pub(super) circuit: Option<CachePadded<Mutex<Circuit>>>,
    pub(crate) timer: Timer,
    /// Notified when the pool's last thread has left.
    pub(crate) terminated: Event,
    pub(super) sampler: CachePadded<Sampler>,
    pub(crate) queue_wait: CachePadded<Recorder>,
    pub(crate) run_time: CachePadded<Recorder>,
    /// How long the shorter of the recent tasks ran.
    pub(super) task_time: CachePadded<Hint>,
    /// Nanoseconds that submitters have spent blocked.
    pub(crate) blocked_time: CachePadded<Hint>,
    /// Tasks resolved behind the queue's back since it was last cleared of them.
    pub(super) spent: CachePadded<Hint>,
}

impl Service {
    pub(crate) fn new(mut settings: Settings, queue_capacity: usize, policy: Policy) -> Service {
        // The oldest task must be where a submitter can find it.
        settings.batches = policy.when_full != WhenFull::DropOldest;
        let hooks = &policy.hooks;
        Service {
            registry: Registry::new(settings),
            admission: Admission::new(queue_capacity),
            counters: Counters::default(),
            screens_tasks: !hooks.on_submit.is_empty() || policy.breaker.is_some(),
            observes_tasks: !hooks.before_task.is_empty() || !hooks.after_task.is_empty(),
            aborting: AtomicBool::new(false),
            circuit: policy
                .breaker
                .clone()
                .map(|settings| Mutex::new(Circuit::new(settings)).into()),
            policy,
            timer: Timer::default(),
            terminated: Event::default(),
            sampler: CachePadded::default(),
            queue_wait: CachePadded::default(),
            run_time: CachePadded::default(),
            task_time: CachePadded::default(),
            blocked_time: CachePadded::default(),
            spent: CachePadded::default(),
        }
    }

    #[inline]
    pub(super) fn count(&self, count: Count) {
        self.counters.add(current::home_in(&self.registry).map(|home| home.id), count);
    }

    /// Submitted tasks that hold a place in the queue.
    pub(crate) fn queued(&self) -> u64 {
        let left = self.counters.total(Count::Left);
        self.admission.entered() - left
    }

    /// Frees the place of one task.
    #[inline]
    pub(super) fn free_place(&self) {
        self.count(Count::Left);
        self.admission.announce_departure();
    }

    #[inline]
    pub(super) fn is_aborting(&self) -> bool {
        // Relaxed: a task that misses it runs, which is a fate too.
        self.aborting.load(Ordering::Relaxed)
    }

    /// While it is set, running tasks count as cancelled, and no other starts or is accepted.
    pub(crate) fn set_aborting(&self, aborting: bool) {
        // Relaxed: see `is_aborting`.
        self.aborting.store(aborting, Ordering::Relaxed);
    }

    pub(crate) fn discard_queued(&self) {
        jobs::recall_batches(&self.registry);
        self.drop_all(|standing| standing != Standing::Detached);
    }

    fn drop_all(&self, picks: fn(Standing) -> bool) {
        for priority in Priority::RISING {
            jobs::discard(&self.registry, priority, usize::MAX, picks);
        }
    }

    /// Frees what is left of tasks that were resolved in the queue, once that outweighs the rest.
    /// Only submitting makes the queue grow, so submitters do it.
    #[inline]
    pub(super) fn tidy_queue(&self) {
        /// The fewest that are worth a pass: about 100 KiB.
        const WORTH_A_PASS: u64 = 1024;
        let spent = self.spent.get();
        if spent >= WORTH_A_PASS && spent >= self.queued() {
            self.spent.set(0);
            self.drop_all(|standing| standing == Standing::Spent);
        }
    }

    pub(super) fn tell_breaker(&self, extras: &Extras, fate: Option<Fate>) {
        if let Some((circuit, permit)) = self.circuit.as_ref().zip(extras.permit) {
            circuit.lock().record(permit, fate, clock::now());
        }
    }
}
