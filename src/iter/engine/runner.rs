//! One thread's way through its range: probing, dealing, halving, and running chunks.
//!
//! Invariant: each position is in one span, which a function here owns or a `Claim` holds, and
//! leaves that only for `feed` or `discard`. A function that is passed a span takes it over.

use super::Span;
use super::claim::Claim;
use super::front::Front;
use super::pace::{Basis, Pace, SHORT_TIME, SPLIT_TIME, Timer};
use super::shared::{Loop, answer_signal};
use super::team::{Halves, Team};
use crate::sched::fork::{deal, offer};
use crate::sched::{Local, current};

/// What the thread that takes a range does with it.
#[derive(Clone, Copy)]
pub(super) enum Plan {
    /// It is the whole loop, or the rest after a probe that has met a long item.
    Probe(Option<Team>),
    Halve(Pace),
    Spread(Pace, Team),
}

pub(super) struct Runner<'a, Part> {
    shared: &'a Loop<'a, Part>,
    local: &'a Local,
    /// Where its range ends.
    end: u64,
    pace: Pace,
    /// If there is one, the spans are tickets for it.
    front: Option<&'a Front>,
    timer: Timer,
    /// The positions that it has run since it last ran out of work.
    ran: u64,
    /// What the positions so far have yielded.
    part: Option<Part>,
}

