//! Building and dropping pools.

mod common;

use std::error::Error;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use common::child::{Child, in_child};
use common::work::{Count, check_everything, check_forks, on_each_worker};
use common::{Gate, SIZES, Stuck, let_sleep, pool, watchdog};
use leafcutter::{BuildError, Builder, Pinning, Pool, spawn, worker_index};

/// Runs `test` at each size with a pool, its size, and the count of its workers that have stopped.
fn with_counted_stops(test: fn(Pool, usize, &Count)) {
    for threads in SIZES {
        watchdog(move || {
            let stopped = Count::default();
            let counter = stopped.clone();
            // A spare would run the hook too.
            let builder = Pool::builder().threads(threads).max_blocking_threads(0);
            test(
                builder.on_thread_stop(move |_| _ = counter.bump()).build().unwrap(),
                threads,
                &stopped,
            );
        });
    }
}

/// Spawns a tree of `2 << depth` detached tasks, less one.
fn spawn_tree(depth: u32, ran: Count) {
    spawn(move || {
        ran.bump();
        (0..2).filter(|_| depth > 0).for_each(|_| spawn_tree(depth - 1, ran.clone()));
    });
}

#[test]
fn a_pool_is_send_and_sync() {
    let pool = Arc::new(pool(2));
    assert_eq!(thread::spawn(move || pool.join(|| 1, || 2)).join().unwrap(), (1, 2));
}

#[test]
fn drop_finishes_accepted_work_and_what_that_spawns() {
    with_counted_stops(|pool, threads, stopped| {
        let (stuck, ran) = (Stuck::workers(&pool, threads), Count::default());
        pool.install(|| (0..10).for_each(|_| spawn_tree(6, ran.clone())));
        pool.spawn(check_forks);
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(5));
            drop(stuck);
        });
        drop(pool);
        assert_eq!((ran.get(), stopped.get()), (10 * 127, threads));
    });
}

#[test]
fn a_pool_that_is_being_dropped_keeps_all_its_workers_for_the_last_task() {
    with_counted_stops(|pool, threads, _| {
        let met = Count::default();
        let counter = met.clone();
        pool.spawn(move || {
            thread::sleep(Duration::from_millis(10));
            common::work::meet(threads);
            counter.bump();
        });
        drop(pool);
        assert_eq!(met.get(), 1);
    });
}

#[test]
fn drop_races_with_start_spawn_and_sleep() {
    watchdog(|| {
        for round in 0..300 {
            let (pool, ran) = (pool(SIZES[round % 3]), Count::default());
            if round % 50 < 3 {
                let_sleep(&pool);
            }
            pool.install(|| (0..round % 4).for_each(|_| spawn_tree(1, ran.clone())));
            drop(pool);
            assert_eq!(ran.get(), round % 4 * 3);
        }
    });
}

/// Has a detached task of `pool` pass the pool to `drop_it`, and then go on working.
fn drop_from_inside(pool: Pool, threads: usize, stopped: &Count, drop_it: fn(Pool)) {
    let ((sender, receiver), ran) = (mpsc::channel::<Arc<Pool>>(), Count::default());
    let (pool, counter, is_last) = (Arc::new(pool), ran.clone(), Gate::default());
    let wait = is_last.clone();
    pool.spawn(move || {
        wait.wait();
        drop_it(Arc::into_inner(receiver.recv().unwrap()).unwrap());
        check_forks();
        spawn_tree(3, counter);
    });
    pool.install(|| spawn_tree(3, ran.clone()));
    sender.send(pool).unwrap();
    is_last.open();
    stopped.wait_for(threads);
    assert_eq!(ran.get(), 30);
}

#[test]
fn a_task_drops_its_own_pool() {
    with_counted_stops(|pool, threads, stopped| drop_from_inside(pool, threads, stopped, drop));
}

#[test]
fn a_fork_of_a_task_drops_its_own_pool() {
    with_counted_stops(|pool, threads, stopped| {
        drop_from_inside(pool, threads, stopped, |pool| {
            let barrier = std::sync::Barrier::new(pool.current_num_threads().min(2));
            leafcutter::join(|| barrier.wait(), || (barrier.wait(), drop(pool)));
        });
    });
}

#[test]
fn a_task_drops_its_own_pool_from_inside_another() {
    with_counted_stops(|own, threads, stopped| {
        drop_from_inside(own, threads, stopped, |own| pool(1).run(|| drop(own)));
    });
}

#[test]
fn hooks_run_once_on_each_named_worker() {
    for threads in SIZES {
        watchdog(move || {
            let log = Arc::new(Mutex::new(Vec::new()));
            let hook = |event: &'static str| {
                let log = Arc::clone(&log);
                move |index: usize| {
                    let name = thread::current().name().map(String::from);
                    log.lock().unwrap().push((event, index, name));
                }
            };
            let expected = |event| (0..threads).map(move |i| (event, i, Some(format!("w{i}"))));
            let take_log = || {
                let mut log = std::mem::take(&mut *log.lock().unwrap());
                log.sort();
                log
            };
            let builder = Pool::builder().threads(threads).thread_name(|i| format!("w{i}"));
            let pool = builder.on_thread_start(hook("start")).on_thread_stop(hook("stop")).build();
            assert_eq!(take_log(), Vec::from_iter(expected("start")));
            let indices = on_each_worker(pool.as_ref().unwrap(), worker_index);
            assert!(indices.into_iter().eq((0..threads).map(Some)));
            drop(pool);
            assert_eq!(take_log(), Vec::from_iter(expected("stop")));
            assert_eq!(Arc::strong_count(&log), 1, "the hooks were not dropped");
        });
    }
}

