//! What rayon-core documents, and where the stand-in must not hang.

#[path = "../../../tests/common/mod.rs"]
mod common;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;
use std::{panic, thread};

use common::{Gate, until, watchdog};
use rayon_core::*;

fn pool(threads: usize) -> ThreadPool {
    let named = ThreadPoolBuilder::new().num_threads(threads).thread_name(|i| format!("own-{i}"));
    named.build().unwrap()
}

fn at_each_size(test: impl Fn(&ThreadPool, usize) + Send + 'static) {
    watchdog(move || common::SIZES.into_iter().for_each(|threads| test(&pool(threads), threads)));
}

fn leaves(depth: u32, leaf: &(impl Fn() + Sync)) {
    match depth {
        0 => leaf(),
        _ => _ = join(|| leaves(depth - 1, leaf), || leaves(depth - 1, leaf)),
    }
}

/// Calls `f` inside the global pool on this very thread, once a worker has an index to lend.
fn as_borrower(f: impl Fn() + Sync) {
    let me = thread::current().id();
    until(|| scope(|_| thread::current().id() == me && (f(), true).1));
}

#[test]
fn an_index_belongs_to_one_running_thread() {
    watchdog(|| {
        let in_use: Vec<_> = (0..current_num_threads()).map(|_| AtomicBool::new(false)).collect();
        let hold = || {
            let slot = &in_use[current_thread_index().unwrap()];
            assert!(!slot.swap(true, SeqCst), "two threads share an index");
            thread::yield_now();
            slot.store(false, SeqCst);
        };
        thread::scope(|threads| {
            for caller in 0..6 {
                threads.spawn(move || {
                    for round in 0..100 {
                        match (caller + round) % 3 {
                            0 => _ = broadcast(|_| hold()),
                            1 => _ = join(|| broadcast(|_| hold()), hold),
                            _ => leaves(3, &hold),
                        }
                        assert_eq!(current_thread_index(), None);
                    }
                });
            }
        });
    });
}

#[test]
fn a_broadcast_on_a_lent_index_runs_on_its_own_worker() {
    watchdog(|| {
        let workers = broadcast(|_| thread::current().id());
        assert_eq!(workers.iter().collect::<HashSet<_>>().len(), current_num_threads());
        as_borrower(|| {
            assert!(!workers.contains(&thread::current().id()));
            assert_eq!(broadcast(|_| thread::current().id()), workers);
        });
    });
}

#[test]
fn a_built_pool_runs_work_only_on_its_own_threads() {
    at_each_size(|pool, _| {
        let check =
            || assert!(thread::current().name().is_some_and(|name| name.starts_with("own-")));
        pool.join(|| leaves(6, &check), check);
        pool.scope(|s| (0..50).for_each(|_| s.spawn(|_| check())));
        let me = thread::current().id();
        pool.in_place_scope(|s| {
            assert_eq!((thread::current().id(), current_thread_index()), (me, None));
            (0..50).for_each(|_| s.spawn(|s| s.spawn(|_| check())));
        });
    });
}

#[test]
fn a_mutex_can_be_held_across_a_join() {
    at_each_size(|pool, _| {
        let total = Mutex::new(0);
        let locked = || {
            let mut total = total.lock().unwrap();
            leaves(3, &thread::yield_now);
            *total += 1;
        };
        thread::scope(|threads| {
            threads.spawn(|| (0..20).for_each(|_| pool.install(|| leaves(4, &locked))));
            (0..20).for_each(|_| pool.install(|| leaves(4, &locked)));
        });
        assert_eq!(*total.lock().unwrap(), 40 * 16);
    });
}

