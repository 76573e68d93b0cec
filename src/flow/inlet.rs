//! The end of a pipe that takes items.

use super::outlet::Outlet;
use super::pipe::Pipe;
use super::supply::Supply;
use crate::Scope;
use crate::sched::Producer;

pub(super) struct Inlet<'a, 's, T, R, F> {
    pipe: &'s Pipe<T, R, F>,
    scope: &'a Scope<'s>,
    pulled: u64,
    /// See `Buffer::push`.
    vacated: u64,
}

impl<'a, 's, T: Send, R: Send, F: Fn(T) -> R + Sync> Inlet<'a, 's, T, R, F> {
    pub(super) fn new(pipe: &'s Pipe<T, R, F>, scope: &'a Scope<'s>) -> Self {
        Inlet { pipe, scope, pulled: 0, vacated: 0 }
    }

    /// Queues an item. `producer` is `None` on any thread but the caller.
    ///
    /// # Safety
    /// The outlet has delivered at least `delivered` results, before this call.
    #[inline(always)]
    pub(super) unsafe fn push(&mut self, item: T, delivered: u64, producer: Option<&Producer<'_>>) {
        // SAFETY: there is one inlet, and the rest is the caller's promise.
        unsafe { self.pipe.buffer.push(self.pulled, item, delivered, &mut self.vacated) };
        self.pulled += 1;
        match producer {
            Some(producer) => self.pipe.announce(self.scope, producer),
            None => _ = self.pipe.invite(self.scope, 0),
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.pipe.is_stopped()
    }

    /// Has the outlet look again at what it waits for.
    pub(super) fn notify(&self) {
        self.pipe.notify.notify();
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
        let producer = outlet.producer();
        while !outlet.is_stopped() {
            if outlet.deliver(&mut sink)? {
                continue;
            }
            let is_dry = self.pipe.is_dry.get() != 0;
            if is_dry && outlet.delivered() == self.pulled {
                break;
            } else if is_dry || self.pulled >= outlet.allowance() {
                outlet.wait(|| false);
            } else if let Some(item) = producer.maybe_blocking(|| source.next()) {
                // SAFETY: the outlet is on this thread.
                unsafe { self.push(item, outlet.delivered(), Some(producer)) };
            } else {
                self.pipe.is_dry.set(1);
            }
        }
        Ok(())
    }
}
