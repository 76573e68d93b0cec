//! Work runs on the pool's own threads, each with one index for life.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;

use crate::common::watchdog;
use crate::rayon::*;
use crate::support::*;

/// Runs `task` through every way into the current pool.
fn every_way(task: &(impl Fn() + Sync)) {
    leaves(4, task);
    scope(|s| (0..20).for_each(|_| s.spawn(|s| s.spawn(|_| task()))));
    scope_fifo(|s| (0..20).for_each(|_| s.spawn_fifo(|_| task())));
    in_place_scope(|s| (0..20).for_each(|_| s.spawn(|_| leaves(1, task))));
    in_place_scope_fifo(|s| (0..20).for_each(|_| s.spawn_fifo(|_| task())));
    broadcast(|_| task());
}

#[test]
fn an_index_names_one_thread_for_life() {
    let check = || {
        let ids = broadcast(|_| thread::current().id());
        let task = || assert_eq!(ids[current_thread_index().unwrap()], thread::current().id());
        for _ in 0..10 {
            every_way(&task);
            let_sleep();
        }
    };
    watchdog(move || thread::scope(|callers| (0..4).for_each(|_| _ = callers.spawn(check))));
    at_each_size(move |pool, _| pool.install(check));
}

#[test]
fn a_broadcast_collects_all_that_tasks_left_in_thread_locals() {
    thread_local!(static PART: Cell<usize> = const { Cell::new(0) });
    let check = || {
        let runs = AtomicUsize::new(0);
        every_way(&|| _ = (PART.set(PART.get() + 1), runs.fetch_add(1, SeqCst)));
        assert_eq!(broadcast(|_| PART.take()).iter().sum::<usize>(), runs.into_inner());
    };
    watchdog(move || (0..5).for_each(|_| (let_sleep(), check()).1));
    at_each_size(move |pool, _| pool.install(check));
}

#[test]
fn threads_have_their_names_and_the_caller_has_no_index() {
    at_each_size(|pool, threads| {
        let check = || {
            let index = pool.current_thread_index().unwrap();
            assert_eq!(thread::current().name(), Some(&*format!("own-{index}")));
            assert_eq!((current_thread_index(), current_num_threads()), (Some(index), threads));
        };
        pool.install(|| every_way(&check));
        let me = thread::current().id();
        pool.in_place_scope(|s| {
            assert_eq!((thread::current().id(), current_thread_index()), (me, None));
            assert_eq!((yield_now(), current_thread_has_pending_tasks()), (None, None));
            // The body is outside the pool, so its calls go to the global one.
            assert_eq!(join(|| pool.current_thread_index(), || ()).0, None);
            (0..50).for_each(|_| s.spawn(|s| s.spawn(|_| check())));
        });
    });
}

#[test]
fn a_pool_knows_only_its_own_threads() {
    watchdog(|| {
        let (a, b) = (pool(1), pool(2));
        a.install(|| {
            assert_eq!((a.current_thread_index(), b.current_thread_index()), (Some(0), None));
            assert_eq!((b.yield_now(), b.yield_local()), (None, None));
            assert_eq!(b.current_thread_has_pending_tasks(), None);
            assert_eq!(b.install(|| (a.current_thread_index(), current_num_threads())), (None, 2));
            b.in_place_scope(|s| {
                assert_eq!(join(current_num_threads, || a.current_thread_index()), (1, Some(0)));
                s.spawn(|_| assert_eq!(current_num_threads(), 2));
            });
        });
    });
}

#[inline(never)]
fn use_stack(kilobytes: usize) -> usize {
    let page = black_box([1u8; 1024]);
    if kilobytes == 0 { 0 } else { use_stack(kilobytes - 1) + usize::from(black_box(&page)[0]) }
}

#[test]
fn tasks_get_the_stack_size_of_the_pool_and_not_of_the_caller() {
    watchdog(|| {
        let pool = builder(2).stack_size(64 << 20).build().unwrap();
        let small = || thread::Builder::new().stack_size(128 << 10);
        let needs = |kilobytes| move || assert_eq!(use_stack(kilobytes), kilobytes);
        thread::scope(|callers| {
            small().spawn_scoped(callers, || pool.install(|| leaves(2, &needs(8000)))).unwrap();
            small().spawn_scoped(callers, || leaves(2, &needs(300))).unwrap();
        });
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
fn a_call_leaves_the_callers_park_token_alone() {
    at_each_size(|pool, _| {
        thread::current().unpark();
        pool.install(let_sleep);
        thread::park();
        pool.install(|| {
            thread::current().unpark();
            crate::support::pool(1).install(let_sleep);
            thread::park();
        });
    });
}

#[test]
fn the_destructor_of_a_thread_local_can_make_calls() {
    struct Late(mpsc::Sender<(i32, i32)>);
    impl Drop for Late {
        fn drop(&mut self) {
            self.0.send(join(|| (let_sleep(), 1).1, || 2)).unwrap();
        }
    }
    thread_local!(static LATE: Cell<Option<Late>> = const { Cell::new(None) });
    watchdog(|| {
        let (sender, results) = mpsc::channel();
        let on_worker = Late(sender.clone());
        pool(1).install(|| LATE.set(Some(on_worker)));
        thread::spawn(|| (LATE.set(Some(Late(sender))), join(let_sleep, || ())));
        assert_eq!(Vec::from_iter(results), [(1, 2); 2]);
    });
}

/// Compiles only if the types may cross threads.
const _: fn(&ThreadPool, &ThreadPoolBuildError, &Scope<'_>, &ScopeFifo<'_>, ThreadBuilder) =
    |pool, error, scope, fifo, worker| {
        fn shared(_: &(impl Send + Sync + Unpin + std::fmt::Debug)) {}
        shared(pool);
        shared(error);
        shared(scope);
        shared(fifo);
        thread::spawn(|| drop(worker));
    };

#[cfg(target_os = "linux")]
mod masks {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    use super::*;
    use crate::common::child::Child;

    fn mask() -> Vec<usize> {
        let set = sched_getaffinity(None).unwrap();
        (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
    }

    fn pin(cpu: usize) {
        let mut set = CpuSet::new();
        set.set(cpu);
        sched_setaffinity(None, &set).unwrap();
    }

    fn masks_after_work(pool: &ThreadPool) -> Vec<Vec<usize>> {
        for _ in 0..3 {
            pool.install(|| every_way(&thread::yield_now));
            let_sleep();
        }
        pool.broadcast(|_| mask())
    }

    #[test]
    fn no_mask_is_touched() {
        Child::new().env("LEAFCUTTER_PINNING", "cores").run(|| {
            let cpus = mask();
            let (size, pinned) = (cpus.len(), Vec::from_iter(cpus.iter().map(|&cpu| vec![cpu])));
            assert_eq!(masks_after_work(&pool(size)), vec![cpus.clone(); size]);

            let own = cpus.clone();
            let by_handler = builder(size).start_handler(move |index| pin(own[index]));
            assert_eq!(masks_after_work(&by_handler.build().unwrap()), pinned);

            let wrapper = |worker: ThreadBuilder| (pin(cpus[worker.index()]), worker.run()).1;
            assert_eq!(builder(size).build_scoped(wrapper, masks_after_work).unwrap(), pinned);
            assert_eq!(mask(), cpus);

            // Threads inherit their builder's mask, which also gives the default size.
            pin(cpus[0]);
            assert_eq!(masks_after_work(&pool(2)), vec![vec![cpus[0]]; 2]);
            assert_eq!(pool(0).current_num_threads(), 1);
        });
    }
}
