//! Carries the current `tracing` span, and its subscriber, from a fork to whoever runs it.
//!
//! A subscriber is foreign code. Its panic costs a task its span, and nothing else.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::{mem, ptr, thread};

use tracing_core::dispatcher::{self, DefaultGuard, Dispatch};
use tracing_core::span::{Current, Id};
use tracing_core::{LevelFilter, Metadata};

use crate::sys::{Hint, cpu};
use crate::unwind;

/// The most spans that a thread steps out of for one task. It only guards against a subscriber
/// whose current span does not follow `exit`.
const MOST_SUSPENDED: usize = 4096;

/// Whether any subscriber may have a span. One plain load, so that every fork can ask.
#[inline(always)]
pub(crate) fn is_traced() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

/// Makes `task` run in the current span, which stays open until the task has run or is dropped.
#[inline]
pub(crate) fn carry<R>(task: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let span = Carried::new(true);
    move || span.run(task)
}

/// The span of its making, if that is wanted and anything is traced.
pub(crate) struct Carried(Option<Held>);

impl Carried {
    #[inline]
    pub(crate) fn new(is_wanted: bool) -> Carried {
        Carried((is_wanted && is_traced()).then(Held::current))
    }

    #[inline]
    pub(crate) fn run<R>(self, task: impl FnOnce() -> R) -> R {
        match self.0 {
            Some(held) => held.run(task),
            None => task(),
        }
    }
}

/// Like `carry`, for the second half of a join on this thread. The joining thread keeps the
/// span open, and is still in it if it runs that half itself.
pub(crate) fn lend<R>(half: impl FnOnce() -> R) -> impl FnOnce() -> R {
    let origin = is_traced().then(Origin::current);
    move || match origin {
        Some(origin) if thread_key() != origin.thread => origin.run(half),
        _ => half(),
    }
}

/// A number that no other live thread has.
fn thread_key() -> usize {
    std::thread_local!(static KEY: u8 = const { 0 });
    KEY.with(|key| ptr::from_ref(key).addr())
}

/// Makes a call to a subscriber. `None` if that panics.
fn ask<R>(call: impl FnOnce() -> R) -> Option<R> {
    unwind::catch(call).map_err(unwind::discard).ok()
}

/// Where `tracing` keeps this thread's subscriber: in a static if it is the global one, and else
/// in a thread-local. `None` inside a subscriber's callback, where setting another would panic.
fn subscriber_slot() -> Option<usize> {
    dispatcher::get_current(|subscriber| ptr::from_ref(subscriber).addr())
}

/// A subscriber, and the span that a thread was in.
struct Origin {
    subscriber: Dispatch,
    span: Option<(Id, &'static Metadata<'static>)>,
    slot: usize,
    thread: usize,
}

impl Origin {
    fn current() -> Origin {
        dispatcher::get_default(|subscriber| Origin {
            subscriber: subscriber.clone(),
            span: ask(|| subscriber.current_span().into_inner()).flatten(),
            slot: ptr::from_ref(subscriber).addr(),
            thread: thread_key(),
        })
    }

    fn id(&self) -> Option<&Id> {
        self.span.as_ref().map(|(id, _)| id)
    }

    /// Whether the subscriber in `slot` is surely this one. Subscribers cannot be compared, but a
    /// slot that two threads share holds the global one.
    fn is_in(&self, slot: usize) -> bool {
        static GLOBAL_SLOT: LazyLock<Hint> = LazyLock::new(Hint::default);
        if slot == self.slot && thread_key() != self.thread {
            GLOBAL_SLOT.update(slot as u64);
        }
        slot == self.slot && slot as u64 == GLOBAL_SLOT.get()
    }

    /// Makes this the thread's subscriber. Doing that needlessly would slow every thread's events.
    fn adopt_subscriber(&self, slot: usize) -> Option<DefaultGuard> {
        (!self.is_in(slot)).then(|| dispatcher::set_default(&self.subscriber))
    }

    fn is(&self, span: &Current) -> bool {
        let callsite = self.span.as_ref().map(|(_, metadata)| metadata.callsite());
        span.id() == self.id() && span.metadata().map(Metadata::callsite) == callsite
    }

