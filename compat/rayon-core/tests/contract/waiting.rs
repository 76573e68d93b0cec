//! A waiting thread runs any task, and every task finds a thread if one is free.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use crate::common::{Gate, watchdog};
use crate::rayon::*;
use crate::support::*;

/// Spawns a task in one of the ways, and blocks until it has run.
fn spawn_and_block(pool: &ThreadPool, way: usize) {
    let (sender, receiver) = mpsc::channel();
    let task = move || sender.send(()).unwrap();
    let from_outside = |start: Box<dyn FnOnce() + Send + '_>| {
        thread::scope(|outside| _ = outside.spawn(start));
    };
    match way {
        0 => spawn(task),
        1 => spawn_fifo(task),
        2 => from_outside(Box::new(|| pool.spawn(task))),
        3 => from_outside(Box::new(|| pool.install(task))),
        _ => return in_place_scope(|s| (s.spawn(|_| task()), receiver.recv().unwrap()).1),
    }
    receiver.recv().unwrap();
}

#[test]
fn a_thread_that_waits_for_a_stolen_task_runs_unrelated_ones() {
    watchdog(|| {
        let pool = pool(2);
        for (way, is_asleep) in (0..5).flat_map(|way| [(way, false), (way, true)]) {
            let stolen = Barrier::new(2);
            let blocked = || {
                stolen.wait();
                is_asleep.then(let_sleep);
                spawn_and_block(&pool, way);
            };
            pool.join(|| stolen.wait(), blocked);
            pool.scope(|s| (s.spawn(|_| blocked()), stolen.wait()));
        }
    });
}

#[test]
fn as_many_tasks_as_threads_can_meet() {
    at_each_size(|pool, threads| {
        for _ in 0..20 {
            let all = Arc::new(Barrier::new(threads));
            let meet = || _ = all.wait();
            pool.install(|| fan_out(threads, &meet));
            // Forks that follow many others are the least likely to be seen.
            pool.install(|| (leaves(8, &|| ()), fan_out(threads, &meet)));
            pool.scope(|s| (0..threads).for_each(|_| s.spawn(|_| meet())));
            pool.scope_fifo(|s| (0..threads).for_each(|_| s.spawn_fifo(|_| meet())));
            pool.in_place_scope(|s| (0..threads).for_each(|_| s.spawn(|_| meet())));
            thread::scope(|s| (0..threads).for_each(|_| _ = s.spawn(|| pool.install(meet))));

            let with_caller = Arc::new(Barrier::new(threads + 1));
            let detach = || {
                let with_caller = Arc::clone(&with_caller);
                pool.spawn(move || _ = with_caller.wait());
            };
            (0..threads).for_each(|_| detach());
            with_caller.wait();
            pool.install(|| (0..threads).for_each(|_| detach()));
            with_caller.wait();
        }
    });
}

#[test]
fn one_free_thread_serves_the_oldest_task_first() {
    watchdog(|| {
        let (pool, (sender, receiver)) = (pool(2), mpsc::channel());
        let busy = Barrier::new(2);
        pool.scope(|s| {
            s.spawn(|_| _ = (busy.wait(), busy.wait()));
            busy.wait();
            for (number, sender) in (0..100).zip(std::iter::repeat(sender)) {
                s.spawn(move |_| sender.send(number).unwrap());
            }
            busy.wait();
            assert_eq!(Vec::from_iter(receiver), Vec::from_iter(0..100));
        });
    });
}

#[test]
fn pools_of_one_thread_install_into_each_other_at_once() {
    watchdog(|| {
        let (a, b, both_inside) = (pool(1), pool(1), Barrier::new(2));
        let cross = |from: &ThreadPool, to: &ThreadPool, way: usize| {
            from.install(|| {
                both_inside.wait();
                let mut value = 0;
                match way {
                    0 => value = to.install(|| from.install(|| 1)),
                    1 => to.in_place_scope(|s| s.spawn(|_| value = 1)),
                    _ => value = to.broadcast(|_| from.install(|| 1))[0],
                }
                value
            })
        };
        for way in (0..150).map(|round| round % 3) {
            thread::scope(|threads| {
                let other = threads.spawn(|| cross(&b, &a, way));
                assert_eq!((cross(&a, &b, way), other.join().unwrap()), (1, 1));
            });
        }
    });
}

#[test]
fn a_thread_that_waits_for_another_pool_works_for_its_own() {
    watchdog(|| {
        let (own, other) = (pool(1), pool(1));
        let gate = Gate::default();
        own.join(|| other.install(|| gate.wait()), || gate.open());

        for is_asleep in [false, true] {
            let (scoped, detached) = (Gate::default(), Gate::default());
            own.scope(|scope| {
                other.install(|| {
                    is_asleep.then(let_sleep);
                    scope.spawn(|_| scoped.open());
                    scoped.wait();
                    let opener = detached.clone();
                    own.spawn(move || opener.open());
                    detached.wait();
                });
            });
        }
    });
}

#[test]
fn any_thread_may_spawn_into_a_scope() {
    at_each_size(|pool, _| {
        let runs = AtomicUsize::new(0);
        let count = || _ = runs.fetch_add(1, SeqCst);
        pool.scope(|s| {
            leaves(5, &|| s.spawn(|_| count()));
            thread::scope(|outside| _ = outside.spawn(|| s.spawn(|s| s.spawn(|_| count()))));
        });
        pool.in_place_scope_fifo(|s| {
            pool.install(|| leaves(5, &|| s.spawn_fifo(|_| count())));
            leaves(5, &|| s.spawn_fifo(|s| s.spawn_fifo(|_| count())));
        });
        assert_eq!(runs.into_inner(), 3 * 32 + 1);
    });
}

#[test]
fn many_callers_of_short_calls_all_get_their_answers() {
    at_each_size(|pool, _| {
        let call = |i: usize| assert_eq!(pool.join(|| i, || i + 1), (i, i + 1));
        thread::scope(|callers| {
            (0..5).for_each(|_| _ = callers.spawn(|| (0..2000).for_each(call)))
        });
    });
}
