//! Resizing, elastic pools and the autoscaler.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use leafcutter::{Autoscale, BuildError, Builder, Fate, Pool};

use crate::common::work::{Count, check_forks, meet};
use crate::common::{Gate, Stuck, until, watchdog};
use crate::rig::*;

/// Returns only if `count` submitted tasks run at the same time.
fn run_together(pool: &Pool, count: usize) {
    let all = Arc::new(Barrier::new(count));
    let submit = |all: Arc<Barrier>| pool.submit(move || all.wait()).unwrap();
    join_all(vec![all; count].into_iter().map(submit).collect::<Vec<_>>());
}

fn until_alive(pool: &Pool, workers: usize) {
    until(|| pool.stats().workers_alive == workers as u64);
}

/// Counts the threads that start, and those that stop.
fn counting(builder: Builder) -> (Arc<Pool>, Count, Count) {
    let (starts, stops) = (Count::default(), Count::default());
    let (start, stop) = (starts.clone(), stops.clone());
    let builder = builder.on_thread_start(move |_| _ = start.bump());
    (shared(builder.on_thread_stop(move |_| _ = stop.bump())), starts, stops)
}

#[test]
fn resize_changes_how_many_tasks_run_at_once() {
    watchdog(|| {
        let pool = shared(bounded(2, 100));
        for size in [5, 1, 8, 3, 3, 2] {
            pool.resize(size).unwrap();
            assert_eq!(pool.current_num_threads(), size);
            until_alive(&pool, size);
            run_together(&pool, size);
            pool.install(|| meet(size));
            let overlap = Arc::<Overlap>::default();
            let submit = |overlap: Arc<Overlap>| {
                pool.submit(move || overlap.during(|| thread::sleep(SOON / 100))).unwrap()
            };
            join_all(vec![Arc::clone(&overlap); 50].into_iter().map(submit).collect::<Vec<_>>());
            assert!(overlap.most() <= size);
        }
        for size in [0, 4097] {
            assert!(matches!(pool.resize(size), Err(BuildError::ThreadCount(_))));
        }
        assert_eq!(pool.current_num_threads(), 2);
    });
}

#[test]
fn resizing_from_anywhere_loses_nothing() {
    watchdog(|| {
        let ((pool, starts, stops), ran) = (counting(bounded(4, 64)), Count::default());
        on_threads(3, |thread| {
            let mut rng = fastrand::Rng::with_seed(thread as u64);
            for _ in 0..60 {
                let (size, ran) = (rng.usize(1..8), ran.clone());
                (0..20).for_each(|_| _ = pool.submit(tracked(&ran)).unwrap());
                let task = with(&pool, move |pool| {
                    (0..20).for_each(|_| pool.spawn(tracked(&ran)));
                    pool.resize(size).unwrap();
                    check_forks();
                });
                if thread == 0 { pool.install(task) } else { _ = pool.submit(task).unwrap() }
            }
        });
        ran.wait_for(3 * 60 * 40);
        assert_eq!(pool.shutdown().completed, 3 * 60 * 20 + 2 * 60);
        assert_eq!(starts.get(), stops.get());
    });
}

#[test]
fn shrinking_does_not_wait_for_running_tasks() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(4, 4));
        let queued = fill(&pool);
        pool.resize(1).unwrap();
        drop(stuck);
        join_all(queued);
        until_alive(&pool, 1);
    });
}

