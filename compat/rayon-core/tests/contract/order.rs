//! The order in which one thread runs its tasks.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::common::{Gate, watchdog};
use crate::rayon::*;
use crate::support::*;

fn order(program: impl FnOnce(&Log) + Send) -> Vec<&'static str> {
    let log = Log::default();
    pool(1).install(|| program(&log));
    log.finish()
}

#[test]
fn a_join_first_runs_what_its_first_half_spawned() {
    watchdog(|| {
        let events = order(|log| {
            scope(|s| {
                s.spawn(|_| log.note("before"));
                let first = || (s.spawn(|_| log.note("scoped")), spawn(log.task("detached")));
                join(first, log.task("second"));
            });
        });
        assert_eq!(events, ["detached", "scoped", "second", "before"]);
    });
}

#[test]
fn a_scope_ends_with_its_last_task() {
    watchdog(|| {
        let events = order(|log| {
            spawn(log.task("older"));
            scope(|s| (s.spawn(|_| spawn(log.task("spawned last"))), spawn(log.task("newer"))));
            log.note("end");
        });
        assert_eq!(events, ["newer", "end", "spawned last", "older"]);
    });
}

#[test]
fn a_yield_runs_the_newest_task_and_no_other() {
    for give_way in [yield_now, yield_local] {
        watchdog(move || {
            let events = order(|log| {
                scope(|s| {
                    spawn_fifo(log.task("fifo"));
                    s.spawn(|_| log.note("old"));
                    s.spawn(|s| (log.note("new"), s.spawn(|_| log.note("child"))).1);
                    let drain = || {
                        while current_thread_has_pending_tasks() == Some(true) {
                            assert_eq!(give_way(), Some(Yield::Executed));
                            log.note("-");
                        }
                        assert_eq!(give_way(), Some(Yield::Idle));
                    };
                    join(drain, log.task("half"));
                });
            });
            assert_eq!(events.concat(), "half-new-child-old-fifo-");
        });
    }
}

#[test]
fn local_tasks_come_before_broadcasts_and_those_before_jobs_from_outside() {
    watchdog(|| {
        let (pool, log, inside, queued) =
            (pool(1), Log::default(), Gate::default(), Gate::default());
        let (local, entered, go_on) = (log.task("local"), inside.clone(), queued.clone());
        pool.spawn(move || (entered.open(), go_on.wait(), spawn(local)).2);
        inside.wait();
        pool.spawn(log.task("outside 1"));
        pool.spawn_fifo(log.task("outside 2"));
        for task in ["all 1", "all 2"].map(|event| log.task(event)) {
            pool.spawn_broadcast(move |_| task());
        }
        pool.in_place_scope(|s| {
            s.spawn(|_| log.note("outside 3"));
            s.spawn(|_| log.note("outside 4"));
            queued.open();
        });
        let outside = ["outside 1", "outside 2", "outside 3", "outside 4"];
        assert_eq!(log.finish(), [&["local", "all 1", "all 2"], &outside[..]].concat());
    });
}

#[test]
fn only_yield_now_takes_jobs_from_outside() {
    watchdog(|| {
        let (pool, log) = (pool(1), Log::default());
        pool.install(|| {
            std::thread::scope(|outside| _ = outside.spawn(|| pool.spawn(log.task("outside"))));
            assert_eq!(current_thread_has_pending_tasks(), Some(false));
            assert_eq!((yield_local(), log.events().len()), (Some(Yield::Idle), 0));
            assert_eq!((yield_now(), log.events().len()), (Some(Yield::Executed), 1));
        });
    });
}

#[test]
fn yield_now_finds_the_fork_of_a_thread_that_is_blocked() {
    watchdog(|| {
        let (pool, ran) = (pool(2), AtomicBool::new(false));
        let (forked, both, done) = (Gate::default(), std::sync::Barrier::new(2), Gate::default());
        pool.broadcast(|context| {
            both.wait();
            if context.index() == 0 {
                leaves(10, &|| ());
                join(|| (forked.open(), done.wait()), || ran.store(true, SeqCst));
            } else {
                forked.wait();
                assert_eq!(yield_local(), Some(Yield::Idle));
                assert_eq!((yield_now(), ran.load(SeqCst)), (Some(Yield::Executed), true));
                done.open();
            }
        });
    });
}

#[test]
fn tasks_that_yield_for_their_own_spawn_do_not_pile_up_on_a_stack() {
    thread_local!(static DEPTH: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    at_each_size(|pool, _| {
        let deepest = AtomicUsize::new(0);
        let item = || {
            deepest.fetch_max(DEPTH.replace(DEPTH.get() + 1), SeqCst);
            let started = Arc::new(AtomicBool::new(false));
            let flag = Arc::clone(&started);
            spawn(move || flag.store(true, SeqCst));
            while !started.load(SeqCst) {
                yield_local();
            }
            DEPTH.set(DEPTH.get() - 1);
        };
        pool.scope(|s| (0..1000).for_each(|_| s.spawn(|_| item())));
        assert_eq!(deepest.into_inner(), 0);
    });
}

#[test]
#[allow(deprecated)]
fn breadth_first_runs_the_oldest_task_first() {
    watchdog(|| {
        let (pool, order) = (builder(1).breadth_first().build().unwrap(), &Mutex::new(Vec::new()));
        let note = move |number: usize| order.lock().unwrap().push(number);
        pool.scope(|s| {
            for i in 0..3 {
                s.spawn(move |s| (note(i), s.spawn(move |_| note(i + 3))).1);
            }
        });
        assert_eq!(*order.lock().unwrap(), [0, 1, 2, 3, 4, 5]);
    });
}
