//! What the threads of one loop share.

use super::chunk::{Cursor, Poll};
use super::stop::Stop;
use super::{Shape, Span};
use crate::sched::Local;
use crate::sched::fork::offer;
use crate::sched::root::Root;
use crate::sys::atomic::{AtomicU64, Ordering};
use crate::unwind;

/// A pipeline and its consumer, without their types.
pub(super) trait Pipeline<Part>: Sync {
    /// Calls `work` once while this thread has its `_init` state, and tells it whether that is new.
    fn with_state(&self, work: &mut dyn FnMut(bool));

    /// Starts a part ahead of its items, if that may take long.
    fn prepare(&self, position: u64) -> Option<Part>;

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

/// Nobody writes to it until the loop stops.
pub(super) struct Loop<'a, Part> {
    pub(super) pipeline: &'a dyn Pipeline<Part>,
    /// Its `max_len` is that of a chunk.
    pub(super) shape: Shape,
    pub(super) stop: Stop<'a>,
    /// `None` if the loop is unlikely to be shared.
    pub(super) root: Option<&'a Root>,
    pub(super) has_state: bool,
    /// If it has that and a root, the positions that no thread has reported to `help`.
    pub(super) left: Option<&'a AtomicU64>,
}

impl<Part> Loop<'_, Part> {
    /// Runs the front of the span, up to `end` unless that is cut short, and polls after each
    /// `block`. The calling function owns the span, as in `runner`.
    #[inline(always)]
    pub(super) fn run_chunk(
        &self,
        local: &Local,
        part: &mut Option<Part>,
        span: &mut Span,
        (end, block): (u64, u32),
    ) {
        let Loop { pipeline, stop, .. } = self;
        let poll = Poll { signal: &local.signal, seen: local.signal.peek(), stop };
        let mut cursor = Cursor { span: span.start..end, block, poll };
        // The loop stops before the panic reaches an offer, which would run its fork.
        let abandon = |cursor: &mut Cursor<'_>| self.abandon(cursor.span.start..span.end);
        // SAFETY: the caller owns the positions. They are skipped only from a stop on.
        let feed = |cursor: &mut Cursor<'_>| unsafe { pipeline.feed(part, cursor) };
        // SAFETY: it is dropped at the end of this function.
        let _running = unsafe { stop.enter(span.start) };
        unwind::with_cleanup(&mut cursor, feed, abandon);
        span.start = cursor.span.start;
    }

    /// Precedes any offer of a span that the calling function owns.
    #[inline(never)]
    pub(super) fn prepare(&self, part: &mut Option<Part>, span: &Span) {
        // With single items for chunks, each must be free to run whatever another waits for.
        if self.shape.max_len > 1 {
            let prepare = || self.pipeline.prepare(span.start);
            *part = unwind::or_on_panic(prepare, || self.abandon(span.clone()));
        }
    }

    /// Drops the items of a span that the calling function owns.
    #[inline(never)]
    pub(super) fn discard(&self, span: Span) {
        // SAFETY: nothing else has the positions.
        self.or_stop(|| unsafe { self.pipeline.discard(span) });
    }

    /// For the rest of a span whose owner a panic is ending.
    #[cold]
    #[inline(never)]
    fn abandon(&self, span: Span) {
        self.stop.for_panic();
        unwind::contain(|| self.discard(span));
    }

    /// For a thread that `ran` so many positions and is out of work. Between items it holds no lock
    /// of theirs, so it may run any fork of the loop, and not only those that it waits for.
    #[inline(never)]
    pub(super) fn help(&self, local: &Local, ran: u64, is_over: &dyn Fn() -> bool) {
        let last = self.shape.len - 1;
        // Relaxed: the stop only sends the helpers away. Results travel with the forks.
        if ran > 0 && self.left.is_some_and(|left| left.fetch_sub(ran, Ordering::Relaxed) == ran) {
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

    /// Adds what another thread has made of the next range.
    #[inline(never)]
    pub(super) fn append(&self, part: &mut Option<Part>, later: Option<Part>) {
        *part = self.merge(part.take(), later);
    }

    fn merge(&self, left: Option<Part>, right: Option<Part>) -> Option<Part> {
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

/// Precedes a chunk of so many positions.
#[inline(always)]
pub(super) fn answer_signal(local: &Local, positions: u64) {
    #[inline(never)]
    fn answer(local: &Local, positions: u64) {
        let seen = local.signal.peek();
        if seen.is_preempted() || (seen.is_wanted() && !local.top().is_null()) {
            local.attend_now();
        } else if seen.is_armed() && positions > 1 {
            // Thieves leave an armed thread alone, but must be able to interrupt this chunk.
            offer(local, || (), || ());
        }
    }
    let seen = local.signal.peek();
    if seen.is_wanted() || seen.is_preempted() {
        answer(local, positions);
    }
}
