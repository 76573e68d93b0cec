//! How a thread without work gets forks out of the other seats.

use std::ptr;

use super::timeline::Activity;
use super::tuning::{
    ASK_DELAY, CRUMB, LONGEST_RETICENCE, LOW_EAGERNESS, PATIENT_ASK_DELAY, PAUSES_PER_LOOK,
    RESCUE_COST, RESCUE_DELAY,
};
use super::{Registry, Seat};
use crate::sched::fork::deque::{Deque, Fork};
use crate::sched::fork::signal::Signal;
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, thread};

/// A reach that takes in every seat.
pub(super) const EVERYONE: usize = usize::MAX;

/// A fork that this thread now holds.
pub(super) struct Taken<'a> {
    pub(super) fork: Fork,
    /// Where it was stolen, unless it comes from the thread's own seat or from `Pool::run`.
    pub(super) victim: Option<&'a Seat>,
}

impl From<Fork> for Taken<'_> {
    fn from(fork: Fork) -> Self {
        Taken { fork, victim: None }
    }
}

pub(super) fn steal_fork<'a>(
    victims: impl Iterator<Item = &'a Seat>,
    take: impl Fn(&Deque) -> Option<Fork>,
) -> Option<Taken<'a>> {
    let mut victims = victims.filter(|victim| !victim.shared.is_empty());
    victims.find_map(|victim| Some(Taken { fork: take(&victim.shared)?, victim: Some(victim) }))
}

impl Seat {
    /// The other seats. Each thread starts after its own, which spreads the thieves.
    pub(super) fn others(&self) -> impl Iterator<Item = &Seat> {
        self.registry().seats.iter_from(self.index + 1).filter(move |&seat| !ptr::eq(seat, self))
    }

    /// Tries the seat that a wake-up was most likely for, which saves a scan of a wide pool.
    pub(super) fn steal_from_last_sharer(&self) -> Option<Taken<'_>> {
        let registry = self.registry();
        let victim = registry.seats.get(registry.last_sharer.get() as usize)?;
        let fork = (!ptr::eq(victim, self) && !victim.shared.is_empty())
            .then(|| victim.shared.steal())??;
        Some(Taken { fork, victim: Some(victim) })
    }

    /// Whether the seat may have private forks that it would not share by itself.
    fn may_hide_forks(&self) -> bool {
        !self.place.is_free() && !self.private.signal.read().is_armed()
    }

    /// Calls `look` for up to `budget`, and meanwhile presses the other seats to share.
    pub(super) fn spin<T>(&self, budget: Nanos, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        let _searching = self.doing(Activity::Search);
        let mut press_at = None;
        self.registry().spin(budget, |now| {
            look().or_else(|| {
                if now >= *press_at.get_or_insert(now + self.reticence.get()) {
                    press_at = Some(now + ASK_DELAY);
                    self.press_others(now);
                }
                None
            })
        })
    }

    /// Follows a stretch of stolen work. A thief that gets only crumbs asks ever more rarely, as
    /// each costs their owner more than it saves. More than that pays for the owner's sharing
    /// unasked.
    pub(super) fn weigh_loot(&self, victim: Option<&Seat>, time: Nanos) {
        let longer = (2 * self.reticence.get() + ASK_DELAY).min(LONGEST_RETICENCE);
        self.reticence.set(if time < CRUMB { longer } else { 0 });
        if let Some(victim) = victim.filter(|_| time >= CRUMB)
            && (1..LOW_EAGERNESS).contains(&victim.eagerness.get())
        {
            victim.eagerness.set(time.min(RESCUE_COST));
        }
    }

    /// Takes the next step against each seat that hides work: note it, ask it, or rescue it.
    pub(super) fn press_others(&self, now: Nanos) {
        let mut overdue = false;
        for seat in self.others().filter(|seat| seat.may_hide_forks()) {
            let notes = &*seat.notes;
            let visit = seat.visit.get();
            if notes.visit.get() != visit {
                notes.visit.set(visit);
                notes.visit_seen_at.set(now);
            } else if seat.private.signal.read().wants_work() {
                if !seat.top().is_null() {
                    // Sharing unasked may cost the owner as much as not sharing has cost this
                    // thread.
                    let waited = now.saturating_sub(notes.asked_at.get());
                    let is_overdue = waited >= RESCUE_DELAY;
                    seat.eagerness.set(if is_overdue { RESCUE_COST } else { waited });
                    seat.was_rescued.set(u64::from(is_overdue));
                    seat.private.signal.set_eager(true);
                    overdue |= is_overdue;
                }
            } else if seat.shared.is_empty() {
                let is_hasty = visit < notes.hasty_until.get();
                let delay = if is_hasty { ASK_DELAY } else { PATIENT_ASK_DELAY };
                if now >= notes.visit_seen_at.get() + delay {
                    if !is_hasty {
                        notes.grow_hasty(visit);
                    }
                    notes.asked_at.set(now);
                    seat.private.signal.ask();
                }
            }
        }
        if overdue {
            self.registry().sweep();
        }
    }
}

impl Registry {
    /// Calls `look`, with the time, until it finds something or `budget` is spent.
    pub(crate) fn spin<T>(
        &self,
        budget: Nanos,
        mut look: impl FnMut(Nanos) -> Option<T>,
    ) -> Option<T> {
        if !sys::SPINS {
            return None;
        }
        let start = clock::now();
        let mut now = start;
        while now - start < budget {
            if let Some(found) = look(now) {
                return Some(found);
            }
            let counts = self.idle.counts();
            // The counts show neither a flood's submitter, nor whoever waits for the workers when
            // no caller works.
            let is_fed_from_outside = counts.callers() == 0 || self.flood.is_on(now);
            let runnable = counts.awake() + counts.callers() + usize::from(is_fed_from_outside);
            if runnable > self.settings.cpus + counts.waiters() {
                thread::yield_now();
            } else {
                (0..PAUSES_PER_LOOK).for_each(|_| std::hint::spin_loop());
            }
            now = clock::now();
        }
        None
    }

    /// Whether any seat has forks, or may come to have some without saying so.
    pub(super) fn may_have_forks(&self) -> bool {
        // The signal first: a seat is armed only after its forks were shared.
        let mut seats = self.seats.iter_from(self.last_sharer.get() as usize);
        seats.any(|seat| seat.may_hide_forks() || !seat.shared.is_empty())
    }

    pub(super) fn has_shared_forks(&self) -> bool {
        self.seats.iter().any(|seat| !seat.shared.is_empty())
    }

    /// Leaves every seat either armed, with its private forks shared, or about to announce them.
    pub(super) fn sweep(&self) {
        if !self.seats.iter().any(Seat::may_hide_forks) {
            return;
        }
        let _sole_rescuer = self.sweeping.lock();
        let halted: Vec<&Seat> = self.seats.iter().filter(|seat| seat.may_hide_forks()).collect();
        let heavy = halted.iter().fold(false, |heavy, seat| seat.private.signal.halt() | heavy);
        self.barriers.bump(u64::from(heavy));
        Signal::fence_halted(heavy);
        for seat in halted {
            // SAFETY: found unarmed, halted and fenced above, under the lock that all rescuers
            // take.
            unsafe { seat.private.rescue(&seat.shared) };
        }
    }
}
