//! How a thread without work gets forks out of the others.
//!
//! A thief looks at one victim at a time, with plain loads of a cache line that pushes and pops do
//! not write. So polling costs working threads nothing, however many poll.

use super::fork::deque::{End, Fork};
use super::fork::signal::Reading;
use super::idle::holder::Status;
use super::tuning::{PROBE_GAP, RESCUE_DELAY};
use super::{Local, Remote};
use crate::sys::clock::Nanos;

/// A fork that this thread now holds.
pub(crate) struct Taken<'a> {
    pub(crate) fork: Fork,
    /// Where it was stolen, unless it was the thread's own, was dealt, or comes from `Pool::run`.
    pub(crate) victim: Option<&'a Remote>,
}

impl From<Fork> for Taken<'_> {
    fn from(fork: Fork) -> Self {
        Taken { fork, victim: None }
    }
}

/// Takes the oldest fork that `wanted` accepts from some other thread, starting with the id
/// `first`. It misses none that stays in place meanwhile.
pub(crate) fn from_any(
    local: &Local,
    first: usize,
    wanted: impl Fn(&Fork) -> bool,
) -> Option<Taken<'_>> {
    let mut victims = local.registry().remotes_from(first).filter(|victim| victim.id != local.id);
    victims.find_map(|victim| Some(took(victim.deque.take_if(End::Oldest, &wanted)?, victim)))
}

fn took(fork: Fork, victim: &Remote) -> Taken<'_> {
    // This thread has the cache line now, and the next thief should not have to wait for an answer.
    if victim.deque.is_empty() && !victim.signal.peek().publishes() {
        victim.signal.ask();
    }
    Taken { fork, victim: Some(victim) }
}

/// One search.
#[derive(Default)]
pub(crate) struct Thief {
    probes: usize,
    next_probe: Nanos,
    /// The id of a victim to come back to at the next probe.
    again: Option<usize>,
    /// That of a victim which has been asked, with its signal and the time of that reading.
    suspect: Option<(usize, Reading, Nanos)>,
}

impl Thief {
    pub(crate) fn probes(&self) -> usize {
        self.probes
    }

    /// The victim to probe, if one is due: by turns the `favourite`, a neighbour, and any thread.
    pub(crate) fn next_victim<'a>(
        &mut self,
        local: &'a Local,
        now: Nanos,
        favourite: Option<usize>,
    ) -> Option<&'a Remote> {
        /// Threads on either side that count as neighbours: about those that share a cache.
        const NEAR: usize = 4;
        if now < self.next_probe {
            return None;
        }
        let count = local.registry().id_bound();
        let (turn, others) = (self.probes % 3, count - 1);
        (self.probes, self.next_probe) = (self.probes + 1, now + PROBE_GAP);
        let id = match favourite {
            Some(favourite) if turn == 0 && favourite != local.id => favourite,
            _ if turn == 1 && others > 2 * NEAR => {
                let step = local.random(2 * NEAR);
                local.id + count - NEAR + step + usize::from(step >= NEAR)
            }
            _ => local.id + 1 + local.random(others),
        };
        let present = || local.registry().presence.or_any(id % count, |n| local.random(n));
        local.registry().remote(self.again.take().unwrap_or_else(present))
    }

    /// Takes the next step against `victim`: has `take` steal from it, or asks it to publish, or
    /// rescues a victim that has not answered.
    pub(crate) fn probe<'a>(
        &mut self,
        local: &Local,
        victim: &'a Remote,
        now: Nanos,
        take: impl FnOnce(&Remote) -> Option<Fork>,
    ) -> Option<Taken<'a>> {
        if let Some((suspect, reading, _)) = self.suspect.take_if(|it| now >= it.2 + RESCUE_DELAY)
            && let Some(suspect) = local.registry().remote(suspect)
            && suspect.signal.peek() == reading
        {
            if suspect.private.top().is_null() {
                suspect.signal.set_overdue(suspect.holder.status() == Status::Running);
            } else {
                local.registry().try_rescue(suspect);
                (self.again, self.next_probe) = (Some(suspect.id), now);
            }
        }
        if victim.id == local.id {
            return None;
        }
        if now < victim.ripe_at.get() {
            (self.again, self.next_probe) = (Some(victim.id), victim.ripe_at.get());
            return None;
        }
        if !victim.deque.is_empty()
            && let Some(fork) = take(victim)
        {
            return Some(took(fork, victim));
        }
        let reading = victim.signal.peek();
        if !reading.is_wanted() {
            victim.signal.ask();
            self.again = Some(victim.id);
        } else if !reading.is_armed() && !reading.is_overdue() {
            self.suspect.get_or_insert((victim.id, reading, now));
        }
        None
    }
}
