//! The free functions. They use the pool of the running task or `install`, or else the global one.

use std::any::Any;
use std::sync::Arc;

use super::threads::Threads;
use super::{Observer, Stats, global};
use crate::sched::fork::{Scope, join_on, scope_on};
use crate::sched::job::Job;
use crate::sched::wait::Waiter;
use crate::sched::{Local, Registry, call, current, enter, jobs};
use crate::sys::stack;
#[cfg(feature = "tracing")]
use crate::trace::span;

#[inline]
pub(crate) fn registry<'call>() -> &'call Registry {
    current::registry().unwrap_or_else(|| global::global().registry())
}

/// Runs `f` on the thread's `Local` in the current pool, which it enters as a caller if it has
/// none. That `Local` may be shallow, and then `f` must leave all tasks to other threads.
#[inline(always)]
pub(crate) fn with_local<R>(f: impl FnOnce(&Local) -> R) -> R {
    match current::local() {
        Some(local) => f(local),
        None => as_caller(f),
    }
}

/// Like `with_local`, but a worker runs `f` for a caller with too little stack.
#[inline(always)]
pub(crate) fn with_working_local<R: Send>(f: impl FnOnce(&Local) -> R + Send) -> R {
    match current::local() {
        Some(local) => f(local),
        None => as_working_caller(f),
    }
}

/// Out of line, to keep the forks inside a call small.
#[cold]
#[inline(never)]
fn as_caller<R>(f: impl FnOnce(&Local) -> R) -> R {
    let registry = registry();
    match stack::has_left(registry.settings.stack_size) {
        true => enter::visit(registry, f),
        false => enter::visit_shallow(registry, f),
    }
}

#[cold]
#[inline(never)]
fn as_working_caller<R: Send>(f: impl FnOnce(&Local) -> R + Send) -> R {
    let registry = registry();
    match stack::has_left(registry.settings.stack_size) {
        true => enter::visit(registry, f),
        false => call::stand_in(registry, f),
    }
}

/// Runs `a` and `b`, in parallel if a thread is free, and returns both results.
///
/// `a` runs on the calling thread. A join that nobody steals costs a few loads and stores, so
/// recursion needs no cut-off. While it waits for `b`, the thread runs only what `b` has forked.
///
/// # Panics
/// If either half panics, the other still runs to its end. Then the panic resumes here: that of
/// `a`, if both did.
///
/// ```
/// fn sum(values: &[u64]) -> u64 {
///     if values.len() < 2 {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (a, b) = leafcutter::join(|| sum(left), || sum(right));
///     a + b
/// }
/// assert_eq!(sum(&[1, 2, 3, 4]), 10);
/// ```
// Out of line, so that a recursive caller is inlined into this instead, and its base case, which is
// most of its calls, costs none.
#[inline(never)]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    match current::local() {
        Some(local) => join_on::<Waiter, _, _>(local, a, b),
        None => as_working_caller(move |local| join_on::<Waiter, _, _>(local, a, b)),
    }
}

/// The job of a detached task.
#[inline(always)]
pub(crate) fn detached(task: impl FnOnce() + Send + 'static) -> Job {
    #[cfg(feature = "tracing")]
    if span::is_traced() {
        return Job::new(span::carry(task));
    }
    Job::new(task)
}

/// Runs `body` on the calling thread, and returns once every task spawned in the scope has ended.
///
/// Tasks may borrow anything that outlives the call. While it waits, the thread runs only this
/// scope's tasks and what they have forked.
///
/// # Panics
/// If the body or a task panics, all other tasks still run. Then one of the panics resumes here.
///
/// ```
/// let mut squares = [0; 8];
/// leafcutter::scope(|s| {
///     for (i, square) in squares.iter_mut().enumerate() {
///         s.spawn(move |_| *square = i * i);
///     }
/// });
/// assert_eq!(squares[7], 49);
/// ```
// Out of line, as `join` is.
#[inline(never)]
pub fn scope<'scope, F, R>(body: F) -> R
where
    F: FnOnce(&Scope<'scope>) -> R,
{
    match current::local() {
        Some(local) => scope_on::<Waiter, _>(local, body),
        None => as_caller(move |local| scope_on::<Waiter, _>(local, body)),
    }
}

/// Queues a detached task for a worker. It is never refused: a pool without workers runs it at
/// once.
///
/// A panic goes to [`Builder::on_panic`](super::Builder::on_panic). The process does not wait for
/// the global pool's tasks when `main` returns.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// leafcutter::spawn(move || sender.send(6 * 7).unwrap());
/// assert_eq!(receiver.recv(), Ok(42));
/// ```
#[inline]
pub fn spawn(task: impl FnOnce() + Send + 'static) {
    jobs::spawn(registry(), detached(task));
}

/// The number of threads in the current pool: at least 1.
#[inline]
pub fn current_num_threads() -> usize {
    registry().size()
}

/// The index of the calling thread among those that work for the current pool.
///
/// It is below the pool's size, and no two running threads have the same. It is `None` on a caller,
/// inside [`blocking`](crate::blocking), and on a thread that has had to go on beyond the size.
///
/// A thread gives its index up while it sleeps or pauses, which it may in any parallel call or
/// wait, and can come back with another. So do not keep an index, or a lock that belongs to one,
/// across such a call.
#[inline]
pub fn worker_index() -> Option<usize> {
    let local = current::local()?;
    local.holder.permit().filter(|&permit| permit < local.registry().size())
}

fn threads() -> Option<Arc<Threads>> {
    let host = registry().host().map(|host| -> Arc<dyn Any + Send + Sync> { host });
    host?.downcast().ok()
}

/// The counters of the current pool.
pub fn stats() -> Stats {
    observer().stats().unwrap_or_default()
}

/// An [`Observer`] of the current pool. Outside any other that is the global one, which this
/// starts, so call [`build_global`](super::Builder::build_global) first.
pub fn observer() -> Observer {
    threads().as_ref().map_or_else(Observer::of_nothing, Observer::of)
}
