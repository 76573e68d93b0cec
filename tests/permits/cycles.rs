//! No program hangs that blocks only in leafcutter's own calls, and has no cycle among its tasks.

use std::sync::{Arc, Barrier, OnceLock, mpsc};
use std::thread;

use leafcutter::{Pool, join, stream};

use crate::calls::*;
use crate::common::work::Count;
use crate::common::{Gate, Stuck, let_sleep, watchdog};
use crate::rig::{FORMS, NEVER, block_on, join_all, on_threads, with};

type Request = fn(&Pool) -> usize;

/// The ways to have a pool compute something, and to wait for it.
const REQUESTS: [(&str, Request); 3] = [
    ("run", |pool| pool.run(|| 1)),
    ("handle", |pool| pool.submit(|| 1).unwrap().join().unwrap()),
    ("timed handle", |pool| pool.submit(|| 1).unwrap().join_timeout(NEVER).unwrap().unwrap()),
];

/// Has every worker of every pool call `cross` with the next pool, all at once. Nobody waits for
/// these tasks in a way that the pools can see.
fn in_a_ring(pools: &[Arc<Pool>], cross: impl Fn(&Arc<Pool>) + Clone + Send + 'static) {
    let workers = pools.iter().map(|pool| pool.current_num_threads()).sum();
    let (all_busy, (done, ended)) = (Arc::new(Barrier::new(workers)), mpsc::channel());
    for (own, next) in pools.iter().zip(pools.iter().cycle().skip(1)) {
        for _ in 0..own.current_num_threads() {
            let (all_busy, done, cross) = (Arc::clone(&all_busy), done.clone(), cross.clone());
            own.spawn(with(next, move |next| {
                all_busy.wait();
                cross(next);
                done.send(()).unwrap();
            }));
        }
    }
    drop(done);
    assert_eq!(ended.iter().count(), workers);
}

#[test]
fn the_forks_of_several_callers_wait_for_their_own_pool() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            let pool = asleep(sized(threads));
            for (_, request) in REQUESTS {
                let answers = Count::default();
                let leaf = |_| (0..request(&pool)).for_each(|_| _ = answers.bump());
                on_threads(3, |_| side.enter(&pool, || shape(0..20, &leaf)));
                assert_eq!(answers.get(), 60);
            }
        });
    });
}

#[test]
fn a_caller_waits_for_the_pool_in_a_half_that_its_only_free_worker_waits_for() {
    with_each_size(|threads| {
        for (_, request) in REQUESTS {
            let pool = asleep(sized(threads + 1));
            let _stuck = Stuck::workers(&pool, threads);
            let (task_stolen, half_stolen) = (Gate::default(), Gate::default());
            let half = || {
                half_stolen.open();
                let_sleep(&pool);
                request(&pool)
            };
            pool.scope(|s| {
                s.spawn(|_| {
                    task_stolen.open();
                    assert_eq!(join(|| half_stolen.wait(), half).1, 1);
                });
                task_stolen.wait();
            });
        }
    });
}

#[test]
fn an_initialiser_calls_run_while_every_worker_waits_for_the_cell() {
    with_each_size(|threads| {
        let (pool, cell, arrived) = (asleep(sized(threads)), OnceLock::new(), Count::default());
        pool.scope(|s| {
            cell.get_or_init(|| {
                for _ in 0..2 * threads {
                    s.spawn(|_| assert_eq!((arrived.bump(), *cell.wait()).1, 7));
                }
                arrived.wait_for(threads);
                pool.run(|| join(|| 3, || 4)).0 + 4
            });
        });
        assert_eq!(arrived.get(), 2 * threads);
    });
}

#[test]
fn whichever_leaf_comes_first_initialises_a_cell_by_run() {
    with_each_size(|threads| {
        let (pool, other) = (asleep(sized(threads)), asleep(sized(1)));
        each_call(|shape, side| {
            for asked in [&pool, &other] {
                let cell = OnceLock::new();
                let init = || (let_sleep(&pool), asked.run(|| 7)).1;
                let leaf = |_| assert_eq!(*cell.get_or_init(init), 7);
                side.enter(&pool, || shape(0..4 * threads, &leaf));
            }
        });
    });
}

