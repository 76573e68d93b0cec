//! The watch over callers that keep a worker asleep. An idle worker keeps it, and only meanwhile.

use super::counts::Work;
use super::holder::Status;
use crate::sched::fork::deque::End;
use crate::sched::fork::signal::Reading;
use crate::sched::steal::Taken;
use crate::sched::tuning::{FIRST_NAP, LONGEST_NAP, STALL_LIMIT};
use crate::sched::{Registry, Remote};
use crate::sys::clock::Nanos;

/// What the monitor last saw of one thread.
#[derive(Clone, Copy, Default)]
struct Seen {
    body: u64,
    /// Its signal and the length of its deque, and since when they have been so.
    forks: Option<(Reading, usize)>,
    since: Nanos,
}

pub(crate) struct Monitor<'a> {
    registry: &'a Registry,
    seen: Vec<Seen>,
    nap: Nanos,
    pub(crate) next_look: Nanos,
}

impl<'a> Monitor<'a> {
    pub(crate) fn new(registry: &'a Registry, now: Nanos) -> Monitor<'a> {
        let mut monitor = Monitor { registry, seen: Vec::new(), nap: FIRST_NAP, next_look: 0 };
        monitor.look(now);
        monitor
    }

    /// Stops counting each caller that has been in one scope's body since the last look. Takes a
    /// fork that has stalled, though its call is short of threads.
    ///
    /// A lone caller in a long leaf keeps its place, or a pool of one would use two CPUs. But
    /// several calls may be blocked on each other's share of the pool.
    pub(crate) fn look(&mut self, now: Nanos) -> Option<Taken<'a>> {
        let (registry, permits) = (self.registry, &self.registry.permits);
        (self.next_look, self.nap) = (now + self.nap, LONGEST_NAP.min(2 * self.nap));
        self.seen.resize(registry.id_bound(), Seen::default());
        let mut stalled = None;
        for remote in registry.remotes() {
            let Some(seen) = self.seen.get_mut(remote.id) else { break };
            let body = remote.body.get();
            let lingers = body % 2 == 1 && std::mem::replace(&mut seen.body, body) == body;
            if remote.is_caller && lingers && permits.lend_place(&remote.holder, Status::Lingering)
            {
                if remote.body.get() != body {
                    permits.take_place_back(&remote.holder, Status::Lingering);
                }
                registry.notify_pending(true);
            }
            let forks = Some((remote.signal.peek(), remote.deque.len()));
            if std::mem::replace(&mut seen.forks, forks) != forks {
                seen.since = now;
            } else if now >= seen.since + STALL_LIMIT && stalled.is_none() {
                seen.since = now;
                stalled = take_stalled(remote);
            }
        }
        stalled
    }
}

fn take_stalled(victim: &Remote) -> Option<Taken<'_>> {
    let registry = victim.registry();
    let is_short = |call| registry.tasks_under_way(call) < registry.size();
    registry.permits.counts().has_room(Work::Job).then_some(())?;
    if victim.may_hide_forks() && is_short(victim.call.get()) {
        registry.try_rescue(victim);
    }
    let fork = victim.deque.take_if(End::Oldest, |fork| is_short(fork.call().into()))?;
    Some(Taken { fork, victim: Some(victim) })
}
