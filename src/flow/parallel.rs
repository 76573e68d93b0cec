//! A stage that runs on many items at once.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::outbox::Outboxes;
use super::pace::smallest_window;
use super::port::{self, Input, Output, Progress, Receiver, Sender};
use super::ring::Ring;
use super::run::{Grain, LARGEST_GRAIN, Run};
use super::stage::{Plan, Stage};
use super::step::Step;

struct Parallel<T, P: Step<T>> {
    step: P,
    ring: Ring<T, Option<P::Output>>,
    outboxes: Option<Arc<Outboxes<Option<P::Output>>>>,
    grain: Grain,
    threads: u64,
}

/// A stage without steps only passes items on, and so stays out of the plan.
pub(super) fn add<'a, T: Send + 'a, P: Step<T> + Send + 'a>(
    step: P,
    plan: &mut Plan<'a>,
) -> (Sender<'a, T>, Receiver<'a, P::Output>) {
    let is_unordered = mem::take(&mut plan.is_unordered) && !P::IS_EMPTY;
    let outboxes = is_unordered.then(|| Arc::new(Outboxes::new(plan.threads)));
    let stage = Arc::new(Parallel {
        step,
        ring: Ring::new(smallest_window(plan.threads) as usize, !is_unordered),
        outboxes: outboxes.clone(),
        grain: Grain::default(),
        threads: plan.threads as u64,
    });
    if !P::IS_EMPTY {
        plan.stages.push(stage.clone());
    }
    // SAFETY: the stage is new, and the plan neither pushes nor takes.
    unsafe { port::ends(stage, outboxes) }
}

impl<T: Send, P: Step<T> + Send> Input<T> for Parallel<T, P> {
    unsafe fn push(&self, item: Option<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            match (item, &self.outboxes) {
                (Some(item), _) if P::IS_EMPTY => {
                    self.ring.push_result(self.step.apply(&mut P::State::default(), item));
                }
                (Some(item), _) => self.ring.push(item),
                (None, None) => self.ring.push_result(None),
                (None, Some(outboxes)) => {
                    self.ring.bypass();
                    outboxes.push(super::thread_id(), None);
                }
            }
        }
    }
}

impl<T: Send, P: Step<T> + Send> Progress for Parallel<T, P> {
    fn is_ready(&self, limit: u64) -> bool {
        match &self.outboxes {
            Some(outboxes) => !outboxes.is_empty(),
            None => self.ring.taken() < limit && self.ring.is_ready(),
        }
    }
}

impl<T: Send, P: Step<T> + Send> Output<P::Output> for Parallel<T, P> {
    unsafe fn take(&self) -> Option<Option<P::Output>> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.take() }
    }
}

impl<T: Send, P: Step<T> + Send> Stage for Parallel<T, P> {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn backlog(&self, limit: u64) -> u64 {
        self.ring.unclaimed(limit)
    }

    fn claim(&self, limit: u64) -> Option<Range<u64>> {
        let grain = self.grain.get();
        self.ring.claim(limit, |items| grain.min(items.div_ceil(self.threads)))
    }

    fn steal(&self, limit: u64) -> Option<Range<u64>> {
        self.ring.steal(limit, LARGEST_GRAIN)
    }

    fn run(&self, mut claim: Range<u64>, run: &mut Run<'_>) {
        let (mut state, thread) = (P::State::default(), super::thread_id());
        self.ring.prefetch(claim.clone());
        while let Some((item, slot)) = claim.find_map(|position| self.ring.start(position)) {
            let step = || self.step.apply(&mut state, item);
            if let Some(outboxes) = &self.outboxes {
                // At once, so that a slow item holds on to no slot.
                slot.vacate();
                let Some(result) = run.item(step) else { break };
                outboxes.push(thread, result);
            } else {
                let Some(result) = run.item(step) else { break };
                slot.finish(result);
            }
            if !run.goes_on() {
                break;
            }
        }
        if !claim.is_empty() {
            self.ring.give_back(claim.start);
        }
        self.step.end_run(state);
    }
}
