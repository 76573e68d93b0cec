//! What a pool that stands in for rayon does beyond the waiting rule. Other pools have no
//! mailboxes, and skip all of it.
//!
//! Every thread that runs its tasks holds a worker's index: its own, or one borrowed from a worker
//! that stays asleep meanwhile. A holder that waits also runs the jobs addressed to its index, and
//! any queued job or fork once all holders are asleep. A borrower has the index's own worker do
//! both.
#![cfg_attr(not(feature = "adapter"), allow(dead_code))]

use std::collections::VecDeque;
use std::sync::Arc;

use super::search::steal_fork;
use super::{Registry, Seat, current};
use crate::sched::fork::deque::{Deque, End};
use crate::sched::fork::latch::Latch;
use crate::sched::idle::bed::Bed;
use crate::sched::idle::counts::Counts;
use crate::sched::job::Job;
use crate::sys::Mutex;
use crate::sys::atomic::{AtomicBool, Ordering};

/// The jobs that only one worker's thread may run.
#[derive(Default)]
pub(super) struct Mailbox {
    jobs: Mutex<VecDeque<Job>>,
    has_jobs: AtomicBool,
    /// A borrower that sleeps while the worker does its duties, and whether they include giving
    /// way.
    borrower: Mutex<Option<(Arc<Bed>, bool)>>,
}

impl Mailbox {
    #[inline]
    fn has_jobs(&self) -> bool {
        // Relaxed: the poster next takes the sleepers' lock and unparks everyone.
        self.has_jobs.load(Ordering::Relaxed)
    }

    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<Job>) -> R) -> R {
        let mut jobs = self.jobs.lock();
        let result = change(&mut jobs);
        // Relaxed: see `has_jobs`.
        self.has_jobs.store(!jobs.is_empty(), Ordering::Relaxed);
        result
    }
}

/// Returns a borrowed index.
struct Loan<'a>(&'a Registry, Arc<Bed>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Loan(registry, bed) = self;
        let counts = registry.idle.return_bed(bed);
        if registry.mailboxes[bed.worker].has_jobs() {
            registry.idle.wake_worker(bed.worker);
        }
        // Whoever published meanwhile may have found no sleeper to wake.
        registry.wake_for_leftovers(counts);
    }
}

impl Registry {
    /// Runs `f` on the calling thread under a sleeping worker's index, if there is one.
    pub(crate) fn with_borrowed_index<F: FnOnce() -> R, R>(&self, f: F) -> Result<R, F> {
        let Some(bed) = current::home().is_none().then(|| self.idle.lend_bed()).flatten() else {
            self.loan_request.set(1);
            return Err(f);
        };
        let loan = Loan(self, bed);
        Ok(self.install(|| {
            self.visit(|seat| {
                seat.role.set(loan.1.worker as u64 + 1);
                current::at_home(seat, f)
            })
        }))
    }

    /// Whether a searcher should lie down, so that the next caller can borrow its index.
    #[inline]
    pub(super) fn take_loan_request(&self) -> bool {
        let is_requested = self.loan_request.get() != 0;
        if is_requested {
            self.loan_request.set(0);
        }
        is_requested
    }

    /// Queues a job for the thread of one worker.
    pub(crate) fn post(&self, worker: usize, job: Job) {
        self.mailboxes[worker].change(|jobs| jobs.push_back(job));
        if !self.idle.wake_worker(worker) {
            // It is busy, or it or its borrower waits.
            let holders = self.seats.iter().filter(|seat| seat.role() == Some(worker));
            holders.for_each(|seat| seat.bed.parker.unpark());
        }
    }

    pub(super) fn has_mail(&self) -> bool {
        self.mailboxes.iter().any(Mailbox::has_jobs)
    }

    /// Follows the queueing of work from outside: if every holder sleeps, one must give way.
    #[inline]
    pub(super) fn rouse_if_all_wait(&self, counts: Counts) {
        if counts.waiters() >= self.idle.size() && !self.mailboxes.is_empty() {
            self.waiters.wake_one_if_parked(self.idle.size());
        }
    }

    /// The seat through which outsiders' scopes hand out their tasks. No thread holds it.
    pub(crate) fn add_lobby(&self) -> &Seat {
        let lobby = self.seats.push(|index| Seat::new(self, index, None));
        lobby.place.lend();
        lobby
    }
}

impl Seat {
    /// The index that the seat's owner holds, in a pool that stands in for rayon.
    #[inline]
    pub(crate) fn role(&self) -> Option<usize> {
        (self.role.get() as usize).checked_sub(1)
    }

    #[inline]
    fn mailbox(&self) -> Option<&Mailbox> {
        self.registry().mailboxes.get(self.role()?)
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.mailbox().is_some_and(Mailbox::has_jobs)
    }

