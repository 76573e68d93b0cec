//! The page that Prometheus scrapes.
#![cfg(feature = "prometheus")]

mod common;

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use common::{Stuck, watchdog};
use leafcutter::Pool;
use leafcutter::observe::Metrics;
use leafcutter::observe::prometheus_client::encoding::{prometheus_text, text};
use leafcutter::observe::prometheus_client::registry::Registry;

const AWKWARD_NAME: &str = "a\"} 1\nevil{b=\"\\";

fn named(name: &str) -> Pool {
    Pool::builder().name(name).threads(1).queue_capacity(2).build().unwrap()
}

fn export(pools: &[&Pool]) -> (Registry, Metrics) {
    let mut registry = Registry::default();
    let metrics = Metrics::register(&mut registry);
    pools.iter().for_each(|pool| metrics.add(pool.observer()).unwrap());
    (registry, metrics)
}

fn scrape(registry: &Registry) -> String {
    let mut page = String::new();
    prometheus_text::encode(&mut page, registry).unwrap();
    page
}

fn value(page: &str, series: &str) -> f64 {
    let value =
        page.lines().find_map(|line| line.strip_prefix("leafcutter_")?.strip_prefix(series));
    value.unwrap_or_else(|| panic!("no {series} in\n{page}")).trim().parse().unwrap()
}

#[test]
fn each_scrape_shows_each_pool_as_it_is_then() {
    watchdog(|| {
        let (busy, idle) = (named("busy"), named("idle"));
        let (registry, _) = export(&[&busy, &idle]);
        assert_eq!(value(&scrape(&registry), r#"tasks_rejected_total{pool="busy"}"#), 0.0);

        busy.submit(|| ()).unwrap().join().unwrap();
        let _stuck = Stuck::workers(&busy, 1);
        (0..5).for_each(|_| drop(busy.try_submit(|| ())));
        let page = scrape(&registry);
        for (series, expected) in [
            (r#"workers_active{pool="busy"}"#, 1.0),
            (r#"workers_active{pool="idle"}"#, 0.0),
            (r#"queue_length{pool="busy"}"#, 2.0),
            (r#"tasks_submitted_total{pool="busy"}"#, 3.0),
            (r#"tasks_rejected_total{pool="busy"}"#, 3.0),
            (r#"tasks_rejected_total{pool="idle"}"#, 0.0),
            (r#"tasks_finished_total{pool="busy",fate="completed"}"#, 1.0),
        ] {
            assert_eq!(value(&page, series), expected, "{series}");
        }
        assert!(value(&page, r#"worker_busy_seconds_total{pool="busy",worker="0"}"#) > 0.0);
        assert_eq!(page.matches("# TYPE leafcutter_workers_active gauge").count(), 1);
    });
}

#[test]
fn buckets_agree_with_the_histogram() {
    let pool = named("p");
    (0..50).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
    let (page, waits) = (scrape(&export(&[&pool]).0), pool.stats().queue_wait);
    let prefix = r#"leafcutter_queue_wait_seconds_bucket{pool="p",le=""#;
    let buckets = page.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once("\"} "));
    let buckets: Vec<(f64, u64)> =
        buckets.map(|(end, count)| (end.parse().unwrap(), count.parse().unwrap())).collect();
    assert_eq!((buckets.len(), buckets[27]), (28, (f64::INFINITY, 50)));
    for &(end, count) in &buckets[..27] {
        assert_eq!(count, waits.count_below(std::time::Duration::from_secs_f64(end)));
    }
    assert_eq!(value(&page, r#"queue_wait_seconds_count{pool="p"}"#), 50.0);
    assert_eq!(value(&page, r#"queue_wait_seconds_sum{pool="p"}"#), waits.sum().as_secs_f64());
}

#[test]
fn a_name_is_taken_until_its_pool_is_dropped() {
    let (first, second) = (named("twin"), named("twin"));
    let (registry, metrics) = export(&[&first, &first]);
    assert_eq!(scrape(&registry).matches("leafcutter_workers_alive{").count(), 1);
    let error = metrics.add(second.observer()).unwrap_err().to_string();
    assert!(error.contains("\"twin\"") && error.contains("Builder::name"), "{error}");

    drop(first);
    assert_eq!(scrape(&registry), "");
    metrics.add(second.observer()).unwrap();
    assert_eq!(value(&scrape(&registry), r#"workers_alive{pool="twin"}"#), 1.0);
}

#[test]
fn the_global_pool_and_an_unbounded_queue_are_exported() {
    let unbounded =
        Pool::builder().name("u").threads(1).queue_capacity(usize::MAX).build().unwrap();
    let (registry, metrics) = export(&[&unbounded]);
    metrics.add(leafcutter::observer()).unwrap();
    let mut page = String::new();
    text::encode(&mut page, &registry).unwrap();
    let threads = leafcutter::current_num_threads() as f64;
    assert_eq!(value(&page, r#"workers_alive{pool="global"}"#), threads);
    assert!(value(&page, r#"queue_capacity{pool="u"}"#) > 1e9);
}

#[test]
fn an_awkward_name_stays_a_label_value() {
    let (awkward, plain) = (named(AWKWARD_NAME), named("plain"));
    let page = scrape(&export(&[&awkward, &plain]).0);
    assert_eq!(value(&page, r#"workers_alive{pool="a\"} 1\nevil{b=\"\\"}"#), 1.0);
    assert!(page.lines().all(|line| line.starts_with("# ") || line.starts_with("leafcutter_")));

    match Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => eprintln!("no promtool to lint with"),
        promtool => {
            let mut promtool = promtool.unwrap();
            promtool.stdin.take().unwrap().write_all(page.as_bytes()).unwrap();
            assert!(promtool.wait().unwrap().success(), "promtool objects to\n{page}");
        }
    }
}
