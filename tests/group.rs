//! `Group`: its limit, its errors and its tokens.

mod common;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use common::{Gate, SIZES, Stuck, at_each_size, pool, until, watchdog};
use leafcutter::{CancelToken, Cancelled, Group, Spawner, checkpoint, join, scope, stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn in_each_pool(test: impl Fn(usize) + Send + Sync + 'static) {
    at_each_size(move |pool, threads| pool.install(|| test(threads)));
}

/// Spawns a task that cannot fail.
fn spawn<'scope>(g: &Spawner<'_, 'scope, ()>, task: impl FnOnce() + Send + 'scope) {
    g.spawn(|| {
        task();
        Ok(())
    });
}

#[test]
fn tasks_borrow_and_all_run() {
    in_each_pool(|_| {
        let mut squares = vec![0; 2000];
        let outcome = Group::new().run(|g| {
            for (n, square) in squares.iter_mut().enumerate() {
                spawn(g, move || *square = n * n);
            }
        });
        assert_eq!(outcome, Ok(()));
        assert!(squares.into_iter().eq((0..2000).map(|n| n * n)));
        assert_eq!(Group::new().run(|_| ()), Ok::<(), ()>(()));
    });
}

#[test]
fn weights_keep_the_limit_and_run_all_returns_each_error() {
    watchdog(|| {
        let pools = SIZES.map(pool);
        let config = Config { cases: 100, rng_seed: RngSeed::Fixed(4), ..Config::default() };
        let weight = prop_oneof![9 => 0..8usize, 1 => Just(usize::MAX)];
        let tasks = prop::collection::vec((weight, any::<Option<u8>>()), 0..80);
        let cases = (tasks, 1..12usize, 0..SIZES.len());
        let outcome = TestRunner::new(config).run(&cases, |(tasks, limit, size)| {
            let held = &AtomicUsize::new(0);
            let errors = pools[size].install(|| {
                Group::new().limit(limit).run_all(|g| {
                    for &(weight, error) in &tasks {
                        let slots = weight.clamp(1, limit);
                        g.spawn_weighted(weight, move || {
                            assert!(held.fetch_add(slots, SeqCst) + slots <= limit);
                            thread::yield_now();
                            held.fetch_sub(slots, SeqCst);
                            assert_eq!(checkpoint(), Ok(()));
                            error.map_or(Ok(()), Err)
                        });
                    }
                })
            });
            let expected = tasks.iter().enumerate().filter_map(|(at, task)| Some((at, task.1?)));
            prop_assert_eq!(errors, expected.collect::<Vec<_>>());
            Ok(())
        });
        outcome.unwrap();
    });
}

#[test]
fn the_default_limit_is_the_thread_count_and_bounds_the_queue() {
    in_each_pool(|threads| {
        let (meeting, finished) = (Barrier::new(threads), AtomicUsize::new(0));
        let outcome = Group::new().run(|g| {
            for spawned in 1..=20 * threads {
                let (meeting, finished) = (&meeting, &finished);
                spawn(g, move || {
                    if spawned <= threads {
                        meeting.wait();
                    }
                    finished.fetch_add(1, SeqCst);
                });
                assert!(spawned - finished.load(SeqCst) <= threads);
            }
        });
        assert_eq!(outcome, Ok(()));
    });
}

#[test]
fn the_largest_limit_and_weights_do_not_overflow() {
    in_each_pool(|_| {
        let running = AtomicUsize::new(0);
        let outcome = Group::new().limit(usize::MAX).run(|g| {
            for n in 0..100 {
                let running = &running;
                g.spawn_weighted(usize::MAX, move || {
                    assert_eq!(running.fetch_add(1, SeqCst), 0);
                    thread::yield_now();
                    running.fetch_sub(1, SeqCst);
                    if n < 50 { Ok(()) } else { Err(n) }
                });
            }
        });
        assert_eq!(outcome, Err(50));
    });
}

#[test]
fn the_limit_does_not_bind_forks() {
    in_each_pool(|threads| {
        let meeting = Barrier::new(threads);
        let meet = || scope(|s| (0..threads).for_each(|_| s.spawn(|_| _ = meeting.wait())));
        assert_eq!(Group::new().limit(1).run(|g| (0..3).for_each(|_| spawn(g, meet))), Ok(()));
    });
}

#[test]
#[should_panic = "limit must be at least 1"]
fn a_limit_of_zero_panics() {
    let _ = Group::new().limit(0);
}

