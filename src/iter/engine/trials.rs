//! Finds out whether a loop runs faster in blocks, by timing a chunk each way.

/// Positions that the widest vector loops take in one turn.
pub(super) const VECTOR: u64 = 32;

/// How much faster, in percent, blocks must be to give up polling. The first trial is too short
/// to measure this.
const WORTHWHILE_GAIN: u64 = 4;

/// The gain, in percent, that only vector code shows. Such code has no branch to a heavy item.
const VECTOR_GAIN: u64 = 45;

/// Factor by which the gap between trials grows. Repeats undo noise, and follow a changing loop.
const BACKOFF: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Verdict {
    #[default]
    Poll,
    ShortBlocks,
    LongBlocks,
}

/// Which half of a trial the next chunk is.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) enum Stage {
    #[default]
    Between,
    Polled,
    InBlocks,
}

#[derive(Default)]
pub(super) struct Trials {
    pub(super) stage: Stage,
    count: usize,
    chunks: u64,
    next_at_chunk: u64,
    polled_cost: u64,
    recent: [Verdict; 3],
}

impl Trials {
    pub(super) fn is_first(&self) -> bool {
        self.count == 0
    }

    /// Takes the cost of each position in the chunk that has just ended.
    pub(super) fn advance(&mut self, cost: u64, may_begin: bool) {
        self.chunks += 1;
        // Unoptimised code never vectorises.
        let is_due = may_begin && self.chunks >= self.next_at_chunk && !cfg!(debug_assertions);
        self.stage = match self.stage {
            Stage::Between if is_due => Stage::Polled,
            Stage::Between => Stage::Between,
            Stage::Polled => {
                self.polled_cost = cost;
                Stage::InBlocks
            }
            Stage::InBlocks => {
                self.record(self.judge(cost));
                Stage::Between
            }
        };
    }

    fn judge(&self, cost: u64) -> Verdict {
        let gain = (self.polled_cost.saturating_mul(100) / cost).saturating_sub(100);
        match gain {
            VECTOR_GAIN.. => Verdict::LongBlocks,
            WORTHWHILE_GAIN.. if !self.is_first() => Verdict::ShortBlocks,
            _ => Verdict::Poll,
        }
    }

    pub(super) fn record(&mut self, verdict: Verdict) {
        // The first two trials each stand alone.
        if self.count < 2 {
            self.recent = [verdict; 3];
        }
        self.recent[self.count % 3] = verdict;
        let is_settled = !self.is_first() || verdict == Verdict::LongBlocks;
        self.next_at_chunk = if is_settled { self.chunks.max(4) * BACKOFF } else { 0 };
        self.count += 1;
    }

    /// The median of the recent verdicts, so that one interrupt does not decide a long loop.
    pub(super) fn verdict(&self) -> Verdict {
        let [a, b, c] = self.recent;
        a.max(b).min(a.min(b).max(c))
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{LongBlocks, Poll, ShortBlocks};
    use super::*;

    fn after(costs_in_blocks: &[u64]) -> Verdict {
        let mut trials = Trials::default();
        for &cost in costs_in_blocks {
            trials.stage = Stage::Polled;
            trials.advance(1000, true);
            trials.advance(cost, true);
        }
        trials.verdict()
    }

    #[test]
    fn a_small_gain_counts_only_from_the_second_trial() {
        assert_eq!([after(&[]), after(&[900]), after(&[900, 900])], [Poll, Poll, ShortBlocks]);
    }

    #[test]
    fn one_late_outlier_is_outvoted_but_two_are_not() {
        assert_eq!(after(&[200, 200, 5000]), LongBlocks);
        assert_eq!(after(&[200, 200, 5000, 5000]), Poll);
    }
}
