//! The handle of a submitted task.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::cell::TaskRef;
use super::{TaskError, block_on};
use crate::sched::awaited::{demand_drain, demand_task};
use crate::sched::idle::suspend::Lend;
use crate::sched::job::Job;
use crate::sched::result_spin::spin_for_result;
use crate::sched::{Local, current};
use crate::sys::clock::{self, Nanos};

/// The handle of a submitted task: [`join`](Self::join) it, or `.await` it on any executor.
///
/// It always resolves. Dropping it detaches the task, whose panic then goes to
/// [`Builder::on_panic`](crate::Builder::on_panic).
///
/// ```
/// let pool = leafcutter::Pool::builder().threads(2).build()?;
/// let task = pool.submit(|| 6 * 7)?;
/// assert_eq!(task.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Task<T> {
    task: TaskRef,
    /// Whether a waker was left with the task, and not withdrawn.
    has_left_waker: bool,
    cancels_on_drop: bool,
    /// The value was `Send` when it was submitted, and no reference to it is ever given out.
    value: PhantomData<fn() -> T>,
}

impl<T> Task<T> {
    /// # Safety
    /// The task returns a `T`, and has no other handle.
    #[inline]
    pub(super) unsafe fn new(task: TaskRef) -> Task<T> {
        Task { task, has_left_waker: false, cancels_on_drop: false, value: PhantomData }
    }

    /// Waits for the task's value.
    ///
    /// On one of the pool's own workers, it runs the task itself if that has not started, so that
    /// tasks can wait for each other on a pool of any size. While any pool's thread sleeps here,
    /// another works in its place.
    pub fn join(mut self) -> Result<T, TaskError> {
        if current::home().is_some_and(|home| self.task.is_in(home.registry())) {
            self.task.start_ahead();
        }
        self.wait(None).expect("only a deadline ends the wait early")
    }

    /// Waits up to `timeout`, and gives the handle back if the task has not resolved by then.
    pub fn join_timeout(mut self, timeout: Duration) -> Result<Result<T, TaskError>, Task<T>> {
        self.wait(Some(clock::after(timeout))).ok_or(self)
    }

    fn wait(&mut self, deadline: Option<Nanos>) -> Option<Result<T, TaskError>> {
        if !self.is_finished() {
            spin_for_result(|budget| {
                let until = deadline.unwrap_or(Nanos::MAX).min(clock::now() + budget);
                while !self.is_finished() && clock::now() < until {
                    std::hint::spin_loop();
                }
                self.is_finished()
            });
        }
        self.take().or_else(|| self.sleep(deadline))
    }

    #[cold]
    fn sleep(&mut self, deadline: Option<Nanos>) -> Option<Result<T, TaskError>> {
        // SAFETY: this is the handle, and it is borrowed mutably.
        let (service, task) = (unsafe { self.task.service_if_queued() }, self.task.clone());
        let _listed = service.as_ref().map(|service| {
            let task = task.clone();
            service.registry.release_cpu();
            demand_task(&service.registry, task.key(), Job::new(move || task.start_ahead()))
        });
        // The rest of a loop whose items wait for another pool must not start, but jobs may.
        current::locals().for_each(Local::publish_if_any);
        let lends = |local: &Local| task.is_in(local.registry()) || local.is_alone_in_call();
        let _drain =
            current::home().filter(|home| !lends(home)).map(|home| demand_drain(home.registry()));
        block_on(self, Lend::If(&lends), deadline)
    }

    fn take(&mut self) -> Option<Result<T, TaskError>> {
        // SAFETY: this is the handle, and the state is resolved.
        let outcome = self.is_finished().then(|| unsafe { self.task.take_outcome() })?;
        Some(outcome.expect("a task was polled again after it gave its result"))
    }

    /// False if a waker was left, and the task has resolved since.
    #[inline]
    fn withdraw_waker(&mut self) -> bool {
        // SAFETY: this is the handle, and the flag is set once for each waker.
        !std::mem::take(&mut self.has_left_waker) || unsafe { self.task.withdraw_waker() }
    }

    /// Cancels the task. If it is still queued, it resolves as [`TaskError::Cancelled`], and drops
    /// its closure and frees its place before this returns. If it is running, it sees
    /// [`checkpoint`](super::checkpoint) fail, and any value that it returns is delivered.
    pub fn cancel(&self) {
        self.task.header().state.request_cancel();
        self.task.revoke(TaskError::Cancelled);
    }

    /// Makes dropping the handle cancel the task, which suits a request that may be abandoned.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(mut self) -> Task<T> {
        self.cancels_on_drop = true;
        self
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.task.header().state.is_resolved()
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if !this.is_finished() {
            let waker = context.waker().clone();
            // SAFETY: this is the handle, and any earlier waker has been withdrawn.
            this.has_left_waker = this.withdraw_waker() && unsafe { this.task.leave_waker(waker) };
        }
        this.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        self.withdraw_waker();
        if self.cancels_on_drop {
            self.cancel();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("is_finished", &self.is_finished()).finish_non_exhaustive()
    }
}
