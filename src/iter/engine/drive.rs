//! Runs a pipeline into a consumer.

use super::board::{Board, Slot};
use super::pace::{CHUNK_TIME, Pace};
use super::{Chunk, Consumer, Span};
use crate::fork::join_on;
use crate::iter::ParallelIterator;
use crate::pool::join;
use crate::raw::unwind;
use crate::sched::current;
use crate::sys::clock::{self, Nanos};
use crate::sys::{Mutex, thread};

/// The most tickets that one thread offers in a loop. Each holds a stack frame until the thread
/// leaves. They come as the last chunks are halved, so a loop seldom needs ten.
const MOST_TICKETS: u32 = 64;

/// How long a thread with `_init` state waits for the loop to end before it leaves and raises an
/// alert, which might bring it back to build the state again. Ordinary chunks end sooner.
const LINGER: Nanos = 4 * CHUNK_TIME;

/// Runs the loop, and returns the part that covers all of it.
#[inline]
pub(in crate::iter) fn drive<P, C>(mut source: P, consumer: &C) -> C::Part
where
    P: ParallelIterator,
    C: Consumer<P::Item>,
{
    let shape = consumer.limit(source.shape());
    if shape.len == 0 {
        return consumer.start(0);
    }
    // SAFETY: the only call. Each position is in one claim or slot, and leaves only for `items`
    // in `Chunk::walk` or for `discard` in `Stint::abandon`.
    unsafe { source.open(shape.len) };
    let claimed = shape.end_of_chunk(0, 1);
    let board = Board::new(shape, claimed);
    let shared = Loop { source: &source, consumer, board, parts: Mutex::new(Vec::new()) };
    let mut whole = None;
    let mut lead = || Stint::new(&shared, &shared.board.first, 0..claimed).work(Some(&mut whole));
    if claimed == shape.len {
        lead();
    } else {
        join(lead, || shared.help());
    }
    whole.unwrap_or_else(|| shared.parts.lock().pop().expect("all parts were merged into one").1)
}

struct Loop<'a, P: ParallelIterator, C: Consumer<P::Item>> {
    source: &'a P,
    consumer: &'a C,
    board: Board,
    /// Finished segments whose neighbours still run.
    parts: Mutex<Vec<(Span, C::Part)>>,
}

impl<P: ParallelIterator, C: Consumer<P::Item>> Loop<'_, P, C> {
    /// What a ticket does.
    #[inline]
    fn help(&self) {
        if !self.board.is_finished() {
            self.enter();
        }
    }

    #[inline(never)]
    fn enter(&self) {
        let Some(segment) = self.board.steal() else { return self.board.alerts.add(1) };
        let mut stint = Stint::new(self, self.board.add_slot(), 0..0);
        stint.begin(segment);
        // Two tickets, so that the threads arrive in a tree and not in a chain.
        self.with_ticket(&mut || stint.offer_and_work(None));
    }

    /// Unlike `join`, this lets `work` use what is not `Send`.
    #[inline(never)]
    fn with_ticket(&self, work: &mut dyn FnMut()) {
        let help = || self.help();
        #[cfg(feature = "tracing")]
        let help = crate::sched::span::lend(help);
        match current::seat() {
            Some(seat) => join_on(seat, work, help).0,
            None => work(),
        }
    }

    /// Merges the part with its finished neighbours, and leaves it for the next of them.
    #[inline(never)]
    fn deposit(&self, mut span: Span, mut part: C::Part) {
        loop {
            let mut parts = self.parts.lock();
            let touches = |other: &Span| other.end == span.start || other.start == span.end;
            let Some(index) = parts.iter().position(|(other, _)| touches(other)) else {
                if span == (0..self.board.shape.len) {
                    self.board.finish();
                }
                return parts.push((span, part));
            };
            let (other_span, other) = parts.swap_remove(index);
            drop(parts);
            let (left, right) =
                if other_span.end == span.start { (other, part) } else { (part, other) };
            part = self.consumer.merge(left, right);
            span = span.start.min(other_span.start)..span.end.max(other_span.end);
        }
    }
}

/// One thread's stay in a loop.
struct Stint<'a, P: ParallelIterator, C: Consumer<P::Item>> {
    shared: &'a Loop<'a, P, C>,
    slot: &'a Slot,
    local: P::Local,
    segment_start: u64,
    /// What the segment has yielded so far.
    part: Option<C::Part>,
    /// The slot's span starts where this ends.
    claim: Span,
    pace: Pace,
    alerts_seen: u64,
    tickets: u32,
}