#[test]
fn a_terminated_pool_restarts_at_its_new_size() {
    watchdog(|| {
        let pool = shared(bounded(1, 4));
        pool.shutdown();
        pool.resize(3).unwrap();
        assert_eq!(pool.stats().workers_alive, 0);
        pool.restart().unwrap();
        run_together(&pool, 3);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn resize_keeps_the_pinning_rule() {
    use crate::common::linux::{mask_of, own_mask, workers};
    crate::common::child::in_child(|| {
        let cpus = own_mask();
        let (count, pool) = (cpus.len(), shared(bounded(cpus.len(), 4)));
        for size in [count + 1, count, 1, count, count + 3, 1, count + 1] {
            pool.resize(size).unwrap();
            let pinned = cpus.iter().map(|&cpu| vec![cpu]).collect();
            let expected = if size == count { pinned } else { vec![cpus.clone(); size] };
            until(|| workers().len() == size);
            until(|| {
                let mut masks: Vec<_> = workers().into_iter().map(Some).map(mask_of).collect();
                masks.sort();
                masks == expected
            });
        }
    });
}

#[test]
fn an_elastic_pool_starts_threads_on_demand_and_lets_them_expire() {
    watchdog(|| {
        for keep in [0, 2] {
            let builder =
                bounded(200, 16).min_threads(keep).idle_timeout(SOON).stack_size(256 << 10);
            let (pool, starts, stops) = counting(builder);
            assert_eq!((starts.get(), pool.stats().workers_alive), (keep, keep as u64));
            for count in [200, 1, 30] {
                run_together(&pool, count);
                until_alive(&pool, keep);
                until(|| starts.get() - stops.get() == keep);
            }
            pool.install(|| meet(10));
            pool.run(|| meet(10));
            thread::sleep(2 * SOON);
            until_alive(&pool, keep);
        }
    });
}

#[test]
fn an_elastic_pool_stays_small_under_a_trickle_and_stops_at_its_maximum() {
    watchdog(|| {
        let (pool, starts, _) = counting(bounded(20, 5).min_threads(1));
        for _ in 0..50 {
            until(|| pool.stats().workers_parked == pool.stats().workers_alive);
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        assert!(starts.get() <= 2, "{} threads started", starts.get());
        let _stuck = Stuck::workers(&pool, 20);
        fill(&pool);
        assert!(pool.submit_timeout(|| (), SOON).is_err());
        assert_eq!(starts.get(), 20);
    });
}

#[test]
fn an_elastic_pool_that_grows_starts_threads_for_its_backlog() {
    watchdog(|| {
        let (pool, _stuck) = busy(bounded(1, 4).min_threads(1));
        let queued = fill(&pool);
        pool.resize(2).unwrap();
        join_all(queued);
    });
}

#[test]
fn no_task_is_lost_to_a_worker_that_expires() {
    watchdog(|| {
        let pool = shared(bounded(2, 1).min_threads(0).idle_timeout(Duration::ZERO));
        for round in 0..1000 {
            thread::sleep(Duration::from_micros(round % 150));
            assert!(pool.submit(leafcutter::worker_index).unwrap().join().unwrap().is_some());
        }
        until_alive(&pool, 0);
        assert!(pool.shutdown().terminated);
    });
}

fn hasty(min_threads: usize, max_threads: usize) -> Autoscale {
    let mut settings = Autoscale::between(min_threads, max_threads);
    settings.interval = SOON / 10;
    (settings.grow_after, settings.shrink_after, settings.cool_down) = (SOON, SOON, SOON);
    settings
}

#[test]
fn the_autoscaler_follows_the_load_in_every_life() {
    watchdog(|| {
        let pool = shared(bounded(1, 4).autoscale(hasty(2, 6)));
        for _ in 0..2 {
            assert_eq!(pool.current_num_threads(), 2);
            let gate = Gate::default();
            (0..6 + 4).for_each(|_| _ = pool.submit(held_by(&gate)).unwrap());
            until(|| pool.stats().running == 6);
            thread::sleep(3 * SOON);
            assert_eq!(pool.current_num_threads(), 6);
            gate.open();
            until_alive(&pool, 2);
            pool.shutdown();
            pool.restart().unwrap();
        }
    });
}

#[test]
fn the_autoscaler_sees_the_wait_behind_tasks_that_outlast_its_interval() {
    watchdog(|| {
        let mut settings = hasty(1, 2);
        settings.full_wait = SOON;
        // Half a queue is too little without the wait.
        let (pool, _stuck) = busy(bounded(1, 10).autoscale(settings));
        join_all([(); 5].map(|()| pool.submit(|| ()).unwrap()));
    });
}

#[test]
fn a_slow_start_hook_holds_up_no_deadline_while_the_autoscaler_grows() {
    watchdog(|| {
        let (gate, starts) = (Gate::default(), Count::default());
        let (held, start) = (gate.clone(), starts.clone());
        let hook = move |_| _ = (start.bump() > 1).then(|| held.wait());
        let (pool, _stuck) = busy(bounded(1, 1).autoscale(hasty(1, 2)).on_thread_start(hook));
        let (_opener, queued) = (Opener(gate), fill(&pool));
        starts.wait_for(2);
        queued[0].cancel();
        assert_eq!(fate(pool.task().timeout(SOON).submit(|| ()).unwrap()), Fate::TimedOut);
    });
}

#[test]
fn bad_settings_are_named() {
    let scaled = |change: fn(&mut Autoscale)| {
        let mut settings = Autoscale::between(1, 2);
        change(&mut settings);
        Pool::builder().autoscale(settings)
    };
    let cases = [
        (bounded(2, 1).min_threads(3), "min_threads"),
        (scaled(|settings| settings.min_threads = 3), "min_threads"),
        (scaled(|settings| settings.interval = Duration::ZERO), "interval"),
        (scaled(|settings| settings.full_queue = 0), "full_queue"),
        (scaled(|settings| settings.grow_by = f64::NAN), "grow_by"),
        (scaled(|settings| settings.shrink_at = 0.9), "shrink_at"),
    ];
    for (builder, name) in cases {
        assert!(builder.build().unwrap_err().to_string().contains(name), "{name}");
    }
}