    #[inline]
    fn run<R>(&self, task: impl FnOnce() -> R) -> R {
        let _visit = self.visit();
        task()
    }

    /// Makes this the thread's span by the least means that work. `None` inside a subscriber's
    /// callback, where `tracing` drops every event anyway.
    fn visit(&self) -> Option<Visit<'_>> {
        let slot = subscriber_slot()?;
        let mut visit = Visit {
            origin: self,
            entered: None,
            suspended: Vec::new(),
            reference: None,
            _default: ask(|| self.adopt_subscriber(slot)).flatten(),
        };
        ask(|| visit.enter());
        Some(visit)
    }
}

/// Restores the thread's own span and subscriber.
struct Visit<'a> {
    origin: &'a Origin,
    entered: Option<&'a Id>,
    /// The spans that the thread has stepped out of, innermost first. Each holds a reference.
    suspended: Vec<Id>,
    /// Given up before `_default` is, as tracing-subscriber closes a span's parent through the
    /// thread's default subscriber.
    reference: Option<Id>,
    _default: Option<DefaultGuard>,
}

impl Visit<'_> {
    /// Notes each step before it is taken, as a layer may panic when the registry has taken it.
    fn enter(&mut self) {
        let (origin, subscriber) = (self.origin, &self.origin.subscriber);
        if origin.is(&subscriber.current_span()) {
            return;
        }
        self.entered = origin.id();
        self.entered.inspect(|id| subscriber.enter(id));
        // Entering does not make a span current if the thread is in it already, further out, and
        // nothing can enter "no span". Both take stepping out of the spans in between.
        while self.suspended.len() < MOST_SUSPENDED
            && let own = subscriber.current_span()
            && !origin.is(&own)
            && let Some(id) = own.id()
        {
            self.suspended.push(subscriber.clone_span(id));
            subscriber.exit(id);
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let subscriber = &self.origin.subscriber;
        ask(|| self.entered.inspect(|id| subscriber.exit(id)));
        while let Some(id) = self.suspended.pop() {
            ask(|| subscriber.enter(&id));
            ask(|| subscriber.try_close(id));
        }
        if let Some(id) = self.reference.take() {
            ask(|| subscriber.try_close(id));
        }
    }
}

/// An origin that keeps its span open.
pub(crate) struct Held {
    origin: Origin,
    reference: Option<Id>,
}

impl Held {
    pub(crate) fn current() -> Held {
        let origin = Origin::current();
        let reference = origin.id().and_then(|id| ask(|| origin.subscriber.clone_span(id)));
        Held { origin, reference }
    }

    #[inline]
    pub(crate) fn run<R>(mut self, task: impl FnOnce() -> R) -> R {
        let mut visit = self.origin.visit();
        if let Some(visit) = &mut visit {
            visit.reference = self.reference.take();
        }
        task()
    }
}

/// Closes a span from inside a subscriber's callback. On this thread its parents would stay open
/// for good: see `Visit::reference`.
#[cold]
fn close_elsewhere(subscriber: Dispatch, id: Id) {
    static PENDING: Mutex<Vec<(Dispatch, Id)>> = Mutex::new(Vec::new());
    let lock = || PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let close_all = move || {
        let pending = mem::take(&mut *lock());
        for (subscriber, id) in pending {
            let _default = subscriber_slot().map(|_| dispatcher::set_default(&subscriber));
            ask(|| subscriber.try_close(id));
        }
    };
    let mut pending = lock();
    pending.push((subscriber, id));
    let is_first = pending.len() == 1;
    drop(pending);
    let builder = || thread::Builder::new().name("leafcutter-spans".into());
    if is_first && cpu::unpinned(|| builder().spawn(close_all)).is_err() {
        close_all();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Some(id) = self.reference.take() else { return };
        let Some(slot) = subscriber_slot() else {
            return close_elsewhere(self.origin.subscriber.clone(), id);
        };
        ask(|| {
            // See `Visit::reference`.
            let _default = self.origin.adopt_subscriber(slot);
            self.origin.subscriber.try_close(id)
        });
    }
}