#[test]
fn the_first_error_wins_and_reaches_running_tasks_at_any_depth() {
    watchdog(|| {
        let (pool, running) = (pool(8), Barrier::new(4));
        let until_cancelled = || until(|| checkpoint().is_err());
        for _ in 0..20 {
            let outcome = pool.install(|| {
                Group::new().run(|g| {
                    for _ in 0..3 {
                        g.spawn(|| {
                            running.wait();
                            join(until_cancelled, until_cancelled);
                            Err("cancelled")
                        });
                    }
                    g.spawn(|| (running.wait(), Err("cause")).1);
                })
            });
            assert_eq!(outcome, Err("cause"));
        }
    });
}

#[test]
fn an_error_drops_unstarted_tasks() {
    watchdog(|| {
        let (token, ran) = (Arc::new(()), &AtomicUsize::new(0));
        // The one worker runs the body, so no task starts before the slots are full.
        let outcome = pool(1).run(|| {
            Group::new().limit(4).run(|g| {
                for n in 0..100 {
                    let token = token.clone();
                    g.spawn(move || (ran.fetch_add(1, SeqCst), drop(token), Err(n)).2);
                    assert_eq!(g.is_cancelled(), n >= 4);
                }
            })
        });
        assert_eq!((outcome, ran.load(SeqCst), Arc::strong_count(&token)), (Err(0), 1, 1));
    });
}

#[test]
fn an_endless_producer_stops_and_starves_no_task() {
    in_each_pool(|_| {
        for (limit, failing) in [(1, 100), (8, 0), (8, 100), (usize::MAX, 0)] {
            let outcome = Group::new().limit(limit).run(|g| {
                for n in (0..).take_while(|_| !g.is_cancelled()) {
                    g.spawn(move || if n == failing { Err(n) } else { Ok(()) });
                }
            });
            assert_eq!(outcome, Err(failing));
        }
    });
}

#[test]
fn a_panic_cancels_the_group_and_resumes() {
    in_each_pool(|_| {
        for (culprit, runs_all) in [("task", false), ("task", true), ("body", false)] {
            let token = Arc::new(());
            let panic_in = move |here, n| {
                if here == culprit && n == 30 {
                    resume_unwind(Box::new(here));
                }
            };
            let body = |g: &Spawner<()>| {
                for n in (0..).take_while(|_| !g.is_cancelled()) {
                    let token = token.clone();
                    spawn(g, move || (panic_in("task", n), drop(token)).0);
                    panic_in("body", n);
                }
            };
            let payload = catch_unwind(AssertUnwindSafe(|| match runs_all {
                true => drop(Group::new().run_all(body)),
                false => drop(Group::new().run(body)),
            }));
            assert_eq!(payload.unwrap_err().downcast_ref(), Some(&culprit));
            assert_eq!(Arc::strong_count(&token), 1);
        }
    });
}

#[test]
fn an_outer_token_is_seen_but_drops_no_task() {
    in_each_pool(|_| {
        let (token, saw_it) = (CancelToken::new(), AtomicUsize::new(0));
        let look = || _ = saw_it.fetch_add(usize::from(checkpoint().is_err()), SeqCst);
        let outcome = token.run(|| {
            Group::new().run(|g| {
                assert!(!g.is_cancelled());
                token.cancel();
                assert!(g.is_cancelled());
                (0..100).for_each(|_| spawn(g, look));
            })
        });
        assert_eq!((outcome, saw_it.load(SeqCst)), (Ok(()), 100));
    });
}

#[test]
fn a_deadline_ends_a_group_through_its_checkpoints() {
    in_each_pool(|_| {
        let outcome = CancelToken::with_timeout(Duration::from_millis(5)).run(|| {
            Group::new().run(|g| g.spawn(|| (until(|| checkpoint().is_err()), checkpoint()).1))
        });
        assert_eq!(outcome, Err(Cancelled));
    });
}

#[test]
fn a_task_takes_the_groups_tokens_wherever_it_is_spawned() {
    in_each_pool(|_| {
        let token = CancelToken::new();
        token.cancel();
        let body = |g: &Spawner<Cancelled>| {
            token.run(|| {
                (0..100).for_each(|_| g.spawn(checkpoint));
                assert!(!g.is_cancelled(), "this token is not around the group");
            });
        };
        assert_eq!(Group::new().run(body), Ok(()));
    });
}

#[test]
fn an_error_cancels_inwards_and_not_outwards() {
    watchdog(|| {
        let (token, running, inner) = (CancelToken::new(), Gate::default(), Mutex::new(None));
        let until_cancelled = || (running.open(), until(|| checkpoint().is_err())).1;
        let nested = || {
            let streamed = || stream(0..4).map(|_| until_cancelled()).for_each(drop);
            *inner.lock().unwrap() = Some(Group::new().run(|g| spawn(g, streamed)));
        };
        pool(8).install(|| {
            token.run(|| {
                let outcome = Group::new().run(|g| {
                    spawn(g, nested);
                    g.spawn(|| (running.wait(), Err(())).1);
                });
                assert_eq!((outcome, checkpoint()), (Err(()), Ok(())));
            });
        });
        assert_eq!(*inner.lock().unwrap(), Some(Ok(())));
    });
}

