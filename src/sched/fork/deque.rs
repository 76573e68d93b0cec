//! A thread's published forks: a LIFO crossbeam deque, and at its old end a locked *front*.
//!
//! A crossbeam deque cannot be searched, but a waiter may take only what it waits for. So a waiter
//! moves the forks that it must pass over to the front, where all can look before they take.

use std::collections::VecDeque;

use super::batch::{Batch, ScopeLatch, Word};
use super::frame::JoinHead;
use super::latch::Latch;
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
        unsafe { (*head).latch.mark_published() };
        Fork::Join(head)
    }

    pub(crate) fn latch(&self) -> &Latch {
        match self {
            // SAFETY: the fork's count keeps the join waiting.
            Fork::Join(head) => unsafe { &(**head).latch },
            Fork::Batch(batch) => batch.latch(),
        }
    }

    /// See `Context::call`.
    pub(crate) fn call(&self) -> u32 {
        // SAFETY: the fork's count keeps the forking call, and so its context, alive.
        unsafe { self.latch().context.as_ref() }.map_or(0, |context| context.call)
    }

    /// Whether this is the second half of the join that has `latch`, and holds its only count. If
    /// not, a thread that has put the fork back still uses the latch, and the join must wait.
    pub(crate) fn is_join_of(&self, latch: &Latch) -> bool {
        matches!(self, Fork::Join(_)) && std::ptr::eq(self.latch(), latch) && latch.counts_one()
    }
}

/// Which end of the deque to prefer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Oldest,
    Newest,
}

/// The end of a deque that only its owner may use.
pub(crate) type Back = Worker<Fork>;

/// Whoever adds a fork must afterwards notify the pool.
#[repr(C)]
pub(crate) struct Deque {
    /// At least the number of forks here. Thieves poll it, as a miss on the deque costs a fence.
    len: AtomicUsize,
    front_len: Hint,
    stealer: Stealer<Fork>,
    /// Oldest first.
    front: Mutex<VecDeque<Fork>>,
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
    pub(crate) fn new() -> (Deque, Back) {
        let back = Worker::new_lifo();
        let (len, front_len, front) = Default::default();
        (Deque { len, front_len, stealer: back.stealer(), front }, back)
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
    pub(crate) fn push(&self, back: &Back, forks: impl ExactSizeIterator<Item = Fork>) {
        self.count_in(forks.len());
        forks.for_each(|fork| back.push(fork));
    }

    /// Takes the newest fork, unless that has been moved to the front.
    pub(crate) fn pop(&self, back: &Back) -> Option<Fork> {
        self.count_out(back.pop())
    }

    /// Takes the oldest fork, unless another thread is in the way.
    pub(crate) fn try_steal(&self) -> Option<Fork> {
        match self.front_len.get() {
            0 => self.count_out(self.stealer.steal().success()),
            _ => self.try_take_if(|_| true),
        }
    }

    /// Takes the oldest fork that `wanted` accepts, unless another thread is in the way.
    pub(crate) fn try_take_if(&self, wanted: impl Fn(&Fork) -> bool) -> Option<Fork> {
        let taken = self.search(&mut *self.front.try_lock()?, End::Oldest, wanted);
        self.count_out(taken)
    }

    /// Takes a fork that `wanted` accepts, wherever it lies.
    pub(crate) fn take_if(&self, end: End, wanted: impl Fn(&Fork) -> bool) -> Option<Fork> {
        if self.is_empty() {
            return None;
        }
        let taken = self.search(&mut self.front.lock(), end, wanted);
        if taken.is_none() && self.front_len.get() == 0 {
            // A fork that `len` counts is on its way in or out. A worker cannot sleep until it has
            // arrived, so this is a spin-wait, and loom must know.
            Backoff::new().spin();
        }
        self.count_out(taken)
    }

    /// Whether `wanted` accepts one of the forks that were added from outside.
    pub(crate) fn any(&self, wanted: impl Fn(&Fork) -> bool) -> bool {
        self.front.lock().iter().any(wanted)
    }

    fn search(
        &self,
        front: &mut VecDeque<Fork>,
        end: End,
        wanted: impl Fn(&Fork) -> bool,
    ) -> Option<Fork> {
        let at = match end {
            End::Oldest => front.iter().position(&wanted),
            End::Newest => front.iter().rposition(&wanted),
        };
        let mut taken = at.and_then(|at| front.remove(at));
        while taken.is_none()
            && let Some(fork) = settle(|| self.stealer.steal())
        {
            if wanted(&fork) { taken = Some(fork) } else { front.push_back(fork) }
        }
        self.note(front);
        taken
    }

    /// Adds a fork before all that are here.
    pub(crate) fn push_oldest(&self, fork: Fork) {
        self.count_in(1);
        let mut front = self.front.lock();
        front.push_front(fork);
        self.note(&mut front);
    }

    /// Adds forks, oldest first, after all that are here. Any thread may.
    pub(crate) fn push_newest(&self, forks: impl ExactSizeIterator<Item = Fork>) {
        if forks.len() > 0 {
            let has_older = !self.is_empty();
            self.count_in(forks.len());
            let mut front = self.front.lock();
            if has_older {
                front.extend(std::iter::from_fn(|| settle(|| self.stealer.steal())));
            }
            front.extend(forks);
            self.note(&mut front);
        }
    }

    /// Adds one task of a scope, to a recent batch of that scope if there is one. Says whether
    /// that made a new fork.
    ///
    /// # Safety
    /// `task` is a whole packed task of that scope, which is running, and is moved here.
    pub(crate) unsafe fn push_task(&self, scope: *const ScopeLatch, task: &[Word]) -> bool {
        /// Forks looked at: enough for a task that spawns into a few scopes in turn.
        const RECENT: usize = 4;
        let mut front = self.front.lock();
        for fork in front.iter_mut().rev().take(RECENT) {
            if let Fork::Batch(batch) = fork
                && batch.scope_latch == scope
            {
                // SAFETY: the caller's promise.
                unsafe { batch.append(task) };
                return false;
            }
        }
        self.count_in(1);
        // SAFETY: the caller's promise.
        front.push_back(Fork::Batch(unsafe { Batch::copied(scope, task) }));
        self.note(&mut front);
        true
    }

    fn note(&self, front: &mut VecDeque<Fork>) {
        /// Forks of room that an empty front may keep: more than a balanced recursion needs.
        const KEPT_CAPACITY: usize = 128;
        self.front_len.set(front.len() as u64);
        if front.is_empty() {
            front.shrink_to(KEPT_CAPACITY);
        }
    }
}