#[test]
fn pools_of_one_thread_install_into_each_other_at_once() {
    watchdog(|| {
        let (a, b, both_inside) = (pool(1), pool(1), Barrier::new(2));
        let cross = |from: &ThreadPool, to: &ThreadPool, by_scope: bool| {
            from.install(|| {
                both_inside.wait();
                let mut value = 0;
                if by_scope {
                    to.in_place_scope(|s| s.spawn(|_| value = 1));
                } else {
                    value = to.install(|| from.install(|| 1));
                }
                value
            })
        };
        for by_scope in (0..100).map(|round| round % 2 == 1) {
            thread::scope(|threads| {
                let other = threads.spawn(|| cross(&b, &a, by_scope));
                assert_eq!((cross(&a, &b, by_scope), other.join().unwrap()), (1, 1));
            });
        }
    });
}

#[test]
fn a_pool_that_waits_for_another_runs_the_forks_that_the_other_needs() {
    watchdog(|| {
        let (own, other) = (pool(1), pool(1));
        let gate = Gate::default();
        own.join(|| other.install(|| gate.wait()), || gate.open());

        let gate = Gate::default();
        own.scope(|scope| {
            scope.spawn(|_| gate.open());
            other.install(|| gate.wait());
        });

        // Here the task may come after the worker has fallen asleep.
        for delay in [0, 5].map(Duration::from_millis) {
            let gate = Gate::default();
            own.scope(|scope| {
                other.install(|| {
                    thread::sleep(delay);
                    scope.spawn(|_| gate.open());
                    gate.wait();
                });
            });
        }
    });
}

#[test]
fn both_halves_of_a_join_can_broadcast() {
    at_each_size(|pool, threads| {
        let indices = |threads| (0..threads).collect::<Vec<_>>();
        let half = || broadcast(|context| context.index());
        for _ in 0..50 {
            assert_eq!(pool.join(half, half), (indices(threads), indices(threads)));
            assert_eq!(join(half, half).1, indices(current_num_threads()));
        }
    });
}

#[test]
fn a_scope_waits_for_its_broadcasts_and_their_tasks() {
    at_each_size(|pool, threads| {
        let runs = AtomicUsize::new(0);
        pool.scope(|s| s.spawn_broadcast(|s, _| s.spawn(|_| _ = runs.fetch_add(1, SeqCst))));
        pool.scope_fifo(|s| {
            s.spawn_broadcast(|s, _| s.spawn_fifo(|_| _ = runs.fetch_add(1, SeqCst)))
        });
        assert_eq!(runs.into_inner(), 2 * threads);
        assert!(
            panic::catch_unwind(panic::AssertUnwindSafe(|| pool.broadcast(|_| panic!()))).is_err()
        );
    });
}

#[test]
fn migrated_tells_whether_a_half_moved() {
    watchdog(|| {
        let moved = |context: FnContext| context.migrated();
        assert_eq!(join_context(moved, moved), (true, true));
        assert_eq!(pool(1).install(|| join_context(moved, moved)), (false, false));
        let both = Barrier::new(2);
        let meet = |context: FnContext| (both.wait(), context.migrated()).1;
        assert_eq!(pool(2).install(|| join_context(meet, meet)), (false, true));
    });
}

#[test]
fn one_thread_keeps_the_documented_orders() {
    watchdog(|| {
        let (pool, (sender, receiver)) = (pool(1), mpsc::channel());
        let note = |i: usize| {
            let sender = sender.clone();
            move || sender.send(i).unwrap()
        };
        let order = || receiver.iter().take(100).collect::<Vec<_>>();
        let (rising, falling) = (Vec::from_iter(0..100), Vec::from_iter((0..100).rev()));
        pool.scope(|s| (0..100).map(note).for_each(|task| s.spawn(move |_| task())));
        assert_eq!(order(), falling);
        pool.scope_fifo(|s| (0..100).map(note).for_each(|task| s.spawn_fifo(move |_| task())));
        assert_eq!(order(), rising);
        pool.install(|| (0..100).map(note).for_each(spawn_fifo));
        assert_eq!(order(), rising);
        pool.install(|| (0..100).map(note).for_each(spawn));
        assert_eq!(order(), falling);
    });
}

