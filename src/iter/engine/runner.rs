//! One thread's way through its range: dealing, halving, running chunks and merging.
//!
//! Invariant: each position is in one span, which a function here owns or a fork holds, and
//! leaves that only for `feed` or `discard`. A function that takes a span takes it over.

use super::chunk::{Cursor, Poll, Stop};
use super::pace::{Pace, Timer};
use super::team::{Halves, Team};
use super::{Shape, Span};
use crate::pool::with_local;
use crate::sched::fork::{deal, offer};
use crate::sched::{Local, current};
use crate::sys::CachePadded;
use crate::unwind;

/// The fewest chunks in a loop, if the pool has as many threads. A long item so holds up only a
/// small part of even a loop that seemed cheap.
const FEWEST_CHUNKS: u64 = 8;

/// A pipeline and its consumer, without their types.
pub(super) trait Pipeline<Part>: Sync {
    /// Calls `work` once, while this thread has its `_init` state.
    fn with_state(&self, work: &mut dyn FnMut());

    /// Adds at least the cursor's first position to `part`, and takes those that it ran out of the
    /// cursor.
    ///
    /// # Safety
    /// The caller owns them, and they follow those in `part`.
    unsafe fn feed(&self, part: &mut Option<Part>, cursor: &mut Cursor<'_>);

    /// # Safety
    /// The caller owns the positions, and gives them up.
    unsafe fn discard(&self, span: Span);

    fn merge(&self, left: Part, right: Part) -> Part;
}

/// Runs a loop to its end.
///
/// # Safety
/// The caller owns the shape's positions, and gives them up.
pub(super) unsafe fn lead<Part: Send>(pipeline: &dyn Pipeline<Part>, shape: Shape) -> Option<Part> {
    with_local(|local| {
        let threads = local.registry().size() as u64;
        // With an item for each thread, all must be able to run at once.
        let is_sparse = shape.len <= threads.saturating_mul(shape.min_len);
        let longest = if is_sparse { 1 } else { shape.len.div_ceil(threads.min(FEWEST_CHUNKS)) };
        let shape = Shape { max_len: shape.max_len.min(longest), ..shape };
        let shared = CachePadded::new(Loop { pipeline, shape, stop: Stop::new() });
        shared.enter(local, shape.len, Pace::UNKNOWN, |runner| runner.probe())
    })
}

/// What the threads of a loop share. They only read it, until the loop is stopped.
struct Loop<'a, Part> {
    pipeline: &'a dyn Pipeline<Part>,
    /// Its `max_len` is that of a chunk.
    shape: Shape,
    stop: Stop,
}

impl<Part: Send> Loop<'_, Part> {
    /// Gives `work` a runner for a range that ends at `end`, and returns what that has yielded.
    #[inline]
    fn enter(
        &self,
        local: &Local,
        end: u64,
        pace: Pace,
        work: impl Fn(&mut Runner<'_, Part>),
    ) -> Option<Part> {
        let timer = Timer::default();
        let mut runner = Runner { shared: self, local, end, pace, timer, part: None };
        let with_state = || self.pipeline.with_state(&mut || work(&mut runner));
        unwind::or_on_panic(with_state, || self.stop.for_panic());
        runner.part
    }

    /// What the thread that takes a fork does.
    fn fork(&self, span: Span, pace: Pace, team: Option<Team>) -> Option<Part> {
        let local = current::local().expect("forks run on a thread of the pool");
        self.enter(local, span.end, pace, |runner| match &team {
            Some(team) => runner.spread(span.clone(), team),
            None => runner.run(span.clone()),
        })
    }

    fn merge(&self, left: Option<Part>, right: Option<Part>) -> Option<Part> {
        match (left, right) {
            // They may not be adjacent.
            _ if self.stop.has_panicked() => None,
            (Some(left), Some(right)) => {
                let merge = || self.pipeline.merge(left, right);
                Some(unwind::or_on_panic(merge, || self.stop.for_panic()))
            }
            (left, right) => left.or(right),
        }
    }
}

struct Runner<'a, Part> {
    shared: &'a Loop<'a, Part>,
    local: &'a Local,
    /// Where its range ends.
    end: u64,
    pace: Pace,
    timer: Timer,
    /// What the positions so far have yielded.
    part: Option<Part>,
}

