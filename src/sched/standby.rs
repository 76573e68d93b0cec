//! The standby's watch over the callers that keep workers asleep.

use super::Registry;
use super::tuning::STALL_LIMIT;
use crate::sys::clock::Nanos;

impl Registry {
    /// Stops counting each caller that has not worked since the last look.
    ///
    /// A lone caller in a long leaf keeps its place, or a pool of one would use two CPUs. Several
    /// calls may be blocked on each other's share of the pool, so there a stall frees the place.
    pub(super) fn lend_unused_places(&self, now: Nanos) {
        let leads = |seat: &&super::Seat| match &seat.desk {
            Some(desk) => desk.leads.get() != 0,
            None => !seat.place.is_free(),
        };
        let is_shared = self.seats.iter().filter(leads).count() > 1;
        for seat in self.seats.iter().filter(|seat| seat.place.is_counted_caller()) {
            let (notes, signal) = (&*seat.notes, &seat.private.signal);
            let body = seat.body.get();
            let lingers = body % 2 == 1 && body == notes.body.get();
            notes.body.set(body);
            // The owner's answer to the probe also takes back a place that was lent too late.
            if !signal.read().is_probed() {
                notes.probed_at.set(now);
                signal.set_probe(true);
            }
            let stalls = is_shared && now >= notes.probed_at.get() + STALL_LIMIT;
            if (lingers || stalls) && seat.place.lend() {
                self.idle.remove_caller();
            }
        }
    }
}
