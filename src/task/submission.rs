//! One task's options, and the ways to submit it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::admit::Admitted;
use super::cell::{Extras, TaskRef};
use super::{CancelToken, Refusal, Service, SubmitError, Task, TaskInfo};
use crate::sched::job::Job;
use crate::sched::{Priority, jobs};
use crate::sys::clock;

/// Says which of a task's values are failures. See [`Submission::fallible`].
pub trait Judge<T>: sealed::Sealed {
    #[doc(hidden)]
    fn is_failure(value: &T) -> bool;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Infallible {}
    impl Sealed for super::Fallible {}
}

/// Marks a [`Submission`] whose task succeeds whatever it returns.
#[derive(Debug)]
pub enum Infallible {}

/// Marks a [`Submission`] whose task fails if it returns an `Err`.
#[derive(Debug)]
pub enum Fallible {}

impl<T> Judge<T> for Infallible {
    fn is_failure(_: &T) -> bool {
        false
    }
}

impl<T, E> Judge<Result<T, E>> for Fallible {
    fn is_failure(value: &Result<T, E>) -> bool {
        value.is_err()
    }
}

/// The options of one task, from [`Pool::task`](crate::Pool::task).
///
/// ```
/// use std::time::Duration;
/// use leafcutter::{Pool, Priority};
///
/// let pool = Pool::builder().threads(2).build()?;
/// let task = pool.task().priority(Priority::High).timeout(Duration::from_secs(60)).submit(|| 7)?;
/// assert_eq!(task.join()?, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Submission<'pool, J = Infallible> {
    service: &'pool Arc<Service>,
    info: TaskInfo,
    timeout: Option<Duration>,
    token: Option<CancelToken>,
    judge: PhantomData<fn() -> J>,
}

/// A submission from the moment of its call. If a future drops it undecided, the breaker's permit
/// goes back.
struct Request<'pool> {
    service: &'pool Arc<Service>,
    extras: Option<Box<Extras>>,
}

impl<'pool> Submission<'pool> {
    #[inline]
    pub(crate) fn new(service: &'pool Arc<Service>) -> Self {
        Submission {
            service,
            info: TaskInfo::default(),
            timeout: None,
            token: None,
            judge: PhantomData,
        }
    }

    /// Counts an `Err` from the task as a failure, for `Stats::failed`, the hooks and the circuit
    /// breaker. The handle still gets it as the task's value.
    pub fn fallible(self) -> Submission<'pool, Fallible> {
        let Submission { service, info, timeout, token, .. } = self;
        Submission { service, info, timeout, token, judge: PhantomData }
    }
}

impl<'pool, J> Submission<'pool, J> {
    /// The task's priority. The default is [`Priority::Normal`].
    pub fn priority(mut self, priority: Priority) -> Self {
        self.info.priority = priority;
        self
    }

    /// A name that the pool's hooks see.
    pub fn label(mut self, label: &'static str) -> Self {
        self.info.label = label;
        self
    }

    /// A deadline, counted from the submit call. When it passes, a queued task resolves as
    /// [`TimedOut`](super::TaskError::TimedOut), and a running one sees
    /// [`checkpoint`](super::checkpoint) fail. If that returns anyway, its value is delivered.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// A token that cancels the task, as [`Task::cancel`] would. Its deadline acts as a timeout.
    pub fn token(mut self, token: CancelToken) -> Self {
        self.token = Some(token);
        self
    }

