//! What the threads of one loop share, and how the loop begins.

use super::chunk::Cursor;
use super::front::Front;
use super::pace::{Basis, Pace, SHORT_LOOP};
use super::runner::Runner;
use super::stop::Stop;
use super::team::Team;
use super::{Run, Shape, Span};
use crate::pool::with_working_local;
use crate::sched::Local;
use crate::sched::root::Root;
use crate::sys::CachePadded;
use crate::sys::atomic::{AtomicU64, Ordering};
use crate::unwind;

/// The fewest chunks in a short or untimed loop, if the pool has as many threads. Little is known
/// about its items, and a long one so holds up only a small part of it.
const FEWEST_CHUNKS: usize = 8;

/// A pipeline and its consumer, without their types.
pub(super) trait Pipeline<Part>: Sync {
    /// Calls `work` once while this thread has its `_init` state, and tells it whether that is new.
    fn with_state(&self, work: &mut dyn FnMut(bool));

    /// Adds at least the cursor's first position to `part`, and takes those that it ran out of the
    /// cursor.
    ///
    /// # Safety
    /// The caller owns them, and they follow those in `part`.
    unsafe fn feed(&self, part: &mut Option<Part>, cursor: &mut Cursor<'_>);

    /// # Safety
    /// The caller owns the positions, and gives them up.
    unsafe fn discard(&self, span: Span);

    fn close(&self, part: &mut Part);

    fn merge(&self, left: Part, right: Part) -> Part;
}

/// Runs a loop to its end. It `has_state` if its chunks need `with_state`.
///
/// # Safety
/// The caller owns the shape's positions, and gives them up.
pub(super) unsafe fn lead<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: Shape,
    has_state: bool,
    front: Option<&Front>,
    Run { part, outer }: &mut Run<'_, Part>,
) {
    with_working_local(|local| {
        let (len, threads) = (shape.len, local.registry().size());
        let pace = Pace::first(len, !local.signal.peek().publishes());
        let longest = if len <= shape.min_len.saturating_mul(threads as u64) {
            // With an item for each thread, all must be able to run at once.
            1
        } else if len <= SHORT_LOOP || pace.basis == Basis::Assumed {
            ((len - 1) >> threads.min(FEWEST_CHUNKS).next_power_of_two().ilog2()) + 1
        } else {
            len
        };
        let shape = Shape { max_len: shape.max_len.min(longest), ..shape };
        let mut run = |root: Option<&Root>, team, front| {
            let (stop, left) = (Stop::new(*outer), AtomicU64::new(len).into());
            let shared = Loop { pipeline, shape, stop, root, has_state, left };
            let work = |runner: &mut Runner<'_, Part>| runner.run(0..len, team, false);
            *part = Runner::with(&shared, local, (len, pace, front), part.take(), work);
        };
        if pace.basis == Basis::Assumed && !has_state {
            return run(None, None, None);
        }
        let team = Team::led_by(local);
        Root::above(local, |root| run(Some(root), team, front))
    })
}

/// Like `lead`, with all threads near the front. Out of line, for the size of its frame.
///
/// # Safety
/// As for `lead`.
#[inline(never)]
pub(super) unsafe fn lead_in_front<Part: Send>(
    pipeline: &dyn Pipeline<Part>,
    shape: Shape,
    has_state: bool,
    run: &mut Run<'_, Part>,
) {
    // SAFETY: the caller's promise.
    unsafe { lead(pipeline, shape, has_state, Some(&Front::new()), run) }
}

/// It has its own cache lines, which nobody writes to until the loop stops.
pub(super) struct Loop<'a, Part> {
    pub(super) pipeline: &'a dyn Pipeline<Part>,
    /// Its `max_len` is that of a chunk.
    pub(super) shape: Shape,
    pub(super) stop: Stop<'a>,
    /// `None` if the loop is unlikely to be shared.
    root: Option<&'a Root>,
    pub(super) has_state: bool,
    /// If it `has_state`, the positions that no thread has reported to `help`.
    left: CachePadded<AtomicU64>,
}

impl<Part> Loop<'_, Part> {
    /// For a thread that `ran` so many positions and is out of work. Between items it holds no lock
    /// of theirs, so it may run any fork of the loop, and not only those that it waits for.
    #[inline(never)]
    pub(super) fn help(&self, local: &Local, ran: u64, is_over: &dyn Fn() -> bool) {
        let last = self.shape.len - 1;
        // Relaxed: the stop only sends the helpers away. Results travel with the forks.
        if self.has_state && ran > 0 && self.left.fetch_sub(ran, Ordering::Relaxed) == ran {
            self.stop.begin_none_from(last);
        }
        if let Some(root) = self.root {
            root.help(local, &|| is_over() || !self.stop.spares(last));
        }
    }

    /// For a part that its thread is through with.
    pub(super) fn close(&self, part: &mut Option<Part>) {
        if let Some(part) = part.as_mut().filter(|_| self.stop.wants(self.shape.len - 1)) {
            self.or_stop(|| self.pipeline.close(part));
        }
    }

    pub(super) fn merge(&self, left: Option<Part>, right: Option<Part>) -> Option<Part> {
        match (left, right) {
            // They may not be adjacent.
            _ if self.stop.has_panicked() => None,
            (Some(left), Some(right)) => Some(self.or_stop(|| self.pipeline.merge(left, right))),
            (left, right) => left.or(right),
        }
    }

    /// Stops the loop if `f` panics.
    #[inline(always)]
    pub(super) fn or_stop<R>(&self, f: impl FnOnce() -> R) -> R {
        unwind::or_on_panic(f, || self.stop.for_panic())
    }
}