/// `ask` runs a sibling's wait for the cell, and has another pool at hand.
fn initialise_beside_siblings(ask: fn(&Pool, &(dyn Fn() + Sync))) {
    watchdog(move || {
        let (pool, other, cell) = (asleep(sized(2)), asleep(sized(2)), OnceLock::new());
        let (stolen, wanting, ran) = (Gate::default(), Count::default(), Count::default());
        // The last task is spawned once the siblings have both permits, and only its waiter may run
        // it.
        let init = || {
            leafcutter::scope(|s| {
                s.spawn(|s| {
                    stolen.open();
                    leafcutter::blocking(|| wanting.wait_for(2));
                    let_sleep(&pool);
                    s.spawn(|_| _ = ran.bump());
                    leafcutter::blocking(|| ran.wait_for(1));
                });
                stolen.wait();
            });
        };
        let sibling = || {
            leafcutter::blocking(|| stolen.wait());
            ask(&other, &|| _ = (wanting.bump(), cell.wait()));
        };
        pool.run(|| join(|| cell.get_or_init(init), || join(sibling, sibling)));
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn an_initialiser_finishes_its_forks_while_its_siblings_wait_for_the_cell() {
    initialise_beside_siblings(|_, wait| wait());
}

#[test]
fn an_initialiser_finishes_its_forks_while_its_siblings_wait_in_another_pool() {
    initialise_beside_siblings(|other, wait| other.run(wait));
}

#[test]
fn pools_in_a_ring_wait_for_each_others_calls_and_handles() {
    with_each_size(|threads| {
        for ((name, request), length) in REQUESTS.into_iter().flat_map(|it| [(it, 2), (it, 3)]) {
            println!("{name} in a ring of {length}");
            let pools: Vec<_> = (0..length).map(|_| asleep(sized(threads))).collect();
            in_a_ring(&pools, move |next| (0..20).for_each(|_| assert_eq!(request(next), 1)));
        }
    });
}

#[test]
fn pools_in_a_ring_wait_for_room_in_each_others_queues() {
    with_each_size(|threads| {
        // A future is awaited by an executor, whose wait the pool cannot see.
        for (&form, length) in FORMS[..2].iter().flat_map(|form| [(form, 2), (form, 3)]) {
            println!("{form:?} in a ring of {length}");
            let pools: Vec<_> =
                (0..length).map(|_| asleep(sized(threads).queue_capacity(1))).collect();
            in_a_ring(&pools, move |next| {
                (0..20).for_each(|_| _ = form.submit(next.task(), || ()).unwrap());
            });
            assert!(pools.iter().all(|pool| pool.shutdown().completed == 20 * threads as u64));
        }
    });
}

#[test]
fn a_request_goes_back_and_forth_between_two_pools() {
    fn bounce(here: Arc<Pool>, there: Arc<Pool>, left: usize) -> usize {
        let Some(left) = left.checked_sub(1) else { return 0 };
        let back = Arc::clone(&there);
        let onward = move || bounce(back, here, left);
        1 + match left % 3 {
            0 => there.run(onward),
            _ => there.submit(onward).unwrap().join().unwrap(),
        }
    }
    with_each_size(|threads| {
        let (a, b) = (asleep(sized(threads)), asleep(sized(threads)));
        let bounces = on_threads(2 * threads, |_| bounce(Arc::clone(&a), Arc::clone(&b), 12));
        assert_eq!(bounces, vec![12; 2 * threads]);
    });
}

#[test]
fn a_task_waits_for_a_handle_that_is_far_back_in_another_pools_queue() {
    with_each_size(|threads| {
        let pools = [(); 2].map(|()| asleep(sized(threads)));
        in_a_ring(&pools, |next| {
            let submit = |n| next.task().priority(leafcutter::Priority::Low).submit(move || n);
            let tasks: Vec<_> = (0..50).map(|n| submit(n).unwrap()).collect();
            assert!(join_all(tasks.into_iter().rev()).into_iter().eq((0..50).rev()));
        });
    });
}

#[test]
fn a_task_ends_a_pool_whose_tasks_wait_for_its_own() {
    type End = fn(Pool);
    const ENDS: [(&str, End); 5] = [
        ("drop", drop),
        ("shutdown", |pool| assert!(pool.shutdown().terminated)),
        ("shutdown_now", |pool| assert!(pool.shutdown_now().terminated)),
        ("shutdown_timeout", |pool| assert!(pool.shutdown_timeout(NEVER).terminated)),
        ("shutdown_async", |pool| {
            assert!(leafcutter::blocking(|| block_on(pool.shutdown_async())).terminated);
        }),
    ];
    with_each_size(|threads| {
        for ((how, end), (name, request)) in
            ENDS.into_iter().flat_map(|end| REQUESTS.map(|request| (end, request)))
        {
            println!("{how} against {name}");
            let outer = asleep(sized(threads));
            let _stuck = Stuck::workers(&outer, threads - 1);
            outer.run(|| {
                let (inner, answers) = (sized(1).build().unwrap(), Count::default());
                let answered = answers.clone();
                let ask = with(&outer, move |outer| _ = (request(outer), answered.bump()));
                crate::rig::started(inner.task(), ask);
                end(inner);
                assert_eq!(answers.get(), 1);
            });
        }
    });
}

#[test]
fn a_live_streams_reader_waits_for_the_pool_whose_workers_wait_for_it() {
    with_each_size(|threads| {
        for ((name, request), is_detached) in
            REQUESTS.into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            println!("{name}, detached: {is_detached}");
            in_a_ring(&[asleep(sized(threads))], move |pool| {
                let pool = Arc::clone(pool);
                let (items, mut sum) = (stream((0..10).map(move |_| request(&pool))), 0);
                let items = if is_detached { items.live_detached() } else { items.live() };
                items.map(|one| 2 * one).for_each(|two| sum += two);
                assert_eq!(sum, 20);
            });
        }
    });
}

#[test]
fn a_live_stream_that_has_failed_waits_for_a_reader_that_needs_the_pool() {
    with_each_size(|threads| {
        for (_, request) in REQUESTS {
            in_a_ring(&[asleep(sized(threads))], move |pool| {
                let (reading, failed) = (Gate::default(), Gate::default());
                let late = || {
                    reading.open();
                    failed.wait();
                    request(pool)
                };
                let source = [0].into_iter().chain(std::iter::once_with(late));
                let fail = |_| Err((reading.wait(), failed.open()));
                assert!(stream(source).window(4).live().map(|n| n).try_for_each(fail).is_err());
            });
        }
    });
}

#[test]
fn each_of_a_long_line_of_tasks_joins_the_next() {
    watchdog(|| {
        for threads in crate::common::SIZES {
            let pools = [(); 2].map(|()| asleep(sized(threads)));
            let stuck = pools.each_ref().map(|pool| Stuck::workers(pool, threads));
            let mut last = pools[0].submit(|| 0).unwrap();
            for link in 1..=60 {
                // The later link is the more urgent, so that it starts first and has to wait.
                let options = pools[link % 2].task().priority(leafcutter::Priority::High);
                last = options.submit(move || last.join().unwrap() + 1).unwrap();
            }
            let joiner = thread::spawn(|| last.join().unwrap());
            drop(stuck);
            assert_eq!(joiner.join().unwrap(), 60);
        }
    });
}