    #[inline]
    pub(super) fn take_mail(&self) -> Option<Job> {
        self.mailbox().filter(|mailbox| mailbox.has_jobs())?.change(VecDeque::pop_front)
    }

    /// For a waiter that is about to sleep on `latch`: whether it is the last to, and must run
    /// someone else's work instead. Within one pool a waiter's work is always under way, so this
    /// takes a wait for another pool or thread.
    pub(super) fn must_give_way(&self, latch: &Latch) -> bool {
        let registry = self.registry();
        let all_sleep = || registry.waiters.mark_parked(latch) >= registry.idle.size();
        self.role().is_some()
            && all_sleep()
            && !registry.has_mail()
            // Again, as the mail may be gone because one of those sleepers has got up to run it.
            && all_sleep()
            && (registry.has_jobs() || registry.has_shared_forks())
    }

    /// Runs the mail for this thread's index, and one queued job or fork if it `gives_way`.
    #[cold]
    pub(super) fn do_duties(&self, gives_way: bool) {
        let (Some(mailbox), Some(role)) = (self.mailbox(), self.role()) else { return };
        self.share_if_any();
        if self.desk.is_some() {
            while let Some(job) = self.take_mail() {
                self.run_job(job);
            }
            let _ = gives_way
                && (self.run_queued_job(true) || self.run_own_fork() || self.run_stolen_fork());
        } else if let Some((lender, _)) =
            self.registry().workers().find(|(_, desk)| desk.index == role)
        {
            *mailbox.borrower.lock() = Some((Arc::clone(&self.bed), gives_way));
            lender.bed.parker.unpark();
            while mailbox.borrower.lock().is_some() {
                self.bed.parker.park(None);
            }
        }
        self.rearm();
    }

    /// For a worker that woke in its bed: does the duties of its index, if its borrower asks.
    pub(super) fn serve_borrower(&self) {
        let Some(mailbox) = self.mailbox() else { return };
        let Some((borrower, gives_way)) = mailbox.borrower.lock().clone() else { return };
        self.do_duties(gives_way);
        *mailbox.borrower.lock() = None;
        borrower.parker.unpark();
    }

    /// Runs one pending task of any kind, and says whether there was one. Without `steals`, only
    /// one that this thread queued.
    pub(crate) fn yield_to_pool(&self, steals: bool) -> bool {
        self.share_if_any();
        let ran = if self.run_own_fork() {
            true
        } else if self.has_mail() {
            self.do_duties(false);
            true
        } else {
            self.run_queued_job(steals) || (steals && self.run_stolen_fork())
        };
        self.rearm();
        ran
    }

    /// Whether this thread has queued work that has not started.
    pub(crate) fn has_pending_work(&self) -> bool {
        // SAFETY: this is the owner.
        let has_private = unsafe { self.private.has_work() };
        has_private
            || !self.shared.is_empty()
            || self.desk.as_ref().is_some_and(|desk| !desk.local.owner.is_empty())
    }

    /// After foreign work, which may have used up a signal that a waiter above still counts on.
    fn rearm(&self) {
        self.share_if_any();
        self.private.signal.arm();
    }

    fn run_job(&self, job: Job) {
        let registry = self.registry();
        registry.as_job(&|| false, || registry.guard(|| job.run()));
    }

    /// A borrower has no deque, so the injector counts as its own.
    fn run_queued_job(&self, steals: bool) -> bool {
        let (registry, desk) = (self.registry(), self.desk.as_deref());
        let own =
            || desk.and_then(|desk| desk.local.owner.pop().or_else(|| desk.inbox.owner.pop()));
        let injected = || registry.lines.iter().find_map(|line| line.take(None));
        let stolen = || {
            registry
                .workers()
                .find_map(|(_, desk)| desk.inbox.steal().or_else(|| desk.local.steal()))
        };
        let job = own()
            .or_else(|| (steals || desk.is_none()).then(injected)?)
            .or_else(|| steals.then(stolen)?);
        if let Some(job) = job {
            self.run_job(job);
        } else if let Some(call) =
            desk.filter(|_| steals).and_then(|_| registry.calls.take_if(End::Oldest, |_| true))
        {
            self.execute(call.into(), || false);
        } else {
            return false;
        }
        true
    }

    fn run_own_fork(&self) -> bool {
        // SAFETY: this is the owner.
        let newest = unsafe { self.shared.take_newest() };
        newest.map(|fork| self.execute(fork.into(), || true)).is_some()
    }

    fn run_stolen_fork(&self) -> bool {
        steal_fork(self.others(), Deque::steal).map(|taken| self.execute(taken, || true)).is_some()
    }
}
