//! The engine of a stream: items go in at the `Inlet`, through `f` on the pool, and out at the
//! `Outlet`.

use std::ops::Range;

use super::buffer::{Buffer, Claim};
use super::inlet::Inlet;
use super::outlet::Outlet;
use super::pace::{Grain, smallest_window};
use super::producer_scope;
use super::supply::Supply;
use crate::flow::helpers::Helpers;
use crate::flow::outbox::Outboxes;
use crate::flow::window::{Slot, Window};
use crate::sched::idle::notify::Notify;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::{CachePadded, Hint};
use crate::unwind::{self, or_on_panic};
use crate::{Scope, current_num_threads};

#[derive(Debug, Default)]
pub(super) struct Settings {
    pub(super) window: Option<u64>,
    pub(super) is_unordered: bool,
    #[cfg(feature = "indicatif")]
    pub(super) meter: crate::trace::meter::Meter,
}

/// What the caller and the tasks share.
pub(super) struct Pipe<T, R, F> {
    f: F,
    pub(super) buffer: Buffer<T, R>,
    pub(super) grain: Grain,
    /// No more items start. Relaxed throughout: the notify orders it for a sleeping caller.
    is_stopped: AtomicBool,
    /// Non-zero once the source has ended.
    pub(super) is_dry: Hint,
    pub(super) helpers: CachePadded<Helpers>,
    pub(super) notify: Notify,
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
            buffer: Buffer::new(settings.is_unordered, smallest_window(threads) as usize),
            grain: Grain::default(),
            is_stopped: AtomicBool::new(false),
            is_dry: Hint::default(),
            helpers: CachePadded::new(Helpers::new(threads)),
            notify: Notify::default(),
        };
        let outcome = unwind::catch(|| {
            producer_scope(pipe.helpers(), |scope, producer| {
                let (inlet, outlet) =
                    (Inlet::new(&pipe, scope), Outlet::new(&pipe, scope, producer, settings));
                let value =
                    or_on_panic(|| producer.working(|| drive(inlet, outlet)), || pipe.stop());
                pipe.stop();
                value
            })
        });
        unwind::conclude(outcome, unwind::catch(|| drop(pipe)).err())
    }

    /// # Safety
    /// The caller has claimed the positions.
    unsafe fn run_in_order<'s>(
        &'s self,
        window: &'s Window<T, R>,
        Range { start, end }: Range<u64>,
        scope: &Scope<'s>,
    ) {
        let head = window.slot(start);
        // SAFETY: the caller's promise. Each slot gets one `run`, and then `publish` or two votes.
        unsafe {
            let run = move |slot: &Slot<T, R>, is_sample| {
                self.process(slot.take_item(), is_sample).map(|result| slot.put_result(result))
            };
            let run_and_publish = move |slot, is_sample| {
                if run(slot, is_sample).is_some() {
                    slot.publish();
                    self.notify.notify();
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
                self.notify.notify();
            };
            scope.spawn(move |_| vote());
            for position in (start + 1..end).rev() {
                let slot = window.slot(position);
                scope.spawn(move |_| run_and_publish(slot, false));
            }
            if run(head, true).is_some() {
                vote();
            }
        }
    }

    fn run_unordered<'s>(&'s self, outboxes: &'s Outboxes<R>, items: Vec<T>, scope: &Scope<'s>) {
        let run = move |item, is_sample, scope: &Scope<'s>| {
            let Some(result) = self.process(item, is_sample) else { return };
            // SAFETY: one thread at a time has an id.
            unsafe { outboxes.push(super::thread_id(), result) };
            // As in order, a run's results become ready together, or when a thief has taken the
            // rest.
            if scope.frame().newest().is_none() {
                outboxes.flag();
            }
            self.notify.notify();
        };
        for (index, item) in items.into_iter().enumerate().rev() {
            scope.spawn(move |scope| run(item, index == 0, scope));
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
            1 => self.helpers.running(|| self.grain.sample(call)),
            _ => self.grain.sample(call),
        }
    }
}

impl<T: Send, R: Send, F: Fn(T) -> R + Sync> Supply for Pipe<T, R, F> {
    type Claim = Claim<T>;
    const CARRIES_SPAN: bool = true;

    fn helpers(&self) -> &Helpers {
        &self.helpers
    }

    fn claims(&self) -> usize {
        let items = if self.is_stopped() { 0 } else { self.buffer.unclaimed_items() };
        items.div_ceil(self.grain.get()) as usize
    }

    fn claim(&self) -> Option<Claim<T>> {
        let (grain, threads) = (self.grain.get(), self.helpers.threads as u64);
        (!self.is_stopped())
            .then(|| self.buffer.claim(|items| grain.min(items.div_ceil(threads))))?
    }

    fn run<'s>(&'s self, claim: Claim<T>, scope: &Scope<'s>) {
        match (&self.buffer, claim) {
            (Buffer::InOrder(window), Claim::Positions(positions)) => {
                // SAFETY: only `claim` makes the positions, for this one call.
                unsafe { self.run_in_order(window, positions, scope) }
            }
            (Buffer::Unordered(.., outboxes), Claim::Items(items)) => {
                self.run_unordered(outboxes, items, scope)
            }
            _ => unreachable!("a claim is of its buffer's kind"),
        }
    }

    fn is_crumb(&self) -> bool {
        self.buffer.unclaimed_items() < self.grain.get() / 16
    }

    fn is_closed(&self) -> bool {
        self.is_dry.get() != 0 || self.is_stopped()
    }
}

impl<T, R, F> Pipe<T, R, F> {
    #[cold]
    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.notify.notify();
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}
