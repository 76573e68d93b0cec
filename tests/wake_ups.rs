//! No work is stranded: each test hangs unless an idle or waiting thread gets a pending task.

mod common;

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};
use std::{hint, thread};

use common::work::{Count, SHAPES, meet, on_each_worker};
use common::{Gate, Stuck, at_each_size, from_each_side, let_sleep, pool, watchdog};
use leafcutter::{Scope, join, scope, spawn};

#[test]
fn n_leaves_meet_on_n_threads() {
    from_each_side(|_, threads| (0..50).for_each(|_| meet(threads)));
}

#[test]
fn n_leaves_meet_from_a_sleeping_pool() {
    from_each_side(|pool, threads| {
        let barrier = Barrier::new(threads);
        for shape in SHAPES.repeat(3) {
            let_sleep(pool);
            shape(0..threads, &|_| _ = barrier.wait());
        }
    });
}

#[test]
fn leaves_meet_while_the_pool_is_falling_asleep() {
    from_each_side(|_, threads| {
        for micros in 0..150 {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(micros) {
                hint::spin_loop();
            }
            meet(threads.min(2));
        }
    });
}

#[test]
fn halves_meet_at_any_depth() {
    fn descend(depth: usize, bottom: &(dyn Fn() + Sync)) {
        let deeper = || descend(depth - 1, bottom);
        match depth % 4 {
            _ if depth == 0 => bottom(),
            0 => _ = join(deeper, || ()),
            1 => _ = join(|| (), deeper),
            2 => scope(|s| s.spawn(|_| deeper())),
            _ => scope(|_| deeper()),
        }
    }
    from_each_side(|pool, threads| {
        for depth in [1, 2, 3, 4, 7, 33, 300] {
            descend(depth, &|| meet(threads));
            descend(depth, &|| {
                let_sleep(pool);
                meet(threads);
            });
        }
    });
}

#[test]
fn leaves_meet_by_spinning() {
    from_each_side(|_, threads| {
        for shape in SHAPES {
            let arrived = Count::default();
            shape(0..threads, &|_| {
                arrived.bump();
                while arrived.get() < threads {
                    hint::spin_loop();
                }
            });
        }
    });
}

#[test]
fn a_blocked_task_does_not_keep_what_it_spawned() {
    fn relay<'a>(s: &Scope<'a>, left: usize, barrier: &'a Barrier) {
        if left > 1 {
            s.spawn(move |s| relay(s, left - 1, barrier));
        }
        barrier.wait();
    }
    from_each_side(|pool, threads| {
        let barrier = Barrier::new(threads);
        for _ in 0..5 {
            let_sleep(pool);
            scope(|s| s.spawn(|s| relay(s, threads, &barrier)));
        }
    });
}

#[test]
fn a_blocked_worker_does_not_keep_its_detached_tasks() {
    fn relay(left: usize, arrived: Count, all: usize) {
        if left > 1 {
            let arrived = arrived.clone();
            spawn(move || relay(left - 1, arrived, all));
        }
        arrived.bump();
        arrived.wait_for(all);
    }
    at_each_size(|pool, threads| {
        for _ in 0..5 {
            let_sleep(pool);
            pool.run(|| relay(threads, Count::default(), threads));
            let_sleep(pool);
            assert_eq!(on_each_worker(pool, || ()).len(), threads);
        }
    });
}

/// Runs `task` on the only thread that is neither stuck nor asleep waiting for it.
fn under_a_sleeping_waiter(task: impl Fn(&Scope<'_>) + Send + Sync + 'static) {
    for threads in [2, 3, 8] {
        let task = &task;
        let pool = &pool(threads);
        let _stuck = Stuck::workers(pool, threads - 2);
        let wait = |by_join: bool| {
            let stolen = Gate::default();
            let held = |s: &Scope<'_>| {
                stolen.open();
                let_sleep(pool);
                task(s);
            };
            if by_join {
                join(|| stolen.wait(), || scope(held));
            } else {
                scope(|s| {
                    s.spawn(held);
                    stolen.wait();
                });
            }
        };
        for by_join in [false, true] {
            pool.install(|| wait(by_join));
            pool.run(|| wait(by_join));
        }
    }
}

#[test]
fn a_sleeping_waiter_gets_the_forks_of_its_task() {
    common::watchdog(|| under_a_sleeping_waiter(|_| meet(2)));
}

#[test]
fn a_sleeping_waiter_gets_a_task_from_a_foreign_thread() {
    common::watchdog(|| {
        under_a_sleeping_waiter(|s| {
            let ran = Gate::default();
            let opened = ran.clone();
            thread::scope(|foreign| _ = foreign.spawn(|| s.spawn(move |_| opened.open())));
            ran.wait();
        });
    });
}

#[test]
fn a_sleeping_waiter_gets_forks_that_came_back_through_another_pool() {
    at_each_size(|own, threads| {
        let (other, _stuck) = (pool(1), Stuck::workers(own, threads - 1));
        let come_back = || {
            let_sleep(own);
            own.install(|| meet(2));
        };
        own.run(|| other.run(come_back));
    });
}

