//! The end of a pipe that gives results, on the caller.

use std::mem;

use super::pace::Pace;
use super::pipe::{Pipe, Settings};
use super::port::{Progress, Receiver};
use super::supply::Supply;
use crate::Scope;
use crate::sched::idle::notify::Notify;
use crate::sched::{Condition, Producer};

/// What the caller knows of the pipe's `Brake`.
#[derive(Clone, Copy, PartialEq)]
enum Braking {
    /// The window is the user's.
    Never,
    Allowed,
    Barred,
    /// The window is at its smallest until so many items are delivered.
    Until(u64),
}

pub(super) struct Outlet<'a, 's, 'p, R> {
    pipe: &'s Pipe<'p>,
    scope: &'a Scope<'s>,
    producer: &'a Producer<'a>,
    results: &'a mut Receiver<'p, R>,
    pace: Pace,
    braking: Braking,
    /// The items that have left the window.
    delivered: u64,
    /// The largest allowance before the window last changed. So many items may have been pulled.
    past_allowance: u64,
    /// Whether a result was taken and is not yet counted there.
    is_in_sink: bool,
    /// How many runs had ended before the last look for a result, if that found none.
    missed_at: Option<u64>,
    #[cfg(feature = "indicatif")]
    meter: crate::trace::meter::Meter,
}

impl<'a, 's, 'p, R: 'p> Outlet<'a, 's, 'p, R> {
    pub(super) fn new(
        pipe: &'s Pipe<'p>,
        scope: &'a Scope<'s>,
        producer: &'a Producer<'a>,
        results: &'a mut Receiver<'p, R>,
        settings: Settings,
    ) -> Self {
        Outlet {
            pipe,
            scope,
            producer,
            results,
            pace: Pace::new(settings.window, pipe.helpers.threads),
            braking: if settings.window.is_some() { Braking::Never } else { Braking::Allowed },
            delivered: 0,
            past_allowance: 0,
            is_in_sink: false,
            missed_at: None,
            #[cfg(feature = "indicatif")]
            meter: settings.meter,
        }
    }

    pub(super) fn pipe(&self) -> &'s Pipe<'p> {
        self.pipe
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

    /// More than the allowance while the items of a larger window are still leaving.
    fn most_pulled(&self) -> u64 {
        self.allowance().max(self.past_allowance)
    }

    /// The next result, if it is ready. `settle` follows when the sink has returned.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<Option<R>> {
        // A caller that looked after each pull would follow a helper from slot to slot, and fight
        // it for each cache line.
        let runs_ended = self.pipe.has_stages().then(|| self.pipe.runs_ended.get());
        if self.missed_at.is_some() && self.missed_at == runs_ended {
            return None;
        }
        let result = self.results.take();
        self.is_in_sink = result.is_some();
        self.missed_at = runs_ended.filter(|_| result.is_none());
        if self.is_in_sink {
            self.allow_braking();
        }
        result
    }

    /// Has the item whose result was taken last leave the window. False if there is none.
    #[inline(always)]
    pub(super) fn settle(&mut self) -> bool {
        if !mem::take(&mut self.is_in_sink) {
            return false;
        }
        self.delivered += 1;
        #[cfg(feature = "indicatif")]
        self.meter.count(None);
        if self.braking != Braking::Never {
            self.pipe.brake.set_delivered(self.delivered);
            if self.pipe.brake.is_applied() {
                self.follow_brake();
            } else if self.delivered >= self.pace.next_look {
                self.observe();
            }
        }
        true
    }

    fn observe(&mut self) {
        if matches!(self.braking, Braking::Allowed | Braking::Barred) {
            self.past_allowance = self.most_pulled();
            self.pace.observe(self.delivered);
            self.pipe.brake.watch(self.most_pulled() - self.delivered);
        }
    }

    /// Shrinks the window for a brake that is applied, and frees that when the old window has gone.
    #[cold]
    fn follow_brake(&mut self) {
        let Braking::Until(end) = self.braking else {
            self.braking = Braking::Until(self.most_pulled());
            self.pace.restart(self.delivered);
            self.pipe.brake.watch(self.pace.window);
            self.pipe.invite(self.scope);
            return;
        };
        if self.delivered >= end {
            self.braking = Braking::Allowed;
            self.pace.restart(self.delivered);
            self.pipe.brake.free();
        }
        self.pipe.invite(self.scope);
    }

    #[cold]
    pub(super) fn shrink_window(&mut self) {
        self.allow_braking();
        self.pipe.brake.apply();
        self.follow_brake();
    }

    #[inline(always)]
    fn allow_braking(&mut self) {
        if self.braking == Braking::Barred {
            self.braking = Braking::Allowed;
            self.pipe.brake.free();
        }
    }

    /// Sees to it that all pulled items can run while the caller is in the source. False if the
    /// window has shrunk instead.
    #[inline(always)]
    pub(super) fn prepare_to_pull(&mut self) -> bool {
        if self.braking == Braking::Allowed {
            if !self.pipe.brake.bar() {
                self.follow_brake();
                return false;
            }
            self.braking = Braking::Barred;
        }
        true
    }

    /// Whether half of the window is empty, while other threads could use more.
    #[inline(always)]
    pub(super) fn is_running_dry(&self, pulled: u64) -> bool {
        pulled - self.delivered <= self.pace.window / 2 && self.pipe.helpers.threads > 1
    }

    /// Runs the items that no thread has heard of, unless the pool has no room for the caller.
    pub(super) fn run_alone(&mut self) {
        self.allow_braking();
        while self.pipe.help(self.scope, self.producer) {}
        self.pipe.invite(self.scope);
        self.missed_at = None;
    }

    /// Runs some items, or else waits until there are some, the next result is ready, the stream
    /// has stopped, or `has_ended`.
    pub(super) fn wait(&mut self, has_ended: impl Fn() -> bool + Sync) {
        self.flush();
        self.allow_braking();
        let (pipe, producer) = (self.pipe, self.producer);
        if !pipe.help(self.scope, producer) {
            let next = NextResult { pipe, results: &*self.results.progress(), has_ended };
            let has_work = || next.is_done() || pipe.claims() > 0 && pipe.may_help(producer);
            pipe.invite(self.scope);
            // `assist` would use up the invitation, and the serial stage would have to issue
            // another.
            if !(pipe.has_serial_stage() && producer.spin_until(has_work, pipe.patience())) {
                producer.assist(&next);
            }
        }
        self.missed_at = None;
        self.observe();
    }

    /// Precedes a wait.
    pub(super) fn flush(&mut self) {
        #[cfg(feature = "indicatif")]
        self.meter.flush();
    }
}

struct NextResult<'a, C> {
    pipe: &'a Pipe<'a>,
    results: &'a dyn Progress,
    has_ended: C,
}

impl<C: Fn() -> bool + Sync> Condition for NextResult<'_, C> {
    fn notify(&self) -> &Notify {
        &self.pipe.notify
    }

    fn is_done(&self) -> bool {
        self.results.is_ready(u64::MAX) || self.pipe.is_stopped() || (self.has_ended)()
    }

    fn needs_help(&self) -> bool {
        self.pipe.helpers.needs_help()
    }
}
