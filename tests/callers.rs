//! What a calling thread does, what it costs the pool, and how work from outside gets in.

mod common;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{hint, thread};

use common::work::{Count, SHAPES, check_forks, join_leaves, on_each_worker, scope_leaves};
use common::{Gate, SIZES, Stuck, at_each_size, let_sleep, pool, watchdog};
use leafcutter::{Pool, Scope, current_num_threads, join, scope, spawn, worker_index};

#[test]
fn a_caller_finishes_alone_when_every_worker_is_stuck() {
    at_each_size(|pool, threads| {
        let (_stuck, caller) = (Stuck::workers(pool, threads), thread::current().id());
        pool.install(check_forks);
        let leaf = |_| assert_eq!((thread::current().id(), worker_index()), (caller, None));
        SHAPES.into_iter().for_each(|shape| pool.install(|| shape(0..100, &leaf)));
    });
}

#[test]
fn hundreds_of_callers_are_inside_one_pool_at_once() {
    const CALLERS: usize = 300;
    at_each_size(|pool, _| {
        let (inside, finished) = (Barrier::new(CALLERS), Count::default());
        let call = || {
            pool.join(|| inside.wait(), check_forks);
            pool.run(|| finished.bump());
        };
        thread::scope(|callers| (0..CALLERS).for_each(|_| _ = callers.spawn(call)));
        assert_eq!(finished.get(), CALLERS);
    });
}

#[test]
fn pools_call_each_other_in_a_cycle() {
    fn hop(pools: &[&Pool; 3], left: usize, leaves: &Count) {
        let next = pools[left % 3];
        let fork = || SHAPES[left % 3](0..2, &|_| hop(pools, left - 1, leaves));
        match left {
            0 => _ = leaves.bump(),
            _ if left.is_multiple_of(2) => next.run(fork),
            _ => next.install(fork),
        }
    }
    at_each_size(|first, threads| {
        let leaves = Count::default();
        hop(&[first, &pool(threads), &pool(1)], 8, &leaves);
        assert_eq!(leaves.get(), 1 << 8);
    });
}

#[test]
fn a_run_comes_back_to_its_own_pool() {
    at_each_size(|a, threads| {
        let b = Pool::builder().threads(threads).thread_name(|_| "b".into()).build().unwrap();
        let _stuck = (Stuck::workers(a, threads - 1), Stuck::workers(&b, threads - 1));
        // The waiting worker or a spare in its place, whichever comes first.
        let name = || thread::current().name().map(String::from);
        let inner = a.run(|| b.run(|| a.run(|| b.run(|| a.run(name)))));
        assert!(inner.as_ref().is_some_and(|name| name.starts_with("leafcutter-")), "{inner:?}");
        let id = || thread::current().id();
        a.run(|| assert_eq!(a.run(id), id()));
    });
}

/// Has every worker of each pool `run` into the next pool, all at once.
fn run_in_a_ring(pools: usize, threads: usize) {
    let pools: Vec<Pool> = (0..pools).map(|_| pool(threads)).collect();
    let (all_busy, ran) = (&Barrier::new(pools.len() * threads), &Count::default());
    thread::scope(|callers| {
        for (own, next) in pools.iter().zip(pools.iter().cycle().skip(1)) {
            let cross = move || {
                all_busy.wait();
                next.run(|| worker_index().filter(|&index| index < threads).map(|_| ran.bump()));
            };
            (0..threads).for_each(|_| _ = callers.spawn(move || own.run(cross)));
        }
    });
    assert_eq!(ran.get(), pools.len() * threads);
}

#[test]
fn the_workers_of_two_pools_run_into_each_other_at_once() {
    watchdog(|| SIZES.into_iter().for_each(|threads| run_in_a_ring(2, threads)));
}

#[test]
fn the_workers_of_three_pools_run_round_a_ring_at_once() {
    watchdog(|| SIZES.into_iter().for_each(|threads| run_in_a_ring(3, threads)));
}

