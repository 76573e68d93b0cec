//! The end of a pipe that gives results, on the caller.

use super::pace::{GRAIN_SPAN, Pace};
use super::pipe::{Pipe, Settings};
use super::supply::Supply;
use crate::Scope;
use crate::sched::idle::notify::Notify;
use crate::sched::{Condition, Producer};

/// Waits of an unordered stream between two looks at what the other threads hold. Its window
/// never fills behind a slow item, so nothing else would free the rest of that item's claim.
const WAITS_PER_LOOK: u64 = 16;

pub(super) struct Outlet<'a, 's, T, R, F> {
    pipe: &'s Pipe<T, R, F>,
    scope: &'a Scope<'s>,
    producer: &'a Producer<'a>,
    pace: Pace,
    delivered: u64,
    /// Counted only if the stream is unordered.
    waits: Option<u64>,
    #[cfg(feature = "indicatif")]
    meter: crate::trace::meter::Meter,
}

impl<'a, 's, T: Send, R: Send, F: Fn(T) -> R + Sync> Outlet<'a, 's, T, R, F> {
    pub(super) fn new(
        pipe: &'s Pipe<T, R, F>,
        scope: &'a Scope<'s>,
        producer: &'a Producer<'a>,
        settings: Settings,
    ) -> Self {
        Outlet {
            pipe,
            scope,
            producer,
            pace: Pace::new(settings.window, pipe.helpers.threads),
            delivered: 0,
            waits: settings.is_unordered.then_some(0),
            #[cfg(feature = "indicatif")]
            meter: settings.meter,
        }
    }

    pub(super) fn producer(&self) -> &'a Producer<'a> {
        self.producer
    }

    pub(super) fn delivered(&self) -> u64 {
        self.delivered
    }

    /// How many items may have been pulled by now.
    #[inline]
    pub(super) fn allowance(&self) -> u64 {
        self.delivered.saturating_add(self.pace.window)
    }

    /// Whether a stage has panicked. The panic resumes when the pipe's scope ends.
    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.pipe.is_stopped()
    }

    pub(super) fn stop(&self) {
        self.pipe.stop();
    }

    pub(super) fn has_unclaimed_items(&self) -> bool {
        self.pipe.claims() > 0
    }

    /// Gives the next result to `sink`, and says whether it was ready.
    #[inline(always)]
    pub(super) fn deliver<E>(&mut self, sink: impl FnOnce(R) -> Result<(), E>) -> Result<bool, E> {
        // SAFETY: the one outlet counts what it takes.
        let result = unsafe { self.pipe.buffer.take(self.delivered) };
        let Some(result) = result else { return Ok(false) };
        self.delivered += 1;
        self.producer.maybe_blocking(|| sink(result)).inspect_err(|_| self.stop())?;
        #[cfg(feature = "indicatif")]
        self.meter.count(None);
        if self.delivered >= self.pace.next_look {
            self.pace.observe(self.delivered);
        }
        Ok(true)
    }

    /// Runs some items, or else helps until the next result is ready, the stream has stopped, or
    /// `has_ended`.
    pub(super) fn wait(&mut self, has_ended: impl Fn() -> bool) {
        #[cfg(feature = "indicatif")]
        self.meter.flush();
        self.waits = self.waits.map(|waits| waits + 1);
        let is_look_due = self.waits.is_some_and(|waits| waits.is_multiple_of(WAITS_PER_LOOK));
        let (pipe, producer) = (self.pipe, self.producer);
        let next = NextResult { pipe, position: self.delivered, has_ended };
        let has_helped = is_look_due && pipe.may_help() && producer.relieve_others(GRAIN_SPAN);
        if !has_helped && !pipe.help(self.scope, producer) {
            producer.assist(&next);
        }
        self.pace.observe(self.delivered);
    }
}

struct NextResult<'a, T, R, F, C> {
    pipe: &'a Pipe<T, R, F>,
    position: u64,
    has_ended: C,
}

impl<T, R, F, C: Fn() -> bool> Condition for NextResult<'_, T, R, F, C> {
    fn notify(&self) -> &Notify {
        &self.pipe.notify
    }

    fn is_done(&self) -> bool {
        // SAFETY: the outlet's thread runs its condition.
        let is_ready = unsafe { self.pipe.buffer.is_ready(self.position) };
        is_ready || self.pipe.is_stopped() || (self.has_ended)()
    }

    fn needs_help(&self) -> bool {
        self.pipe.helpers.needs_help()
    }
}
