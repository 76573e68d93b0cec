//! A deputy: a thread that runs what a sleeping worker, its *principal*, may not.
//!
//! It works in its principal's place, so the pool's counts leave it out, and it never searches or
//! sleeps for want of work. Its index is its principal's plus `MAX_THREADS`. Users see only the
//! remainder, so what they keep for each worker has an entry for it.

use super::desk::Desk;
use super::search::steal_fork;
use super::turns::Found;
use super::{Scheduler, Worker};
use crate::raw::counts::MAX_THREADS;
use crate::raw::shared::Shared;
use crate::sys::clock;

/// The index under which users know the worker or deputy with this one.
#[inline]
pub(crate) fn public_index(index: usize) -> usize {
    index % MAX_THREADS
}

impl Scheduler {
    /// False if it has one already, or the thread cannot start. Its caller tries again later.
    pub(super) fn hire_deputy(&self, principal: &Desk) -> bool {
        self.idle.hire_deputy(principal.index + MAX_THREADS, |index| self.start_worker(index))
    }

    /// Pools whose workers all wait for each other's calls can go on only with another thread, as
    /// a waiting worker may not run someone else's call.
    #[cold]
    pub(super) fn relieve_stuck_workers(&self) {
        let stuck = || self.workers().map(|(_, desk)| desk).filter(|desk| desk.is_stuck());
        if stuck().count() >= self.idle.available() {
            stuck().any(|desk| self.hire_deputy(desk));
        }
    }
}

impl Worker<'_> {
    /// Runs calls and forks until there are none, or the worker with this index is back.
    pub(super) fn deputise_for(&self, principal: usize) {
        let (scheduler, seat) = (self.scheduler, self.seat);
        let is_needed =
            || scheduler.workers().any(|(_, desk)| desk.index == principal && desk.is_stuck());
        let take_fork = || steal_fork(seat.others().chain([seat]), Shared::steal).map(Found::Fork);
        self.desk.begin_work(clock::now());
        // The first unasked, as a principal that waits with a timeout is up now and then.
        while let Some(found) = self.take_call().or_else(take_fork) {
            self.perform_until(found, || !is_needed());
            if !is_needed() {
                break;
            }
        }
        self.desk.end_work(clock::now());
        seat.private.signal.arm();
        scheduler.idle.dismiss_deputy(&seat.bed);
        // It may leave jobs behind, or have been all that kept a closing pool open.
        scheduler.wake_for_leftovers(scheduler.idle.counts_after_publishing());
        scheduler.close_if_done();
    }
}
