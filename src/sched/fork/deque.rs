//! A thread's shared forks: a LIFO deque, and behind its old end a locked shelf.
//!
//! A deque cannot be searched, but a waiter may take only what it waits for. So a waiter moves
//! the forks that it must pass over to the shelf, where all can look before they take.

use std::collections::VecDeque;

use crate::sched::fork::batch::{Batch, ScopeLatch, Word};
use crate::sched::fork::frame::JoinHead;
use crate::sched::fork::latch::Latch;
use crate::sys::atomic::{AtomicUsize, Ordering};
use crate::sys::deque::{Steal, Stealer, Worker};
use crate::sys::{Backoff, Hint, Mutex};

/// Borrowed work that any thread may run. It holds one count of its latch.
pub(crate) enum Fork {
    Join(*const JoinHead),
    Batch(Batch),
}

// SAFETY: `join` and `Scope::spawn` take only `Send` closures and results.
unsafe impl Send for Fork {}

impl Fork {
    /// # Safety
    /// The join is alive, and is not a fork yet.
    pub(crate) unsafe fn of_join(head: *const JoinHead) -> Fork {
        // SAFETY: the caller's promise.
        unsafe { (*head).latch.mark_shared() };
        Fork::Join(head)
    }

    pub(crate) fn latch(&self) -> &Latch {
        match self {
            // SAFETY: the fork's count keeps the join waiting.
            Fork::Join(head) => unsafe { &(**head).latch },
            Fork::Batch(batch) => batch.latch(),
        }
    }
}

/// Which end of the queue to prefer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Oldest,
    Newest,
}

/// Whoever adds a fork must afterwards notify the pool's sleepers.
pub(crate) struct Deque {
    /// At least the number of forks here. Thieves poll it, as a miss on the deque costs a fence.
    len: AtomicUsize,
    shelved: Hint,
    deque: Worker<Fork>,
    stealer: Stealer<Fork>,
    /// Oldest first.
    shelf: Mutex<VecDeque<Fork>>,
}

/// Repeats a steal until it is decided.
pub(crate) fn settle<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    let backoff = Backoff::new();
    loop {
        match steal() {
            Steal::Success(stolen) => return Some(stolen),
            Steal::Empty => return None,
            Steal::Retry => backoff.spin(),
        }
    }
}

impl Deque {
    pub(crate) fn new() -> Deque {
        let deque = Worker::new_lifo();
        Deque {
            len: AtomicUsize::new(0),
            shelved: Hint::default(),
            stealer: deque.stealer(),
            deque,
            shelf: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        // Relaxed: the fences of publisher and sleeper order this, and the queues order the forks.
        self.len.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn count_in(&self, forks: usize) {
        if forks > 0 {
            // Relaxed: see `len`.
            self.len.fetch_add(forks, Ordering::Relaxed);
        }
    }

    fn count_out(&self, fork: Option<Fork>) -> Option<Fork> {
        // Relaxed: see `len`.
        fork.inspect(|_| _ = self.len.fetch_sub(1, Ordering::Relaxed))
    }

    /// Adds forks, oldest first.
    ///
    /// # Safety
    /// Only the owner calls this.
    pub(crate) unsafe fn push(&self, forks: impl ExactSizeIterator<Item = Fork>) {
        self.count_in(forks.len());
        forks.for_each(|fork| self.deque.push(fork));
    }

    /// Takes the newest fork of the deque.
    ///
    /// # Safety
    /// Only the owner calls this.
    pub(crate) unsafe fn pop(&self) -> Option<Fork> {
        self.count_out(self.deque.pop())
    }

    /// Like `pop`, but goes on to the shelf.
    ///
    /// # Safety
    /// Only the owner calls this.
    pub(crate) unsafe fn take_newest(&self) -> Option<Fork> {
        // SAFETY: the caller's promise.
        unsafe { self.pop() }.or_else(|| self.take_if(End::Newest, |_| true))
    }

    /// Takes the oldest fork, for a thread that may run anything.
    pub(crate) fn steal(&self) -> Option<Fork> {
        if self.shelved.get() == 0
            && let Some(fork) = settle(|| self.stealer.steal())
        {
            return self.count_out(Some(fork));
        }
        // A waiter may be moving forks to the shelf just now. The lock waits for it.
        self.take_if(End::Oldest, |_| true)
    }

    /// Takes a fork that `wanted` accepts, wherever it lies.
    pub(crate) fn take_if(&self, end: End, wanted: impl Fn(&Fork) -> bool) -> Option<Fork> {
        let taken = self.with_shelf(|shelf| {
            let at = match end {
                End::Oldest => shelf.iter().position(&wanted),
                End::Newest => shelf.iter().rposition(&wanted),
            };
            if let Some(at) = at {
                return shelf.remove(at);
            }
            loop {
                match settle(|| self.stealer.steal())? {
                    fork if wanted(&fork) => return Some(fork),
                    fork => shelf.push_back(fork),
                }
            }
        });
        if taken.is_none() && self.shelved.get() == 0 {
            // A fork that `len` counts is on its way in or out. A worker cannot sleep until it has
            // arrived, so this is a spin-wait, and loom must know.
            Backoff::new().spin();
        }
        self.count_out(taken)
    }

    /// Whether a fork on the shelf is `wanted`.
    pub(crate) fn any(&self, wanted: impl Fn(&Fork) -> bool) -> bool {
        self.shelf.lock().iter().any(wanted)
    }

    /// Adds a fork before all that are here.
    pub(crate) fn shelve_oldest(&self, fork: Fork) {
        self.count_in(1);
        self.with_shelf(|shelf| shelf.push_front(fork));
    }

    /// Adds forks, oldest first, after all that are here.
    pub(crate) fn shelve_newest(&self, forks: impl ExactSizeIterator<Item = Fork>) {
        if forks.len() > 0 {
            let has_older = !self.is_empty();
            self.count_in(forks.len());
            self.with_shelf(|shelf| {
                if has_older {
                    shelf.extend(std::iter::from_fn(|| settle(|| self.stealer.steal())));
                }
                shelf.extend(forks);
            });
        }
    }

    /// Adds one task of a scope, to a recent batch of that scope if there is one. Says whether
    /// that made a new fork.
    ///
    /// # Safety
    /// `record` is a whole record of that scope, which is running, and is moved here.
    pub(crate) unsafe fn shelve_task(
        &self,
        scope_latch: *const ScopeLatch,
        record: &[Word],
    ) -> bool {
        /// Forks looked at: enough for a task that spawns into a few scopes in turn.
        const RECENT: usize = 4;
        self.with_shelf(|shelf| {
            for fork in shelf.iter_mut().rev().take(RECENT) {
                if let Fork::Batch(batch) = fork
                    && batch.scope_latch == scope_latch
                {
                    // SAFETY: the caller's promise.
                    unsafe { batch.append(record) };
                    return false;
                }
            }
            self.count_in(1);
            // SAFETY: the caller's promise.
            shelf.push_back(Fork::Batch(unsafe { Batch::copied(scope_latch, record) }));
            true
        })
    }

    fn with_shelf<R>(&self, change: impl FnOnce(&mut VecDeque<Fork>) -> R) -> R {
        /// Forks of room that an empty shelf may keep: more than a balanced recursion needs.
        const KEPT_CAPACITY: usize = 128;
        let mut shelf = self.shelf.lock();
        let result = change(&mut shelf);
        self.shelved.set(shelf.len() as u64);
        if shelf.is_empty() {
            shelf.shrink_to(KEPT_CAPACITY);
        }
        result
    }
}
