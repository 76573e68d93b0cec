//! `Scope::task`.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use leafcutter::prelude::*;
use leafcutter::{CancelToken, Scope, ScopeTask, blocking, checkpoint, join, scope, worker_index};

use crate::Tracked;
use crate::common::work::{Count, caught, throw};
use crate::common::{Gate, Stuck, at_each_size, from_each_side, let_sleep, pool, until, watchdog};

/// Returns once another thread has run the task.
fn finished<T>(task: ScopeTask<T>) -> ScopeTask<T> {
    blocking(|| until(|| task.is_finished()));
    task
}

fn fib(s: &Scope<'_>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (s.task(move |s| fib(s, n - 1)), s.task(move |s| fib(s, n - 2)));
    a.join() + b.join()
}

#[test]
fn a_join_gives_the_value_in_any_order_and_place() {
    from_each_side(|_, _| {
        let words = Vec::from_iter((0..5_000).map(|n| n.to_string()));
        let length: usize = words.iter().map(String::len).sum();
        let escaped = scope(|s| {
            let tasks = || Vec::from_iter(words.iter().map(|word| s.task(|_| word.len())));
            assert_eq!(tasks().into_iter().map(ScopeTask::join).sum::<usize>(), length);
            assert_eq!(tasks().into_iter().rev().map(ScopeTask::join).sum::<usize>(), length);
            assert_eq!(tasks().into_par_iter().map(ScopeTask::join).sum::<usize>(), length);
            let moved = tasks();
            let sum = s.task(|_| moved.into_iter().map(ScopeTask::join).sum::<usize>());
            assert_eq!((sum.join(), fib(s, 20)), (length, 6765));
            let large = [7u8; 1_000];
            s.task(move |_| large)
        });
        assert!(escaped.is_finished());
        assert_eq!(escaped.join(), [7; 1_000]);
    });
}

/// Each task takes random earlier handles, and joins them directly or from inside a fork.
#[test]
fn random_trees_of_handles_end() {
    from_each_side(|_, _| {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let total = scope(|s| {
                let mut open: Vec<ScopeTask<u32>> = Vec::new();
                for _ in 0..200 {
                    let count = random.usize(0..3).min(open.len());
                    let inputs = Vec::from_iter(
                        (0..count).map(|_| open.swap_remove(random.usize(..open.len()))),
                    );
                    let sum = move || 1 + inputs.into_iter().map(ScopeTask::join).sum::<u32>();
                    let way = random.u8(..12);
                    open.push(s.task(move |s| match way {
                        0 => join(|| thread::sleep(Duration::from_micros(50)), sum).1,
                        1 => scope(|inner| inner.task(|_| sum()).join()),
                        2 => s.task(|_| sum()).join(),
                        3 => blocking(sum),
                        4 => CancelToken::new().run(sum),
                        _ => sum(),
                    }));
                }
                open.into_iter().map(ScopeTask::join).sum::<u32>()
            });
            assert_eq!(total, 200);
        }
    });
}

#[test]
fn a_long_chain_overflows_no_stack_and_takes_few_threads() {
    const LINKS: usize = 25_000;
    from_each_side(|_, _| {
        for joins_last in [true, false] {
            let threads = Mutex::new(HashSet::new());
            let last = scope(|s| {
                let link = |before: ScopeTask<usize>, _| {
                    s.task(|_| {
                        threads.lock().unwrap().insert(thread::current().id());
                        before.join() + 1
                    })
                };
                let last = (0..LINKS).fold(s.task(|_| 0), link);
                if joins_last { Ok(last.join()) } else { Err(last) }
            });
            assert_eq!(last.unwrap_or_else(ScopeTask::join), LINKS);
            let threads = threads.into_inner().unwrap().len();
            assert!(threads < 300, "{threads} threads");
        }
    });
}

thread_local!(static IS_JOINING: Cell<bool> = const { Cell::new(false) });

#[test]
fn a_joiner_runs_neither_siblings_nor_what_the_task_spawns() {
    from_each_side(|_, _| {
        let ran = Count::default();
        let other = |_: &Scope<'_>| assert!(!IS_JOINING.get() && ran.bump() > 0);
        for has_started in [false, true] {
            let started = Gate::default();
            scope(|s| {
                s.spawn(other);
                let task = s.task(|s| {
                    started.open();
                    (0..10).for_each(|_| s.spawn(other));
                    thread::sleep(Duration::from_millis(5));
                });
                s.spawn(other);
                if has_started {
                    blocking(|| started.wait());
                }
                IS_JOINING.set(true);
                join(|| task.join(), || ());
                IS_JOINING.set(false);
            });
        }
        assert_eq!(ran.get(), 24);
    });
}

#[test]
fn a_joiner_runs_the_forks_of_a_started_task() {
    watchdog(|| {
        let pool = leafcutter::Pool::builder().threads(2).max_blocking_threads(0).build().unwrap();
        let (_stuck, started, meeting) =
            (Stuck::workers(&pool, 1), Gate::default(), Barrier::new(2));
        pool.scope(|s| {
            let meet = || (meeting.wait(), thread::current().id()).1;
            let started = &started;
            let task = s.task(move |_| (started.open(), join(meet, meet).1).1);
            started.wait();
            assert_eq!(task.join(), thread::current().id());
        });
    });
}

#[test]
fn a_sleeping_joiner_leaves_its_place_to_other_work() {
    watchdog(|| {
        let pool = pool(2);
        let_sleep(&pool);
        let (started, freed) = (Gate::default(), Gate::default());
        pool.run(|| {
            scope(|s| {
                let task = s.task(|_| (started.open(), freed.wait()));
                started.wait();
                s.spawn(|_| freed.open());
                task.join();
            });
        });
    });
}

