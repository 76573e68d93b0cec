//! An idle pool uses no CPU and no timers.
#![cfg(target_os = "linux")]

mod common;

use std::thread;
use std::time::Duration;

use common::child::in_child_at_each_size;
use common::linux::{status, thread_file, workers};
use common::work::{Count, check_everything, meet};
use common::{Gate, Stuck, pool, until};
use leafcutter::{Pool, WorkerState, WorkerStats};
use rustix::process::Pid;

/// Many times the monitor's longest sleep.
const QUIET_TIME: Duration = Duration::from_millis(250);

/// A thread's context switches, and its state and CPU time.
fn activity(thread: Pid) -> (u64, Vec<String>) {
    let switches = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"];
    let stat = thread_file(thread, "stat");
    let fields: Vec<&str> = stat.rsplit(')').next().unwrap().split_whitespace().collect();
    let (state, user_time, system_time) = (fields[0], fields[11], fields[12]);
    let figures = [state, user_time, system_time].map(String::from).to_vec();
    (switches.iter().map(|field| status(thread, field)).sum(), figures)
}

/// Fails unless the threads soon sleep through a whole `QUIET_TIME`.
fn assert_quiet(threads: &[Pid]) {
    assert!(!threads.is_empty());
    let look = || threads.iter().copied().map(activity).collect::<Vec<_>>();
    let is_quiet = |_| {
        thread::sleep(Duration::from_millis(20));
        let before = look();
        thread::sleep(QUIET_TIME);
        look() == before && before.iter().all(|(_, figures)| figures[0] == "S")
    };
    assert!((0..20).any(is_quiet), "the threads keep running: {:?}", look());
}

#[test]
fn a_new_pool_is_quiet() {
    in_child_at_each_size(|threads| {
        let _pool = pool(threads);
        assert_quiet(&workers());
    });
}

#[test]
fn a_pool_falls_quiet_after_every_kind_of_work() {
    in_child_at_each_size(|threads| {
        Pool::builder().threads(threads).build_global().unwrap();
        let pool = pool(threads);
        let work = || {
            check_everything();
            meet(threads);
            leafcutter::scope(|_| thread::sleep(Duration::from_millis(10)));
        };
        work();
        pool.run(|| meet(threads));
        pool.install(work);
        assert_quiet(&workers());
    });
}

#[test]
fn a_pool_is_quiet_while_its_workers_block_and_after_its_spares_have_left() {
    in_child_at_each_size(|threads| {
        let builder = Pool::builder().threads(threads).min_threads(threads);
        let pool = builder.idle_timeout(Duration::from_millis(10)).build().unwrap();
        let (blocked, release) = (Count::default(), Gate::default());
        for (blocked, release) in vec![(blocked.clone(), release.clone()); threads] {
            pool.spawn(move || leafcutter::blocking(|| _ = (blocked.bump(), release.wait())));
        }
        blocked.wait_for(threads);
        pool.run(|| meet(threads));
        // A spare may have taken one of the tasks before the last worker came for it.
        let is_blocked_spare = |it: &&WorkerStats| it.is_spare && it.state == WorkerState::Blocked;
        let blocked_spares = pool.stats().workers.iter().filter(is_blocked_spare).count();
        until(|| workers().len() == threads + blocked_spares);
        assert_quiet(&workers());
        release.open();
        until(|| workers().len() == threads);
        assert_quiet(&workers());
    });
}

#[test]
fn workers_and_a_caller_are_quiet_behind_a_blocked_task() {
    in_child_at_each_size(|threads| {
        let (pool, blocked, release) = (pool(threads), Gate::default(), Gate::default());
        let _stuck = Stuck::workers(&pool, threads / 2);
        let watched = [workers(), vec![rustix::thread::gettid()]].concat();
        thread::scope(|watcher| {
            watcher.spawn(|| {
                blocked.wait();
                let outcome = std::panic::catch_unwind(|| assert_quiet(&watched));
                release.open();
                outcome.unwrap();
            });
            pool.run(|| {
                blocked.open();
                release.wait();
            });
        });
    });
}