#[test]
fn the_body_finishes_alone_when_every_worker_is_stuck() {
    at_each_size(|pool, threads| {
        let _stuck = Stuck::workers(pool, threads);
        let ran = AtomicUsize::new(0);
        let count = || _ = ran.fetch_add(1, SeqCst);
        let body = |g: &Spawner<'_, '_, ()>| {
            (0..200).for_each(|_| spawn(g, || ()));
        };
        let nested = || (Group::new().limit(2).run(body).unwrap(), join(count, count)).0;
        let outcome = pool.install(|| Group::new().run(|g| (0..20).for_each(|_| spawn(g, nested))));
        assert_eq!((outcome, ran.load(SeqCst)), (Ok(()), 40));
    });
}

#[test]
fn a_waiting_body_runs_nothing_foreign() {
    at_each_size(|pool, _| {
        let (caller, is_in_group) = (thread::current().id(), AtomicBool::new(true));
        let foreign = || assert!(thread::current().id() != caller || !is_in_group.load(SeqCst));
        pool.scope(|s| {
            let outcome = Group::new().limit(1).run(|g| {
                for _ in 0..40 {
                    s.spawn(|_| foreign());
                    spawn(g, || thread::sleep(Duration::from_micros(300)));
                }
            });
            is_in_group.store(false, SeqCst);
            assert_eq!(outcome, Ok(()));
        });
    });
}

#[test]
fn a_task_runs_while_the_body_blocks() {
    in_each_pool(|_| {
        let outcome = Group::new().run(|g| {
            for _ in 0..10 {
                let ran = Gate::default();
                let opener = ran.clone();
                spawn(g, move || opener.open());
                ran.wait();
            }
        });
        assert_eq!(outcome, Ok(()));
    });
}

#[test]
fn the_body_may_spawn_from_a_scope_a_sink_or_another_pool() {
    let other = pool(2);
    in_each_pool(move |_| {
        let ran = AtomicUsize::new(0);
        let count = || _ = ran.fetch_add(1, SeqCst);
        let outcome = Group::new().limit(2).run(|g| {
            let spawn_some = || (0..50).for_each(|_| spawn(g, count));
            scope(|s| (s.spawn(|_| count()), spawn_some()));
            stream(0..10).map(|_| count()).for_each(|()| spawn_some());
            other.install(spawn_some);
            other.scope(|s| (s.spawn(|_| count()), spawn_some()));
        });
        assert_eq!((outcome, ran.load(SeqCst)), (Ok(()), 13 * 50 + 12));
    });
}

/// Long enough for the caller to leave the next task to the workers.
fn long_task() {
    thread::sleep(Duration::from_millis(2));
}

#[test]
fn the_caller_finishes_long_tasks_alone_when_the_workers_are_stuck() {
    at_each_size(|pool, threads| {
        let (_stuck, caller) = (Stuck::workers(pool, threads), thread::current().id());
        let task = || {
            long_task();
            assert_eq!(thread::current().id(), caller);
        };
        let outcome = pool.install(|| Group::new().run(|g| (0..40).for_each(|_| spawn(g, task))));
        assert_eq!(outcome, Ok(()));
    });
}

#[test]
fn a_task_that_waits_for_its_slot_starts_while_the_caller_runs_another() {
    watchdog(|| {
        let (second_began, third_ran) = (Gate::default(), Gate::default());
        let first_began = AtomicBool::new(false);
        let outcome = pool(2).install(|| {
            Group::new().limit(2).run(|g| {
                spawn(g, || {
                    first_began.store(true, SeqCst);
                    second_began.wait();
                });
                until(|| first_began.load(SeqCst));
                spawn(g, || {
                    second_began.open();
                    third_ran.wait();
                });
                spawn(g, || third_ran.open());
            })
        });
        assert_eq!(outcome, Ok(()));
    });
}

#[test]
fn a_caller_that_comes_back_starts_no_task_beside_the_worker_in_its_place() {
    watchdog(|| {
        let (running, has_begun) = (AtomicUsize::new(0), Gate::default());
        let task = || {
            assert_eq!(running.fetch_add(1, SeqCst), 0);
            has_begun.open();
            // Time for a wrong start to show.
            thread::sleep(Duration::from_millis(10));
            running.fetch_sub(1, SeqCst);
        };
        let outcome = pool(1).install(|| {
            Group::new().limit(4).run(|g| {
                (0..4).for_each(|_| spawn(g, task));
                has_begun.wait();
            })
        });
        assert_eq!(outcome, Ok(()));
    });
}
