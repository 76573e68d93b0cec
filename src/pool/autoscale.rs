//! The autoscaler. Its decisions take the time as an argument, so that tests can inject it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Stats;
use super::threads::Threads;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sys::clock::{self, Nanos};

/// Settings of an autoscaler, which resizes a pool when its load stays high or low.
///
/// The load is a weighted sum of three ratios, each capped at 1: the workers' utilisation, the
/// queue's length and the 95th percentile of the queue wait, each against its `full_` value.
/// While no task leaves the queue, the time for which it has stood still counts as the wait.
///
/// ```
/// let mut autoscale = leafcutter::Autoscale::between(2, 16);
/// autoscale.grow_after = std::time::Duration::from_secs(10);
/// let pool = leafcutter::Pool::builder().autoscale(autoscale).build()?;
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Autoscale {
    /// The fewest threads.
    pub min_threads: usize,
    /// The most threads.
    pub max_threads: usize,
    /// How often the load is measured. Default: 1 s.
    pub interval: Duration,
    /// Default: 0.4.
    pub utilisation_weight: f64,
    /// Default: 0.8.
    pub full_utilisation: f64,
    /// Default: 0.35.
    pub queue_weight: f64,
    /// The queue's capacity counts instead if it is smaller. Default: 1,000.
    pub full_queue: u64,
    /// Default: 0.25.
    pub wait_weight: f64,
    /// Default: 2 s.
    pub full_wait: Duration,
    /// The load at or above which the pool grows. Default: 0.75.
    pub grow_at: f64,
    /// How long the load must stay there. Default: 60 s.
    pub grow_after: Duration,
    /// The share of its threads that the pool adds, and at least one. Default: 0.5.
    pub grow_by: f64,
    /// The load at or below which the pool shrinks. Default: 0.3.
    pub shrink_at: f64,
    /// How long the load must stay there. Default: 300 s.
    pub shrink_after: Duration,
    /// The share of its threads that the pool gives up, and at least one. Default: 0.2.
    pub shrink_by: f64,
    /// The least time between two changes. Default: 120 s.
    pub cool_down: Duration,
}

impl Autoscale {
    /// The default settings, for a pool of `min_threads` to `max_threads`.
    pub fn between(min_threads: usize, max_threads: usize) -> Autoscale {
        Autoscale {
            min_threads,
            max_threads,
            interval: Duration::from_secs(1),
            utilisation_weight: 0.4,
            full_utilisation: 0.8,
            queue_weight: 0.35,
            full_queue: 1000,
            wait_weight: 0.25,
            full_wait: Duration::from_secs(2),
            grow_at: 0.75,
            grow_after: Duration::from_secs(60),
            grow_by: 0.5,
            shrink_at: 0.3,
            shrink_after: Duration::from_secs(300),
            shrink_by: 0.2,
            cool_down: Duration::from_secs(120),
        }
    }

    /// What is wrong with the settings, if anything.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let sizes = 1 <= self.min_threads
            && self.min_threads <= self.max_threads
            && self.max_threads <= MAX_THREADS;
        let fulls = self.full_utilisation > 0.0 && self.full_queue > 0 && !self.full_wait.is_zero();
        let shares = [
            self.utilisation_weight,
            self.queue_weight,
            self.wait_weight,
            self.grow_by,
            self.shrink_by,
        ];
        let rules = [
            (sizes, "the autoscaler needs 1 <= min_threads <= max_threads <= 4096"),
            (!self.interval.is_zero(), "the autoscaler's interval must be longer than 0"),
            (fulls, "the autoscaler's full_utilisation, full_queue and full_wait must be above 0"),
            (
                shares.iter().all(|share| (0.0..f64::INFINITY).contains(share)),
                "the autoscaler's weights, grow_by and shrink_by must be finite and not negative",
            ),
            (self.shrink_at < self.grow_at, "the autoscaler's shrink_at must be below its grow_at"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }

    fn load(&self, utilisation: f64, queued: u64, capacity: u64, wait: Duration) -> f64 {
        self.utilisation_weight * (utilisation / self.full_utilisation).min(1.0)
            + self.queue_weight * (queued as f64 / self.full_queue.min(capacity) as f64).min(1.0)
            + self.wait_weight * wait.div_duration_f64(self.full_wait).min(1.0)
    }
}

struct Scaler {
    settings: Autoscale,
    /// Whether the load is high (or else low), and since when.
    streak: Option<(bool, Nanos)>,
    changed_at: Option<Nanos>,
    /// The latest percentile of the queue wait.
    wait: Duration,
    /// When the queue was last seen to be empty or to have moved.
    moved_at: Nanos,
}

impl Scaler {
    fn new(settings: Autoscale, now: Nanos) -> Scaler {
        Scaler { settings, streak: None, changed_at: None, wait: Duration::ZERO, moved_at: now }
    }

    /// The queue wait between two readings. Behind tasks that outlast the interval there is often
    /// no sample, which must not pass for a dip in the load.
    fn wait(&mut self, now: Nanos, before: &Stats, after: &Stats) -> Duration {
        let waits = &after.queue_wait - &before.queue_wait;
        if waits.count() > 0 || after.queued == 0 {
            self.wait = waits.p95();
        }
        let left = |stats: &Stats| stats.submitted - stats.queued;
        if before.queued == 0 || left(after) != left(before) {
            self.moved_at = now;
        }
        self.wait.max(Duration::from_nanos(now - self.moved_at))
    }

