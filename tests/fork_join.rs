//! Results, closures, depth and stealing of `join`, `scope` and `spawn`.

mod common;

use std::rc::Rc;
use std::sync::Barrier;
use std::{array, hint, ptr, thread};

use common::work::{Count, SHAPES, check_everything, check_forks, check_shape};
use common::{Gate, SIZES, Stuck, at_each_size, from_each_side, pool, watchdog};
use leafcutter::{Pool, Scope, current_num_threads, join, scope, spawn};

#[test]
fn every_leaf_runs_once() {
    from_each_side(|_, _| {
        for count in [0, 1, 2, 3, 64, 1000, 20_000] {
            SHAPES.into_iter().for_each(|shape| check_shape(shape, count));
        }
    });
    at_each_size(|pool, _| pool.install(check_everything));
}

#[test]
fn halves_borrow_mutably_and_return_in_order() {
    at_each_size(|pool, _| {
        let (mut left, mut right) = (vec![1], String::from("a"));
        let results = pool.join(|| left.pop(), || right.pop());
        assert_eq!(results, (Some(1), Some('a')));
        assert!(left.is_empty() && right.is_empty());
    });
}

#[test]
fn a_body_runs_on_the_caller_and_need_not_be_send() {
    at_each_size(|pool, _| {
        let local = Rc::new(thread::current().id());
        assert!(pool.scope(|_| Rc::new(*local == thread::current().id())).as_ref());
    });
}

#[test]
fn a_thread_runs_its_own_tasks_newest_first() {
    at_each_size(|pool, threads| {
        let (_stuck, ran) = (Stuck::workers(pool, threads), &Count::default());
        pool.scope(|s| (0..500).for_each(|i| s.spawn(move |_| assert_eq!(ran.bump(), 500 - i))));
    });
}

#[test]
fn free_functions_use_the_pool_of_the_task_or_install() {
    from_each_side(|_, threads| {
        let other = pool(3);
        for shape in SHAPES {
            shape(0..50, &|_| {
                assert_eq!(other.join(current_num_threads, current_num_threads), (3, 3));
                assert_eq!(current_num_threads(), threads);
            });
        }
    });
}

#[test]
fn tasks_spawn_into_their_own_and_outer_scopes() {
    fn branch<'a>(s: &Scope<'a>, depth: u32, leaves: &'a Count) {
        match depth {
            0 => _ = leaves.bump(),
            _ if depth.is_multiple_of(3) => scope(|inner| {
                (0..2)
                    .for_each(|_| inner.spawn(|_| s.spawn(move |s| branch(s, depth - 1, leaves))));
            }),
            _ => {
                let half = || s.spawn(move |s| branch(s, depth - 1, leaves));
                join(half, half);
            }
        }
    }
    from_each_side(|_, _| {
        let leaves = Count::default();
        scope(|s| branch(s, 13, &leaves));
        assert_eq!(leaves.get(), 1 << 13);
    });
}

#[test]
fn foreign_threads_and_other_pools_spawn_into_a_scope() {
    from_each_side(|_, threads| {
        let (other, ran) = (pool(3), Count::default());
        let task = || {
            assert_eq!(current_num_threads(), threads, "the task left its scope's pool");
            ran.bump();
        };
        scope(|s| {
            let feed = || (0..200).for_each(|_| s.spawn(|s| s.spawn(|_| task())));
            thread::scope(|foreign| {
                foreign.spawn(feed);
                foreign.spawn(|| other.join(feed, feed));
                other.run(|| join(feed, feed));
                other.scope(|inner| inner.spawn(|_| feed()));
            });
            s.spawn(|s| thread::scope(|foreign| _ = foreign.spawn(|| s.spawn(|_| task()))));
        });
        assert_eq!(ran.get(), 6 * 200 + 1);
    });
}

/// Sends `value` through each kind of fork, both unstolen and stolen.
fn check_capture<T: Copy + PartialEq + Send + Sync + 'static>(pool: &Pool, value: T) {
    let (ran, expected) = (Count::default(), &*Box::new(value));
    let check = |seen: &T| {
        assert!(hint::black_box(ptr::from_ref(seen)).is_aligned() && seen == expected);
        ran.bump();
    };
    pool.scope(|s| {
        for round in 1..=2 {
            for _ in 0..20 {
                s.spawn(move |_| check(&value));
                s.spawn(|_| ());
            }
            if round == 1 {
                ran.wait_for(20);
            }
        }
        thread::scope(|foreign| _ = foreign.spawn(|| s.spawn(move |_| check(&value))));
    });
    let barrier = &Barrier::new(pool.current_num_threads().min(2));
    let half = move || (barrier.wait(), value).1;
    let (first, second) = pool.join(half, half);
    [first, second, pool.run(move || value)].iter().for_each(check);
    assert_eq!(ran.get(), 44);

    let (sender, receiver) = std::sync::mpsc::channel();
    pool.spawn(move || sender.send(Box::new((ptr::from_ref(&value).is_aligned(), value))).unwrap());
    assert!(*receiver.recv().unwrap() == (true, value));
}

