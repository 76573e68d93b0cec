//! Distributions of durations, in fixed memory.

use std::fmt;
use std::ops::Sub;
use std::time::Duration;

use crate::sys::Hint;
use crate::sys::clock::Nanos;

/// Each power of two is split in this many buckets, so a quantile is off by at most 6%.
const STEPS: u64 = 8;
/// Reaches 2^46 ns, about 19 hours. The last bucket takes anything longer.
const BUCKETS: usize = 44 * STEPS as usize;

fn bucket_of(nanos: Nanos) -> usize {
    let shift = (nanos / STEPS).checked_ilog2().unwrap_or(0);
    ((u64::from(shift) * STEPS + (nanos >> shift)) as usize).min(BUCKETS - 1)
}

fn start_of(bucket: usize) -> Nanos {
    let shift = (bucket as u64 / STEPS).saturating_sub(1);
    (bucket as u64 - shift * STEPS) << shift
}

pub(crate) struct Recorder {
    buckets: Box<[Hint]>,
    /// In microseconds too, as a sum of nanoseconds can overflow within hours of a long queue.
    micros: Hint,
    nanos: Hint,
}

impl Default for Recorder {
    fn default() -> Recorder {
        let buckets = (0..BUCKETS).map(|_| Hint::default()).collect();
        Recorder { buckets, micros: Hint::default(), nanos: Hint::default() }
    }
}

impl Recorder {
    /// Records one sample that stands for `weight` tasks.
    pub(super) fn record(&self, nanos: Nanos, weight: u64) {
        self.buckets[bucket_of(nanos)].add(weight);
        self.micros.add(nanos / 1000 * weight);
        self.nanos.add(nanos % 1000 * weight);
    }

    pub(crate) fn snapshot(&self) -> Histogram {
        let sum = Duration::from_micros(self.micros.get()) + Duration::from_nanos(self.nanos.get());
        Histogram { counts: self.buckets.iter().map(Hint::get).collect(), sum }
    }
}

/// How long submitted tasks took. Above about 100,000 tasks a second it is built from a sample.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: Vec<u64>,
    sum: Duration,
}

impl Histogram {
    /// The number of tasks.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total time.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// The number of tasks in the buckets that end at or below `limit`. Powers of two nanoseconds
    /// are ends of buckets.
    pub fn count_below(&self, limit: Duration) -> u64 {
        self.counts.iter().take(bucket_of(crate::sys::clock::nanos(limit))).sum()
    }

    /// The time that this fraction of the tasks did not exceed, to within 7%. Zero without tasks.
    pub fn quantile(&self, fraction: f64) -> Duration {
        let mut left = ((self.count() as f64 * fraction.min(1.0)).ceil() as u64).max(1);
        let reached = self.counts.iter().position(|&count| {
            left = left.saturating_sub(count);
            left == 0
        });
        Duration::from_nanos(reached.map_or(0, |at| start_of(at).midpoint(start_of(at + 1))))
    }

    /// The median.
    pub fn p50(&self) -> Duration {
        self.quantile(0.5)
    }

    /// The 95th percentile.
    pub fn p95(&self) -> Duration {
        self.quantile(0.95)
    }

    /// The 99th percentile.
    pub fn p99(&self) -> Duration {
        self.quantile(0.99)
    }
}

/// The tasks recorded since an earlier snapshot.
impl Sub for &Histogram {
    type Output = Histogram;

    fn sub(self, earlier: &Histogram) -> Histogram {
        let before = earlier.counts.iter().chain(std::iter::repeat(&0));
        let counts = self.counts.iter().zip(before).map(|(now, then)| now.saturating_sub(*then));
        Histogram { counts: counts.collect(), sum: self.sum.saturating_sub(earlier.sum) }
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("p50", &self.p50())
            .field("p95", &self.p95())
            .field("p99", &self.p99())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_range() {
        for bucket in 0..BUCKETS - 1 {
            assert_eq!(bucket_of(start_of(bucket)), bucket);
            assert_eq!(bucket_of(start_of(bucket + 1) - 1), bucket);
        }
        assert_eq!(bucket_of(Nanos::MAX), BUCKETS - 1);
    }

    #[test]
    fn quantiles_are_close_and_snapshots_subtract() {
        let recorder = Recorder::default();
        recorder.record(5_000_000_000, 500);
        let earlier = recorder.snapshot();
        (1..=1000).for_each(|micros| recorder.record(micros * 1000, 2));
        let recent = &recorder.snapshot() - &earlier;
        assert_eq!((recent.count(), recent.sum()), (2000, Duration::from_micros(1_001_000)));
        for (measured, exact) in
            [(recent.p50(), 500e-6), (recent.p95(), 950e-6), (recent.p99(), 990e-6)]
        {
            assert!((measured.as_secs_f64() / exact - 1.0).abs() < 0.07, "{measured:?}");
        }
        assert_eq!(Histogram::default().p99(), Duration::ZERO);
    }
}
