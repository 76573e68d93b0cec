//! Reads the pools' figures at each scrape.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;
use std::{error, fmt};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::pool::{Observer, Stats, WorkerStats};
use crate::sys::Mutex;
use crate::task::Histogram;

/// Buckets end at these powers of two nanoseconds, from 1 µs to 69 s. A `Histogram`'s own end
/// there too, so the counts are exact.
const BUCKET_POWERS: RangeInclusive<u32> = 10..=36;

/// The pools that a Prometheus registry exports, each under the label `pool`.
///
/// Figures are read when the registry is encoded, so nothing has to poll. A dropped pool leaves
/// the page, and frees its name. Clones share one set of pools.
///
/// ```
/// use leafcutter::observe::Metrics;
/// use leafcutter::observe::prometheus_client::{encoding::prometheus_text, registry::Registry};
///
/// let pool = leafcutter::Pool::builder().name("images").build()?;
/// let mut registry = Registry::default();
/// let metrics = Metrics::register(&mut registry);
/// metrics.add(pool.observer())?;
/// metrics.add(leafcutter::observer())?;
///
/// let mut page = String::new();
/// prometheus_text::encode(&mut page, &registry)?;
/// assert!(page.contains(r#"leafcutter_tasks_rejected_total{pool="images"} 0"#));
/// assert!(page.contains(r#"leafcutter_workers_active{pool="global"}"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Metrics(Arc<Pools>);

#[derive(Debug, Default)]
struct Pools(Mutex<Vec<Observer>>);

impl Metrics {
    /// Adds a collector without pools. Call it once for a registry, and [`add`](Self::add) every
    /// pool to that: a second collector would repeat the metrics' names, which spoils the page.
    pub fn register(registry: &mut Registry) -> Metrics {
        let pools = Arc::<Pools>::default();
        registry.register_collector(Box::new(Arc::clone(&pools)));
        Metrics(pools)
    }

    /// Exports this pool from the next scrape on. Adding it again changes nothing.
    pub fn add(&self, pool: Observer) -> Result<(), NameTaken> {
        let mut pools = self.0.0.lock();
        pools.retain(|other| !other.is_gone());
        match pools.iter().find(|other| other.name() == pool.name()) {
            Some(other) if *other != pool => return Err(NameTaken(pool.name().into())),
            Some(_) => {}
            None => pools.push(pool),
        }
        Ok(())
    }
}

/// Another pool of this name is exported already, and their series would collide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameTaken(String);

impl fmt::Display for NameTaken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a pool named {:?} is exported already: give another to Builder::name", self.0)
    }
}

impl error::Error for NameTaken {}

impl Collector for Pools {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        // Read outside the lock, as a pool that ends meanwhile drops its hooks on this thread.
        let observers = self.0.lock().clone();
        let pools: Vec<Stats> = observers.iter().filter_map(Observer::stats).collect();
        if pools.is_empty() { Ok(()) } else { Page { encoder, pools: &pools }.write() }
    }
}

struct Page<'a, 'e> {
    encoder: DescriptorEncoder<'e>,
    pools: &'a [Stats],
}

impl Page<'_, '_> {
    /// The encoder adds `_total` to the names of counters.
    #[rustfmt::skip]
    fn write(&mut self) -> fmt::Result {
        self.each("workers_alive", "Worker threads that exist.", |s| gauge(s.workers_alive))?;
        self.each("spares_alive", "Workers that stand in for blocked ones.", |s| gauge(s.spares_alive))?;
        self.each("workers_active", "Workers that are in a task.", |s| gauge(s.workers_active))?;
        self.each("workers_parked", "Workers asleep for want of work.", |s| gauge(s.workers_parked))?;
        self.each("queue_length", "Accepted tasks that have not started.", |s| gauge(s.queued))?;
        self.each("queue_capacity", "The most tasks that may be queued.", |s| gauge(s.queue_capacity))?;
        self.each("tasks_running", "Accepted tasks that are under way.", |s| gauge(s.running))?;
        self.each("tasks_submitted", "Tasks that were accepted.", |s| count(s.submitted))?;
        self.each("tasks_rejected", "Submissions that were refused.", |s| count(s.rejected))?;
        self.split("tasks_finished", "Accepted tasks, by how they ended.", "fate", fates)?;
        self.each("tasks_failed", "Completed fallible tasks that gave an error.", |s| count(s.failed))?;
        self.each("submitters_blocked", "Submitters waiting for room.", |s| gauge(s.submitters_blocked))?;
        self.each("blocked_seconds", "Time that submitters waited for room.", |s| seconds(s.blocked_time))?;
        self.each("queue_wait_seconds", "Time from acceptance to start.", |s| Buckets::of(&s.queue_wait))?;
        self.each("run_time_seconds", "Time from a task's start to its end.", |s| Buckets::of(&s.run_time))?;
        self.each("steals", "Times that a thread took work from another.", |s| count(s.steals))?;
        self.each("tasks_stolen", "Tasks that steals moved.", |s| count(s.tasks_stolen))?;
        self.each("parks", "Times that a thread went to sleep.", |s| count(s.parks))?;
        self.each("wakes", "Times that a sleeping worker was woken.", |s| count(s.wakes))?;
        self.each("barriers", "Process-wide memory barriers.", |s| count(s.barriers))?;
        self.split("worker_busy_seconds", "Time that a worker spent in tasks.", "worker", |s| {
            by_worker(s, |worker| Some(seconds(worker.busy_time)))
        })?;
        self.split("worker_cpu", "The CPU on which a worker was last seen.", "worker", |s| {
            by_worker(s, |worker| Some(gauge(worker.cpu? as u64)))
        })
    }

