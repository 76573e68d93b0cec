//! How a pool's threads start and end.

use std::cell::Cell;
use std::sync::{Arc, Barrier, mpsc};
use std::{io, thread};

use crate::common::{Gate, SIZES, watchdog};
use crate::rayon::*;
use crate::support::*;

fn logged(threads: usize, log: &Log) -> ThreadPoolBuilder {
    let (start, exit) = (log.task("start"), log.task("exit"));
    builder(threads).start_handler(move |_| start()).exit_handler(move |_| exit())
}

/// A pool, and its workers, which have no threads yet.
fn unstarted(builder: ThreadPoolBuilder) -> (ThreadPool, Vec<ThreadBuilder>) {
    let mut workers = Vec::new();
    let pool =
        builder.spawn_handler(|worker| Ok::<_, io::Error>(()).map(|()| workers.push(worker)));
    (pool.build().unwrap(), workers)
}

#[test]
fn every_thread_of_a_dropped_pool_ends_and_the_handlers_are_dropped() {
    watchdog(|| {
        for (threads, state) in SIZES.into_iter().flat_map(|n| [(n, 0), (n, 1), (n, 2)]) {
            let log = Log::default();
            let pool = logged(threads, &log).build().unwrap();
            (state > 0).then(|| pool.install(|| leaves(10, &|| ())));
            (state > 1).then(let_sleep);
            drop(pool);
            let mut events = log.finish();
            events.sort_unstable();
            assert_eq!(events, [vec!["exit"; threads], vec!["start"; threads]].concat());
        }
    });
}

#[test]
fn a_dropped_pool_keeps_all_its_threads_while_a_detached_task_lives() {
    watchdog(|| {
        let (log, dropped) = (Log::default(), Gate::default());
        let (on_exit, on_task, on_all) = (log.task("exit"), log.task("task"), log.task("all"));
        let (pool, gate) =
            (builder(3).exit_handler(move |_| on_exit()).build().unwrap(), dropped.clone());
        pool.spawn(move || {
            gate.wait();
            // All three are asleep now, but one of them is not done.
            crate::support::pool(1).install(let_sleep);
            broadcast(|_| on_all());
            spawn(on_task);
        });
        drop(pool);
        dropped.open();
        assert_eq!(log.finish(), ["all", "all", "all", "task", "exit", "exit", "exit"]);
    });
}

#[test]
fn a_task_can_drop_its_own_pool() {
    watchdog(|| {
        let (log, (sender, receiver)) = (Log::default(), mpsc::channel::<ThreadPool>());
        let (pool, after) = (logged(1, &log).build().unwrap(), log.task("after"));
        pool.spawn(move || (drop(receiver.recv()), leaves(1, &after)).1);
        sender.send(pool).unwrap();
        assert_eq!(log.finish(), ["start", "after", "after", "exit"]);
    });
}

#[test]
fn handlers_run_inside_the_pool_and_may_fork() {
    watchdog(|| {
        let (sender, seen) = mpsc::channel();
        let handler = move |index| {
            assert_eq!(current_thread_index(), Some(index));
            scope(|s| s.spawn(|_| leaves(2, &|| sender.send(current_num_threads()).unwrap())));
        };
        drop(builder(3).start_handler(handler.clone()).exit_handler(handler).build());
        assert_eq!(Vec::from_iter(seen), [3; 2 * 3 * 4]);
    });
}

#[test]
fn a_thread_that_is_stuck_in_its_start_handler_holds_up_no_other() {
    watchdog(|| {
        let (release, (sender, exits)) = (Gate::default(), mpsc::channel());
        let gate = release.clone();
        let pool = builder(2)
            .start_handler(move |index| _ = (index == 0).then(|| gate.wait()))
            .exit_handler(move |index| sender.send(index).unwrap())
            .build()
            .unwrap();
        let_sleep();
        assert_eq!(pool.join(current_thread_index, current_thread_index), (Some(1), Some(1)));
        drop(pool);
        assert_eq!(exits.recv(), Ok(1));
        release.open();
        assert_eq!(Vec::from_iter(exits), [0]);
    });
}

