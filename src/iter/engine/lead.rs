//! How a loop begins.

use super::front::Front;
use super::pace::Pace;
use super::runner::Runner;
use super::shared::{Loop, Pipeline};
use super::stop::Stop;
use super::team::Team;
use super::untimed::{self, SHORT_LOOP, Untimed};
use super::{Run, Shape};
use crate::pool::with_working_local;
use crate::sched::root::Root;
use crate::sched::{Local, current};
use crate::sys::CachePadded;
use crate::sys::atomic::AtomicU64;

/// The fewest chunks in a short or untimed loop, if the pool has as many threads. Little is known
/// about its items, and a long one so holds up only a small part of it.
const FEWEST_CHUNKS: usize = 8;

/// What the engine must know about a pipeline and its consumer.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    /// Whether the chunks need `with_state`.
    pub(super) state: bool,
    /// Whether all threads should work near the front.
    pub(super) front: bool,
}

/// Runs a loop to its end.
///
/// # Safety
/// The caller owns the shape's positions, and gives them up.
#[inline(never)]
pub(super) unsafe fn lead<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: &Shape,
    needs: Needs,
    run: &mut Run<'_, Part>,
) {
    let Some(local) = current::local() else {
        // SAFETY: the caller's promise.
        return unsafe { lead_as_caller(pipeline, shape, needs, run) };
    };
    // These are tail calls, and each has a frame of just the size that it needs.
    match untimed::block_for(local, shape.len, needs.state) {
        Some(block) => lead_untimed(pipeline, shape, needs.state, block, run),
        None if needs.state || needs.front => lead_with_counters(pipeline, shape, needs, run),
        None => lead_timed(pipeline, shape, None, None, run),
    }
}

/// # Safety
/// As for `lead`.
#[inline(never)]
unsafe fn lead_as_caller<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: &Shape,
    needs: Needs,
    run: &mut Run<'_, Part>,
) {
    // SAFETY: the caller's promise.
    with_working_local(|_| unsafe { lead(pipeline, shape, needs, run) });
}

#[inline(never)]
fn lead_untimed<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: &Shape,
    has_state: bool,
    block: u32,
    run: &mut Run<'_, Part>,
) {
    let local = current::local().expect("`lead` has entered the pool");
    let (shape, stop) = (in_chunks(local, shape, true), Stop::new(run.outer));
    let shared = Loop { pipeline, shape, stop, has_state, root: None, left: None };
    Untimed { shared, local, block }.run_all(&mut run.part);
}

#[inline(never)]
fn lead_with_counters<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: &Shape,
    needs: Needs,
    run: &mut Run<'_, Part>,
) {
    let counters = CachePadded::new((AtomicU64::new(shape.len), Front::new()));
    let (left, front) = (needs.state.then_some(&counters.0), needs.front.then_some(&counters.1));
    lead_timed(pipeline, shape, left, front, run);
}

#[inline(never)]
fn lead_timed<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: &Shape,
    left: Option<&AtomicU64>,
    front: Option<&Front>,
    Run { part, outer }: &mut Run<'_, Part>,
) {
    let local = current::local().expect("`lead` has entered the pool");
    let (len, team) = (shape.len, Team::led_by(local));
    Root::above(local, |root| {
        let (shape, stop) = (in_chunks(local, shape, len <= SHORT_LOOP), Stop::new(*outer));
        let shared =
            Loop { pipeline, shape, stop, has_state: left.is_some(), root: Some(root), left };
        // Every thread polls its stop, so it has a cache line to itself.
        let shared = CachePadded::new(shared);
        let work = |runner: &mut Runner<'_, Part>| runner.run(0..len, team, false);
        *part = Runner::with(&shared, local, (len, Pace::UNKNOWN, front), part.take(), work);
    });
}

/// The shape whose `max_len` is that of a chunk.
#[inline(always)]
fn in_chunks(local: &Local, shape: &Shape, is_unknown: bool) -> Shape {
    let (len, threads) = (shape.len, local.registry().size());
    let longest = if len <= shape.min_len.saturating_mul(threads as u64) {
        // With an item for each thread, all must be able to run at once.
        1
    } else if is_unknown {
        ((len - 1) >> threads.min(FEWEST_CHUNKS).next_power_of_two().ilog2()) + 1
    } else {
        len
    };
    Shape { max_len: shape.max_len.min(longest), ..*shape }
}
