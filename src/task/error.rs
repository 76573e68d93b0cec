//! Why a task was refused, or gave no value.

use std::any::Any;
use std::sync::{Mutex, PoisonError};
use std::{error, fmt, panic};

use super::Fate;
use crate::sched::PanicHandler;
use crate::unwind::{self, Payload};

/// Why a task was refused. Each variant hands the closure back.
#[non_exhaustive]
pub enum SubmitError<F> {
    /// The queue had no room, or none in time, or too many submitters are blocked.
    Full(F),
    /// The pool is shutting down or terminated.
    Closed(F),
    /// The circuit breaker is open.
    CircuitOpen(F),
    /// An `on_submit` hook said no.
    Vetoed(F),
    /// The task's token was cancelled before it found room.
    Cancelled(F),
    /// The task's deadline passed before it found room.
    TimedOut(F),
}

/// A [`SubmitError`] without its closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// See [`SubmitError::Full`].
    Full,
    /// See [`SubmitError::Closed`].
    Closed,
    /// See [`SubmitError::CircuitOpen`].
    CircuitOpen,
    /// See [`SubmitError::Vetoed`].
    Vetoed,
    /// See [`SubmitError::Cancelled`].
    Cancelled,
    /// See [`SubmitError::TimedOut`].
    TimedOut,
}

impl Refusal {
    pub(super) fn with<F>(self, task: F) -> SubmitError<F> {
        match self {
            Refusal::Full => SubmitError::Full(task),
            Refusal::Closed => SubmitError::Closed(task),
            Refusal::CircuitOpen => SubmitError::CircuitOpen(task),
            Refusal::Vetoed => SubmitError::Vetoed(task),
            Refusal::Cancelled => SubmitError::Cancelled(task),
            Refusal::TimedOut => SubmitError::TimedOut(task),
        }
    }
}

impl<F> SubmitError<F> {
    /// The reason alone, which is `Send + Sync + 'static` whatever the closure is.
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Full(_) => Refusal::Full,
            Self::Closed(_) => Refusal::Closed,
            Self::CircuitOpen(_) => Refusal::CircuitOpen,
            Self::Vetoed(_) => Refusal::Vetoed,
            Self::Cancelled(_) => Refusal::Cancelled,
            Self::TimedOut(_) => Refusal::TimedOut,
        }
    }

    /// The closure, which has not run.
    pub fn into_inner(self) -> F {
        let (Self::Full(task)
        | Self::Closed(task)
        | Self::CircuitOpen(task)
        | Self::Vetoed(task)
        | Self::Cancelled(task)
        | Self::TimedOut(task)) = self;
        task
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Refusal::Full => "the pool's queue is full: retry later, or raise queue_capacity",
            Refusal::Closed => "the pool has been shut down: restart it, or use another",
            Refusal::CircuitOpen => "too many recent tasks failed: retry after the cool-down",
            Refusal::Vetoed => "an on_submit hook refused the task",
            Refusal::Cancelled => "the task was cancelled before it found room in the queue",
            Refusal::TimedOut => "the task's deadline passed before it found room in the queue",
        })
    }
}

impl error::Error for Refusal {}

impl<F> fmt::Debug for SubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}(..)", self.refusal())
    }
}

impl<F> fmt::Display for SubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.refusal().fmt(f)
    }
}

impl<F> error::Error for SubmitError<F> {}

/// Why an accepted task gave no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// It panicked.
    Panicked(Panic),
    /// Its handle or token was cancelled before it started.
    Cancelled,
    /// Its deadline passed before it started.
    TimedOut,
    /// `shutdown_now` or `WhenFull::DropOldest` dropped it before it started.
    Discarded,
}

impl TaskError {
    pub(super) fn fate(&self) -> Fate {
        match self {
            Self::Panicked(_) => Fate::Panicked,
            Self::Cancelled => Fate::Cancelled,
            Self::TimedOut => Fate::TimedOut,
            Self::Discarded => Fate::Discarded,
        }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => match panic.message() {
                Some(message) => write!(f, "the task panicked: {message}"),
                None => f.write_str("the task panicked"),
            },
            Self::Cancelled => f.write_str("the task was cancelled before it started"),
            Self::TimedOut => {
                f.write_str("the task's deadline passed in the queue: allow longer, or add threads")
            }
            Self::Discarded => {
                f.write_str("the task was dropped from a full or stopping pool's queue")
            }
        }
    }
}

impl error::Error for TaskError {}

/// A task's panic.
pub struct Panic(Box<Caught>);

struct Caught {
    message: Option<String>,
    /// Never locked. It makes the error `Sync`.
    payload: Mutex<Payload>,
    handler: Option<PanicHandler>,
}

impl Panic {
    #[cold]
    pub(super) fn new(payload: Payload, handler: Option<PanicHandler>) -> Panic {
        let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        Panic(Box::new(Caught { message, payload: Mutex::new(payload), handler }))
    }

    /// The text that was passed to `panic!`, if it was text.
    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// The value that the task panicked with.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.payload.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Continues the panic on this thread.
    pub fn resume(self) -> ! {
        panic::resume_unwind(self.into_payload())
    }

    /// Hands a panic that no handle will receive to `on_panic`.
    #[cold]
    pub(super) fn report(mut self) {
        let handler = self.0.handler.take();
        unwind::contain(|| match handler {
            Some(handler) => handler(self.into_payload()),
            None => drop(self),
        });
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}