impl<'a, P: ParallelIterator, C: Consumer<P::Item>> Stint<'a, P, C> {
    #[inline]
    fn new(shared: &'a Loop<'a, P, C>, slot: &'a Slot, claim: Span) -> Self {
        Stint {
            shared,
            slot,
            local: P::Local::default(),
            segment_start: claim.start,
            part: None,
            claim,
            pace: Pace::new(),
            alerts_seen: 0,
            tickets: 0,
        }
    }

    fn begin(&mut self, segment: Span) {
        let claimed = self.shared.board.shape.end_of_chunk(segment.start, self.pace.restart());
        self.slot.refill(claimed..segment.end);
        self.segment_start = segment.start;
        self.claim = segment.start..claimed;
    }

    /// Works until the board is empty. The result goes to `whole` if this thread did everything.
    ///
    /// A panic stops the loop here, as the joins that it unwinds through wait for their tickets.
    #[inline(never)]
    fn work(&mut self, whole: Option<&mut Option<C::Part>>) {
        if let Err(payload) = unwind::catch(|| self.run_chunks(whole)) {
            self.shared.board.stop_for_panic();
            unwind::contain(|| self.abandon());
            std::panic::resume_unwind(payload);
        }
    }

    #[inline(always)]
    fn run_chunks(&mut self, whole: Option<&mut Option<C::Part>>) {
        let board = &self.shared.board;
        loop {
            let start = self.claim.start;
            if board.needs(start) {
                self.run_chunk();
            }
            let is_alerted = board.alerts.get() != self.alerts_seen;
            self.claim_next(self.claim.start - start, is_alerted);
            if self.claim.is_empty() {
                let segment = self.segment_start..self.claim.end;
                if segment == (0..board.shape.len)
                    && self.part.is_some()
                    && let Some(whole) = whole
                {
                    board.finish();
                    *whole = self.part.take();
                    return;
                }
                if !self.change_segment(segment) {
                    return;
                }
            }
            if is_alerted {
                if self.tickets < MOST_TICKETS {
                    return self.offer_and_work(whole);
                }
                self.alerts_seen = board.alerts.get();
            }
        }
    }

    #[inline(always)]
    fn run_chunk(&mut self) {
        let Loop { source, consumer, ref board, .. } = *self.shared;
        let start = self.claim.start;
        let part = self.part.take().unwrap_or_else(|| consumer.start(start));
        let (local, claim) = (&mut self.local, &mut self.claim);
        let (alerts_seen, polls) = (self.alerts_seen, self.pace.polls);
        let mut chunk = Chunk { source, local, board, claim, alerts_seen, polls };
        self.part = Some(consumer.feed(part, &mut chunk));
        source.chunk_finished(start..self.claim.start);
    }

    /// Puts back what is left of the claim, and makes the next. It is empty at the segment's end.
    #[inline(always)]
    fn claim_next(&mut self, done: u64, is_alerted: bool) {
        let (board, position) = (&self.shared.board, self.claim.start);
        if position == board.shape.len {
            return;
        }
        if !board.needs(position) {
            return self.abandon();
        }
        let size = if is_alerted {
            self.pace.restart_after_alert()
        } else {
            self.pace.next(board, self.slot, position, done)
        };
        self.claim.end = self.slot.claim_until(board.shape.end_of_chunk(position, size));
    }

    /// Drops the rest of the segment.
    #[cold]
    fn abandon(&mut self) {
        let end = self.slot.claim_until(u64::MAX);
        let rest = std::mem::replace(&mut self.claim, end..end).start..end;
        // SAFETY: these positions were this thread's, and are now in no claim or slot.
        unsafe { self.shared.source.discard(rest) }
    }

    /// Hands in a finished segment and steals another. False if the thread is to leave.
    #[inline(never)]
    fn change_segment(&mut self, finished: Span) -> bool {
        let Loop { consumer, ref board, .. } = *self.shared;
        if !board.has_panicked() {
            let part = self.part.take().unwrap_or_else(|| consumer.start(finished.start));
            self.shared.deposit(finished, part);
            let has_state = size_of::<P::Local>() > 0;
            if let Some(segment) = board.steal().or_else(|| has_state.then(|| linger(board))?) {
                self.begin(segment);
                return true;
            }
            board.alerts.add(1);
        }
        false
    }

    /// Answers the alerts so far with a ticket.
    #[cold]
    fn offer_and_work(&mut self, mut whole: Option<&mut Option<C::Part>>) {
        let shared = self.shared;
        self.alerts_seen = shared.board.alerts.get();
        self.tickets += 1;
        shared.with_ticket(&mut || self.work(whole.take()));
    }
}

/// Waits a little for positions to come back to the board.
fn linger(board: &Board) -> Option<Span> {
    let deadline = clock::now() + LINGER;
    while !board.is_finished() && clock::now() < deadline {
        thread::yield_now();
        if let Some(segment) = board.steal() {
            return Some(segment);
        }
    }
    None
}
