//! Recordings, and the trace that they write.
#![cfg(feature = "timeline")]

mod common;

use std::sync::Barrier;

use common::{Stuck, pool, until, watchdog};
use leafcutter::Pool;
use leafcutter::observe::{RecordError, Recording, Timeline};
use serde_json::Value;

struct Trace(Value);

impl Trace {
    fn of(timeline: &Timeline) -> Trace {
        let mut json = Vec::new();
        timeline.write_json(&mut json).unwrap();
        Trace(serde_json::from_slice(&json).unwrap())
    }

    fn events(&self) -> impl Iterator<Item = &Value> {
        self.0["traceEvents"].as_array().unwrap().iter()
    }

    fn row(&self, name: &str, phase: &str) -> Vec<&Value> {
        let is_title = |e: &&Value| e["name"] == "thread_name" && e["args"]["name"] == name;
        let id = &self.events().find(is_title).unwrap_or_else(|| panic!("no {name}"))["tid"];
        self.events().filter(|event| event["tid"] == *id && event["ph"] == phase).collect()
    }

    fn activities(&self, name: &str) -> Vec<&str> {
        self.row(name, "X").iter().map(|slice| slice["name"].as_str().unwrap()).collect()
    }
}

fn until_parked(pool: &Pool) {
    // A worker counts as parked just before it is.
    until(|| pool.stats().workers.iter().all(|worker| worker.parks > 0));
    common::let_sleep(pool);
}

#[test]
fn a_worker_parks_searches_steals_and_runs() {
    watchdog(|| {
        let pool = Pool::builder().name("a \"b\"\n").threads(1).build().unwrap();
        until_parked(&pool);
        let (recording, before) = (Recording::start(pool.observer()).unwrap(), pool.stats());
        let both = Barrier::new(2);
        pool.scope(|s| {
            s.spawn(|_| _ = both.wait());
            both.wait();
        });
        let steals = (pool.stats() - before).workers[0].steals;
        // It can be finished after the pool is gone.
        drop(pool);
        let trace = Trace::of(&recording.finish());

        assert_eq!(trace.events().next().unwrap()["args"]["name"], "a \"b\"\n");
        let activities = trace.activities("worker 0");
        assert!(activities.windows(2).any(|pair| pair == ["park", "search"]), "{activities:?}");
        assert!(activities.windows(2).any(|pair| pair == ["search", "run"]), "{activities:?}");
        assert_eq!(trace.activities("caller 0")[0], "run");
        let stolen = trace.row("worker 0", "i");
        assert_eq!((stolen.len(), steals), (1, 1));
        assert_eq!(stolen[0]["args"], serde_json::json!({"from": "caller 0", "tasks": 1}));

        let time = |slice: &Value, key: &str| slice[key].as_f64().unwrap();
        for pair in trace.row("worker 0", "X").windows(2) {
            let gap = time(pair[1], "ts") - time(pair[0], "ts") - time(pair[0], "dur");
            assert!(gap.abs() < 1e-4, "a worker's slices follow each other: {pair:?}");
        }
    });
}

#[test]
fn a_task_that_outlasts_the_recording_is_in_it() {
    watchdog(|| {
        let pool = pool(1);
        let _stuck = Stuck::workers(&pool, 1);
        let timeline = Recording::start(pool.observer()).unwrap().finish();
        assert_eq!(Trace::of(&timeline).activities("worker 0"), ["run"]);
    });
}

#[test]
fn a_worker_that_starts_later_gets_a_row() {
    watchdog(|| {
        let pool = pool(1);
        let recording = Recording::start(pool.observer()).unwrap();
        pool.resize(2).unwrap();
        let _stuck = Stuck::workers(&pool, 2);
        assert_eq!(Trace::of(&recording.finish()).activities("worker 1").last(), Some(&"run"));
    });
}

#[test]
fn only_the_newest_events_are_kept() {
    watchdog(|| {
        let pool = pool(1);
        let recording = Recording::with_capacity(pool.observer(), 10).unwrap();
        (0..500).for_each(|_| pool.run(|| ()));
        let _stuck = Stuck::workers(&pool, 1);
        let timeline = recording.finish();
        let trace = Trace::of(&timeline);
        let activities = trace.activities("worker 0");
        assert_eq!((activities.len(), activities[9]), (10, "run"));
        assert!(timeline.dropped_events() >= 990);
        assert_eq!(trace.0["otherData"]["dropped_events"], timeline.dropped_events());
    });
}

#[test]
fn a_pool_has_one_recording_at_a_time() {
    let pool = pool(1);
    let observer = pool.observer();
    let start = |events| Recording::with_capacity(observer.clone(), events);
    assert_eq!(start(0).unwrap_err(), RecordError::NoCapacity);
    let first = start(usize::MAX).unwrap();
    assert_eq!(start(1).unwrap_err(), RecordError::AlreadyRecording);
    pool.join(|| (), || ());
    drop(first);
    let trace = Trace::of(&start(100).unwrap().finish());
    assert!(trace.events().all(|event| event["args"]["name"] != "caller 0"), "old events remain");
    drop(pool);
    assert_eq!(start(1).unwrap_err(), RecordError::PoolGone);
}

#[test]
fn the_global_pool_is_saved_and_write_errors_come_back() {
    let recording = Recording::start(leafcutter::observer()).unwrap();
    leafcutter::join(|| (), || ());
    let (timeline, folder) = (recording.finish(), tempfile::tempdir().unwrap());
    let path = folder.path().join("trace.json");
    timeline.save(&path).unwrap();
    let trace = Trace(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap());
    assert_eq!(trace.activities("caller 0")[0], "run");
    assert!(timeline.save(folder.path().join("missing/trace.json")).is_err());
    assert!(timeline.write_json(&mut [0; 16][..]).is_err());
}
