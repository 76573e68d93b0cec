//! One thread's stay in a loop: claiming, stealing, offering invitations and stopping.

use super::board::{Board, Slot};
use super::memory::{self, Run};
use super::pace::{self, LEAST_SHARED_TIME, Pace, UNTIMED_IF_ALONE};
use super::{Claim, Span};
use crate::fork::{join_on, try_in_private};
use crate::pool::scheduler;
use crate::raw::unwind;
use crate::sched::{Seat, current};
use crate::sys::clock::{self, Nanos};

/// The most invitations that one thread offers in a loop. Each holds a stack frame until the thread
/// leaves. They come as the last chunks are halved, so a loop seldom needs ten.
const MOST_INVITATIONS: u32 = 64;

/// How long a thread without work waits for the loop to end, before it leaves and raises an
/// alert. A last chunk ends sooner, unless it holds heavy items.
const LINGER: Nanos = 18_000;

/// The same for a thread that would have to build its `_init` state again if the alert brought
/// it back.
const LINGER_WITH_STATE: Nanos = 3 * LINGER;

/// A pipeline and its consumer, without their types.
pub(super) trait AnyLoop: Sync {
    /// Lends `work` the state of one more thread, and then drops it.
    fn with_hands(&self, work: &mut dyn FnMut(&mut dyn Hands));

    /// Whether the pipeline has `_init` state.
    fn has_state(&self) -> bool;
}

/// What one thread does with positions.
pub(super) trait Hands {
    /// Runs at least the first of the claim's positions, and takes those that it ran out of it.
    ///
    /// # Safety
    /// The caller owns them, and they follow those that ran since the last `hand_in`.
    unsafe fn run(&mut self, claim: &mut Claim<'_>);

    /// # Safety
    /// The caller owns the positions, and gives them up.
    unsafe fn discard(&self, span: Span);

    /// Publishes the result of a finished segment.
    fn hand_in(&mut self, segment: Span);
}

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

/// Runs `work` with `invitation` on offer. Unlike `join`, this lets `work` use what is not `Send`.
#[inline(always)]
fn offer<R>(seat: &Seat, work: impl FnOnce() -> R, invitation: impl FnOnce() + Send) -> R {
    join_on(seat, work, in_span(invitation)).0
}

#[inline(always)]
fn in_span(invitation: impl FnOnce() + Send) -> impl FnOnce() + Send {
    #[cfg(feature = "tracing")]
    let invitation = crate::sched::span::lend(invitation);
    invitation
}

struct LoopRef<'a> {
    erased: &'a dyn AnyLoop,
    board: &'a Board,
    site: usize,
}

impl LoopRef<'_> {
    /// What an invitation does.
    #[inline]
    fn help(&self) {
        if !self.board.is_finished() {
            self.enter();
        }
    }

    #[inline(never)]
    fn enter(&self) {
        let Some(segment) = self.board.enter(LINGER) else { return };
        self.erased.with_hands(&mut |hands| {
            let mut stint = Stint::new(self, self.board.add_slot(), hands, 0..0);
            stint.begin(segment.clone());
            // Two invitations, so that the threads arrive in a tree and not in a chain.
            self.with_invitation(|| stint.offer_and_work());
        });
    }

    fn with_invitation(&self, work: impl FnOnce()) {
        offer(current::seat().expect("loops run on a seat"), work, || self.help());
    }
}

struct Stint<'a> {
    shared: &'a LoopRef<'a>,
    slot: &'a Slot,
    hands: &'a mut dyn Hands,
    segment_start: u64,
    /// The slot's span starts where this ends.
    claim: Claim<'a>,
    pace: Pace,
    invitations: u32,
    /// The positions that it has run, and not skipped after a stop.
    ran: u64,
    /// When the thread finished its first segment, and `ran` by then.
    first_segment: Option<(Nanos, u64)>,
}

impl<'a> Stint<'a> {
    #[inline]
    fn new(shared: &'a LoopRef<'a>, slot: &'a Slot, hands: &'a mut dyn Hands, span: Span) -> Self {
        let segment_start = span.start;
        let claim = Claim { board: shared.board, span, alerts_seen: 0, block: 1 };
        Stint {
            shared,
            slot,
            hands,
            segment_start,
            claim,
            pace: Pace::new(),
            invitations: 0,
            ran: 0,
            first_segment: None,
        }
    }

