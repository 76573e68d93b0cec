//! Names, per-worker figures, subtraction and the table.

mod common;

use std::time::{Duration, Instant};

use common::work::{Count, join_leaves};
use common::{Stuck, pool, until, watchdog};
use leafcutter::{Pool, Stats, WhenFull, WorkerState};

fn states(stats: &Stats) -> Vec<WorkerState> {
    stats.workers.iter().map(|worker| worker.state).collect()
}

#[test]
fn pools_have_names() {
    let named = Pool::builder().threads(1).name("images").build().unwrap();
    assert_eq!((named.name(), named.stats().name.as_str()), ("images", "images"));
    assert_eq!(named.install(leafcutter::observer), named.observer());
    assert_ne!(pool(1).name(), pool(1).name());
    assert_eq!(leafcutter::observer().name(), "global");
    assert_eq!(leafcutter::stats().name, "global");
    let error = Pool::builder().name("").build().unwrap_err();
    assert!(error.to_string().contains("name must not be empty"), "{error}");
}

#[test]
fn an_observer_keeps_nothing_alive() {
    watchdog(|| {
        let witness = std::sync::Arc::new(());
        let held = witness.clone();
        let pool =
            Pool::builder().threads(2).on_panic(move |_| drop(held.clone())).build().unwrap();
        let observer = pool.observer();
        assert!(!observer.is_gone());
        drop(pool);
        assert!(observer.is_gone() && observer.stats().is_none());
        assert_eq!(std::sync::Arc::strong_count(&witness), 1);
    });
}

#[test]
fn each_worker_shows_its_state_and_busy_time() {
    watchdog(|| {
        let pool = pool(3);
        let stuck = Stuck::workers(&pool, 1);
        until(|| pool.stats().workers_parked == 2);
        let outer = Instant::now();
        let before = pool.stats();
        let inner = Instant::now();
        until(|| inner.elapsed() > Duration::from_millis(5));
        let (inner, gap, outer) = (inner.elapsed(), pool.stats() - before, outer.elapsed());

        assert_eq!(gap.workers.iter().map(|worker| worker.index).collect::<Vec<_>>(), [0, 1, 2]);
        assert_eq!(gap.workers_active, 1);
        assert!((inner..=outer).contains(&gap.elapsed), "{gap}");
        assert!((inner..=outer).contains(&gap.busy_time), "{gap}");
        for worker in &gap.workers {
            let is_active = worker.state == WorkerState::Active;
            assert_eq!(worker.busy_time, if is_active { gap.busy_time } else { Duration::ZERO });
        }

        drop(stuck);
        pool.resize(1).unwrap();
        until(|| {
            states(&pool.stats()) == [WorkerState::Parked, WorkerState::Gone, WorkerState::Gone]
        });
        assert_eq!(pool.stats().workers[2].cpu, None);
        pool.resize(3).unwrap();
        until(|| states(&pool.stats()) == [WorkerState::Parked; 3]);
        pool.shutdown();
        assert_eq!(states(&pool.stats()), [WorkerState::Gone; 3]);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn each_worker_shows_its_cpu() {
    use leafcutter::Pinning;
    let cores = core_affinity::get_core_ids().unwrap();
    let cpus: Vec<usize> = cores.iter().rev().take(4).map(|core| core.id).collect();
    let seen =
        |pool: &Pool| pool.stats().workers.iter().map(|w| w.cpu.unwrap()).collect::<Vec<_>>();
    assert_eq!(seen(&Pool::builder().pinning(Pinning::Cpus(cpus.clone())).build().unwrap()), cpus);

    // A worker that moves is seen on its new CPU when it next starts to work.
    let loose = Pool::builder().threads(1).pinning(Pinning::Off).build().unwrap();
    watchdog(move || {
        for id in cpus {
            assert!(loose.run(|| core_affinity::set_for_current(core_affinity::CoreId { id })));
            until(|| loose.stats().workers_parked == 1);
            loose.run(|| ());
            assert_eq!(seen(&loose), [id]);
        }
    });
}

#[test]
fn counts_never_fall_while_the_pool_works() {
    watchdog(|| {
        let (pool, rounds) = (pool(2), Count::default());
        std::thread::scope(|threads| {
            threads.spawn(|| {
                while rounds.bump() < 200 {
                    pool.submit(|| join_leaves(0..16, &|_| ())).unwrap().join().unwrap();
                }
            });
            let mut before = pool.stats();
            while rounds.get() < 200 {
                let now = pool.stats();
                assert!(now.submitted >= before.submitted && now.completed >= before.completed);
                let mut pairs = now.workers.iter().zip(&before.workers);
                assert!(pairs.all(|(now, then)| now.busy_time >= then.busy_time));
                before = now;
            }
        });
    });
}

#[test]
fn levels_stay_within_their_bounds_under_a_flood() {
    watchdog(|| {
        let pool = Pool::builder().threads(2).queue_capacity(8).build().unwrap();
        std::thread::scope(|threads| {
            let flood = threads.spawn(|| (0..3000).for_each(|_| drop(pool.submit(|| ()))));
            while !flood.is_finished() {
                let now = pool.stats();
                assert!(now.queued <= 8 && now.running <= 2, "{now}");
                assert_eq!(now.submitted, now.queued + now.running + now.completed);
            }
        });
    });
}

#[test]
fn snapshots_subtract_and_print() {
    watchdog(|| {
        let builder = Pool::builder().name("a\nb").threads(1).queue_capacity(2);
        let pool = builder.when_full(WhenFull::Reject).build().unwrap();
        let complete = |tasks| (0..tasks).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        assert!(pool.stats().to_string().contains("queue wait          0          -"));
        complete(5);
        let before = pool.stats();
        complete(3);
        let _stuck = Stuck::workers(&pool, 1);
        pool.submit(|| ()).unwrap().cancel();
        let refused = (0..6).filter(|_| pool.submit(|| ()).is_err()).count();
        let after = pool.stats();

        let gap = &after - &before;
        assert_eq!((gap.submitted, gap.completed, gap.cancelled, gap.rejected), (6, 3, 1, 4));
        assert_eq!((refused, gap.queue_wait.count(), gap.run_time.count()), (4, 3, 3));
        assert_eq!((gap.queued, gap.queue_capacity, gap.workers_alive), (2, 2, 1));
        let backwards = before - after;
        assert_eq!((backwards.submitted, backwards.elapsed), (0, Duration::ZERO));
        assert!(!backwards.to_string().contains("NaN"));

        let table = gap.to_string();
        let lines: Vec<String> = table
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        for start in [
            r#"pool "a\nb" over "#,
            "workers 1 alive, 1 active, 0 parked",
            "queue 2 of 2",
            "tasks 6 submitted, 4 rejected, 0 running",
            "fates 3 completed (0 failed), 0 panicked, 1 cancelled, 0 timed out, 0 discarded",
            "queue wait 3 ",
            "0 active ",
        ] {
            assert!(lines.iter().any(|line| line.starts_with(start)), "no {start:?} in\n{table}");
        }
    });
}
