//! A pool's sleeping threads, whether they are idle or wait for something. Either kind runs any
//! work.
//!
//! A publisher makes work visible, fences, and reads the counts. A thread that lies down changes
//! the counts, fences, and looks for work. So one of them sees the other. A publisher wakes nobody
//! while a thread *searches*, as the last searcher takes that look when it stops.

use std::sync::Arc;

use crate::sched::idle::suspend::Sleeper;
use crate::sys::atomic::{AtomicU64, Ordering, fence};
use crate::sys::{self, CachePadded, Mutex};

const ASLEEP: u64 = 1;
const SEARCHING: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Sleepers {
    /// Relaxed: the fences order it. The sleepers are counted under the lock of the list.
    counts: CachePadded<AtomicU64>,
    /// The most recent, whose cache is warmest, is last.
    list: CachePadded<Mutex<Vec<Arc<Sleeper>>>>,
}

fn needs_wake(counts: u64) -> bool {
    (ASLEEP..SEARCHING).contains(&counts)
}

impl Sleepers {
    /// Whether new work would go unnoticed while a thread sleeps.
    #[inline]
    pub(super) fn needs_wake(&self) -> bool {
        needs_wake(self.counts.load(Ordering::Relaxed))
    }

    #[inline]
    pub(super) fn asleep(&self) -> usize {
        (self.counts.load(Ordering::Relaxed) % SEARCHING) as usize
    }

    /// Follows a push to the injector, which is a `SeqCst` write and so needs no fence.
    #[inline]
    pub(super) fn notify_after_injecting(&self) {
        if needs_wake(sys::load_after_seq_cst(&self.counts)) {
            self.wake_one();
        }
    }

    /// Makes the calling thread a searcher, if that can spare a publisher a wake-up.
    #[inline]
    pub(super) fn try_start_searching(&self) -> bool {
        self.needs_wake() && (self.counts.fetch_add(SEARCHING, Ordering::Relaxed), true).1
    }

    /// True for the last searcher, which must then look for work to wake a sleeper for.
    #[inline]
    pub(super) fn stop_searching(&self) -> bool {
        // AcqRel: pairs with itself, so the last searcher sees all that the others were left.
        needs_wake(self.counts.fetch_sub(SEARCHING, Ordering::AcqRel) - SEARCHING)
    }

    /// A look for work must follow, and then `get_up`.
    pub(super) fn lie_down(&self, sleeper: &Arc<Sleeper>, is_searching: bool) {
        let mut list = self.list.lock();
        list.push(Arc::clone(sleeper));
        let change = ASLEEP.wrapping_sub(u64::from(is_searching) * SEARCHING);
        self.counts.fetch_add(change, Ordering::Relaxed);
        drop(list);
        // SeqCst: pairs with the fences of publishers.
        fence(Ordering::SeqCst);
    }

    /// Makes a thread that lay down a searcher, unless its waker has.
    pub(super) fn get_up(&self, sleeper: &Arc<Sleeper>) {
        let mut list = self.list.lock();
        if let Some(at) = list.iter().rposition(|other| Arc::ptr_eq(other, sleeper)) {
            list.remove(at);
            self.count_up(1);
        }
    }

    fn count_up(&self, threads: usize) {
        self.counts.fetch_add(threads as u64 * (SEARCHING - ASLEEP), Ordering::Relaxed);
    }

    /// Wakes a searcher, unless there is one by now.
    #[inline]
    pub(super) fn wake_one(&self) {
        self.wake_if(Sleepers::needs_wake);
    }

    /// For a searcher that has stolen a fork. With two more successors, a wide pool wakes as a tree
    /// and not as a chain.
    #[inline]
    pub(super) fn wake_successors(&self) {
        (0..self.asleep().min(2)).for_each(|_| self.wake_if(|_| true));
    }

    #[cold]
    fn wake_if(&self, is_needed: fn(&Sleepers) -> bool) {
        let mut list = self.list.lock();
        if let Some(sleeper) = list.pop_if(|_| is_needed(self)) {
            self.count_up(1);
            drop(list);
            sleeper.wake();
        }
    }

    /// Follows a change that concerns every thread.
    pub(super) fn wake_all(&self) {
        // SeqCst: pairs with the fence in `lie_down`.
        fence(Ordering::SeqCst);
        if self.asleep() > 0 {
            let mut list = self.list.lock();
            let sleepers = std::mem::take(&mut *list);
            self.count_up(sleepers.len());
            drop(list);
            sleepers.iter().for_each(|sleeper| sleeper.wake());
        }
    }
}