    fn begin(&mut self, segment: Span) {
        let board = self.shared.board;
        let size = self.pace.begin_segment(board);
        let claimed = board.shape.end_of_chunk(segment.start, size).min(segment.end);
        self.slot.refill(claimed..segment.end);
        self.segment_start = segment.start;
        self.claim.span = segment.start..claimed;
    }

    /// Begins the loop, with the rest on offer before the first item starts.
    #[inline(always)]
    fn lead(&mut self, seat: &Seat) {
        let idle = &seat.scheduler().idle;
        let share = pace::fair_share(self.shared.board.shape.len, idle.size());
        if idle.counts().has_free_thread() {
            return self.lead_from_memory(seat, share);
        }
        match if pace::fits_blocks(share) { memory::glance(self.shared.site) } else { Some(false) }
        {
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
        scheduler().visit(|seat| self.lead(seat));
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

    /// Works until the board is empty.
    #[inline(never)]
    fn work(&mut self) {
        self.guarded(Self::run_chunks);
    }

    /// Stops the loop at a panic, before that reaches a join, which would wait for its invitation.
    #[inline(always)]
    fn guarded<R>(&mut self, step: impl FnOnce(&mut Self) -> R) -> R {
        unwind::with_cleanup(self, step, Self::stop)
    }

    #[cold]
    fn stop(&mut self) {
        self.shared.board.stop_for_panic();
        unwind::contain(|| self.abandon());
    }

    fn run_chunks(&mut self) {
        let board = self.shared.board;
        loop {
            let start = self.claim.span.start;
            if !self.claim.span.is_empty() && board.needs(start) && !self.claim.is_alerted() {
                self.run_chunk();
            }
            self.ran += self.claim.span.start - start;
            let is_alerted = self.claim.is_alerted();
            self.claim_next(self.claim.span.start - start, is_alerted);
            if self.claim.span.is_empty() {
                let segment = self.segment_start..self.claim.span.end;
                if segment == (0..board.shape.len) {
                    return board.finish();
                }
                if !self.change_segment(segment) {
                    return;
                }
            }
            if is_alerted {
                if self.invitations < MOST_INVITATIONS {
                    return self.offer_and_work();
                }
                self.claim.alerts_seen = board.alerts.get();
            }
        }
    }

    #[inline(always)]
    fn run_chunk(&mut self) {
        self.claim.block = self.pace.block;
        // SAFETY: these positions came from the board to this thread alone.
        unsafe { self.hands.run(&mut self.claim) }
    }

    /// Puts back what is left of the claim, and makes the next. It is empty at the segment's end.
    #[inline(always)]
    fn claim_next(&mut self, done: u64, is_alerted: bool) {
        let (board, position) = (self.shared.board, self.claim.span.start);
        if position == board.shape.len {
            return;
        }
        if !board.needs(position) {
            return self.abandon();
        }
        let size = if is_alerted {
            self.pace.restart(true)
        } else {
            self.pace.next(board, self.slot, done)
        };
        self.claim.span.end = self.slot.claim_until(board.shape.end_of_chunk(position, size));
    }

    /// Drops the rest of the segment.
    #[cold]
    fn abandon(&mut self) {
        let end = self.slot.claim_until(u64::MAX);
        let rest = std::mem::replace(&mut self.claim.span, end..end).start..end;
        // SAFETY: these positions were this thread's, and are now in no claim or slot.
        unsafe { self.hands.discard(rest) }
    }

    /// Hands in a finished segment and steals another. False if the thread is to leave.
    #[inline(never)]
    fn change_segment(&mut self, finished: Span) -> bool {
        let board = self.shared.board;
        self.first_segment.get_or_insert_with(|| (clock::now(), self.ran));
        if !board.has_panicked() {
            self.hands.hand_in(finished);
            let patience = if self.shared.erased.has_state() { LINGER_WITH_STATE } else { LINGER };
            if let Some(segment) = board.steal_or_alert(patience) {
                self.begin(segment);
                return true;
            }
        }
        false
    }

    /// Answers the alerts so far with an invitation.
    #[cold]
    fn offer_and_work(&mut self) {
        let shared = self.shared;
        self.claim.alerts_seen = shared.board.alerts.get();
        self.invitations += 1;
        shared.with_invitation(|| self.work());
    }
}
