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

    /// Counts a new invitation, if `claims` in the queue need one. `spare` more may be pending than
    /// the other threads can use.
    pub(crate) fn issue(&self, claims: usize, spare: usize) -> bool {
        if claims == 0 {
            return false;
        }
        // SeqCst: pairs with the fence in `answer`.
        fence(SeqCst);
        let is_needed =
            self.invitations.load(Relaxed) < claims.min(self.vacancies()).max(1) + spare;
        if is_needed {
            self.invitations.fetch_add(1, Relaxed);
        }
        is_needed
    }

    /// Turns an invitation into a helper, which then looks at the queue.
    pub(crate) fn answer(&self) {
        self.invitations.fetch_sub(1, Relaxed);
        self.present.add(1);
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

    /// Counts `f` as a claim that is being run. The caller then rings the notify.
    #[inline(always)]
    pub(crate) fn running<R>(&self, f: impl FnOnce() -> R) -> R {
        self.running.fetch_add(1, Relaxed);
        let result = f();
        self.running.fetch_sub(1, Relaxed);
        result
    }
}
