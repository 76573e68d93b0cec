//! Carries the current `tracing` span, and its subscriber, from a fork to whoever runs it.

use tracing_core::dispatcher::{self, DefaultGuard, Dispatch};
use tracing_core::span::{Current, Id};
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{LevelFilter, Metadata};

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
    let (origin, forked_on) = (is_traced().then(Origin::current), thread_key());
    move || match origin {
        Some(origin) if thread_key() != forked_on => origin.run(half),
        _ => half(),
    }
}

/// A number that no other live thread has.
fn thread_key() -> usize {
    std::thread_local!(static KEY: u8 = const { 0 });
    KEY.with(|key| std::ptr::from_ref(key).addr())
}

/// A subscriber, and the span that a thread was in.
struct Origin {
    subscriber: Dispatch,
    span: Option<(Id, &'static Metadata<'static>)>,
}

impl Origin {
    fn current() -> Origin {
        dispatcher::get_default(|subscriber| Origin {
            subscriber: subscriber.clone(),
            span: subscriber.current_span().into_inner(),
        })
    }

    fn id(&self) -> Option<&Id> {
        self.span.as_ref().map(|(id, _)| id)
    }

    /// Whether the calling thread is in this span, under this subscriber. Subscribers cannot be
    /// compared, so one that reports the same span counts as the same.
    fn is_current(&self) -> bool {
        dispatcher::get_default(|own| match &self.span {
            Some(_) => self.is(&own.current_span()),
            None => {
                own.is::<NoSubscriber>() == self.subscriber.is::<NoSubscriber>()
                    && self.is(&own.current_span())
            }
        })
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

    /// Makes this the thread's span by the least means that work.
    fn visit(&self) -> Visit<'_> {
        let mut visit = Visit {
            origin: self,
            entered: None,
            suspended: Vec::new(),
            reference: None,
            default: None,
        };
        if self.is_current() {
            return visit;
        }
        visit.entered = self.id().inspect(|id| self.subscriber.enter(id));
        if self.is_current() {
            return visit;
        }
        visit.default = Some(dispatcher::set_default(&self.subscriber));
        // Entering does not make a span current if the thread is in it already, further out, and
        // nothing can enter "no span". Both take stepping out of the spans in between.
        while visit.suspended.len() < MOST_SUSPENDED
            && let own = self.subscriber.current_span()
            && !self.is(&own)
            && let Some(id) = own.id()
        {
            visit.suspended.push(self.subscriber.clone_span(id));
            self.subscriber.exit(id);
        }
        visit
    }
}

/// Restores the thread's own span and subscriber.
struct Visit<'a> {
    origin: &'a Origin,
    entered: Option<&'a Id>,
    /// The spans that the thread has stepped out of, innermost first. Each holds a reference.
    suspended: Vec<Id>,
    /// Given up before `default` is, as tracing-subscriber closes a span's parent through the
    /// thread's default subscriber.
    reference: Option<Id>,
    default: Option<DefaultGuard>,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let subscriber = &self.origin.subscriber;
        self.entered.inspect(|id| subscriber.exit(id));
        while let Some(id) = self.suspended.pop() {
            subscriber.enter(&id);
            subscriber.try_close(id);
        }
        if let Some(id) = self.reference.take() {
            subscriber.try_close(id);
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
        Held { reference: origin.id().map(|id| origin.subscriber.clone_span(id)), origin }
    }

    #[inline]
    pub(crate) fn run<R>(mut self, task: impl FnOnce() -> R) -> R {
        let mut visit = self.origin.visit();
        visit.reference = self.reference.take();
        task()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(id) = self.reference.take() {
            // See `Visit::reference`.
            let _default = dispatcher::set_default(&self.origin.subscriber);
            self.origin.subscriber.try_close(id);
        }
    }
}
