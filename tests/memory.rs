//! Memory follows the tasks pending, and returns after a burst.

mod common;
#[path = "tasks/heap.rs"]
mod heap;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{hint, thread};

use common::child::in_child_at_each_size;
use common::work::{Count, SHAPES, check_everything};
use common::{Stuck, pool};
use heap::{Counting, LIVE, peak_of};
use leafcutter::{Pool, Scope, scope, spawn, stream};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Tasks in a test. At one word each, they would take more than any allowance below.
const TASKS: usize = 200_000;

/// Bytes that a pool may keep for its next call.
fn allowance(threads: usize) -> usize {
    (threads + 1) * (96 << 10)
}

fn assert_falls_to(limit: usize) {
    let has_fallen = |_| {
        thread::sleep(Duration::from_millis(5));
        LIVE.load(Relaxed) <= limit
    };
    assert!((0..1000).any(has_fallen), "{} bytes are live, over {limit}", LIVE.load(Relaxed));
}

/// Runs `burst`, which has `TASKS` tasks pending at once and bumps the count in each.
fn check_burst(threads: usize, burst: impl FnOnce(&Pool, &Count)) {
    let (pool, ran) = (pool(threads), Count::default());
    let before = LIVE.load(Relaxed);
    let peak = peak_of(|| {
        burst(&pool, &ran);
        ran.wait_for(TASKS);
    });
    assert!((TASKS * 8..TASKS * 1024).contains(&peak), "{} bytes for each task", peak / TASKS);
    assert_falls_to(before + allowance(threads));
}

/// Spawns `TASKS` tasks, and then lets the stuck workers at them.
fn fill<'a>(s: &Scope<'a>, ran: &'a Count, _stuck: Stuck) {
    (0..TASKS).for_each(|_| s.spawn(|_| _ = ran.bump()));
}

fn fill_detached(ran: &Count, _stuck: Stuck) {
    (0..TASKS).map(|_| ran.clone()).for_each(|ran| spawn(move || _ = ran.bump()));
}

#[test]
fn memory_returns_after_a_callers_scope() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            pool.scope(|s| fill(s, ran, Stuck::workers(pool, threads)))
        });
    });
}

#[test]
fn memory_returns_after_a_scope_that_nobody_stole_from() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            let _stuck = Stuck::workers(pool, threads);
            pool.scope(|s| fill(s, ran, Stuck::workers(pool, 0)));
        });
    });
}

#[test]
fn memory_returns_after_a_workers_scope() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            let stuck = Stuck::workers(pool, threads - 1);
            pool.run(|| scope(|s| fill(s, ran, stuck)));
        });
    });
}

#[test]
fn memory_returns_after_spawns_from_a_foreign_thread() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            let stuck = Stuck::workers(pool, threads);
            pool.scope(|s| thread::scope(|foreign| _ = foreign.spawn(|| fill(s, ran, stuck))));
        });
    });
}

#[test]
fn memory_returns_after_detached_tasks_from_outside() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            pool.install(|| fill_detached(ran, Stuck::workers(pool, threads)));
        });
    });
}

#[test]
fn memory_returns_after_detached_tasks_from_a_worker() {
    in_child_at_each_size(|threads| {
        check_burst(threads, |pool, ran| {
            let stuck = Stuck::workers(pool, threads - 1);
            pool.run(|| fill_detached(ran, stuck));
        });
    });
}

#[test]
fn memory_does_not_follow_the_tasks_ever_run() {
    fn chain<'a>(s: &Scope<'a>, ran: &'a Count) {
        let ballast = [0u8; 200];
        if ran.bump() < TASKS {
            s.spawn(move |s| chain(s, hint::black_box((ran, ballast)).0));
        }
    }
    fn in_waves(pool: &Pool) {
        let ran = Count::default();
        pool.scope(|s| {
            for wave in 1..=TASKS / 1000 {
                (0..1000).for_each(|_| s.spawn(|_| _ = ran.bump()));
                ran.wait_for(wave * 1000);
            }
        });
    }
    in_child_at_each_size(|threads| {
        let (pool, ran) = (pool(threads), Count::default());
        let peaks = [
            peak_of(|| in_waves(&pool)),
            peak_of(|| pool.scope(|s| (0..4).for_each(|_| chain(s, &ran)))),
            peak_of(|| pool.install(|| SHAPES[0](0..TASKS, &|_| ()))),
            peak_of(|| pool.install(|| SHAPES[2](0..TASKS, &|_| ()))),
            peak_of(|| (0..TASKS).for_each(|_| pool.scope(|s| s.spawn(|_| ())))),
        ];
        assert!(peaks.iter().all(|&peak| peak <= allowance(threads)), "{peaks:?}");
    });
}

#[test]
fn callers_that_come_and_go_reuse_their_seats() {
    in_child_at_each_size(|threads| {
        let pool = pool(threads);
        let call = || pool.scope(|s| s.spawn(|_| ()));
        let calls = || (0..1000).for_each(|_| thread::scope(|caller| _ = caller.spawn(call)));
        let peak = peak_of(calls);
        assert!(peak <= allowance(threads), "{peak} bytes");
    });
}

#[test]
fn a_dropped_pool_leaves_nothing() {
    in_child_at_each_size(|threads| {
        let cycles = |count| (0..count).for_each(|_| pool(threads).install(check_everything));
        cycles(5);
        let before = LIVE.load(Relaxed);
        cycles(200);
        // crossbeam-epoch frees what ended threads leave behind only as later ones use it.
        assert_falls_to(before + (256 << 10));
    });
}

/// More threads than CPUs, so that some stall in the middle of a claim.
#[test]
fn an_unordered_stream_keeps_to_its_window() {
    in_child_at_each_size(|threads| {
        let pool = pool(threads);
        let pages = stream(std::iter::repeat_n([0u8; 4096], TASKS / 20)).window(8).unordered();
        let peak = peak_of(|| pool.install(|| pages.map(|page| page[0]).for_each(drop)));
        assert!(peak < 4 * allowance(threads), "{peak} bytes");
    });
}

/// Each join takes a task from under others, and no thief comes for what that leaves behind.
#[test]
fn joined_tasks_do_not_pile_up_in_their_scope() {
    in_child_at_each_size(|threads| {
        let pool = pool(threads);
        let _stuck = Stuck::workers(&pool, threads);
        let rounds = |s: &Scope<'_>| {
            for _ in 0..TASKS / 4 {
                [(); 4].map(|()| s.task(|_| ())).into_iter().for_each(|task| task.join());
            }
        };
        let peak = peak_of(|| pool.scope(rounds));
        assert!(peak < TASKS * 4, "{peak} bytes");
    });
}