#[test]
fn yielding_runs_pending_tasks() {
    watchdog(|| {
        assert_eq!((yield_now(), current_thread_has_pending_tasks()), (None, None));
        let yield_until_run = |give_way: fn() -> Option<Yield>| {
            let (sender, receiver) = mpsc::channel();
            spawn(move || sender.send(()).unwrap());
            until(|| give_way().is_some() && receiver.try_recv().is_ok());
        };
        pool(1).install(|| {
            assert_eq!(
                (yield_local(), current_thread_has_pending_tasks()),
                (Some(Yield::Idle), Some(false))
            );
            yield_until_run(yield_local);
            let ran = AtomicBool::new(false);
            let first = || (current_thread_has_pending_tasks(), yield_local(), ran.load(SeqCst));
            assert_eq!(
                join(first, || ran.store(true, SeqCst)).0,
                (Some(true), Some(Yield::Executed), true)
            );
        });
        as_borrower(|| yield_until_run(yield_now));
    });
}

#[test]
fn dropping_a_pool_returns_at_once_and_loses_no_work() {
    watchdog(|| {
        let (sender, events) = mpsc::channel();
        let note = move |event: &'static str| sender.send(event).unwrap();
        let [on_start, on_exit, on_panic, on_task, on_all] = [(); 5].map(|()| note.clone());
        drop(note);
        let builder =
            ThreadPoolBuilder::new().num_threads(2).start_handler(move |_| on_start("start"));
        let builder = builder
            .exit_handler(move |_| on_exit("exit"))
            .panic_handler(move |_| on_panic("panic"));
        let (pool, dropped) = (builder.build().unwrap(), Gate::default());
        let gate = dropped.clone();
        pool.spawn(move || {
            gate.wait();
            spawn(move || on_task("task"));
            spawn_broadcast(move |_| on_all("all"));
            panic!("on purpose");
        });
        drop(pool);
        dropped.open();
        let mut events: Vec<_> = events.into_iter().collect();
        events.sort_unstable();
        assert_eq!(events, ["all", "all", "exit", "exit", "panic", "start", "start", "task"]);
    });
}

#[test]
fn a_failed_build_ends_the_threads_that_had_started() {
    watchdog(|| {
        let started = Arc::new(Mutex::new(Vec::new()));
        let spawn = |worker: ThreadBuilder| match worker.index() {
            2 => Err(std::io::Error::other("no more")),
            _ => thread::Builder::new()
                .spawn(|| worker.run())
                .map(|thread| started.lock().unwrap().push(thread)),
        };
        let error =
            ThreadPoolBuilder::new().num_threads(4).spawn_handler(spawn).build().unwrap_err();
        assert_eq!(error.to_string(), "no more");
        assert_eq!(
            started.lock().unwrap().drain(..).map(|thread| thread.join().unwrap()).count(),
            2
        );
    });
}

#[test]
fn detached_tasks_run_in_the_span_where_they_were_spawned() {
    use tracing::{Span, info_span, subscriber};
    at_each_size(|pool, threads| {
        // Not the global subscriber, which would reach the other tests.
        let _subscriber = subscriber::set_default(tracing_subscriber::registry());
        let span = info_span!("outer").entered();
        assert!(span.id().is_some());
        let check = |name: &str, tasks: usize, start: &dyn Fn(Arc<dyn Fn() + Send + Sync>)| {
            let (sender, receiver) = mpsc::channel();
            start(Arc::new(move || sender.send(Span::current().id()).unwrap()));
            let seen: Vec<_> = receiver.iter().take(tasks).collect();
            assert_eq!(seen, vec![span.id(); tasks], "{name}");
        };
        // Each of the three takes its own way into the scheduler.
        check("spawn", 1, &|task| pool.spawn(move || task()));
        check("spawn_fifo", 1, &|task| pool.spawn_fifo(move || task()));
        check("spawn_broadcast", threads, &|task| pool.spawn_broadcast(move |_| task()));
    });
}
