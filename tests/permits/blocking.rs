//! `blocking` lets another thread work meanwhile.

use std::rc::Rc;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use leafcutter::{CancelToken, blocking, checkpoint, current_num_threads, spawn, worker_index};

use crate::calls::*;
use crate::common::work::{Count, caught, check_forks, join_leaves, meet, on_each_worker, throw};
use crate::common::{Gate, Stuck, let_sleep, watchdog};
use crate::rig::{Overlap, SOON, join_all};

/// Far more than any of the pools has threads.
const CROWD: usize = 32;

/// Returns once a detached task has run, which the calling thread does not help with.
fn hear_from_a_task() {
    let (sender, receiver) = mpsc::channel();
    spawn(move || sender.send(7).unwrap());
    assert_eq!(receiver.recv(), Ok(7));
}

#[test]
fn every_leaf_of_a_call_blocks_at_once() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            let (pool, all, met) = (asleep(sized(threads)), Barrier::new(CROWD), Count::default());
            side.enter(&pool, || shape(0..CROWD, &|_| _ = (blocking(|| all.wait()), met.bump())));
            assert_eq!(met.get(), CROWD);
        });
    });
}

#[test]
fn every_detached_and_submitted_task_blocks_at_once() {
    with_each_size(|threads| {
        let (pool, all) = (asleep(sized(threads)), Arc::new(Barrier::new(2 * CROWD + 1)));
        let task = || {
            let all = Arc::clone(&all);
            move || _ = blocking(|| all.wait())
        };
        (0..CROWD).for_each(|_| pool.spawn(task()));
        let tasks: Vec<_> = (0..CROWD).map(|_| pool.submit(task()).unwrap()).collect();
        all.wait();
        assert_eq!(join_all(tasks).len(), CROWD);
    });
}

#[test]
fn work_that_arrives_later_gets_every_thread() {
    with_each_size(|threads| {
        let (pool, blocked, release) = (asleep(sized(threads)), Count::default(), Gate::default());
        for (blocked, release) in vec![(blocked.clone(), release.clone()); threads] {
            pool.spawn(move || blocking(|| _ = (blocked.bump(), release.wait())));
        }
        blocked.wait_for(threads);
        let_sleep(&pool);
        pool.run(|| meet(threads));
        pool.install(|| meet(threads));
        assert_eq!(on_each_worker(&pool, || ()).len(), threads);
        release.open();
    });
}

#[test]
fn it_runs_on_the_calling_thread_outside_any_pool() {
    let (unsendable, here) = (Rc::new(7), thread::current().id());
    assert_eq!(blocking(|| blocking(|| (unsendable, thread::current().id()))), (Rc::new(7), here));
    assert_eq!(caught::<u8, _>(|| blocking(|| throw(3u8))), 3);
}

#[cfg(target_os = "linux")]
#[test]
fn it_does_not_start_the_global_pool() {
    crate::common::child::in_child(|| {
        blocking(|| ());
        assert_eq!(crate::common::linux::workers(), []);
    });
}

#[test]
fn only_the_outermost_section_takes_the_permit_back() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let _stuck = Stuck::workers(&pool, threads - 1);
        pool.run(|| {
            blocking(|| {
                blocking(|| blocking(hear_from_a_task));
                hear_from_a_task();
            });
            assert!(worker_index().is_some());
        });
    });
}

#[test]
fn a_panic_gives_the_thread_its_permit_back() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        each_call(|shape, side| {
            let leaf = |_| blocking(|| _ = (thread::yield_now(), blocking(|| throw(5u8))));
            assert_eq!(caught::<u8, _>(|| side.enter(&pool, || shape(0..CROWD, &leaf))), 5);
        });
        pool.run(|| {
            caught::<(), _>(|| blocking(|| throw(())));
            assert!(worker_index().is_some());
            meet(threads);
        });
        let overlap = Overlap::default();
        pool.run(|| join_leaves(0..3 * threads, &|_| overlap.during(|| thread::sleep(SOON / 4))));
        assert!(overlap.most() <= threads, "{} at once", overlap.most());
    });
}