    /// The pool's next size, if it should change.
    fn decide(&mut self, now: Nanos, load: f64, size: usize) -> Option<usize> {
        /// So that a load which is a threshold on paper is not lost to rounding.
        const SLACK: f64 = 1e-9;
        let settings = &self.settings;
        let is_high = load + SLACK >= settings.grow_at;
        let since = self
            .streak
            .filter(|(was_high, _)| *was_high == is_high)
            .map_or(now, |(_, since)| since);
        self.streak = (is_high || load - SLACK <= settings.shrink_at).then_some((is_high, since));
        let step = |share: f64| ((size as f64 * share + SLACK) as usize).max(1);
        let (patience, wanted) = match self.streak? {
            (true, _) => (settings.grow_after, size.saturating_add(step(settings.grow_by))),
            (false, _) => (settings.shrink_after, size.saturating_sub(step(settings.shrink_by))),
        };
        let wanted = wanted.clamp(settings.min_threads, settings.max_threads);
        let has_rested =
            self.changed_at.is_none_or(|then| now - then >= clock::nanos(settings.cool_down));
        (wanted != size && has_rested && now - since >= clock::nanos(patience)).then(|| {
            (self.streak, self.changed_at) = (Some((is_high, now)), Some(now));
            wanted
        })
    }
}

/// Measures the load on the timer's thread, until the pool's present life ends.
pub(super) fn start(threads: &Arc<Threads>, settings: Autoscale) {
    let scaler = Box::new(Scaler::new(settings, clock::now()));
    let life = threads.roster.lock().life;
    schedule(threads, scaler, life, Stats::of(threads));
}

fn schedule(threads: &Arc<Threads>, mut scaler: Box<Scaler>, life: u64, before: Stats) {
    let (weak, began): (Weak<Threads>, _) = (Arc::downgrade(threads), clock::now());
    let key = (clock::after(scaler.settings.interval), std::ptr::from_ref(&*scaler).addr());
    let tick = move || {
        let Some(threads) = weak.upgrade() else { return };
        if threads.roster.lock().life != life || threads.service.admission.is_closed() {
            return;
        }
        let (now, stats, size) = (clock::now(), Stats::of(&threads), threads.registry().size());
        let busy = stats.busy_time.saturating_sub(before.busy_time);
        let utilisation = busy.as_nanos() as f64 / ((now - began) as f64 * size as f64);
        let wait = scaler.wait(now, &before, &stats);
        let load = scaler.settings.load(utilisation, stats.queued, stats.queue_capacity, wait);
        if let Some(size) = scaler.decide(now, load, size) {
            // If the OS refuses more threads, the pool stays as it is until the next attempt.
            // Nobody waits for their start hooks, as deadlines need this thread.
            let _ = threads.resize(size);
        }
        schedule(&threads, scaler, life, stats);
    };
    threads.service.timer.set(key, Box::new(tick));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds one load a second, and returns each change with its second.
    fn changes(mut size: usize, seconds: u64, load: impl Fn(u64) -> f64) -> Vec<(u64, usize)> {
        let mut scaler = Scaler::new(Autoscale::between(1, 12), 0);
        let change = |second| {
            size = scaler.decide(second * 1_000_000_000, load(second), size)?;
            Some((second, size))
        };
        (0..=seconds).filter_map(change).collect()
    }

    #[test]
    fn load_is_the_weighted_sum_of_capped_ratios() {
        let settings = Autoscale::between(1, 2);
        let is = |load: f64, expected: f64| (load - expected).abs() < 1e-12;
        assert!(is(settings.load(0.4, 500, 4096, Duration::from_secs(1)), 0.5));
        assert!(is(settings.load(1.0, 5000, 8192, Duration::from_secs(9)), 1.0));
        assert!(is(settings.load(0.0, 8, 16, Duration::ZERO), 0.175));
    }

    #[test]
    fn grows_by_half_with_a_rest_between_changes() {
        assert_eq!(changes(4, 900, |_| 0.4 + 0.35), [(60, 6), (180, 9), (300, 12)]);
        assert_eq!(changes(1, 100, |_| 1.0), [(60, 2)]);
    }

    #[test]
    fn shrinks_by_a_fifth_down_to_the_minimum() {
        assert_eq!(changes(10, 600, |_| 0.3), [(300, 8), (600, 7)]);
        assert_eq!(changes(2, 2000, |_| 0.0), [(300, 1)]);
    }

    #[test]
    fn intervals_without_a_sample_keep_the_wait() {
        let stats = |submitted, queued| Stats { submitted, queued, ..Stats::default() };
        let readings = [(9, 0), (15, 5), (16, 6), (16, 6), (16, 6), (16, 5), (16, 0)];
        let mut scaler = Scaler::new(Autoscale::between(1, 2), 0);
        scaler.wait = Duration::from_secs(2);
        let waits = readings.windows(2).zip(1..).map(|(pair, second)| {
            let [before, after] = [pair[0], pair[1]].map(|(all, queued)| stats(all, queued));
            scaler.wait(second * 1_000_000_000, &before, &after).as_secs()
        });
        assert_eq!(waits.collect::<Vec<_>>(), [2, 2, 2, 3, 2, 0]);
    }

    #[test]
    fn a_dip_restarts_the_wait() {
        assert_eq!(changes(4, 115, |second| if second == 50 { 0.7 } else { 0.9 }), [(111, 6)]);
        assert_eq!(changes(4, 1000, |_| 0.5), []);
    }
}
