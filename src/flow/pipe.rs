//! The engine of a stream: items go in at the `Inlet`, through `f` on the pool, and out at the
//! `Outlet`.
//!
//! An ordered stream leaves its items in the window, for a crew. An unordered one spawns a task for
//! each, as a slow item must not hold on to a slot of the ring.

use std::ops::Range;
use std::panic;

use super::pace::{Grain, Pace, smallest_window};
use super::supply::Supply;
use super::{fed_scope, or_on_panic};
use crate::raw::crew::Crew;
use crate::raw::unwind;
use crate::raw::window::{Slot, Window};
use crate::sched::{Bell, Errand, Feeder, current};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint};
use crate::{Scope, current_num_threads};

#[derive(Debug, Default)]
pub(super) struct Settings {
    pub(super) window: Option<u64>,
    pub(super) is_unordered: bool,
    #[cfg(feature = "indicatif")]
    pub(super) meter: crate::observe::meter::Meter,
}

/// What the caller and the tasks share.
pub(super) struct Pipe<T, R, F> {
    f: F,
    window: Window<T, R>,
    is_unordered: bool,
    grain: Grain,
    /// No more items start. Relaxed throughout: the bell orders it for a sleeping caller.
    is_stopped: AtomicBool,
    /// Non-zero once the source has ended.
    is_dry: Hint,
    producer: Hint,
    crew: CachePadded<Crew>,
    bell: Bell,
}

impl<T: Send, R: Send, F: Fn(T) -> R + Sync> Pipe<T, R, F> {
    /// Has `drive` move items through a new pipe. Then drops whatever is left in it.
    pub(super) fn run<V>(
        settings: Settings,
        f: F,
        drive: impl for<'a, 's> FnOnce(Inlet<'a, 's, T, R, F>, Outlet<'a, 's, T, R, F>) -> V,
    ) -> V {
        let threads = current_num_threads();
        let pipe = Pipe {
            f,
            window: Window::new(smallest_window(threads) as usize),
            is_unordered: settings.is_unordered,
            grain: Grain::default(),
            is_stopped: AtomicBool::new(false),
            is_dry: Hint::default(),
            producer: Hint::default(),
            crew: CachePadded::new(Crew::new(threads)),
            bell: Bell::new(),
        };
        let outcome = unwind::catch(|| {
            fed_scope(|scope, feeder| {
                pipe.producer.set(current::seat_address() as u64);
                let pace = Pace::new(settings.window, threads);
                let inlet = Inlet { pipe: &pipe, scope, pulled: 0 };
                let outlet = Outlet {
                    pipe: &pipe,
                    scope,
                    feeder,
                    pace,
                    delivered: 0,
                    #[cfg(feature = "indicatif")]
                    meter: settings.meter,
                };
                let value = or_on_panic(|| feeder.working(|| drive(inlet, outlet)), || pipe.stop());
                pipe.stop();
                value
            })
        });
        outcome.unwrap_or_else(|payload| {
            unwind::discard(pipe);
            panic::resume_unwind(payload)
        })
    }

    /// The task of an item of an unordered stream, whose result takes the next free position.
    ///
    /// # Safety
    /// One position was opened for this call, without an item.
    #[inline]
    unsafe fn run_unordered(&self, index: u64, item: T) {
        if let Some(result) = self.process(item, index & (self.grain.get() - 1) == 0) {
            let slot = self.window.slot(self.window.claim_empty());
            // SAFETY: just claimed, and open by the caller's promise.
            unsafe {
                slot.put_result(result);
                slot.publish();
            }
            self.bell.ring();
        }
    }

    /// Every item passes through here. A stream that has stopped drops it.
    #[inline(always)]
    fn process(&self, item: T, is_sample: bool) -> Option<R> {
        if self.is_stopped() {
            return None;
        }
        let call = || or_on_panic(|| (self.f)(item), || self.stop());
        Some(if is_sample { self.sample(call) } else { call() })
    }

    #[inline(never)]
    fn sample(&self, call: impl FnOnce() -> R) -> R {
        // Quick items free their thread before it matters.
        match self.grain.get() {
            1 => self.crew.running(|| self.grain.sample(call)),
            _ => self.grain.sample(call),
        }
    }
}

impl<T: Send, R: Send, F: Fn(T) -> R + Sync> Supply for Pipe<T, R, F> {
    type Claim = Range<u64>;

    fn crew(&self) -> &Crew {
        &self.crew
    }

    fn producer(&self) -> usize {
        self.producer.get() as usize
    }

    fn claims(&self) -> usize {
        let items = if self.is_stopped() { 0 } else { self.window.unclaimed_items() };
        items.div_ceil(self.grain.get()) as usize
    }

    fn claim(&self) -> Option<Range<u64>> {
        let (grain, threads) = (self.grain.get(), self.crew.threads as u64);
        (!self.is_stopped())
            .then(|| self.window.claim_items(|items| grain.min(items.div_ceil(threads))))?
    }

