//! What the threads of one pool share.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};
use std::{io, ptr};

use super::current;
use super::deputy::Deputies;
use super::duties::Mailbox;
use super::flood::Flood;
use super::jobs::Priority;
use super::ledger::Ledger;
use super::seat::Seat;
use super::sleepers::Waiters;
use crate::sched::fork::context::Context;
use crate::sched::fork::deque::Deque;
use crate::sched::idle::counts::Work;
use crate::sched::idle::permits::{Idle, Phase};
use crate::sched::injector::Injector;
use crate::sched::table::Table;
use crate::sys::atomic::AtomicBool;
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint, Mutex, cpu};
use crate::task::admission::Admission;
use crate::unwind::{self, Payload};

pub(crate) type PanicHandler = Arc<dyn Fn(Payload) + Send + Sync>;

/// Whoever provides a scheduler's threads.
pub(crate) trait Host: Any + Send + Sync {
    /// Starts a thread that runs the `Worker` with this index. Called under a scheduler's lock.
    fn start_worker(self: Arc<Self>, index: usize) -> io::Result<()>;

    /// The last worker has been dismissed.
    fn closed(&self);
}

/// What a scheduler is built with.
pub(crate) struct Settings {
    pub(crate) size: usize,
    /// How many threads the machine can run at once.
    pub(crate) cpus: usize,
    pub(crate) queue_capacity: usize,
    /// Whether workers may take several injected jobs at once.
    pub(crate) batches: bool,
    /// How many workers to keep, and after what sleep the others leave. `None` keeps all.
    pub(crate) expiry: Option<(usize, Nanos)>,
    pub(crate) on_panic: Option<PanicHandler>,
    /// Whether the pool stands in for rayon. See `duties`.
    pub(crate) has_roles: bool,
}

impl Settings {
    pub(crate) fn new(size: usize, cpus: usize) -> Settings {
        /// Queued tasks for each thread: a few milliseconds of tiny ones, in under 128 KiB.
        const QUEUE_PER_THREAD: usize = 1024;
        let queue_capacity = QUEUE_PER_THREAD * size;
        Settings {
            size,
            cpus,
            queue_capacity,
            batches: true,
            expiry: None,
            on_panic: None,
            has_roles: false,
        }
    }
}

/// Must not move once it has a seat.
pub(crate) struct Registry {
    pub(crate) idle: Idle,
    pub(crate) seats: Table<Seat>,
    pub(crate) admission: Admission,
    /// Jobs from outside, and submitted tasks, by `Priority`.
    pub(super) lines: [Injector; Priority::RISING.len()],
    /// The closures of `Pool::run`. It has no owner, so only its shelf is used.
    pub(super) calls: CachePadded<Deque>,
    /// The counts of threads that are not workers.
    pub(super) ledger: CachePadded<Ledger>,
    pub(crate) flood: CachePadded<Flood>,
    /// By worker, if the pool has roles.
    pub(super) mailboxes: Box<[Mailbox]>,
    /// Non-zero after a caller found no sleeping worker to borrow an index from.
    pub(super) loan_request: Hint,
    /// The `cpu::tag` of the last caller whose scope was fed by another thread.
    pub(super) feeder_cpu: Hint,
    /// The seat that last shared its forks.
    pub(super) last_sharer: CachePadded<Hint>,
    /// Set for good before a job first goes on any worker's deque.
    pub(super) has_used_trays: AtomicBool,
    /// About how many outgrown buffers of those deques may wait to be freed.
    pub(super) retired: Hint,
    pub(super) waiters: Waiters,
    pub(super) deputies: Deputies,
    /// Held for a sweep, so that a halted seat has one rescuer.
    pub(super) sweeping: Mutex<()>,
    pub(crate) barriers: Hint,
    pub(crate) settings: Settings,
    pub(crate) host: OnceLock<Weak<dyn Host>>,
    #[cfg(feature = "timeline")]
    pub(super) timeline: super::timeline::Switch,
}

// SAFETY: `calls` has no owner, and its other methods are for any thread.
unsafe impl Sync for Registry {}

impl Registry {
    pub(crate) fn new(settings: Settings) -> Registry {
        Registry {
            idle: Idle::new(settings.size),
            seats: Table::new(),
            admission: Admission::new(settings.queue_capacity),
            lines: std::array::from_fn(|_| Injector::new()),
            calls: CachePadded::new(Deque::new()),
            ledger: CachePadded::default(),
            flood: CachePadded::default(),
            mailboxes: (0..settings.size)
                .filter(|_| settings.has_roles)
                .map(|_| Mailbox::default())
                .collect(),
            loan_request: Hint::default(),
            feeder_cpu: Hint::default(),
            last_sharer: CachePadded::default(),
            has_used_trays: AtomicBool::new(false),
            retired: Hint::default(),
            waiters: Waiters::default(),
            deputies: Deputies::default(),
            sweeping: Mutex::default(),
            barriers: Hint::default(),
            settings,
            host: OnceLock::new(),
            #[cfg(feature = "timeline")]
            timeline: Default::default(),
        }
    }

    /// How a context names this pool.
    #[inline]
    pub(crate) fn id(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    /// The context of a job, which inherits nothing.
    pub(crate) fn root_context(&self) -> Context {
        let mut context = Context::ROOT;
        context.pool = self.id();
        context.job_of = self.id();
        context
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

    /// See `Idle::wake`.
    #[cold]
    pub(super) fn wake(&self, work: Work) -> bool {
        // A fork from a thread without a seat comes from a reader, which is about to sleep.
        let is_from_reader = work != Work::Job && current::seat().is_none();
        let busy_cpu =
            if is_from_reader { self.feeder_cpu.get() } else { cpu::tag(cpu::current()) };
        self.idle.wake(work, busy_cpu, |index| self.start_worker(index))
    }

    pub(super) fn start_worker(&self, index: usize) -> Result<(), ()> {
        self.host().ok_or(())?.start_worker(index).map_err(drop)
    }

    /// Whether the calling thread runs one of this pool's jobs, or something that one waits for.
    #[inline]
    pub(crate) fn is_inside(&self) -> bool {
        current::context().job_of == self.id() || self.home().is_some()
    }

    /// Whether a worker might be waiting for what the calling thread is doing.
    pub(crate) fn may_await_caller(&self) -> bool {
        let is_forked_here = |context: &Context| context.pool == self.id() && context.runs_fork();
        self.home().is_some()
            || current::seat().is_some_and(|seat| seat.is_in(self))
            || current::context()
                .chain()
                .any(|above| above.job_of == self.id() || is_forked_here(above))
    }

    /// Refuses outsiders' tasks, and lets `close_if_done` dismiss the workers.
    pub(crate) fn begin_closing(&self) {
        self.admission.close();
        self.idle.change_phase(Phase::Open, Phase::Closing);
    }

    pub(crate) fn close_if_done(&self) {
        // A task that has its place but is not pushed yet counts as queued.
        let has_jobs = || self.has_jobs() || self.has_mail() || self.queued() > 0;
        if self.idle.close_if_done(|| !self.deputies.is_empty() || has_jobs())
            && let Some(host) = self.host()
        {
            host.closed();
        }
    }
}
