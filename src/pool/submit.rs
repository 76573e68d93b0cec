//! A pool's methods for submitted tasks.

use std::time::Duration;

use super::builder::check_capacity;
use super::{BuildError, Pool};
use crate::task::{Submission, SubmitError, Task};

impl Pool {
    /// Starts a submission with options: a priority, a timeout, a token.
    #[inline]
    pub fn task(&self) -> Submission<'_> {
        Submission::new(&self.threads.service)
    }

    /// Queues a task for a worker, and returns its handle. The task may fork.
    ///
    /// The queue is bounded. When it is full, [`Builder::when_full`](super::Builder::when_full)
    /// decides, and by default the call waits.
    ///
    /// ```
    /// let pool = leafcutter::Pool::builder().threads(2).queue_capacity(4).build()?;
    /// let tasks: Vec<_> = (0..100).map(|i| pool.submit(move || i * i)).collect::<Result<_, _>>()?;
    /// let sum: u64 = tasks.into_iter().map(|task| task.join()).sum::<Result<_, _>>()?;
    /// assert_eq!(sum, 328_350);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn submit<F, T>(&self, task: F) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit(task)
    }

    /// See [`Submission::try_submit`].
    pub fn try_submit<F, T>(&self, task: F) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().try_submit(task)
    }

    /// See [`Submission::submit_timeout`].
    pub fn submit_timeout<F, T>(
        &self,
        task: F,
        patience: Duration,
    ) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit_timeout(task, patience)
    }

    /// See [`Submission::submit_async`].
    pub fn submit_async<F, T>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<Task<T>, SubmitError<F>>> + Send
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit_async(task)
    }

    /// Changes how many submitted tasks may wait, which must be at least 1. Tasks that are queued
    /// already stay.
    pub fn set_queue_capacity(&self, capacity: usize) -> Result<(), BuildError> {
        self.threads.service.admission.set_capacity(check_capacity(capacity)?);
        Ok(())
    }
}
