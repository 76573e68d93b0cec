//! A stage that runs on one item at a time, in source order, on whichever thread has claimed it.
//!
//! A thread that finishes the stage's next item then fences and reads `is_claimed`. The thread that
//! clears that fences and looks for the item. So one of them sees the other.

use std::ops::Range;
use std::sync::Arc;

use super::port::{Progress, Receiver, Sender};
use super::run::{Grain, Run};
use super::stage::{Plan, Stage};
use crate::sys::atomic::AtomicBool;
use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::{CachePadded, Mutex};

struct Serial<'a, T, R, F> {
    upstream: Arc<dyn Progress + 'a>,
    grain: Grain,
    is_claimed: CachePadded<AtomicBool>,
    /// Only the claimer takes these locks, so nobody waits for the user's code.
    ends: CachePadded<Mutex<(Receiver<'a, T>, Sender<'a, R>)>>,
    f: &'a Mutex<F>,
}

pub(super) fn add<'a, T: Send + 'a, R: Send + 'a, F: FnMut(T) -> R + Send>(
    upstream: Receiver<'a, T>,
    f: &'a Mutex<F>,
    downstream: Sender<'a, R>,
    plan: &mut Plan<'a>,
) {
    let stage = Serial {
        upstream: upstream.progress(),
        grain: Grain::default(),
        is_claimed: CachePadded::default(),
        ends: CachePadded::new(Mutex::new((upstream, downstream))),
        f,
    };
    plan.stages.insert(0, Arc::new(stage));
    plan.serial_stages += 1;
}

impl<'a, T: Send + 'a, R: Send, F: FnMut(T) -> R + Send> Stage for Serial<'a, T, R, F> {
    fn grain(&self) -> &Grain {
        &self.grain
    }

    fn backlog(&self, limit: u64) -> u64 {
        // Acquire: pairs with the Release in `run`, and shows which item is next.
        let is_due = !self.is_claimed.load(Acquire) && self.upstream.is_ready(limit);
        u64::from(is_due) * self.grain.get()
    }

    /// The claim is as long as the run may be, and names no positions.
    fn claim(&self, limit: u64) -> Option<Range<u64>> {
        let items = self.backlog(limit);
        // Relaxed: the locks order the runs.
        (items > 0 && !self.is_claimed.swap(true, Relaxed)).then_some(0..items)
    }

    fn run(&self, claim: Range<u64>, run: &mut Run<'_>) {
        let (mut ends, mut f) = (self.ends.lock(), self.f.lock());
        for _ in claim {
            let Some(item) = ends.0.take() else { break };
            let Some(result) = run.item(|| item.map(&mut *f)) else { break };
            ends.1.push(result);
            if !run.goes_on() {
                break;
            }
        }
        drop((ends, f));
        // Release: pairs with the Acquire in `backlog`.
        self.is_claimed.store(false, Release);
    }
}
