//! Spare threads are set up as workers are, are seen, and leave.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::{hint, thread};

use leafcutter::{Pool, WorkerState, blocking};

use crate::calls::*;
use crate::common::work::{Count, meet, on_each_worker};
use crate::common::{Gate, Stuck, let_sleep, until};
use crate::rig::{Opener, SOON};

/// Keeps every worker in `blocking` until it is dropped, so that all further work is the spares'.
fn block_workers(pool: &Pool) -> Opener {
    let (threads, blocked, release) =
        (pool.current_num_threads(), Count::default(), Gate::default());
    let all_busy = Arc::new(std::sync::Barrier::new(threads));
    for (all_busy, blocked, release) in vec![(all_busy, blocked.clone(), release.clone()); threads]
    {
        pool.spawn(move || {
            all_busy.wait();
            blocking(|| _ = (blocked.bump(), release.wait()));
        });
    }
    blocked.wait_for(threads);
    Opener(release)
}

#[test]
fn a_spare_has_the_pools_name_stack_and_start_hook() {
    thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
    fn use_stack(mebibytes: usize) -> usize {
        let block = [0u8; 1 << 20];
        let below = if mebibytes > 1 { use_stack(mebibytes - 1) } else { 0 };
        below + hint::black_box(&block).len()
    }
    with_each_size(|threads| {
        let builder =
            sized(threads).stack_size(64 << 20).thread_name(|index| format!("ant-{index}"));
        let pool = asleep(builder.on_thread_start(|_| IS_PREPARED.set(true)));
        let _blocked = block_workers(&pool);
        let look = || (IS_PREPARED.get(), thread::current().name().unwrap().to_owned());
        for (is_prepared, name) in on_each_worker(&pool, look) {
            assert!(is_prepared && name.starts_with("ant-"), "{name}");
        }
        assert_eq!(pool.run(|| use_stack(16)), 16 << 20);
        assert_eq!(pool.stats().spares_alive, threads as u64);
    });
}

#[test]
fn a_spare_is_used_again() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let mut seen = HashSet::new();
        for _ in 0..10 {
            let blocked = block_workers(&pool);
            seen.extend(on_each_worker(&pool, || thread::current().id()));
            drop(blocked);
            let_sleep(&pool);
        }
        assert!((threads..=2 * threads).contains(&seen.len()), "{} threads", seen.len());
    });
}

#[test]
fn the_pools_end_joins_its_spares_after_their_stop_hooks() {
    /// Counts the end of its thread, which comes after the stop hook.
    struct Last(Count);
    impl Drop for Last {
        fn drop(&mut self) {
            thread::sleep(SOON / 4);
            self.0.bump();
        }
    }
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });
    with_each_size(|threads| {
        let (alive, ended) = (Arc::new(Mutex::new(HashSet::new())), Count::default());
        let (starts, stops, counted) = (Arc::clone(&alive), Arc::clone(&alive), ended.clone());
        let builder = sized(threads).on_thread_start(move |index| {
            LAST.set(Some(Last(counted.clone())));
            starts.lock().unwrap().insert((thread::current().id(), index));
        });
        let stop = move |index| _ = stops.lock().unwrap().remove(&(thread::current().id(), index));
        let pool = builder.on_thread_stop(stop).build().unwrap();
        let blocked = block_workers(&pool);
        pool.run(|| meet(threads));
        assert_eq!(alive.lock().unwrap().len(), 2 * threads);
        drop((blocked, pool));
        assert_eq!((alive.lock().unwrap().len(), ended.get()), (0, 2 * threads));
    });
}

#[test]
fn spares_expire_and_the_workers_stay() {
    with_each_size(|threads| {
        let stopped = Count::default();
        let counted = stopped.clone();
        let builder = sized(threads).min_threads(threads).idle_timeout(SOON);
        let pool = asleep(builder.on_thread_stop(move |_| _ = counted.bump()));
        for round in 1..=2 {
            let blocked = block_workers(&pool);
            assert_eq!(on_each_worker(&pool, || ()).len(), threads);
            drop(blocked);
            until(|| pool.stats().spares_alive == 0);
            stopped.wait_for(round * threads);
            assert_eq!(pool.stats().workers_alive, threads as u64);
        }
    });
}