#[test]
fn hooks_may_fork_and_spawn() {
    for threads in SIZES {
        watchdog(move || {
            let ran = Count::default();
            let counter = ran.clone();
            let hook = move |_| {
                check_forks();
                spawn_tree(1, counter.clone());
            };
            let builder = Pool::builder().threads(threads).on_thread_start(hook.clone());
            drop(builder.on_thread_stop(hook).build().unwrap());
            assert_eq!(ran.get(), 2 * 3 * threads);
        });
    }
}

/// Builds in vain, and checks that the message has `cause` and that no thread is left.
fn refusal(builder: Builder, cause: &str) -> BuildError {
    #[cfg(target_os = "linux")]
    let before = common::linux::threads().len();
    let error = builder.build().unwrap_err();
    assert!(error.to_string().contains(cause), "no {cause:?} in: {error}");
    #[cfg(target_os = "linux")]
    common::linux::until_threads_are(before);
    error
}

#[test]
fn bad_settings_are_named_and_leave_no_thread() {
    in_child(|| {
        for count in [0, 4097, usize::MAX] {
            let error = refusal(Pool::builder().threads(count), &format!("{count} threads"));
            assert!(matches!(error, BuildError::ThreadCount(named) if named == count));
        }
        for cpu in [1023, 1024, usize::MAX] {
            let builder = Pool::builder().pinning(Pinning::Cpus(vec![cpu]));
            let error = refusal(builder, &format!("CPU {cpu}"));
            assert!(matches!(error, BuildError::CpuNotAllowed { .. }));
        }
        refusal(Pool::builder().pinning(Pinning::Cpus(Vec::new())), "empty");
        for threads in SIZES {
            let name = move |i| if i + 1 == threads { "a\0b".into() } else { String::new() };
            refusal(Pool::builder().threads(threads).thread_name(name), "NUL");
            let huge_stack = Pool::builder().threads(threads).stack_size(usize::MAX / 4);
            assert!(refusal(huge_stack, "could not start").source().is_some());
        }
    });
}

#[test]
fn malformed_variables_are_named_unless_overridden() {
    let threads = ["0", "4097", "-1", "two", "2.0", "99999999999999999999999"];
    let pinnings = ["on", "0,", "3-1", "0-", "99999999"];
    let cases = threads.map(|value| ("LEAFCUTTER_THREADS", value)).into_iter();
    for (name, value) in cases.chain(pinnings.map(|value| ("LEAFCUTTER_PINNING", value))) {
        Child::new().env(name, value).run_warning_of(&[], move || {
            let error = refusal(Pool::builder(), &format!("{name} is {value:?}"));
            assert!(matches!(error, BuildError::Variable { .. }));
            let pool = Pool::builder().threads(2).pinning(Pinning::Off).build().unwrap();
            pool.install(check_everything);
        });
    }
}

#[test]
fn the_default_size_is_the_variable_or_the_available_parallelism() {
    let available = thread::available_parallelism().unwrap().get();
    for (value, size) in [("", available), ("1", 1), (" 7 ", 7)] {
        Child::new().env("LEAFCUTTER_THREADS", value).run_warning_of(&[], move || {
            assert_eq!(Pool::builder().build().unwrap().current_num_threads(), size);
            assert_eq!(leafcutter::current_num_threads(), size);
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pool_has_n_threads_until_it_is_dropped() {
    common::child::in_child_at_each_size(|threads| {
        let before = common::linux::threads().len();
        let pool = pool(threads);
        pool.install(check_everything);
        assert_eq!(common::linux::threads().len(), before + threads);
        drop(pool);
        common::linux::until_threads_are(before);
    });
}

/// Dense calls keep one worker searching, and a pool closes only once all of its workers sleep.
#[cfg(target_os = "linux")]
#[test]
fn shutdown_ends_while_an_outside_thread_keeps_making_tiny_calls() {
    use common::linux::{own_mask, set_process_mask};
    use leafcutter::State;
    /// Each round gives the other threads a turn, and a shutdown needs only a few of those.
    const MOST_ROUNDS: usize = 10_000;
    in_child(|| {
        // On one CPU the worker and the caller take turns, so the worker sees new calls at each
        // look. On two, any preemption of the caller would be a gap in which the worker gives up.
        set_process_mask(&own_mask()[..1]);
        let pool = pool(2);
        let round = || {
            (0..100).for_each(|_| assert_eq!(pool.join(|| 1, || 2), (1, 2)));
            thread::yield_now();
            pool.state()
        };
        // Repeated, as another process may take one of the caller's turns and so make a gap.
        for _ in 0..5 {
            let is_calling = Gate::default();
            thread::scope(|threads| {
                threads.spawn(|| {
                    is_calling.wait();
                    pool.shutdown();
                });
                (0..100).for_each(|_| _ = round());
                is_calling.open();
                while round() == State::Running {}
                let has_ended = (0..MOST_ROUNDS).any(|_| round() == State::Terminated);
                assert!(has_ended, "the calls hold up the shutdown");
            });
            pool.restart().unwrap();
        }
    });
}