#[test]
fn a_section_may_fork_and_keeps_its_pool_and_token() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            let (pool, token, ran) = (asleep(sized(threads)), CancelToken::new(), Count::default());
            token.cancel();
            let inner = |_| {
                assert!(current_num_threads() == threads && checkpoint().is_err());
                blocking(|| ran.bump());
            };
            let outer = |_| blocking(|| shape(0..5, &inner));
            side.enter(&pool, || token.run(|| _ = (shape(0..5, &outer), blocking(check_forks))));
            assert_eq!(ran.get(), 25);
        });
    });
}

#[test]
fn the_forks_of_a_section_get_every_thread_and_it_blocks_on_afterwards() {
    with_each_size(|threads| {
        for side in SIDES {
            let pool = asleep(sized(threads));
            side.enter(&pool, || {
                blocking(|| {
                    meet(threads);
                    assert_eq!(pool.run(|| 1) + pool.submit(|| 2).unwrap().join().unwrap(), 3);
                    assert_eq!(on_each_worker(&pool, || ()).len(), threads);
                });
            });
        }
    });
}

#[test]
fn a_section_inside_a_second_pools_call_frees_the_workers_own_permit() {
    with_each_size(|threads| {
        let (pool, other) = (asleep(sized(threads)), asleep(sized(1)));
        let _stuck = Stuck::workers(&pool, threads - 1);
        let hear = || assert_eq!(blocking(|| pool.install(|| (hear_from_a_task(), 1).1)), 1);
        pool.run(|| other.join(hear, || ()));
    });
}

#[test]
fn no_thread_starts_when_nothing_is_pending() {
    with_each_size(|threads| {
        let started = Count::default();
        let counted = started.clone();
        let pool = asleep(sized(threads).on_thread_start(move |_| _ = counted.bump()));
        for side in SIDES {
            side.enter(&pool, || {
                (0..10_000).for_each(|_| blocking(|| ()));
                blocking(|| thread::sleep(SOON));
            });
        }
        assert_eq!((pool.stats().spares_alive, started.get()), (0, threads));
    });
}

#[test]
fn max_blocking_threads_bounds_the_threads() {
    with_each_size(|threads| {
        for most in [0, 1, 5] {
            let pool = asleep(sized(threads).max_blocking_threads(most));
            let (inside, release) = (Count::default(), Gate::default());
            let task = |_| {
                let (inside, release) = (inside.clone(), release.clone());
                pool.submit(move || blocking(|| _ = (inside.bump(), release.wait()))).unwrap()
            };
            let tasks: Vec<_> = (0..CROWD).map(task).collect();
            inside.wait_for(threads + most);
            thread::sleep(SOON);
            let seen = (inside.get(), pool.stats().spares_alive);
            release.open();
            assert_eq!(seen, (threads + most, most as u64));
            assert_eq!(join_all(tasks).len(), CROWD);
        }
    });
}

#[test]
fn any_bound_is_accepted() {
    watchdog(|| {
        let pool = asleep(sized(1).max_blocking_threads(usize::MAX));
        pool.run(|| blocking(hear_from_a_task));
        assert_eq!(pool.stats().spares_alive, 1);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_pool_goes_on_when_no_spare_can_start() {
    crate::common::child::in_child_at_each_size(|threads| {
        let pool = asleep(sized(threads).queue_capacity(2));
        crate::common::linux::deny(&[libc::SYS_clone, libc::SYS_clone3], libc::EAGAIN);
        each_call(|shape, side| {
            let ran = Count::default();
            let leaf = |_| {
                blocking(|| thread::sleep(SOON / 100));
                let ran = ran.clone();
                pool.submit(move || ran.bump()).unwrap();
            };
            side.enter(&pool, || shape(0..CROWD, &leaf));
            ran.wait_for(CROWD);
        });
        assert_eq!(pool.stats().spares_alive, 0);
        pool.run(|| meet(threads));
    });
}
