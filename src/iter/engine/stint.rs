//! One thread's stay in a loop: claiming, stealing, offering invitations and stopping.

use super::board::{Board, Slot};
use super::pace::Pace;
use super::{Claim, Span};
use crate::sched::fork::join_on;
use crate::sched::{Seat, current};
use crate::sys::clock::{self, Nanos};
use crate::unwind;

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

/// Runs `work` with `invitation` on offer. Unlike `join`, this lets `work` use what is not `Send`.
#[inline(always)]
pub(super) fn offer<R>(
    seat: &Seat,
    work: impl FnOnce() -> R,
    invitation: impl FnOnce() + Send,
) -> R {
    join_on(seat, work, in_span(invitation)).0
}

#[inline(always)]
pub(super) fn in_span(invitation: impl FnOnce() + Send) -> impl FnOnce() + Send {
    #[cfg(feature = "tracing")]
    let invitation = crate::trace::span::lend(invitation);
    invitation
}

pub(super) struct LoopRef<'a> {
    pub(super) erased: &'a dyn AnyLoop,
    pub(super) board: &'a Board,
    pub(super) site: usize,
}

impl LoopRef<'_> {
    /// What an invitation does.
    #[inline]
    pub(super) fn help(&self) {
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

pub(super) struct Stint<'a> {
    pub(super) shared: &'a LoopRef<'a>,
    pub(super) slot: &'a Slot,
    hands: &'a mut dyn Hands,
    segment_start: u64,
    /// The slot's span starts where this ends.
    pub(super) claim: Claim<'a>,
    pub(super) pace: Pace,
    invitations: u32,
    /// The positions that it has run, and not skipped after a stop.
    pub(super) ran: u64,
    /// When the thread finished its first segment, and `ran` by then.
    pub(super) first_segment: Option<(Nanos, u64)>,
}

impl<'a> Stint<'a> {
    #[inline]
    pub(super) fn new(
        shared: &'a LoopRef<'a>,
        slot: &'a Slot,
        hands: &'a mut dyn Hands,
        span: Span,
    ) -> Self {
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

    /// Works until the board is empty.
    #[inline(never)]
    pub(super) fn work(&mut self) {
        self.guarded(Self::run_chunks);
    }

    /// Stops the loop at a panic, before that reaches a join, which would wait for its invitation.
    #[inline(always)]
    pub(super) fn guarded<R>(&mut self, step: impl FnOnce(&mut Self) -> R) -> R {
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
    pub(super) fn run_chunk(&mut self) {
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
