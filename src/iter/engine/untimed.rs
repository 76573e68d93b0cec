//! Loops that begin without a look at the clock.
//!
//! Timing a cheap loop costs more than running it. So a thread that nobody is waiting on halves
//! the loop a few times and runs the chunks, much as it would a few joins, and in as little stack.
//! A `Runner` takes over whatever another thread interrupts or steals.

use super::pace::SHORTEST_BLOCK;
use super::runner::Runner;
use super::shared::{Loop, answer_signal};
use super::{Span, stop};
use crate::sched::Local;
use crate::sched::fork::offer;

/// Positions in a loop so short that, if it is cheap, timing it would double its cost.
pub(super) const SHORT_LOOP: u64 = 256;

/// The same for a loop that runs in blocks.
const LONGEST_IN_BLOCKS: u64 = 32_768;

/// Levels of nesting beyond which loops are taken for a recursion, whose stack matters more than
/// their timing.
const DEEP: u32 = 8;

/// Positions in a nested loop that has too few to learn from.
const TINY_LOOP: u64 = 8;

/// Blocks for each thread of the pool, so that they would still balance if the items were heavy.
const BLOCKS_PER_THREAD: u64 = 4;

/// The positions in a block of this loop, if it is to be untimed.
#[inline]
pub(super) fn block_for(local: &Local, len: u64, has_state: bool) -> Option<u32> {
    let depth = stop::depth();
    let may_time = depth == 0 || (depth < DEEP && len > TINY_LOOP);
    // A thread does not publish if its forks have lately come too fast, and nobody is asking.
    if may_time && local.signal.peek().publishes() {
        return None;
    }
    let threads = local.registry().size() as u64;
    // Unoptimised code never vectorises.
    let pays = len >= 2 * SHORTEST_BLOCK * threads && !has_state && !cfg!(debug_assertions);
    if pays && (depth > 0 || threads == 1 || !local.is_outermost()) {
        let block = (len / BLOCKS_PER_THREAD) >> threads.next_power_of_two().ilog2();
        return (len <= LONGEST_IN_BLOCKS).then(|| 1 << block.max(SHORTEST_BLOCK).ilog2());
    }
    (len <= SHORT_LOOP).then_some(1)
}

/// One thread's way through such a loop. The invariant of `runner` holds here too.
pub(super) struct Untimed<'a, Part> {
    pub(super) shared: Loop<'a, Part>,
    pub(super) local: &'a Local,
    pub(super) block: u32,
}

impl<Part: Send> Untimed<'_, Part> {
    #[inline(always)]
    pub(super) fn run_all(&self, part: &mut Option<Part>) {
        let shared = &self.shared;
        match shared.has_state {
            true => self.run_with_state(part),
            false => self.halve(part, 0..shared.shape.len),
        }
    }

    #[inline(never)]
    fn run_with_state(&self, part: &mut Option<Part>) {
        let shared = &self.shared;
        shared.or_stop(|| shared.pipeline.with_state(&mut |_| self.run(part, 0..shared.shape.len)));
    }

    #[inline(never)]
    fn run(&self, part: &mut Option<Part>, span: Span) {
        self.halve(part, span);
    }

    #[inline(always)]
    fn halve(&self, part: &mut Option<Part>, mut span: Span) {
        let shared = &self.shared;
        while let len = span.end - span.start
            && len > shared.shape.max_len
            && !shared.stop.excludes(span.start)
            && let Some(cut) = shared.shape.cut(&span, span.start + len / 2)
        {
            let Span { start, end } = std::mem::replace(&mut span.start, cut)..span.end;
            let fork = move || Runner::take_over(shared, None, cut..end);
            let work = || match cut - start > shared.shape.max_len {
                true => self.run(part, start..cut),
                false => self.run_chunk(part, start..cut),
            };
            if let Some(later) = offer(self.local, work, fork) {
                return shared.append(part, later);
            }
        }
        self.run_chunk(part, span);
    }

    #[inline(always)]
    fn run_chunk(&self, part: &mut Option<Part>, mut span: Span) {
        if !self.shared.stop.spares(span.start) {
            return self.shared.discard(span);
        }
        let end = span.end;
        answer_signal(self.local, end - span.start);
        self.shared.run_chunk(self.local, part, &mut span, (end, self.block));
        if !span.is_empty() {
            self.hand_over(part, span);
        }
    }

    #[inline(never)]
    fn hand_over(&self, part: &mut Option<Part>, span: Span) {
        if !self.shared.stop.spares(span.start) {
            return self.shared.discard(span);
        }
        *part = Runner::take_over(&self.shared, part.take(), span);
    }
}