#[test]
fn closures_of_any_size_and_alignment_arrive_whole() {
    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(64))]
    struct Line(u8);
    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(4096))]
    struct Page(u64);
    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(256))]
    struct Nothing;
    // The optimiser takes many minutes over any `catch_unwind` that passes a huge array through.
    const LARGEST: usize = if cfg!(debug_assertions) { 70_000 } else { 3_000 };
    fn bytes<const N: usize>() -> [u8; N] {
        array::from_fn(|i| (i % 251) as u8)
    }
    at_each_size(|pool, _| {
        macro_rules! check {
            ($($value:expr),*) => { $(check_capture(pool, $value);)* };
        }
        check!((), Nothing, u128::MAX - 1, Line(7), Page(9), bytes::<1>(), bytes::<17>());
        check!(bytes::<24>(), bytes::<100>(), bytes::<1001>(), bytes::<LARGEST>());
    });
}

#[test]
fn chains_have_no_depth_limit() {
    const DEPTH: usize = 30_000;
    fn first(depth: usize) -> usize {
        if depth == 0 { 0 } else { join(|| first(depth - 1), || ()).0 + 1 }
    }
    fn second(depth: usize) -> usize {
        if depth == 0 { 0 } else { join(|| (), || second(depth - 1)).1 + 1 }
    }
    fn scopes(depth: usize) -> usize {
        let mut below = 0;
        if depth > 0 {
            scope(|s| s.spawn(|_| below = scopes(depth - 1) + 1));
        }
        below
    }
    fn bodies(depth: usize) -> usize {
        let body = |s: &Scope<'_>| {
            s.spawn(|_| ());
            bodies(depth - 1) + 1
        };
        if depth == 0 { 0 } else { scope(body) }
    }
    for threads in SIZES {
        watchdog(move || {
            let pool = Pool::builder().threads(threads).stack_size(256 << 20).build().unwrap();
            for chain in [first, second, scopes, bodies] {
                assert_eq!(pool.run(|| chain(DEPTH)), DEPTH);
            }
        });
    }
}

#[test]
fn a_chain_of_spawns_needs_no_stack() {
    const LENGTH: usize = 100_000;
    fn scoped<'a>(s: &Scope<'a>, ran: &'a Count) {
        if ran.bump() < LENGTH {
            s.spawn(|s| scoped(s, ran));
        }
    }
    fn detached(ran: Count) {
        if ran.bump() < LENGTH {
            spawn(|| detached(ran));
        }
    }
    for threads in SIZES {
        watchdog(move || {
            let pool = Pool::builder().threads(threads).stack_size(256 << 10).build().unwrap();
            let counts = [Count::default(), Count::default()];
            pool.run(|| scope(|s| scoped(s, &counts[0])));
            pool.install(|| detached(counts[1].clone()));
            drop(pool);
            assert_eq!(counts.map(|count| count.get()), [LENGTH; 2]);
        });
    }
}

#[test]
fn a_million_tasks_can_be_pending() {
    at_each_size(|pool, threads| {
        let ran = Count::default();
        pool.scope(|s| {
            let _stuck = Stuck::workers(pool, threads);
            (0..1_000_000).for_each(|_| s.spawn(|_| _ = ran.bump()));
            assert_eq!(ran.get(), 0);
        });
        assert_eq!(ran.get(), 1_000_000);
        pool.install(check_forks);
    });
}

const BURST: usize = 4096;

/// Checks how a `BURST` moved, given that its owner ran none of it.
fn check_halving(pool: &Pool, thieves: usize, burst: impl FnOnce()) {
    let before = pool.stats();
    burst();
    let after = pool.stats();
    let (steals, tasks) = (after.steals - before.steals, after.tasks_stolen - before.tasks_stolen);
    assert!(tasks >= BURST as u64, "only {tasks} tasks were counted");
    // One thief halves the queue 13 times. Several also halve each other's.
    let expected = if thieves == 1 { 10..=20 } else { 10..=BURST as u64 / 4 };
    assert!(expected.contains(&steals), "{thieves} thieves stole {steals} times");
}

#[test]
fn a_thief_takes_half_of_a_scopes_tasks() {
    at_each_size(|pool, threads| {
        let (stuck, ran) = (Stuck::workers(pool, threads), Count::default());
        pool.scope(|s| {
            (0..BURST).for_each(|_| s.spawn(|_| _ = ran.bump()));
            check_halving(pool, threads, || {
                drop(stuck);
                ran.wait_for(BURST);
            });
        });
    });
}

#[test]
fn a_thief_takes_half_of_a_workers_detached_tasks() {
    for thieves in SIZES {
        watchdog(move || {
            let pool = pool(thieves + 1);
            let (stuck, ran, queued) =
                (Stuck::workers(&pool, thieves), Count::default(), Gate::default());
            thread::scope(|caller| {
                caller.spawn(|| {
                    pool.run(|| {
                        for ran in vec![ran.clone(); BURST] {
                            spawn(move || _ = ran.bump());
                        }
                        queued.open();
                        ran.wait_for(BURST);
                    })
                });
                queued.wait();
                check_halving(&pool, thieves, || {
                    drop(stuck);
                    ran.wait_for(BURST);
                });
            });
        });
    }
}
