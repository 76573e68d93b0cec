//! User code that watches tasks go by.

use super::Refusal;
use crate::sched::Priority;

/// What hooks are told about a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its priority.
    pub priority: Priority,
    /// What [`Submission::label`](super::Submission::label) was given, or nothing.
    pub label: &'static str,
}

/// How an accepted task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It returned.
    Completed,
    /// It was submitted as [`fallible`](super::Submission::fallible), and returned an `Err`.
    Failed,
    /// It panicked.
    Panicked,
    /// It was cancelled before it started.
    Cancelled,
    /// Its deadline passed before it started.
    TimedOut,
    /// It was dropped from the queue.
    Discarded,
}

type Chain<F> = Vec<Box<F>>;
type HookWith<T> = dyn Fn(&TaskInfo, T) + Send + Sync;

/// Each chain runs in the order of its registration.
#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) on_submit: Chain<dyn Fn(&TaskInfo) -> bool + Send + Sync>,
    pub(crate) before_task: Chain<dyn Fn(&TaskInfo) + Send + Sync>,
    pub(crate) after_task: Chain<HookWith<Fate>>,
    pub(crate) on_reject: Chain<HookWith<Refusal>>,
    pub(crate) on_terminate: Chain<dyn Fn() + Send + Sync>,
}