impl<'a, Part: Send> Runner<'a, Part> {
    /// Gives `work` a runner for a range that ends at `end`, and returns what that has yielded.
    #[inline(always)]
    pub(super) fn with(
        shared: &'a Loop<'a, Part>,
        local: &'a Local,
        (end, pace, front): (u64, Pace, Option<&'a Front>),
        part: Option<Part>,
        work: impl Fn(&mut Self),
    ) -> Option<Part> {
        let (timer, end) = (Timer::default(), if front.is_some() { shared.shape.len } else { end });
        let mut runner = Runner { shared, local, end, pace, front, timer, ran: 0, part };
        let mut with_state = |is_new: bool| {
            work(&mut runner);
            // New state lives in this frame. So the thread stays here, or it would need another.
            shared.help(local, runner.ran, &|| !is_new);
        };
        match shared.has_state {
            true => shared.or_stop(|| shared.pipeline.with_state(&mut with_state)),
            false => work(&mut runner),
        }
        runner.part
    }

    /// Goes on with the rest of an untimed loop's span.
    #[inline(never)]
    pub(super) fn take_over(
        shared: &'a Loop<'a, Part>,
        part: Option<Part>,
        span: Span,
    ) -> Option<Part> {
        let local = current::local().expect("loops run on a thread of the pool");
        let work = |runner: &mut Self| runner.run(span.clone(), None, false);
        Runner::with(shared, local, (span.end, Pace::UNKNOWN, None), part, work)
    }

    /// What the thread that takes a fork does.
    #[inline(never)]
    fn fork(
        shared: &'a Loop<'a, Part>,
        claim: &Claim,
        plan: Plan,
        front: Option<&'a Front>,
    ) -> Option<Part> {
        let local = current::local().expect("forks run on a thread of the pool");
        if let Plan::Probe(None) = plan {
            // If the items are cheap, their owner is about to know what to do with them.
            local.registry().spin(SHORT_TIME, |_| claim.is_empty().then_some(()));
        }
        let span = claim.take_all()?;
        let (pace, team) = match plan {
            Plan::Probe(team) => (Pace::UNKNOWN, team.map(|team| team.at_most(shared.shape.len))),
            Plan::Halve(pace) => (pace, None),
            Plan::Spread(pace, team) => (pace, Some(team)),
        };
        let work = |runner: &mut Self| match team {
            Some(team) => runner.spread(span.clone(), team),
            None => runner.run(span.clone(), None, matches!(plan, Plan::Probe(_))),
        };
        let mut part = Runner::with(shared, local, (span.end, pace, front), None, work);
        shared.close(&mut part);
        claim.is_done.set(1);
        part
    }

    /// Runs `work` with `rest` on offer, or dealt to the holder of `permit`. Returns what is left
    /// of it, or else what it has yielded to another thread.
    #[inline(always)]
    fn share(
        &mut self,
        (rest, plan, permit): (Span, Plan, Option<usize>),
        work: impl FnOnce(&mut Self, &Claim),
    ) -> Result<Span, Option<Part>> {
        let (shared, local, claim) = (self.shared, self.local, &Claim::new(rest));
        let (mut left, front) = (None, self.front);
        let work = || {
            self.timer.pause();
            work(self, claim);
            self.timer.pause();
            left = claim.take_all();
            if left.is_none() {
                shared.close(&mut self.part);
                shared.help(local, std::mem::take(&mut self.ran), &|| claim.is_done.get() != 0);
            }
        };
        let fork = move || Self::fork(shared, claim, plan, front);
        let part = match permit {
            Some(permit) => deal(local, permit, work, fork),
            None => offer(local, work, fork),
        };
        left.ok_or(part.flatten())
    }

    /// Deals half of the span to the half of the team that this thread is not in, and so on.
    #[inline(never)]
    fn spread(&mut self, span: Span, team: Team) {
        let (shape, pace) = (&self.shared.shape, self.pace);
        let halves = team.halve(shape, &span).filter(|_| self.spares(span.start));
        let Some(Halves { cut, mut front, mut back }) = halves else {
            // Members that have yet to get their own range would else steal from this one.
            self.local.ripen(team.dealing_time());
            return self.run(span, None, false);
        };
        if self.part.is_none() && back.has(self.local) {
            // To its last member, as the first may be the leader, who is busy.
            let permit = front.receiver(self.local, true);
            let rest = (span.start..cut, Plan::Spread(pace, front), Some(permit));
            let earlier = self.share(rest, |runner, _| runner.spread(cut..span.end, back));
            let later = self.part.take();
            match earlier {
                Ok(rest) => self.spread(rest, front),
                Err(part) => self.part = part,
            }
            return self.shared.append(&mut self.part, later);
        }
        let permit = back.receiver(self.local, false);
        let rest = (cut..span.end, Plan::Spread(pace, back), Some(permit));
        match self.share(rest, |runner, _| runner.spread(span.start..cut, front)) {
            Ok(rest) => self.spread(rest, back),
            Err(part) => self.shared.append(&mut self.part, part),
        }
    }

    /// Runs the span in chunks, with all beyond the running one on offer. It is halved at once if
    /// it `is_contended`, and dealt to the `team` as soon as that is known to pay.
    pub(super) fn run(&mut self, mut span: Span, team: Option<Team>, mut is_contended: bool) {
        let (shape, local) = (&self.shared.shape, self.local);
        while !span.is_empty() {
            if !self.spares(span.start) {
                let span = self.front.map_or(span.clone(), |front| front.redeem(span));
                return self.shared.discard(span);
            }
            if self.part.is_none() {
                self.shared.prepare(&mut self.part, &span);
            }
            let (len, seen) = (span.end - span.start, local.signal.peek());
            if seen.is_overdue() {
                // The items have outlasted a thief's patience, whatever they were thought to cost.
                local.signal.set_overdue(false);
                (self.pace, self.timer) = (Pace::UNKNOWN, Timer::default());
            }
            let (pace, is_long) = (self.pace, len > self.pace.size.min(shape.max_len));
            if let Some(team) = team.filter(|_| pace.repays_sharing(len)) {
                return self.spread(span, team.muster(local, pace, shape.len));
            }
            let must_halve = is_contended || (seen.is_wanted() && pace.repays_sharing(len));
            let rest = if !must_halve && let Some(cut) = self.end_of_probe(&span) {
                self.probe(span, cut, team)
            } else if (must_halve || is_long)
                && let Some(cut) = shape.cut_on_grain(&span, span.start + len / 2, len / 4)
            {
                self.halve(span, cut)
            } else if let Some(front) = self.front.take() {
                self.run(front.redeem(span), None, false);
                return self.front = Some(front);
            } else {
                let is_interrupted = self.run_chunk(&mut span);
                is_contended = is_interrupted && self.pace.repays_sharing(span.end - span.start);
                continue;
            };
            (span, is_contended) = (rest, false);
        }
    }

    /// Runs the span up to `cut` with the rest on offer, and returns what is left.
    #[inline(never)]
    fn halve(&mut self, span: Span, cut: u64) -> Span {
        let rest = (cut..span.end, Plan::Halve(self.pace.for_thief()), None);
        let outcome = self.share(rest, |runner, _| runner.run(span.start..cut, None, false));
        self.rest_or_append(outcome)
    }

    #[inline(always)]
    fn rest_or_append(&mut self, outcome: Result<Span, Option<Part>>) -> Span {
        outcome.unwrap_or_else(|part| {
            self.shared.append(&mut self.part, part);
            0..0
        })
    }

    /// Whether a span that starts here is still to be run. Any stop lies before all tickets.
    #[inline]
    fn spares(&self, start: u64) -> bool {
        self.shared.stop.spares(if self.front.is_some() {
            self.shared.shape.len - 1
        } else {
            start
        })
    }

    /// Where the next chunk ends, if it is to find out what the items cost and more follow it.
    #[inline]
    fn end_of_probe(&self, span: &Span) -> Option<u64> {
        let size = self.pace.size.min(self.shared.shape.max_len);
        let is_due = self.pace.basis == Basis::Probing && size < span.end - span.start;
        is_due.then(|| self.shared.shape.cut(span, span.start + size))?
    }

    /// Runs growing chunks, the first up to `cut`, under one offer of all the rest.
    #[inline(never)]
    fn probe(&mut self, span: Span, cut: u64, team: Option<Team>) -> Span {
        if team.is_some() && self.local.signal.peek().publishes() {
            // Long enough for a probe of cheap items, which a thief would only hold up.
            self.local.ripen(SPLIT_TIME / 2);
        }
        let outcome = self.share((cut..span.end, Plan::Probe(team), None), |runner, claim| {
            let mut chunk = Some(span.start..cut);
            while let Some(Span { start, end }) = chunk {
                runner.run(start..end, None, false);
                let next = runner.end_of_probe(&(end..span.end)).map(|cut| end..cut);
                chunk = next.filter(|next| runner.spares(end) && claim.take(next));
            }
        });
        self.rest_or_append(outcome)
    }

    /// Runs the front of the span, and says whether that was cut short.
    #[inline(never)]
    fn run_chunk(&mut self, span: &mut Span) -> bool {
        let (start, size) = (span.start, self.pace.size);
        let end = span.end.min(start.saturating_add(size));
        answer_signal(self.local, end - start);
        self.timer.start();
        self.shared.run_chunk(self.local, &mut self.part, span, (end, self.pace.block));
        let (done, is_interrupted) = (span.start - start, span.start < end);
        self.ran += done;
        if span.start < self.end
            && let Some(lap) = self.timer.stop(done, if is_interrupted { 0 } else { size / 2 })
        {
            self.pace =
                self.pace.after(lap, self.shared.shape.len, self.local.registry().size() as u64);
        }
        is_interrupted
    }
}
