//! Finds out whether a loop runs faster in blocks, by timing a chunk each way.

/// Positions that the widest vector loops take in one turn.
pub(super) const VECTOR: u64 = 32;

/// How much faster, in percent, blocks must be to give up polling. The first trial is short, and
/// can show only a gain like that of vector code.
const WORTHWHILE_GAIN: u64 = 4;
const FIRST_GAIN: u64 = 45;

/// Factor by which the gap between trials grows. Repeats undo noise, and follow a changing loop.
const BACKOFF: u64 = 3;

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
    recent: [bool; 3],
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
                let gain = (self.polled_cost.saturating_mul(100) / cost).saturating_sub(100);
                self.record(gain >= if self.is_first() { FIRST_GAIN } else { WORTHWHILE_GAIN });
                Stage::Between
            }
        };
    }

    pub(super) fn record(&mut self, blocks_pay: bool) {
        // The first two trials each stand alone.
        if self.count < 2 {
            self.recent = [blocks_pay; 3];
        }
        self.recent[self.count % 3] = blocks_pay;
        let is_settled = !self.is_first() || blocks_pay;
        self.next_at_chunk = if is_settled { self.chunks.max(4) * BACKOFF } else { 0 };
        self.count += 1;
    }

    /// By the majority of the recent trials, so that one interrupt does not decide a long loop.
    pub(super) fn blocks_pay(&self) -> bool {
        self.recent.iter().filter(|&&blocks_pay| blocks_pay).count() >= 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(costs_in_blocks: &[u64]) -> bool {
        let mut trials = Trials::default();
        for &cost in costs_in_blocks {
            trials.stage = Stage::Polled;
            trials.advance(1000, true);
            trials.advance(cost, true);
        }
        trials.blocks_pay()
    }

    #[test]
    fn a_small_gain_counts_only_from_the_second_trial() {
        assert_eq!([after(&[]), after(&[900]), after(&[900, 900])], [false, false, true]);
    }

    #[test]
    fn one_late_outlier_is_outvoted_but_two_are_not() {
        assert!(after(&[200, 200, 5000]));
        assert!(!after(&[200, 200, 5000, 5000]));
    }
}