#[test]
fn a_body_that_joins_stays_within_the_size() {
    at_each_size(|pool, threads| {
        let running = AtomicUsize::new(0);
        let count = |_: &Scope<'_>| {
            let count = running.fetch_add(1, SeqCst) + 1;
            thread::sleep(Duration::from_millis(3));
            running.fetch_sub(1, SeqCst);
            count
        };
        let most = pool.scope(|s| {
            Vec::from_iter((0..6 * threads).map(|_| s.task(count)))
                .into_iter()
                .map(ScopeTask::join)
                .max()
        });
        assert!(most <= Some(threads), "{most:?} tasks on {threads} threads");
    });
}

#[test]
fn a_thread_outside_the_pool_can_join() {
    from_each_side(|_, _| {
        let (other, ran) = (pool(1), Count::default());
        scope(|s| {
            let task = || s.task(|s| (s.spawn(|_| _ = ran.bump()), 7).1);
            assert_eq!(
                other.run({
                    let task = task();
                    || task.join()
                }),
                7
            );
            assert_eq!(
                other.install({
                    let task = task();
                    || task.join()
                }),
                7
            );
            let task = task();
            assert_eq!(blocking(|| thread::spawn(|| task.join()).join().unwrap()), 7);
        });
        assert_eq!(ran.get(), 3);
    });
}

#[test]
fn a_scope_waits_for_a_task_that_an_outsider_runs() {
    watchdog(|| {
        let (pool, started, ended) = (pool(1), Gate::default(), Count::default());
        let _stuck = Stuck::workers(&pool, 1);
        let (sender, receiver) = mpsc::channel::<ScopeTask<usize>>();
        let outsider = thread::spawn(move || receiver.recv().unwrap().join());
        pool.scope(|s| {
            let task = s.task(|s| {
                started.open();
                thread::sleep(Duration::from_millis(20));
                s.spawn(|_| _ = ended.bump());
                ended.bump()
            });
            sender.send(task).unwrap();
            started.wait();
        });
        assert_eq!(ended.get(), 2);
        outsider.join().unwrap();
    });
}

#[test]
fn a_task_inherits_from_its_scope_and_not_from_its_joiner() {
    at_each_size(|pool, threads| {
        let (cancelled, other) = (CancelToken::new(), crate::common::pool(3));
        cancelled.cancel();
        pool.scope(|s| {
            let task = s.task(|_| checkpoint());
            assert!(cancelled.run(|| task.join()).is_ok());
            let task = s.task(|_| leafcutter::current_num_threads());
            assert_eq!(other.install(|| task.join()), threads);
        });
        assert!(cancelled.run(|| pool.scope(|s| s.task(|_| checkpoint()).join())).is_err());
        let on_a_worker = |s: &Scope<'_>| {
            let task = s.task(|_| worker_index());
            other.run(|| task.join())
        };
        assert!(pool.run(|| scope(on_a_worker)).is_some());
    });
}

#[test]
fn a_joined_panic_resumes_from_the_join_alone() {
    from_each_side(|_, _| {
        scope(|s| {
            assert_eq!(caught::<u8, _>(|| s.task(|_| throw(1u8)).join()), 1);
            assert_eq!(caught::<u8, _>(|| finished(s.task(|_| throw(2u8))).join()), 2);
        });
    });
}

#[test]
fn an_unjoined_panic_reaches_the_scope() {
    from_each_side(|_, _| {
        let panicking = |s: &Scope<'_>| s.task(|_| throw(1u8));
        let mut kept = None;
        assert_eq!(caught::<u8, _>(|| scope(|s| drop(panicking(s)))), 1);
        assert_eq!(caught::<u8, _>(|| scope(|s| drop(finished(panicking(s))))), 1);
        assert_eq!(caught::<u8, _>(|| scope(|s| kept = Some(panicking(s)))), 1);
        assert!(caught::<String, _>(|| kept.unwrap().join()).contains("its scope has ended"));
        let second_is_joined = |s: &Scope<'_>| {
            let (first, second) = (finished(s.task(|_| throw(2u8))), finished(panicking(s)));
            assert_eq!(caught::<u8, _>(|| first.join()), 2);
            drop(second);
        };
        assert_eq!(caught::<u8, _>(|| scope(second_is_joined)), 1);
    });
}

#[test]
fn each_value_is_dropped_once() {
    from_each_side(|_, _| {
        let drops = Count::default();
        let body = |s: &Scope<'_>| {
            let task = || {
                let value = Tracked(drops.clone());
                s.task(move |_| value)
            };
            (0..1_000).for_each(|_| drop(task()));
            drop((finished(task()), finished(task()).join(), task().join()));
            let _pending = Vec::from_iter((0..1_000).map(|_| task()));
            throw(());
        };
        caught::<(), _>(|| scope(body));
        assert_eq!(drops.get(), 2_003);
    });
}

/// The joins leave so many stubs behind that the thread sweeps them out from among its other forks.
#[test]
fn a_sliding_window_of_handles_loses_no_other_task() {
    from_each_side(|_, _| {
        let ran = Count::default();
        let slide = |s: &Scope<'_>| {
            let mut window =
                std::collections::VecDeque::from_iter((0..8).map(|n| s.task(move |_| n)));
            for n in 8..20_000 {
                window.push_back(s.task(move |_| n));
                assert_eq!(window.pop_front().unwrap().join(), n - 8);
                if n % 100 == 0 {
                    let ran = ran.clone();
                    s.spawn(move |_| _ = ran.bump());
                }
            }
        };
        join(|| scope(slide), || ran.bump());
        assert_eq!(ran.get(), 200);
    });
}