impl<Part: Send> Runner<'_, Part> {
    /// Begins the loop with growing chunks, until it knows what the rest is worth. That is on offer
    /// in one piece meanwhile, and whoever finds the time to take it divides it.
    fn probe(&mut self) {
        let (shared, team) = (self.shared, Team::led_by(self.local));
        let Loop { shape, stop, .. } = shared;
        let mut span = 0..shape.len;
        while !self.pace.is_measured && stop.spares(span.start) {
            let wanted = span.start.saturating_add(self.pace.size.min(shape.max_len));
            let Some(cut) = shape.cut(&span, wanted, 0).filter(|_| wanted < span.end) else {
                break;
            };
            let team = || team.clone().map(|team| team.at_most(shape.len));
            let rest = move || shared.fork(cut..shape.len, Pace::UNKNOWN, team());
            if let Some(part) = offer(self.local, || self.run(span.start..cut), rest) {
                return self.append(part);
            }
            span.start = cut;
        }
        match team {
            Some(team) if self.pace.shares(span.end - span.start) > 1 => {
                self.spread(span, &team.at_most(self.pace.shares(shape.len)));
            }
            _ => self.run(span),
        }
    }

    /// Deals half of the span to the half of the team that this thread is not in, and so on.
    fn spread(&mut self, span: Span, team: &Team) {
        let (shared, local, pace) = (self.shared, self.local, self.pace);
        let halves = team.halve(&shared.shape, &span).filter(|_| shared.stop.spares(span.start));
        let Some(Halves { cut, front, back }) = halves else { return self.run(span) };
        let fork = |span: Span, team: &Team| {
            let team = team.clone();
            move || shared.fork(span, pace, Some(team))
        };
        if self.part.is_none() && back.has(local) {
            // To its last member, as the first may be the leader, who is busy.
            let (rest, work) =
                (fork(span.start..cut, &front), || self.spread(cut..span.end, &back));
            let taken = deal(local, front.last_permit(), work, rest);
            let later = self.part.take();
            match taken {
                Some(part) => self.part = part,
                None => self.spread(span.start..cut, &front),
            }
            return self.append(later);
        }
        let (rest, work) = (fork(cut..span.end, &back), || self.spread(span.start..cut, &front));
        match deal(local, back.first_permit(), work, rest) {
            Some(part) => self.append(part),
            None => self.spread(cut..span.end, &back),
        }
    }

    /// Runs the span in chunks, with all beyond the running one on offer.
    fn run(&mut self, mut span: Span) {
        let (shared, local) = (self.shared, self.local);
        let mut was_interrupted = false;
        while !span.is_empty() {
            if !shared.stop.spares(span.start) {
                // SAFETY: the module's invariant.
                return unsafe { shared.pipeline.discard(span) };
            }
            let (len, seen) = (span.end - span.start, local.signal.peek());
            if seen.is_overdue() {
                // The items have outlasted a thief's patience, whatever they were thought to cost.
                local.signal.set_overdue(false);
                self.pace = Pace::UNKNOWN;
            }
            let is_wanted = (was_interrupted || seen.is_wanted()) && self.pace.shares(len) > 2;
            if (is_wanted || len > self.pace.size.min(shared.shape.max_len))
                && let Some(cut) = shared.shape.cut(&span, span.start + len / 2, len / 4)
            {
                let pace = self.pace;
                let rest = move || shared.fork(cut..span.end, pace, None);
                if let Some(part) = offer(local, || self.run(span.start..cut), rest) {
                    return self.append(part);
                }
                (span.start, was_interrupted) = (cut, false);
                continue;
            }
            if seen.is_preempted() || (seen.is_wanted() && !local.top().is_null()) {
                local.attend_now();
            }
            was_interrupted = self.run_chunk(&mut span);
        }
    }

    /// Runs the front of the span, and says whether that was cut short.
    #[inline]
    fn run_chunk(&mut self, span: &mut Span) -> bool {
        let Loop { pipeline, shape, stop } = self.shared;
        let end = span.end.min(span.start.saturating_add(self.pace.size));
        let poll = Poll { signal: &self.local.signal, seen: self.local.signal.peek(), stop };
        let mut cursor = Cursor { span: span.start..end, block: self.pace.block, poll };
        self.timer.start();
        // The loop stops before the panic reaches an offer, which would run its fork.
        let abandon = |cursor: &mut Cursor<'_>| {
            stop.for_panic();
            // SAFETY: the module's invariant. The panic ends the function that owns the span.
            unwind::contain(|| unsafe { pipeline.discard(cursor.span.start..span.end) });
        };
        // SAFETY: the module's invariant. Positions are skipped only from a stop on.
        let feed = |cursor: &mut Cursor<'_>| unsafe { pipeline.feed(&mut self.part, cursor) };
        unwind::with_cleanup(&mut cursor, feed, abandon);
        let done = cursor.span.start - std::mem::replace(&mut span.start, cursor.span.start);
        let is_interrupted = span.start < end;
        let enough = if is_interrupted { 0 } else { self.pace.size / 2 };
        if span.start < self.end
            && let Some(timing) = self.timer.stop(done, enough)
        {
            self.pace = self.pace.after(timing, shape.len);
        }
        is_interrupted
    }

    fn append(&mut self, later: Option<Part>) {
        self.part = self.shared.merge(self.part.take(), later);
    }
}
