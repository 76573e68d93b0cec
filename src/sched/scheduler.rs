//! What the threads of one pool share.

use std::ptr;

use super::seat::Seat;
use super::sleepers::Waiters;
use crate::raw::context::Context;
use crate::raw::idle::Idle;
use crate::raw::job::Job;
use crate::raw::shared::Shared;
use crate::raw::table::Table;
use crate::raw::unwind::{self, Payload};
use crate::sys::deque::Injector;
use crate::sys::{CachePadded, Hint, Mutex};

pub(crate) type PanicHandler = Box<dyn Fn(Payload) + Send + Sync>;

/// Must not move once it has a seat.
pub(crate) struct Scheduler {
    pub(crate) idle: Idle,
    pub(crate) seats: Table<Seat>,
    /// Jobs from threads that are not workers.
    pub(super) injector: Injector<Job>,
    /// The closures of `Pool::run`. It has no owner, so only its shelf is used.
    pub(super) calls: CachePadded<Shared>,
    pub(super) waiters: Waiters,
    /// Held for a sweep, so that a halted seat has one rescuer.
    pub(super) sweeping: Mutex<()>,
    pub(crate) barriers: Hint,
    /// How many threads the machine can run at once.
    pub(super) cpus: usize,
    on_panic: Option<PanicHandler>,
}

// SAFETY: `calls` has no owner, and its other methods are for any thread.
unsafe impl Sync for Scheduler {}

impl Scheduler {
    pub(crate) fn new(size: usize, cpus: usize, on_panic: Option<PanicHandler>) -> Scheduler {
        Scheduler {
            idle: Idle::new(size),
            seats: Table::new(),
            injector: Injector::new(),
            calls: CachePadded::new(Shared::new()),
            waiters: Waiters::default(),
            sweeping: Mutex::default(),
            barriers: Hint::default(),
            cpus,
            on_panic,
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
    pub(crate) fn report_panic(&self, payload: Payload) {
        match &self.on_panic {
            Some(handler) => unwind::contain(|| handler(payload)),
            None => unwind::discard(payload),
        }
    }

    /// Lets the workers leave as soon as no work is left.
    pub(crate) fn close(&self) {
        self.idle.begin_closing();
        self.close_if_done();
    }

    pub(super) fn close_if_done(&self) {
        self.idle.close_if_done(|| self.has_jobs());
    }
}