    fn run<'s>(&'s self, Range { start, end }: Range<u64>, scope: &Scope<'s>) {
        let head = self.window.slot(start);
        // SAFETY: the slots were just claimed. Each gets one `run`, and then `publish` or two votes.
        unsafe {
            let run = move |slot: &Slot<T, R>, is_sample| {
                self.process(slot.take_item(), is_sample).map(|result| slot.put_result(result))
            };
            let run_and_publish = move |slot, is_sample| {
                if run(slot, is_sample).is_some() {
                    slot.publish();
                    self.bell.ring();
                }
            };
            if end - start == 1 {
                return run_and_publish(head, true);
            }
            // The first result waits for the others, or the caller would follow this thread from
            // slot to slot and fight it for each cache line. In case an item turns out slow, the
            // end of that wait is on offer, as are the other items.
            let vote = move || {
                head.vote();
                self.bell.ring();
            };
            scope.spawn(move |_| vote());
            for position in (start + 1..end).rev() {
                let slot = self.window.slot(position);
                scope.spawn(move |_| run_and_publish(slot, false));
            }
            if run(head, true).is_some() {
                vote();
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.is_dry.get() != 0 || self.is_stopped()
    }

    fn delay(&self) -> Nanos {
        self.grain.delay(self.window.unclaimed_items())
    }
}

impl<T, R, F> Pipe<T, R, F> {
    #[cold]
    fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.bell.ring();
    }

    #[inline]
    fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}

/// The end of a pipe that takes items.
pub(super) struct Inlet<'a, 's, T, R, F> {
    pipe: &'s Pipe<T, R, F>,
    scope: &'a Scope<'s>,
    pulled: u64,
}

impl<T: Send, R: Send, F: Fn(T) -> R + Sync> Inlet<'_, '_, T, R, F> {
    /// Queues an item. `feeder` is `None` on any thread but the caller.
    ///
    /// # Safety
    /// The outlet has delivered at least `delivered` results, before this call.
    #[inline(always)]
    pub(super) unsafe fn push(&mut self, item: T, delivered: u64, feeder: Option<&Feeder<'_>>) {
        let (pipe, window, index) = (self.pipe, &self.pipe.window, self.pulled);
        self.pulled += 1;
        if pipe.is_unordered {
            // SAFETY: positions are opened in turn, and the rest is the caller's promise.
            unsafe { window.open(index, delivered, None) };
            // SAFETY: just opened.
            self.scope.spawn(move |_| unsafe { pipe.run_unordered(index, item) });
            // Slow items are worth a fork each, which starts them sooner and in order.
            feeder.filter(|_| pipe.grain.get() == 1).inspect(|feeder| feeder.share());
        } else {
            // SAFETY: as above.
            unsafe { window.open(index, delivered, Some(item)) };
            match feeder {
                Some(feeder) => pipe.announce(self.scope, feeder),
                None => _ = pipe.summon(self.scope, 0),
            }
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.pipe.is_stopped()
    }

    /// Has the outlet look again at what it waits for.
    pub(super) fn ring(&self) {
        self.pipe.bell.ring();
    }

    /// Stops the stream for a panic of the source.
    pub(super) fn stop(&self) {
        self.pipe.stop();
    }

    /// Pulls all of `source` on this thread, until the sink fails or `f` panics.
    #[inline]
    pub(super) fn pump<E>(
        mut self,
        source: &mut impl Iterator<Item = T>,
        mut outlet: Outlet<'_, '_, T, R, F>,
        mut sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let (feeder, mut is_dry) = (outlet.feeder, false);
        while !outlet.is_stopped() {
            if outlet.deliver(&mut sink)? {
                continue;
            }
            if is_dry && outlet.delivered == self.pulled {
                break;
            } else if is_dry || self.pulled >= outlet.allowance() {
                outlet.wait(|| false);
            } else if let Some(item) = feeder.maybe_blocking(|| source.next()) {
                // SAFETY: the outlet is on this thread.
                unsafe { self.push(item, outlet.delivered, Some(feeder)) };
            } else {
                is_dry = true;
                self.pipe.is_dry.set(1);
            }
        }
        Ok(())
    }
}

/// The end of a pipe that gives results, on the caller.
pub(super) struct Outlet<'a, 's, T, R, F> {
    pipe: &'s Pipe<T, R, F>,
    scope: &'a Scope<'s>,
    feeder: &'a Feeder<'a>,
    pace: Pace,
    delivered: u64,
    #[cfg(feature = "indicatif")]
    meter: crate::observe::meter::Meter,
}

impl<'a, T: Send, R: Send, F: Fn(T) -> R + Sync> Outlet<'a, '_, T, R, F> {
    pub(super) fn feeder(&self) -> &'a Feeder<'a> {
        self.feeder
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
        let Some(result) = (unsafe { self.pipe.window.slot(self.delivered).take_result() }) else {
            return Ok(false);
        };
        self.delivered += 1;
        self.feeder.maybe_blocking(|| sink(result)).inspect_err(|_| self.stop())?;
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
        if self.pipe.grain.get() > 1 {
            self.pipe.bell.lighten();
        }
        if !self.pipe.help(self.scope, self.feeder) {
            self.feeder.assist(&NextResult {
                pipe: self.pipe,
                position: self.delivered,
                has_ended,
            });
        }
        self.pace.observe(self.delivered);
    }
}

struct NextResult<'a, T, R, F, C> {
    pipe: &'a Pipe<T, R, F>,
    position: u64,
    has_ended: C,
}

impl<T, R, F, C: Fn() -> bool> Errand for NextResult<'_, T, R, F, C> {
    fn bell(&self) -> &Bell {
        &self.pipe.bell
    }

    fn is_done(&self) -> bool {
        self.pipe.window.slot(self.position).is_ready()
            || self.pipe.is_stopped()
            || (self.has_ended)()
    }

    fn needs_help(&self) -> bool {
        self.pipe.crew.needs_help()
    }

    fn stint(&self) -> u64 {
        if self.pipe.is_unordered { self.pipe.grain.get() } else { 1 }
    }
}