    /// Queues `task`. If the queue is full, the pool's [`WhenFull`](super::WhenFull) decides.
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        self.submit_or(task, Service::overflow)
    }

    /// Queues `task` if there is room now, whatever the pool's `WhenFull`.
    pub fn try_submit<F, T>(self, task: F) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        self.submit_or(task, |_, _| Err(Refusal::Full))
    }

    /// Waits up to `patience` for room, whatever the pool's `WhenFull`, and then gives
    /// [`SubmitError::Full`].
    pub fn submit_timeout<F, T>(
        self,
        task: F,
        patience: Duration,
    ) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        self.submit_or(task, |service, extras| {
            service.wait_for_room(extras, Some(clock::after(patience)))
        })
    }

    /// Waits for room without blocking the thread, whatever the pool's `WhenFull`. It works on
    /// any executor. Dropping the future withdraws the task.
    pub fn submit_async<F, T>(
        self,
        task: F,
    ) -> impl Future<Output = Result<Task<T>, SubmitError<F>>> + Send
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        let mut request = self.request();
        async move {
            let admitted = match request.attempt() {
                Err(Refusal::Full) => {
                    request.service.await_room(request.extras.get_or_insert_default()).await
                }
                decided => decided,
            };
            request.conclude::<F, T, J>(admitted, task)
        }
    }

    #[inline]
    fn submit_or<F, T>(
        self,
        task: F,
        when_full: impl FnOnce(&Arc<Service>, &Extras) -> Result<Admitted, Refusal>,
    ) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        let mut request = self.request();
        let admitted = match request.attempt() {
            Err(Refusal::Full) => {
                when_full(request.service, request.extras.as_deref().unwrap_or(&Extras::default()))
            }
            decided => decided,
        };
        request.conclude::<F, T, J>(admitted, task)
    }

    #[inline(always)]
    fn request(self) -> Request<'pool> {
        let Submission { service, info, timeout, token, .. } = self;
        let is_plain = info == TaskInfo::default() && timeout.is_none() && token.is_none();
        let extras = (!is_plain).then(|| {
            let deadlines =
                [timeout.map(clock::after), token.as_ref().and_then(CancelToken::deadline)];
            let deadline = deadlines.into_iter().flatten().min();
            Box::new(Extras { info, deadline, token, ..Extras::default() })
        });
        Request { service, extras }
    }
}

impl Request<'_> {
    #[inline]
    fn attempt(&mut self) -> Result<Admitted, Refusal> {
        if self.service.screens_tasks {
            self.service.screen(self.extras.get_or_insert_default())?;
        }
        self.service.tidy_queue();
        self.service.enter(true)
    }

    #[inline]
    fn conclude<F, T, J>(
        mut self,
        admitted: Result<Admitted, Refusal>,
        task: F,
    ) -> Result<Task<T>, SubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        let (service, mut extras) = (self.service, self.extras.take());
        let number = match admitted {
            Ok(Admitted::Queued(number)) => Some(number),
            Ok(Admitted::OnCaller) => None,
            Err(refusal) => {
                return Err(service
                    .refuse(extras.as_deref().unwrap_or(&Extras::default()), refusal)
                    .with(task));
            }
        };
        if let Some(sample) = number.and_then(|number| service.sampler.sample(number)) {
            extras.get_or_insert_default().sample = Some(sample);
        }
        #[cfg(feature = "tracing")]
        let task = crate::trace::span::carry(task);
        // SAFETY: the entry is queued or claimed below, while the service is borrowed.
        let (handle, mut entry) = unsafe {
            TaskRef::pair::<_, T, J>(service, extras, service.sampler.is_flooded(), task)
        };
        if number.is_some() {
            let mut priority = Priority::Normal;
            if let Some(extras) = &handle.header().extras {
                priority = extras.info.priority;
                handle.watch(service, extras);
            }
            jobs::inject(&service.registry, Job::in_place(entry), priority);
        } else {
            entry.claim(|claim| claim.bypass());
        }
        // SAFETY: this is the task's one handle, and `T` is its closure's.
        Ok(unsafe { Task::new(handle) })
    }
}

impl Drop for Request<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(extras) = &self.extras {
            self.service.tell_breaker(extras, None);
        }
    }
}

impl<J> fmt::Debug for Submission<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission")
            .field("info", &self.info)
            .field("timeout", &self.timeout)
            .field("token", &self.token)
            .finish_non_exhaustive()
    }
}