    /// A metric with one series for each pool.
    fn each<M: EncodeMetric>(
        &mut self,
        name: &str,
        help: &str,
        of: fn(&Stats) -> M,
    ) -> fmt::Result {
        let series = self.pools.iter().map(|pool| ([("pool", pool.name.clone())], of(pool)));
        self.family(name, help, series.collect())
    }

    /// A metric whose series have a second label.
    fn split<M: EncodeMetric>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        of: fn(&Stats) -> Vec<(String, M)>,
    ) -> fmt::Result {
        let series = self.pools.iter().flat_map(|pool| {
            let labels = move |value| [("pool", pool.name.clone()), (label, value)];
            of(pool).into_iter().map(move |(value, metric)| (labels(value), metric))
        });
        self.family(name, help, series.collect())
    }

    fn family<M: EncodeMetric, const LABELS: usize>(
        &mut self,
        name: &str,
        help: &str,
        series: Vec<([(&str, String); LABELS], M)>,
    ) -> fmt::Result {
        let Some((_, first)) = series.first() else { return Ok(()) };
        let name = format!("leafcutter_{name}");
        let mut family = self.encoder.encode_descriptor(&name, help, None, first.metric_type())?;
        series.iter().try_for_each(|(labels, metric)| metric.encode(family.encode_family(labels)?))
    }
}

fn gauge(value: u64) -> ConstGauge {
    // The encoder fails on more, and `usize::MAX` is a fair way to ask for an unbounded queue.
    ConstGauge::new(value.try_into().unwrap_or(i64::MAX))
}

fn count(value: u64) -> ConstCounter {
    ConstCounter::new(value)
}

fn seconds(time: Duration) -> ConstCounter<f64> {
    ConstCounter::new(time.as_secs_f64())
}

fn fates(stats: &Stats) -> Vec<(String, ConstCounter)> {
    let fates = [
        ("completed", stats.completed),
        ("panicked", stats.panicked),
        ("cancelled", stats.cancelled),
        ("timed_out", stats.timed_out),
        ("discarded", stats.discarded),
    ];
    fates.map(|(fate, tasks)| (fate.into(), count(tasks))).into()
}

fn by_worker<M>(stats: &Stats, of: fn(&WorkerStats) -> Option<M>) -> Vec<(String, M)> {
    stats.workers.iter().filter_map(|one| Some((one.index.to_string(), of(one)?))).collect()
}

struct Buckets {
    seconds: f64,
    tasks: u64,
    /// Each bucket's end, and the tasks in that bucket alone.
    counts: Vec<(f64, u64)>,
}

impl Buckets {
    fn of(times: &Histogram) -> Buckets {
        let ends = BUCKET_POWERS.map(|power| Duration::from_nanos(1 << power));
        let below = ends.map(|end| (end.as_nanos() as f64 / 1e9, times.count_below(end)));
        let mut counted = 0;
        let counts = below
            .chain([(f64::INFINITY, times.count())])
            .map(|(end, below)| (end, below - std::mem::replace(&mut counted, below)));
        Buckets {
            seconds: times.sum().as_secs_f64(),
            tasks: times.count(),
            counts: counts.collect(),
        }
    }
}

impl EncodeMetric for Buckets {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        encoder.encode_histogram::<NoLabelSet>(self.seconds, self.tasks, &self.counts, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