#[test]
fn a_working_caller_counts_as_one_of_the_threads() {
    at_each_size(|pool, threads| {
        for shape in [join_leaves, scope_leaves] {
            let (running, crowded) = (AtomicUsize::new(0), Count::default());
            let leaf = |_| {
                if running.fetch_add(1, SeqCst) >= threads {
                    crowded.bump();
                }
                thread::sleep(Duration::from_micros(500));
                running.fetch_sub(1, SeqCst);
            };
            let leaves = 100 * threads;
            pool.install(|| shape(0..leaves, &leaf));
            // A body that loses its CPU lingers, so a worker may stand in for a moment.
            assert!(crowded.get() < leaves / 10, "{} of {leaves} were one too many", crowded.get());
        }
    });
}

#[test]
fn a_body_blocks_until_its_tasks_have_run() {
    at_each_size(|pool, _| {
        let_sleep(pool);
        pool.scope(|s| {
            for value in 0..20 {
                let (sender, receiver) = mpsc::channel();
                s.spawn(move |_| sender.send(value).unwrap());
                assert_eq!(receiver.recv(), Ok(value));
            }
        });
    });
}

#[test]
fn a_body_spins_until_its_tasks_have_run() {
    at_each_size(|pool, _| {
        for _ in 0..5 {
            let ran = Count::default();
            pool.scope(|s| {
                (0..10).for_each(|_| s.spawn(|s| s.spawn(|_| _ = ran.bump())));
                while ran.get() < 10 {
                    hint::spin_loop();
                }
            });
        }
    });
}

#[test]
fn a_lingering_body_leaves_all_workers_to_its_tasks() {
    at_each_size(|pool, threads| {
        let barrier = Barrier::new(threads + 1);
        let linger = || {
            scope(|s| {
                (0..threads).for_each(|_| s.spawn(|_| _ = barrier.wait()));
                barrier.wait();
            });
        };
        pool.install(linger);
        pool.join(linger, || ());
    });
}

#[test]
fn detached_tasks_use_all_workers_beside_a_working_caller() {
    at_each_size(|pool, threads| {
        let (seen, ()) = pool.join(|| on_each_worker(pool, current_num_threads), || ());
        assert_eq!(seen, vec![threads; threads]);
    });
}

#[test]
fn run_stays_on_workers_with_their_hook_and_stack() {
    thread_local!(static IS_PREPARED: Cell<bool> = const { Cell::new(false) });
    fn use_stack(mebibytes: usize) {
        let block = [0u8; 1 << 20];
        if mebibytes > 1 {
            use_stack(mebibytes - 1);
        }
        hint::black_box(&block);
    }
    for threads in SIZES {
        watchdog(move || {
            let builder = Pool::builder().threads(threads).stack_size(96 << 20);
            let pool = builder.on_thread_start(|_| IS_PREPARED.set(true)).build().unwrap();
            let leaf = |_| {
                assert!(IS_PREPARED.get() && worker_index() < Some(threads));
                thread::sleep(Duration::from_micros(100));
            };
            let work = || SHAPES.into_iter().for_each(|shape| shape(0..50, &leaf));
            pool.run(work);
            pool.run(|| use_stack(24));
            // Here the caller waits above the `run`, and still may not help.
            let stolen = Gate::default();
            pool.scope(|s| {
                s.spawn(|_| {
                    stolen.open();
                    pool.run(work);
                });
                stolen.wait();
            });
            pool.join(|| pool.run(work), || pool.run(work));
        });
    }
}

fn respawn(stop: Arc<AtomicBool>) {
    if !stop.load(SeqCst) {
        spawn(|| respawn(stop));
    }
}

/// Sends detached tasks and a `run` into a pool whose workers stay busy until those have run.
fn get_in(pool: &Pool, stop: &AtomicBool) {
    let ran = Count::default();
    for ran in vec![ran.clone(); 100] {
        pool.spawn(move || _ = ran.bump());
    }
    ran.wait_for(100);
    pool.run(|| stop.store(true, SeqCst));
}

#[test]
fn outside_work_gets_past_endless_detached_tasks() {
    at_each_size(|pool, threads| {
        let (stop, busy) = (Arc::new(AtomicBool::new(false)), Arc::new(Barrier::new(threads + 1)));
        for (stop, busy) in vec![(Arc::clone(&stop), Arc::clone(&busy)); threads] {
            pool.spawn(move || {
                (0..4).for_each(|_| respawn(Arc::clone(&stop)));
                busy.wait();
            });
        }
        busy.wait();
        get_in(pool, &stop);
    });
}

