//! How the first thread begins a loop. Most short loops end here, with no lock and no other thread.

use super::board::Board;
use super::memory::{self, Run};
use super::pace::{self, LEAST_SHARED_TIME, UNTIMED_IF_ALONE};
use super::stint::{AnyLoop, Hands, LoopRef, Stint, in_span, offer};
use crate::pool::registry;
use crate::sched::fork::try_in_private;
use crate::sched::{Seat, current};

/// Runs a loop to its end, from the chunk that the board has claimed. If no other thread takes
/// part, nothing is handed in. `site` tells the program's loops apart.
pub(super) fn lead(erased: &dyn AnyLoop, board: &Board, hands: &mut dyn Hands, site: usize) {
    let (shared, claimed) = (LoopRef { erased, board, site }, board.first.start());
    let mut stint = Stint::new(&shared, &board.first, hands, 0..claimed);
    match current::seat() {
        Some(seat) => stint.lead(seat),
        None => stint.lead_from_outside(),
    }
}

impl Stint<'_> {
    /// Begins the loop, with the rest on offer before the first item starts.
    #[inline(always)]
    fn lead(&mut self, seat: &Seat) {
        let idle = &seat.registry().idle;
        let share = pace::fair_share(self.shared.board.shape.len, idle.size());
        if idle.counts().has_free_thread() {
            return self.lead_from_memory(seat, share);
        }
        let may_gain = pace::fits_blocks(share);
        match if may_gain { memory::glance(self.shared.site) } else { Some(false) } {
            Some(in_blocks) => self.lead_alone(seat, share, UNTIMED_IF_ALONE, in_blocks),
            None => self.lead_alone_timed(seat, share),
        }
    }

    #[inline(never)]
    fn lead_alone_timed(&mut self, seat: &Seat, share: u64) {
        let (run, in_blocks) = Run::begin_alone(self.shared.site, self.shared.board.shape.len);
        self.lead_alone(seat, share, UNTIMED_IF_ALONE, in_blocks);
        run.end(self.first_segment, self.ran);
    }

    #[inline(never)]
    fn lead_from_outside(&mut self) {
        registry().visit(|seat| self.lead(seat));
    }

    #[inline(never)]
    fn lead_from_memory(&mut self, seat: &Seat, share: u64) {
        let (shared, len) = (self.shared, self.shared.board.shape.len);
        let run = Run::begin(shared.site, len);
        match run.cost() {
            Some(cost) if len * cost <= LEAST_SHARED_TIME * 1000 => {
                self.lead_alone(seat, share, len, true)
            }
            Some(cost) => {
                pace::expect(shared.board, cost);
                let work = || {
                    seat.share_if_any();
                    self.work();
                };
                offer(seat, work, || shared.help());
            }
            None => {
                self.pace.restart(false);
                offer(seat, || self.work(), || shared.help());
            }
        }
        run.end(self.first_segment, self.ran);
    }

    /// For a loop that is unlikely to get help. Its second chunk has up to `most` positions.
    ///
    /// The first runs under an invitation of its own. If that stays private, as it does for most
    /// nested loops, the second needs no lock.
    #[inline(always)]
    fn lead_alone(&mut self, seat: &Seat, share: u64, most: u64, in_blocks: bool) {
        let (shared, size) = (self.shared, self.pace.alone(share, most, in_blocks));
        let is_private = try_in_private(
            seat,
            self,
            |stint| stint.guarded(Self::run_chunk),
            |stint| stint.lead_on_in_public(size),
            in_span(|| shared.help()),
        );
        if !is_private {
            return;
        }
        if let Some(end) = self.end_of_second_chunk(size) {
            // SAFETY: no other thread has seen the loop.
            self.claim.span.end = unsafe { self.slot.claim_unlocked(end) };
        }
        offer(
            seat,
            #[inline(always)]
            || {
                self.guarded(
                    #[inline(always)]
                    |stint| stint.run_second_chunk(),
                )
            },
            || shared.help(),
        );
    }

    /// It mostly ends the loop, which spares the rest of `run_chunks`.
    #[inline(always)]
    fn run_second_chunk(&mut self) {
        let (board, start) = (self.shared.board, self.claim.span.start);
        if self.claim.span.end == board.shape.len && start < board.shape.len && board.needs(start) {
            self.run_chunk();
            self.ran = self.claim.span.start - start;
        }
        if self.claim.span.start == board.shape.len { board.finish() } else { self.work() }
    }

    #[cold]
    fn lead_on_in_public(&mut self, size: u64) {
        if !self.shared.board.has_helpers()
            && let Some(end) = self.end_of_second_chunk(size)
        {
            self.claim.span.end = self.slot.claim_until(end);
        }
        self.work();
    }

    #[inline(always)]
    fn end_of_second_chunk(&self, size: u64) -> Option<u64> {
        let (board, start) = (self.shared.board, self.claim.span.start);
        (board.needs(start) && start < board.shape.len)
            .then(|| board.shape.end_of_chunk(start, size))
    }
}
