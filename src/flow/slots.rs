//! A group's limit, and the tasks that wait to start.
//!
//! While `spawn` waits for slots, its task lies at the end of the queue without any. Whoever frees
//! enough gives them to it, so it can start even if the body's thread is busy with another task.

use std::collections::VecDeque;

use crate::sys::Mutex;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::atomic::{AtomicBool, AtomicUsize};

pub(crate) struct Slots<T> {
    queue: Mutex<Queue<T>>,
    /// The number of queued tasks that have their slots. Written under the lock, and Relaxed: the
    /// helpers' fences order it, and the lock orders the tasks.
    ready: AtomicUsize,
    /// Whether the newest task lacks its slots. Written under the lock.
    is_full: AtomicBool,
}

struct Queue<T> {
    /// Each with its weight, oldest first.
    tasks: VecDeque<(T, usize)>,
    /// `None` once the limit is lifted.
    free: Option<usize>,
}

impl<T> Slots<T> {
    pub(crate) fn new(limit: usize) -> Slots<T> {
        Slots {
            queue: Mutex::new(Queue { tasks: VecDeque::new(), free: Some(limit) }),
            ready: AtomicUsize::new(0),
            is_full: AtomicBool::new(false),
        }
    }

    pub(crate) fn ready(&self) -> usize {
        self.ready.load(Relaxed)
    }

    pub(crate) fn is_full(&self) -> bool {
        // Acquire: pairs with the Release in `admit_newest`, so the body sees what freed the slots.
        self.is_full.load(Acquire)
    }

    /// Adds a task, and says whether it got its slots. If not, no other may follow until it has.
    pub(crate) fn push(&self, task: T, weight: usize) -> bool {
        let mut queue = self.queue.lock();
        queue.tasks.push_back((task, weight));
        self.admit_newest(&mut queue)
    }

    /// The oldest task that has its slots, and their number.
    pub(crate) fn pop(&self) -> Option<(T, usize)> {
        let mut queue = (self.ready() > 0).then(|| self.queue.lock())?;
        self.ready.store(self.ready().checked_sub(1)?, Relaxed);
        queue.tasks.pop_front()
    }

    pub(crate) fn release(&self, weight: usize) {
        self.change(|free| free.map(|free| free + weight));
    }

    /// Makes every task ready, now and later.
    pub(crate) fn lift_limit(&self) {
        self.change(|_| None);
    }

    fn change(&self, free: impl FnOnce(Option<usize>) -> Option<usize>) {
        let mut queue = self.queue.lock();
        queue.free = free(queue.free);
        if self.is_full() {
            self.admit_newest(&mut queue);
        }
    }

    fn admit_newest(&self, queue: &mut Queue<T>) -> bool {
        let weight = queue.tasks.back().map_or(0, |task| task.1);
        let fits = queue.free.is_none_or(|free| weight <= free);
        if fits {
            queue.free = queue.free.map(|free| free - weight);
            self.ready.store(self.ready() + 1, Relaxed);
        }
        // Release: pairs with the Acquire in `is_full`.
        self.is_full.store(!fits, Release);
        fits
    }
}
