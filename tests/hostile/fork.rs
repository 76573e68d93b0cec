//! The child of a `fork()`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use leafcutter::{Pool, current_num_threads, join, scope, spawn};

use crate::common::child::{Child, in_child, in_child_at_each_size};
use crate::common::linux::in_fork;
use crate::common::work::{Count, caught, check_everything, check_forks, on_each_current_worker};
use crate::common::{Stuck, pool};
use crate::{check_pool, pinned_pool, while_busy, with_each_global_size};

#[test]
fn the_global_pool_works_after_a_fork() {
    with_each_global_size(|threads| {
        let check = || {
            assert_eq!(current_num_threads(), threads);
            check_pool();
        };
        in_fork(check);
        check();
        in_fork(|| {
            check();
            in_fork(check);
        });
        check();
    });
}

/// The parent's threads are then in the middle of whatever a process does only once.
#[test]
fn the_global_pool_works_after_a_fork_just_as_it_starts() {
    for _ in 0..5 {
        with_each_global_size(|threads| {
            assert_eq!(on_each_current_worker(|| ()).len(), threads);
            in_fork(check_pool);
        });
        with_each_global_size(|_| {
            leafcutter::spawn(check_forks);
            (0..3).for_each(|_| in_fork(check_pool));
        });
    }
}

#[test]
fn the_global_pool_works_after_a_fork_from_a_busy_process() {
    with_each_global_size(|_| {
        let pinned = pinned_pool();
        while_busy(&[&pinned], || (0..10).for_each(|_| in_fork(check_pool)));
    });
}

#[test]
fn the_global_pool_works_after_a_fork_from_a_task() {
    with_each_global_size(|_| {
        let fork = || in_fork(check_pool);
        on_each_current_worker(|| ());
        join(fork, fork);
        scope(|s| s.spawn(|_| fork()));
    });
}

#[test]
fn the_global_pool_works_after_a_fork_from_another_pools_task() {
    with_each_global_size(|threads| pool(threads).run(|| in_fork(check_pool)));
}

#[test]
fn a_caller_finishes_alone_in_a_pool_that_a_fork_left_without_threads() {
    in_child_at_each_size(|threads| {
        let pool = pool(threads);
        while_busy(&[&pool], || (0..5).for_each(|_| in_fork(|| pool.install(check_everything))));
    });
}

#[test]
fn a_pool_that_a_fork_left_without_threads_can_be_dropped() {
    in_child_at_each_size(|threads| {
        let mut inherited = Some(pool(threads));
        in_fork(|| drop(inherited.take()));
        inherited.unwrap().install(check_pool);
    });
}

#[test]
fn a_call_that_needs_the_parents_workers_panics_and_names_the_fork() {
    Child::new().run(|| {
        let pool = pool(2);
        let _stuck = Stuck::workers(&pool, 2);
        let calls: [fn(&Pool); 6] = [
            |pool| pool.run(|| ()),
            |pool| pool.spawn(|| ()),
            |pool| _ = pool.submit(|| ()),
            |pool| _ = pool.resize(3),
            |pool| _ = pool.stats(),
            |pool| _ = pool.shutdown(),
        ];
        in_fork(|| {
            for call in calls {
                assert!(caught::<&str, _>(|| call(&pool)).contains("before a fork()"));
            }
            assert_eq!(pool.current_num_threads(), 2);
        });
    });
}

#[test]
fn the_global_pool_works_after_a_fork_with_the_size_and_stack_that_were_chosen() {
    fn descend(mebibytes: usize) -> usize {
        let frame = std::hint::black_box([0u8; 1 << 20]);
        if mebibytes == 0 { 0 } else { descend(mebibytes - 1) + 1 + usize::from(frame[0]) }
    }
    in_child(|| {
        Pool::builder().threads(3).stack_size(128 << 20).build_global().unwrap();
        in_fork(|| assert_eq!(on_each_current_worker(|| descend(12)), [12; 3]));
        in_fork(|| {
            Pool::builder().threads(5).build_global().unwrap();
            assert_eq!(current_num_threads(), 5);
        });
    });
}

/// std takes a lock when a thread starts or ends.
#[test]
fn the_global_pool_works_after_a_fork_while_workers_come_and_go() {
    in_child(|| {
        let (stop, built) = (AtomicBool::new(false), Count::default());
        thread::scope(|builder| {
            builder.spawn(|| {
                while !stop.load(SeqCst) {
                    drop((pool(4), built.bump()));
                }
            });
            built.wait_for(1);
            (0..100).for_each(|_| in_fork(|| leafcutter::global().run(|| ())));
            stop.store(true, SeqCst);
        });
    });
}

/// A thread that is in a steal at the fork would hold the epoch back for good.
#[test]
fn freeing_old_buffers_works_after_a_fork_among_thieves() {
    fn epoch_advances() -> bool {
        let (freed, is_freed) = mpsc::channel();
        crossbeam_epoch::pin().defer(move || freed.send(()));
        (0..10_000).any(|_| {
            crossbeam_epoch::pin().flush();
            is_freed.try_recv().is_ok()
        })
    }
    fn flood(stop: &AtomicBool) {
        while !stop.load(SeqCst) {
            let (done, all_done) = mpsc::channel::<()>();
            vec![done; 2000].into_iter().for_each(|done| spawn(|| drop(done)));
            all_done.iter().for_each(drop);
        }
    }
    in_child(|| {
        let (pool, stop) = (pool(4), Arc::new(AtomicBool::new(false)));
        let flooding = Arc::clone(&stop);
        pool.spawn(move || flood(&flooding));
        let forks = || (0..100).for_each(|_| in_fork(|| assert!(epoch_advances())));
        let outcome = std::panic::catch_unwind(forks);
        stop.store(true, SeqCst);
        outcome.unwrap();
    });
}
