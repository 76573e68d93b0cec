//! The engine of a stream: items go in at the `Inlet`, through the stages on the pool, and out at
//! the `Outlet`.

use std::ops::Range;
use std::sync::Arc;

use super::brake::Brake;
use super::helpers::Helpers;
use super::inlet::Inlet;
use super::outlet::Outlet;
use super::producer_scope;
use super::run::{RUN_SPAN, Run};
use super::stage::{Plan, Stage};
use super::stages::Stages;
use super::step::Identity;
use super::supply::{LINGER, Supply, is_producer};
use crate::sched::idle::notify::Notify;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::Nanos;
use crate::sys::{CachePadded, Hint};
use crate::unwind::{self, or_on_panic};
use crate::{Scope, current_num_threads};

/// A claim of under one part in so many of a run is not worth moving to another core.
const CRUMBS_PER_RUN: u64 = 16;

/// How long a thread waits for a serial stage's next result. If it left, that stage would stop for
/// about a microsecond to invite it back.
const SERIAL_LINGER: Nanos = 32_000;

#[derive(Debug, Default)]
pub(super) struct Settings {
    pub(super) window: Option<u64>,
    pub(super) is_unordered: bool,
    #[cfg(feature = "indicatif")]
    pub(super) meter: crate::trace::meter::Meter,
}

/// What the caller and the helpers share.
pub(super) struct Pipe<'a> {
    /// See `Plan`.
    stages: Vec<Arc<dyn Stage + 'a>>,
    serial_stages: usize,
    /// No more items start. Relaxed throughout: the notify orders it for a sleeping caller.
    is_stopped: AtomicBool,
    /// Non-zero once the source has ended.
    pub(super) is_dry: Hint,
    pub(super) runs_ended: CachePadded<Hint>,
    pub(super) brake: Brake,
    pub(super) helpers: CachePadded<Helpers>,
    pub(super) notify: Notify,
}

impl<'p> Pipe<'p> {
    /// Has `drive` move items through a new pipe. Then drops whatever is left in it.
    pub(super) fn run<T: 'p, S: Stages<T>, V>(
        settings: Settings,
        stages: &'p S,
        drive: impl for<'a, 's> FnOnce(Inlet<'a, 's, 'p, T>, Outlet<'a, 's, 'p, S::Output>) -> V,
    ) -> V {
        let (threads, is_unordered) = (current_num_threads(), settings.is_unordered);
        let mut plan = Plan { threads, is_unordered, stages: Vec::new(), serial_stages: 0 };
        let (mut items, mut results) = stages.build(Identity, &mut plan);
        let pipe = Pipe {
            stages: plan.stages,
            serial_stages: plan.serial_stages,
            is_stopped: AtomicBool::new(false),
            is_dry: Hint::default(),
            runs_ended: CachePadded::default(),
            brake: Brake::new(threads),
            helpers: CachePadded::new(Helpers::new(threads)),
            notify: Notify::default(),
        };
        let outcome = unwind::catch(|| {
            producer_scope(pipe.helpers(), |scope, producer| {
                let inlet = Inlet::new(&pipe, scope, &mut items);
                let outlet = Outlet::new(&pipe, scope, producer, &mut results, settings);
                let value =
                    or_on_panic(|| producer.working(|| drive(inlet, outlet)), || pipe.stop());
                pipe.stop();
                value
            })
        });
        // One by one, as a second panic during the first would abort.
        let mut panic = None;
        let mut note = |dropped: Result<(), _>| match (dropped, &panic) {
            (Err(payload), None) => panic = Some(payload),
            (dropped, _) => unwind::discard(dropped),
        };
        note(unwind::catch(|| drop(items)));
        note(unwind::catch(|| drop(results)));
        { pipe }.stages.into_iter().for_each(|stage| note(unwind::catch(|| drop(stage))));
        unwind::conclude(outcome, panic)
    }

    #[cold]
    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.notify.notify();
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn has_stages(&self) -> bool {
        !self.stages.is_empty()
    }

    pub(super) fn has_serial_stage(&self) -> bool {
        self.serial_stages > 0
    }

    /// About how long an item takes in all stages. Each counts for at most `RUN_SPAN`.
    pub(super) fn item_time(&self) -> Nanos {
        self.stages.iter().map(|stage| RUN_SPAN / stage.grain().get()).sum()
    }

    /// The first claim that `take` gets from a stage, with that stage's index.
    fn find(&self, take: impl Fn(&dyn Stage, u64) -> Option<Range<u64>>) -> Option<Claim> {
        let limit = (!self.is_stopped()).then(|| self.brake.limit())?;
        // A serial stage would stand still each time that the caller goes back to its own work.
        let avoids_serial =
            self.has_serial_stage() && is_producer(&self.helpers) && self.helpers.present() > 0;
        let first = if avoids_serial { self.serial_stages } else { 0 };
        let mut order = (first..self.stages.len()).chain(0..first);
        order.find_map(|index| Some((index, take(&*self.stages[index], limit)?)))
    }
}

type Claim = (usize, Range<u64>);

impl Supply for Pipe<'_> {
    type Claim = Claim;
    const CARRIES_SPAN: bool = true;

    fn helpers(&self) -> &Helpers {
        &self.helpers
    }

    fn claims(&self) -> usize {
        let limit = if self.is_stopped() { 0 } else { self.brake.limit() };
        let claims = |stage: &Arc<dyn Stage>| stage.backlog(limit).div_ceil(stage.grain().get());
        self.stages.iter().map(claims).sum::<u64>() as usize
    }

    fn claim(&self) -> Option<Claim> {
        self.find(|stage, limit| stage.claim(limit))
    }

    fn steal(&self) -> Option<Claim> {
        self.find(|stage, limit| stage.steal(limit))
    }

    fn run<'s>(&'s self, (index, claim): Claim, scope: &Scope<'s>) {
        let (stage, invite) = (&self.stages[index], || _ = self.invite(scope));
        let mut run = Run::new(self, &invite);
        let work = || or_on_panic(|| stage.run(claim, &mut run), || self.stop());
        // Quick items free their thread before it matters.
        match stage.grain().get() {
            1 => self.helpers.running(work),
            _ => work(),
        }
        run.end(stage.grain());
        self.runs_ended.add(1);
        // Its fence also comes between a claim that was given back and the next look for one.
        self.notify.notify();
    }

    fn is_crumb(&self) -> bool {
        self.stages.iter().all(|it| it.backlog(u64::MAX) < it.grain().get() / CRUMBS_PER_RUN)
    }

    fn patience(&self) -> Nanos {
        if self.has_serial_stage() { SERIAL_LINGER } else { LINGER }
    }

    fn is_closed(&self) -> bool {
        (self.is_dry.get() != 0 && !self.has_serial_stage()) || self.is_stopped()
    }
}