#[test]
fn a_pool_works_with_the_threads_that_it_has_been_given() {
    watchdog(|| {
        let (pool, mut workers) = unstarted(builder(4).stack_size(1 << 20));
        let told = |it: &ThreadBuilder| (it.index(), it.name().map(String::from), it.stack_size());
        assert_eq!(told(&workers[2]), (2, Some("own-2".into()), Some(1 << 20)));
        let (sender, early) = mpsc::channel();
        pool.spawn(move || sender.send(current_thread_index()).unwrap());
        let (last, first) = (workers.pop().unwrap(), workers.remove(0));
        let last = thread::spawn(|| last.run());
        assert_eq!(early.recv(), Ok(Some(3)));
        let first = thread::spawn(|| first.run());
        let both = Barrier::new(2);
        for _ in 0..5 {
            let_sleep();
            pool.install(|| fan_out(2, &|| _ = both.wait()));
        }
        // One is never run, and one only after the end.
        drop((pool, workers.pop()));
        [first, last].into_iter().for_each(|thread| thread.join().unwrap());
        workers.pop().unwrap().run();
        assert_eq!(current_thread_index(), None);
    });
}

#[test]
fn a_thread_that_starts_after_the_drop_runs_what_was_left() {
    watchdog(|| {
        let log = Log::default();
        let (pool, mut workers) = unstarted(logged(1, &log));
        let all = log.task("all");
        pool.spawn(log.task("task"));
        pool.spawn_broadcast(move |_| all());
        drop(pool);
        workers.pop().unwrap().run();
        assert_eq!(log.finish(), ["start", "all", "task", "exit"]);
    });
}

#[test]
fn a_failed_build_ends_the_threads_that_had_started() {
    watchdog(|| {
        let mut started = Vec::new();
        let spawn = |worker: ThreadBuilder| match worker.index() {
            2 => Err(io::Error::other("no more")),
            _ => thread::Builder::new().spawn(|| worker.run()).map(|thread| started.push(thread)),
        };
        let error = builder(4).spawn_handler(spawn).build().unwrap_err();
        assert_eq!(error.to_string(), "no more");
        assert!(std::error::Error::source(&error).is_some_and(|it| it.is::<io::Error>()));
        assert_eq!(started.into_iter().filter_map(|thread| thread.join().ok()).count(), 2);
    });
}

#[test]
fn a_scoped_pool_runs_its_tasks_inside_the_wrapper_and_ends_before_it_returns() {
    thread_local!(static WRAPPED: Cell<bool> = const { Cell::new(false) });
    watchdog(|| {
        let log = Log::default();
        let wrapper = |worker: ThreadBuilder| (WRAPPED.set(true), worker.run(), log.note("end")).2;
        let with_pool = |pool: &ThreadPool| {
            pool.install(|| leaves(6, &|| assert!(WRAPPED.get())));
            pool.spawn(log.task("task"));
        };
        builder(2).build_scoped(wrapper, with_pool).unwrap();
        assert_eq!(log.events(), ["task", "end", "end"]);
    });
}

#[test]
fn a_lone_current_thread_runs_tasks_when_it_waits_or_yields() {
    watchdog(|| {
        let log = Log::default();
        let pool = logged(1, &log).use_current_thread().build().unwrap();
        assert_eq!((current_thread_index(), current_num_threads()), (Some(0), 1));
        assert!(builder(1).use_current_thread().build().is_err());
        spawn(log.task("a"));
        assert!(log.events().is_empty());
        broadcast(|_| log.note("b"));
        pool.scope(|s| (s.spawn(|_| log.note("d")), pool.spawn(log.task("c"))));
        thread::scope(|outside| {
            let caller = outside.spawn(|| pool.install(log.task("e")));
            while !caller.is_finished() {
                yield_now();
            }
        });
        // The thread stays a worker.
        drop(pool);
        join(log.task("f"), log.task("g"));
        assert_eq!((log.events().concat(), current_thread_index()), ("abcdefg".into(), Some(0)));
    });
}

#[test]
fn the_other_threads_work_and_end_while_the_current_one_is_away() {
    watchdog(|| {
        let (sender, exits) = mpsc::channel();
        let builder = builder(3).exit_handler(move |index| sender.send(index).unwrap());
        let pool = builder.use_current_thread().build().unwrap();
        let all = Arc::new(Barrier::new(3));
        for _ in 0..5 {
            let_sleep();
            for all in [Arc::clone(&all), Arc::clone(&all)] {
                spawn(move || _ = all.wait());
            }
            all.wait();
            fan_out(3, &|| _ = all.wait());
            assert_eq!(broadcast(|context| context.index()), [0, 1, 2]);
        }
        drop(pool);
        assert_eq!(exits.iter().take(2).sum::<usize>(), 1 + 2);
    });
}
