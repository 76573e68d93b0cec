//! `Scope::task`: a scope's task with a result.

mod cell;
mod state;
mod stub;

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use self::cell::{Cell, ForHandle, Header};
use crate::sched::fork::Scope;
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::scope_frame::ScopeFrame;

/// The handle of a task that [`Scope::task`] has queued.
///
/// It can move into another task, to another thread, and out of the scope. Dropping it leaves the
/// task to run as if it had been spawned.
pub struct ScopeTask<T> {
    cell: NonNull<Header>,
    /// Alive only while the task is queued.
    scope: *const ScopeLatch,
    /// Points to a constant.
    calls: *const ForHandle<T>,
    value: PhantomData<T>,
}

// SAFETY: closure and value are `Send`, and the cell's state gives them to one thread at a time.
unsafe impl<T: Send> Send for ScopeTask<T> {}
// SAFETY: a shared handle only reads that state.
unsafe impl<T> Sync for ScopeTask<T> {}
impl<T> UnwindSafe for ScopeTask<T> {}
impl<T> RefUnwindSafe for ScopeTask<T> {}

impl<'scope> Scope<'scope> {
    /// Like [`spawn`](Self::spawn), but returns a handle whose [`join`](ScopeTask::join) gives the
    /// task's value.
    ///
    /// The scope waits for the task, whatever becomes of the handle. A panic that no `join` has
    /// taken by then resumes from the scope.
    ///
    /// ```
    /// let text = "the quick brown fox";
    /// let letters_per_word = leafcutter::scope(|s| {
    ///     let words = s.task(|_| text.split(' ').count());
    ///     let letters = s.task(|_| text.chars().filter(|c| c.is_alphabetic()).count());
    ///     letters.join() / words.join()
    /// });
    /// assert_eq!(letters_per_word, 4);
    /// ```
    #[inline]
    pub fn task<F, T>(&self, task: F) -> ScopeTask<T>
    where
        F: FnOnce(&Scope<'scope>) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        // SAFETY: the task gets only frames of this scope.
        let task = move |frame: &ScopeFrame| task(unsafe { Scope::of(frame) });
        #[cfg(feature = "tracing")]
        if crate::trace::span::is_traced() {
            return self.task_in_span(task);
        }
        self.task_without_span(task)
    }

    #[cfg(feature = "tracing")]
    #[cold]
    #[inline(never)]
    fn task_in_span<T: Send + 'scope>(
        &self,
        task: impl FnOnce(&ScopeFrame) -> T + Send + 'scope,
    ) -> ScopeTask<T> {
        let span = crate::trace::span::Held::current();
        self.task_without_span(move |frame| span.run(|| task(frame)))
    }

    #[inline(always)]
    fn task_without_span<F, T>(&self, task: F) -> ScopeTask<T>
    where
        F: FnOnce(&ScopeFrame) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let cell = Cell::allocate(task);
        // SAFETY: the cell is new, and what it holds outlives the scope.
        unsafe { stub::spawn(self, cell) };
        let calls = const { &Cell::<F, T>::FOR_HANDLE };
        ScopeTask { cell, scope: self.frame().scope_latch, calls, value: PhantomData }
    }
}

impl<T> ScopeTask<T> {
    /// Returns the task's value.
    ///
    /// If the task has not started, this thread runs it. Otherwise it runs only what that task has
    /// forked, and gives its place in the pool to another thread while it sleeps. So tasks can join
    /// each other's handles on a pool of any size.
    ///
    /// # Panics
    /// The task's panic resumes here, and then not from the scope.
    #[inline]
    pub fn join(self) -> T {
        let this = ManuallyDrop::new(self);
        // SAFETY: the calls are those of the cell's type, and the handle is not dropped.
        unsafe { ((*this.calls).join)(this.cell, this.scope) }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        // SAFETY: the handle keeps the cell alive.
        unsafe { self.cell.as_ref() }.state.is_done()
    }
}

impl<T> Drop for ScopeTask<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the calls are those of the cell's type.
        unsafe { ((*self.calls).abandon)(self.cell, self.scope) }
    }
}

impl<T> fmt::Debug for ScopeTask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeTask")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