#[test]
fn spares_expire_beside_a_trickle_of_work() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads).min_threads(threads).idle_timeout(SOON));
        let blocked = block_workers(&pool);
        pool.run(|| meet(threads));
        drop(blocked);
        until(|| pool.submit(|| ()).unwrap().join().is_ok() && pool.stats().spares_alive == 0);
    });
}

#[test]
fn stats_show_the_spares_and_the_blocked_workers() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        assert!(pool.stats().workers.iter().all(|worker| !worker.is_spare));
        let _blocked = block_workers(&pool);
        let _stuck = Stuck::workers(&pool, threads);
        let stats = pool.stats();
        let count = |is_spare, state| {
            stats.workers.iter().filter(|it| (it.is_spare, it.state) == (is_spare, state)).count()
        };
        assert_eq!(count(false, WorkerState::Blocked), threads, "{stats}");
        assert_eq!(count(true, WorkerState::Active), threads, "{stats}");
        assert_eq!(stats.spares_alive, threads as u64);
        let table = stats.to_string();
        assert!(table.contains("spare") && table.contains("blocked"), "{table}");
    });
}

#[cfg(feature = "prometheus")]
#[test]
fn prometheus_shows_the_spares() {
    use leafcutter::observe::prometheus_client::{encoding::prometheus_text, registry::Registry};
    with_each_size(|threads| {
        let (pool, mut registry) = (asleep(sized(threads).name("p")), Registry::default());
        leafcutter::observe::Metrics::register(&mut registry).add(pool.observer()).unwrap();
        let assert_shows = |spares: usize| {
            let mut page = String::new();
            prometheus_text::encode(&mut page, &registry).unwrap();
            let series = format!("leafcutter_spares_alive{{pool=\"p\"}} {spares}");
            assert!(page.lines().any(|line| line == series), "no {series} in\n{page}");
            let mut names = HashSet::new();
            let mut samples = page.lines().filter(|line| !line.starts_with('#'));
            assert!(samples.all(|line| names.insert(line.rsplit_once(' ').unwrap().0)), "{page}");
        };
        assert_shows(0);
        let _busy = (block_workers(&pool), Stuck::workers(&pool, threads));
        assert_shows(threads);
    });
}

#[cfg(feature = "timeline")]
#[test]
fn the_timeline_has_a_row_for_each_spare() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let recording = leafcutter::observe::Recording::start(pool.observer()).unwrap();
        let _busy = (block_workers(&pool), Stuck::workers(&pool, threads));
        let mut json = Vec::new();
        recording.finish().write_json(&mut json).unwrap();
        let trace: serde_json::Value = serde_json::from_slice(&json).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let is_spare = |event: &&serde_json::Value| {
            event["name"] == "thread_name" && event["args"]["name"].to_string().contains("spare")
        };
        let rows: Vec<_> = events.iter().filter(is_spare).map(|title| &title["tid"]).collect();
        assert_eq!(rows.len(), threads);
        for row in rows {
            assert!(events.iter().any(|event| event["tid"] == *row && event["name"] == "run"));
        }
    });
}

#[test]
fn a_stop_hook_may_wait_for_its_threads_successor() {
    crate::common::watchdog(|| {
        let (in_hook, has_run) = (Gate::default(), Gate::default());
        let (entered, done) = (in_hook.clone(), has_run.clone());
        let hook = move |_| _ = (entered.open(), done.wait());
        let pool = sized(1).idle_timeout(SOON).on_thread_stop(hook).build().unwrap();
        pool.spawn(|| ());
        in_hook.wait();
        pool.submit(move || has_run.open()).unwrap().join().unwrap();
        assert_eq!(pool.shutdown().completed, 1);
    });
}
