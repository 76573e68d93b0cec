//! A FIFO queue of jobs from outside: an injector, from which jobs can also be picked out.

use std::collections::VecDeque;

use crate::sched::fork::deque::settle;
use crate::sched::job::Job;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::deque::{self, Worker};
use crate::sys::{CachePadded, Mutex};

/// Whoever pushes or sifts must afterwards notify the pool.
pub(crate) struct Injector {
    injector: deque::Injector<Job>,
    /// What a sift has passed over. It is older than all in the injector.
    front: CachePadded<Mutex<VecDeque<Job>>>,
    has_front: AtomicBool,
}

impl Injector {
    pub(crate) fn new() -> Injector {
        let front = CachePadded::new(Mutex::default());
        Injector { injector: deque::Injector::new(), front, has_front: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn push(&self, job: Job) {
        self.injector.push(job);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // Relaxed: the fences of publisher and sleeper order this, and the lock orders the jobs.
        self.injector.is_empty() && !self.has_front.load(Ordering::Relaxed)
    }

    /// Takes the oldest job, and moves up to `more` of the next to the given deque. Only a taker
    /// that `keeps_order` is sure not to overtake the jobs that a `sift` is passing over.
    pub(crate) fn take(
        &self,
        keeps_order: bool,
        batch: Option<(&Worker<Job>, usize)>,
    ) -> Option<Job> {
        // Relaxed: see `is_empty`.
        let is_locked = keeps_order || self.has_front.load(Ordering::Relaxed);
        let mut front = is_locked.then(|| self.front.lock());
        if let Some(front) = &mut front
            && let Some(job) = front.pop_front()
        {
            self.note(front);
            return Some(job);
        }
        settle(|| match batch {
            Some((deque, more)) => self.injector.steal_batch_with_limit_and_pop(deque, more + 1),
            None => self.injector.steal(),
        })
    }

    /// Removes the oldest `limit` jobs that `picks` accepts, and keeps the others in order.
    pub(crate) fn sift(&self, limit: usize, picks: impl Fn(&Job) -> bool) -> Vec<Job> {
        let mut front = self.front.lock();
        let (mut picked, mut passed) = (Vec::new(), Vec::new());
        // Bounded, as others may push for ever.
        let mut injected = (0..self.injector.len()).map_while(|_| settle(|| self.injector.steal()));
        while picked.len() < limit
            && let Some(job) = front.pop_front().or_else(|| injected.next())
        {
            if picks(&job) { &mut picked } else { &mut passed }.push(job);
        }
        passed.into_iter().rev().for_each(|job| front.push_front(job));
        self.note(&mut front);
        picked
    }

    fn note(&self, front: &mut VecDeque<Job>) {
        // Relaxed: see `is_empty`.
        self.has_front.store(!front.is_empty(), Ordering::Relaxed);
        if front.is_empty() {
            front.shrink_to_fit();
        }
    }
}
