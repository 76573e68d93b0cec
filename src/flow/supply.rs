//! How threads take a stream's items or a group's tasks from its queue. See `Helpers`.
//!
//! An invitation is an ordinary task of the scope, so the scheduler strands none.

use super::run::RUN_SPAN;
use crate::Scope;
use crate::flow::helpers::Helpers;
use crate::sched::{Producer, current};
use crate::sys;
use crate::sys::clock::{self, Nanos};

/// How long a helper waits at an empty queue before it leaves: a few times what it costs to
/// invite it back.
pub(super) const LINGER: Nanos = 8_000;

/// The time between two looks at an empty queue, by all its helpers together. Any sooner, and they
/// would fight the producer and each other for each item.
const LOOK_GAP: Nanos = 200;

/// A queue that helpers work on.
pub(super) trait Supply: Sync + Sized {
    /// Work that one thread has taken out of the queue.
    type Claim;

    /// Whether helpers work in the producer's `tracing` span. If claims bring their own, a helper
    /// must not keep one of those open.
    #[cfg_attr(not(feature = "tracing"), allow(dead_code))]
    const CARRIES_SPAN: bool;

    fn helpers(&self) -> &Helpers;

    /// About how many claims there are. It is 0 only if there is none.
    fn claims(&self) -> usize;

    fn claim(&self) -> Option<Self::Claim>;

    /// Work that another thread has claimed and not started. It is `None` only if there is none,
    /// and may be dropped.
    fn steal(&self) -> Option<Self::Claim> {
        None
    }

    /// Runs a claim, and fences after the last change that it makes to the queue.
    fn run<'s>(&'s self, claim: Self::Claim, scope: &Scope<'s>);

    /// Whether the producer has finished, so that a helper need not wait for more.
    fn is_closed(&self) -> bool;

    /// Whether the next claim would be too quick to be worth moving to another core.
    fn is_crumb(&self) -> bool;

    /// How long a helper waits at an empty queue.
    fn patience(&self) -> Nanos {
        LINGER
    }

    /// See `Helpers::issue`.
    fn issue(&self, spare: usize) -> bool {
        let claims = |is_exact| match self.claims() {
            0 if is_exact => usize::from(self.steal().is_some()),
            claims => claims,
        };
        self.helpers().issue(claims, spare)
    }

    /// Follows any change that may have added or left work. True if it issued an invitation.
    fn invite<'s>(&'s self, scope: &Scope<'s>) -> bool {
        let is_issued = self.issue(0);
        match is_issued.then(|| scope.as_owner()) {
            // In public at once: the thread may not fork for long, and would have to be rescued.
            Some(Some(_)) => scope.spawn_last(invitation(self)),
            Some(None) => scope.spawn_without_span(invitation(self)),
            None => {}
        }
        is_issued
    }

    /// `invite` for the producer, which mostly has an invitation in its own frame and needs no
    /// fence.
    #[inline(always)]
    fn announce<'s>(&'s self, scope: &Scope<'s>, producer: &Producer<'_>) {
        if !producer.has_unseen_task() && self.issue(1) {
            scope.spawn_without_span(invitation(self));
            if self.helpers().vacancies() > 0 {
                producer.offer();
            }
        }
    }

    fn may_help(&self, producer: &Producer<'_>) -> bool {
        self.helpers().needs_help() && !producer.is_shallow()
    }

    /// Runs one claim on the producer's thread, if there is one and the pool has room for that.
    fn help<'s>(&'s self, scope: &Scope<'s>, producer: &Producer<'_>) -> bool {
        let Some(claim) = self.may_help(producer).then(|| await_claim(self, false)).flatten()
        else {
            return false;
        };
        producer.as_task(|| _ = scope.nest(|scope| self.run(claim, scope)));
        true
    }
}

#[inline]
pub(super) fn is_producer(helpers: &Helpers) -> bool {
    helpers.producer.get() == super::thread_id() as u64
}

fn invitation<'s, S: Supply>(supply: &'s S) -> impl FnOnce(&Scope<'s>) + Send + 's {
    in_span::<S>(move |scope| {
        supply.helpers().answer();
        take_turn(supply, scope);
    })
}

#[inline(always)]
fn in_span<'s, S: Supply>(
    task: impl FnOnce(&Scope<'s>) + Send + 's,
) -> impl FnOnce(&Scope<'s>) + Send + 's {
    #[cfg(feature = "tracing")]
    let task = {
        let span = crate::trace::span::Carried::new(S::CARRIES_SPAN);
        move |scope: &Scope<'s>| span.run(|| task(scope))
    };
    task
}

/// Runs claims for a moment. The next turn is a task of its own, so the thread's other duties come
/// between.
fn take_turn<'s, S: Supply>(supply: &'s S, scope: &Scope<'s>) {
    let helpers = supply.helpers();
    // The producer has its own loop to go back to.
    let stays = !is_producer(helpers);
    let turn_ends = clock::now() + RUN_SPAN;
    while let Some(claim) = await_claim(supply, stays) {
        // Twice, so that the threads of a wide pool arrive in a tree and not in a chain.
        let _ = supply.invite(scope) && supply.invite(scope);
        scope.nest(|scope| supply.run(claim, scope));
        if !stays || helpers.has_surplus() {
            break;
        } else if !sys::SPINS || clock::now() >= turn_ends {
            return scope.spawn_without_span(in_span::<S>(move |scope| take_turn(supply, scope)));
        }
    }
    helpers.leave();
    supply.invite(scope);
}

fn await_claim<S: Supply>(supply: &S, lingers: bool) -> Option<S::Claim> {
    let claim = if lingers && sys::SPINS { linger(supply) } else { supply.claim() };
    claim.or_else(|| supply.steal())
}

fn linger<S: Supply>(supply: &S) -> Option<S::Claim> {
    let registry = current::registry()?;
    let look = || {
        // First, as the last work comes before the close.
        let is_closed = supply.is_closed();
        supply.claim().map(Some).or(is_closed.then_some(None))
    };
    if supply.is_crumb() {
        // Meanwhile more gathers, or the producer runs it.
        registry.spin(LINGER, |_| supply.is_closed().then_some(()));
    }
    look().or_else(|| {
        let (gap, mut next_look) = (LOOK_GAP * supply.helpers().present() as Nanos, None);
        supply.helpers().standing_by(|| {
            registry.spin(supply.patience().max(2 * gap), |now| {
                let next_look = next_look.get_or_insert(now + gap);
                (now >= *next_look).then(|| (*next_look = now + gap, look()).1)?
            })
        })
    })?
}