#[test]
fn outside_work_gets_past_endless_scope_tasks() {
    fn respawn<'a>(s: &Scope<'a>, stop: &'a AtomicBool) {
        if !stop.load(SeqCst) {
            join(|| (), || s.spawn(|s| respawn(s, stop)));
        }
    }
    at_each_size(|pool, threads| {
        let (stop, busy) = (AtomicBool::new(false), Barrier::new(threads + 1));
        pool.scope(|s| {
            for _ in 0..threads {
                s.spawn(|s| {
                    busy.wait();
                    (0..4).for_each(|_| respawn(s, &stop));
                });
            }
            busy.wait();
            get_in(pool, &stop);
        });
    });
}

#[test]
fn outside_work_does_not_stay_with_a_blocked_worker() {
    watchdog(|| {
        let pool = pool(2);
        let (first, second) = (Stuck::workers(&pool, 1), Stuck::workers(&pool, 1));
        let (stop, started, ran) =
            (Arc::new(AtomicBool::new(false)), Gate::default(), Gate::default());
        let (chain_stop, chain_started) = (Arc::clone(&stop), started.clone());
        let blocked = ran.clone();
        pool.spawn(move || {
            chain_started.open();
            blocked.wait();
        });
        // The worker that blocks has taken some of these along. The other never runs out of work.
        let (count, done) = (Count::default(), ran.clone());
        for count in vec![count.clone(); 20] {
            pool.spawn(move || _ = count.bump());
        }
        pool.spawn(|| respawn(chain_stop));
        drop(first);
        started.wait();
        drop(second);
        count.wait_for(20);
        stop.store(true, SeqCst);
        done.open();
    });
}

#[test]
fn a_worker_that_waits_in_another_pool_serves_a_run_from_its_own_task() {
    at_each_size(|a, threads| {
        let (b, _stuck, stolen) = (pool(2), Stuck::workers(a, threads - 1), Gate::default());
        let come_back = || {
            stolen.open();
            a.run(worker_index)
        };
        assert!(a.run(|| b.join(|| stolen.wait(), come_back)).1.is_some());
    });
}

/// Has the only workers of two pools `run` into each other from tasks that they wait for in a
/// third, which `hand_over` gives to its workers.
fn cross_through_a_third_pool(hand_over: fn(&Pool, &(dyn Fn() + Sync))) {
    watchdog(move || {
        let (a, b, third) = (pool(1), pool(1), pool(4));
        let (both_wait, ran) = (Barrier::new(2), Count::default());
        let cross = |own: &Pool, other: &Pool| {
            let task = || {
                both_wait.wait();
                other.run(|| ran.bump());
            };
            own.run(|| hand_over(&third, &task));
        };
        thread::scope(|callers| {
            callers.spawn(|| cross(&a, &b));
            cross(&b, &a);
        });
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn two_pools_run_into_each_other_through_a_run_in_a_third() {
    cross_through_a_third_pool(|third, task| third.run(task));
}

#[test]
fn two_pools_run_into_each_other_through_a_join_in_a_third() {
    cross_through_a_third_pool(|third, task| {
        let stolen = Gate::default();
        third.join(|| stolen.wait(), || (stolen.open(), task()));
    });
}

/// The last caller's id lies beyond those that a pool always searches, and is reused in each wave.
#[test]
fn a_fork_is_found_behind_a_crowd_that_has_left() {
    const CROWD: usize = 100;
    watchdog(|| {
        let pool = pool(2);
        for _ in 0..3 {
            let (inside, may_leave) = (Barrier::new(CROWD + 1), Gate::default());
            let hold = || _ = pool.join(|| (inside.wait(), may_leave.wait()), || ());
            thread::scope(|threads| {
                let crowd: Vec<_> = (0..CROWD).map(|_| threads.spawn(hold)).collect();
                inside.wait();
                pool.scope(|_| {
                    may_leave.open();
                    crowd.into_iter().for_each(|thread| thread.join().unwrap());
                    let both = Barrier::new(2);
                    join(|| both.wait(), || both.wait());
                });
            });
        }
    });
}
