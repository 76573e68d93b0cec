//! Runs a pipeline into a consumer. Only this part of the engine is compiled for each loop.

use super::board::Board;
use super::lead::lead;
use super::stint::{AnyLoop, Hands};
use super::{Chunk, Claim, Consumer, Span};
use crate::iter::ParallelIterator;
use crate::sys::Mutex;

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
    let board = Board::new(shape);
    let shared = Loop { source: &source, consumer, board, parts: Mutex::new(Vec::new()) };
    let mut leader = Participant::new(&shared);
    lead(&shared, &shared.board, &mut leader, Loop::<P, C>::site());
    match leader.part.take() {
        Some(whole) => whole,
        None => shared.parts.lock().pop().expect("all parts were merged into one").1,
    }
}

struct Loop<'a, P: ParallelIterator, C: Consumer<P::Item>> {
    source: &'a P,
    consumer: &'a C,
    board: Board,
    /// Finished segments whose neighbours still run.
    parts: Mutex<Vec<(Span, C::Part)>>,
}

impl<P: ParallelIterator, C: Consumer<P::Item>> AnyLoop for Loop<'_, P, C> {
    fn with_hands(&self, work: &mut dyn FnMut(&mut dyn Hands)) {
        work(&mut Participant::new(self));
    }

    fn has_state(&self) -> bool {
        size_of::<P::Local>() > 0
    }
}

impl<P: ParallelIterator, C: Consumer<P::Item>> Loop<'_, P, C> {
    #[inline(always)]
    fn site() -> usize {
        (Self::site as *const ()).addr()
    }

    /// Merges the part with its finished neighbours, and leaves it for the next of them.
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

struct Participant<'a, P: ParallelIterator, C: Consumer<P::Item>> {
    shared: &'a Loop<'a, P, C>,
    local: P::Local,
    /// What the segment has yielded so far. It stays here if the segment is the whole loop.
    part: Option<C::Part>,
}

impl<'a, P: ParallelIterator, C: Consumer<P::Item>> Participant<'a, P, C> {
    fn new(shared: &'a Loop<'a, P, C>) -> Self {
        Participant { shared, local: P::Local::default(), part: None }
    }

    /// With these as arguments, the compiler knows that the inner loops do not change them.
    #[inline(never)]
    fn feed(&mut self, source: &P, consumer: &C, claim: &mut Claim<'_>) {
        let start = claim.span.start;
        let part = self.part.get_or_insert_with(|| consumer.start(start));
        consumer.feed(part, &mut Chunk { source, local: &mut self.local, claim });
        source.chunk_finished(start..claim.span.start);
    }
}

impl<P: ParallelIterator, C: Consumer<P::Item>> Hands for Participant<'_, P, C> {
    unsafe fn run(&mut self, claim: &mut Claim<'_>) {
        self.feed(self.shared.source, self.shared.consumer, claim);
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.shared.source.discard(span) }
    }

    fn hand_in(&mut self, segment: Span) {
        let part = self.part.take().unwrap_or_else(|| self.shared.consumer.start(segment.start));
        self.shared.deposit(segment, part);
    }
}