#[test]
fn a_sleeping_waiter_gets_forks_that_its_task_makes_inside_other_calls() {
    common::watchdog(|| {
        let (own, other) = (pool(2), pool(1));
        let stolen = Gate::default();
        let held = || {
            stolen.open();
            let_sleep(&own);
            other.install(|| own.install(|| meet(2)));
            let_sleep(&own);
            other.scope(|_| own.run(|| meet(2)));
        };
        own.run(|| join(|| stolen.wait(), held));
    });
}

#[test]
fn a_waiter_reaches_its_task_behind_a_foreign_one() {
    at_each_size(|pool, threads| {
        let _stuck = Stuck::workers(pool, threads - 1);
        let (stolen, ran, ended) = (Gate::default(), Gate::default(), Gate::default());
        pool.scope(|outer| {
            scope(|inner| {
                inner.spawn(|inner| {
                    stolen.open();
                    outer.spawn(|_| ended.wait());
                    inner.spawn(|_| ran.open());
                    outer.spawn(|_| ended.wait());
                    ran.wait();
                });
                stolen.wait();
            });
            ended.open();
        });
    });
}

#[test]
fn several_callers_each_meet_at_their_own_barrier() {
    at_each_size(|pool, threads| {
        for callers in [2, threads, 3 * threads] {
            let start = Barrier::new(callers);
            let call = || {
                start.wait();
                pool.install(|| meet(threads.min(2)));
            };
            thread::scope(|threads| (0..callers).for_each(|_| _ = threads.spawn(call)));
        }
    });
}

#[test]
fn a_worker_that_comes_free_finds_a_blocked_callers_half() {
    at_each_size(|pool, threads| {
        let (stuck, barrier) = (Stuck::workers(pool, threads), Barrier::new(threads.min(2)));
        let first = || {
            drop(stuck);
            barrier.wait();
        };
        pool.join(first, || barrier.wait());
    });
}

/// Three leaves, one of them in a scope whose owner is left without a task.
fn meet_beside_an_empty_handed_owner(leaf: &(dyn Fn() + Sync)) {
    let is_stolen = Gate::default();
    let two_leaves = || {
        is_stolen.wait();
        join(leaf, leaf);
    };
    let empty_handed = || {
        scope(|s| {
            s.spawn(|_| _ = (is_stolen.open(), leaf()));
            is_stolen.wait();
        });
    };
    join(two_leaves, empty_handed);
}

#[test]
fn leaves_meet_though_a_scopes_owner_is_left_without_one() {
    watchdog(|| {
        let (pool, all) = (pool(3), Barrier::new(3));
        let meet = || meet_beside_an_empty_handed_owner(&|| _ = all.wait());
        pool.install(meet);
        pool.run(meet);
    });
}

#[test]
fn a_spare_comes_while_the_leaves_keep_the_cpus_busy() {
    watchdog(|| {
        let arrived = Count::default();
        let leaf = || {
            arrived.bump();
            while arrived.get() < 3 {
                thread::yield_now();
            }
        };
        pool(3).run(|| meet_beside_an_empty_handed_owner(&leaf));
        assert_eq!(arrived.get(), 3);
    });
}

#[test]
fn a_spare_has_the_index_that_the_sleeping_owner_gave_up() {
    watchdog(|| {
        let (pool, all) = (pool(3), Barrier::new(3));
        // Twice, as the second round finds a spare that is idle.
        for _ in 0..2 {
            let seen = Mutex::new(Vec::new());
            let leaf = || {
                seen.lock().unwrap().push(leafcutter::worker_index());
                all.wait();
            };
            pool.run(|| meet_beside_an_empty_handed_owner(&leaf));
            let mut seen = seen.into_inner().unwrap();
            seen.sort_unstable();
            assert_eq!(seen, [0, 1, 2].map(Some));
        }
    });
}

#[test]
fn leaves_meet_though_two_workers_own_an_empty_scope() {
    fn hand_down(owners: usize, bottom: &(dyn Fn() + Sync)) {
        let Some(below) = owners.checked_sub(1) else { return bottom() };
        let is_stolen = Gate::default();
        scope(|s| {
            s.spawn(|_| _ = (is_stolen.open(), hand_down(below, bottom)));
            is_stolen.wait();
        });
    }
    watchdog(|| {
        let (pool, all, arrived) = (pool(4), Barrier::new(4), Gate::default());
        let leaf = || _ = all.wait();
        let others = || {
            arrived.wait();
            join(leaf, || join(leaf, leaf));
        };
        let meet = || join(others, || hand_down(2, &|| _ = (arrived.open(), leaf())));
        pool.run(meet);
    });
}

#[test]
fn pending_forks_get_a_spare_though_a_strangers_call_wants_their_lock() {
    watchdog(|| {
        let (pool, lock, arrived) = (pool(3), Mutex::new(()), Count::default());
        let leaf = || {
            arrived.bump();
            arrived.wait_for(3);
        };
        thread::scope(|callers| {
            callers.spawn(|| {
                arrived.wait_for(2);
                pool.run(|| leafcutter::blocking(|| drop(lock.lock())));
            });
            pool.run(|| {
                let _held = lock.lock();
                meet_beside_an_empty_handed_owner(&leaf);
            });
        });
        assert_eq!(arrived.get(), 3);
    });
}
