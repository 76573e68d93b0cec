//! Counts the threads that work on one producer's queue.
//!
//! The producer does not spawn a task for each entry. It only keeps an *invitation* pending.
//! Whoever answers one becomes a *helper*, and takes from the queue until that stays empty.
//!
//! Invariant: while the queue has work, some invitation is unanswered, or someone is about to call
//! `issue`. Who adds or leaves work fences and reads `invitations`. Who answers changes that,
//! fences, and looks at the queue. So one of them sees the other.

use crate::sys::Hint;
use crate::sys::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::atomic::{AtomicUsize, fence};

pub(crate) struct Helpers {
    /// Relaxed: the fences order it.
    invitations: AtomicUsize,
    present: Hint,
    /// The claims that are being run. Relaxed: the notify orders it for a sleeping producer.
    running: AtomicUsize,
    /// The id of the producer's thread.
    pub(crate) producer: Hint,
    pub(crate) threads: usize,
}

impl Helpers {
    pub(crate) fn new(threads: usize) -> Helpers {
        let [invitations, running] = [0; 2].map(AtomicUsize::new);
        Helpers {
            invitations,
            present: Hint::default(),
            running,
            producer: Hint::default(),
            threads,
        }
    }

    /// Counts a new invitation, if the claims in the queue need one. `spare` more may be pending
    /// than the other threads can use. `claims` hears whether it must be exact about there being
    /// none.
    pub(crate) fn issue(&self, claims: impl FnOnce(bool) -> usize, spare: usize) -> bool {
        // SeqCst: pairs with the fence in `withdraw`.
        fence(SeqCst);
        let (pending, most) = (self.invitations.load(Relaxed), self.vacancies().max(1));
        let is_needed = pending < most + spare && {
            let claims = claims(pending == 0);
            claims > 0 && pending < claims + spare
        };
        if is_needed {
            self.invitations.fetch_add(1, Relaxed);
        }
        is_needed
    }

    /// Whether there is no need to `issue`, for a thread that has fenced since it last added work.
    #[inline]
    pub(crate) fn is_invited(&self) -> bool {
        self.invitations.load(Relaxed) > 0
    }

    /// Turns an invitation into a helper, which then looks at the queue.
    pub(crate) fn answer(&self) {
        self.present.add(1);
        self.withdraw();
    }

    /// Has a helper count as an invitation while it polls the queue, which saves others the issuing
    /// of one. It must then look once more.
    pub(crate) fn standing_by<R>(&self, poll: impl FnOnce() -> R) -> R {
        self.invitations.fetch_add(1, Relaxed);
        let found = poll();
        self.withdraw();
        found
    }

    fn withdraw(&self) {
        self.invitations.fetch_sub(1, Relaxed);
        // SeqCst: pairs with the fence in `issue`.
        fence(SeqCst);
    }

    pub(crate) fn leave(&self) {
        self.present.sub(1);
    }

    pub(crate) fn present(&self) -> usize {
        self.present.get() as usize
    }

    /// The threads that are neither helpers nor the producer.
    pub(crate) fn vacancies(&self) -> usize {
        self.threads.saturating_sub(self.present() + 1)
    }

    /// It can happen, as a helper that its thread has put off still counts.
    pub(crate) fn has_surplus(&self) -> bool {
        self.present() > self.threads
    }

    /// False while the worker that took a blocked producer's place is still busy with its claim.
    pub(crate) fn needs_help(&self) -> bool {
        self.running.load(Relaxed) < self.threads
    }

    pub(crate) fn are_all_running(&self) -> bool {
        self.running.load(Relaxed) >= self.present()
    }

    /// Counts `f` as a claim that is being run. The caller then rings the notify.
    #[inline(always)]
    pub(crate) fn running<R>(&self, f: impl FnOnce() -> R) -> R {
        self.running.fetch_add(1, Relaxed);
        let result = f();
        self.running.fetch_sub(1, Relaxed);
        result
    }
}
