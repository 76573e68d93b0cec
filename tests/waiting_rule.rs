//! A thread that waits in `join` or `scope` runs only tasks that this very call waits for.

mod common;

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use common::work::{Count, SHAPES, Shape, join_leaves, scope_leaves};
use common::{Gate, Stuck, at_each_size, from_each_side, pool};
use leafcutter::{Pool, join, scope};

thread_local!(static IS_WAITING: Cell<bool> = const { Cell::new(false) });

/// More baits than any pool here has threads, so that some stay queued.
const BAITS: usize = 24;

/// Keeps a thread waiting while tasks that it must not run are queued.
#[derive(Clone, Default)]
struct Trap {
    release: Gate,
    ran: Count,
    ran_on_waiter: Count,
}

impl Trap {
    fn bait(&self) {
        if IS_WAITING.get() {
            self.ran_on_waiter.bump();
        } else {
            self.release.wait();
        }
        self.ran.bump();
    }

    /// Waits for a task that another thread holds for a while after `lay_bait` has returned.
    fn wait(&self, by_join: bool, lay_bait: impl FnOnce() + Send) {
        let (stolen, laid) = (Gate::default(), Gate::default());
        let own = || {
            stolen.wait();
            lay_bait();
            laid.open();
        };
        let held = || {
            stolen.open();
            laid.wait();
            thread::sleep(Duration::from_millis(15));
        };
        IS_WAITING.set(true);
        if by_join {
            join(own, held);
        } else {
            scope(|s| {
                s.spawn(|_| held());
                own();
            });
        }
        IS_WAITING.set(false);
        self.release.open();
    }
}

/// Runs `test` with each kind of wait, on callers and on workers. It lays `BAITS` baits.
fn with_traps(test: impl Fn(&Pool, &Trap, bool) + Send + Sync + 'static) {
    at_each_size(move |pool, threads| {
        for (on_worker, by_join) in [(false, false), (false, true), (true, false), (true, true)] {
            // In a pool of one, only a caller's open scope gets a second thread.
            if threads == 1 && (on_worker || by_join) {
                continue;
            }
            let trap = Trap::default();
            let test = || test(pool, &trap, by_join);
            if on_worker {
                pool.run(test)
            } else {
                pool.install(test)
            }
            trap.ran.wait_for(BAITS);
            assert_eq!(trap.ran_on_waiter.get(), 0, "{threads} threads, {on_worker}, {by_join}");
        }
    });
}

#[test]
fn a_waiter_leaves_detached_tasks_alone() {
    with_traps(|pool, trap, by_join| {
        trap.wait(by_join, || {
            for trap in vec![trap.clone(); BAITS] {
                pool.spawn(move || trap.bait());
            }
        });
    });
}

#[test]
fn a_waiter_leaves_an_outer_scopes_tasks_alone() {
    with_traps(|_, trap, by_join| {
        scope(|outer| trap.wait(by_join, || (0..BAITS).for_each(|_| outer.spawn(|_| trap.bait()))));
    });
}

#[test]
fn a_waiter_leaves_other_callers_forks_alone() {
    for shape in SHAPES {
        with_traps(move |pool, trap, by_join| {
            let started = Gate::default();
            let leaf = |_| {
                started.open();
                trap.bait();
            };
            thread::scope(|callers| {
                trap.wait(by_join, || {
                    callers.spawn(|| pool.install(|| shape(0..BAITS, &leaf)));
                    started.wait();
                });
            });
        });
    }
}

#[test]
fn a_waiter_leaves_other_callers_runs_alone() {
    with_traps(|pool, trap, by_join| {
        thread::scope(|callers| {
            trap.wait(by_join, || {
                (0..BAITS).for_each(|_| _ = callers.spawn(|| pool.run(|| trap.bait())));
            });
        });
    });
}

#[test]
fn a_waiter_in_another_pool_leaves_its_own_pools_tasks_alone() {
    at_each_size(|own, threads| {
        let (other, _stuck) = (pool(2), Stuck::workers(own, threads - 1));
        let trap = Trap::default();
        let wait = || {
            IS_WAITING.set(true);
            other.run(|| thread::sleep(Duration::from_millis(15)));
            other.install(|| trap.wait(true, || ()));
        };
        own.run(|| {
            scope(|outer| {
                let detached = trap.clone();
                own.spawn(move || detached.bait());
                outer.spawn(|_| trap.bait());
                join(wait, || trap.bait());
            });
        });
        trap.ran.wait_for(3);
        assert_eq!(trap.ran_on_waiter.get(), 0);
    });
}

/// Leaves that block for a moment, so that they get stolen and their owner has to wait.
fn slow_call(shape: Shape) {
    shape(0..4, &|index| thread::sleep(Duration::from_micros(100 * index as u64)));
}

#[test]
fn a_task_holds_a_mutex_across_an_inner_call() {
    from_each_side(|_, _| {
        let (other, total) = (pool(2), Mutex::new(0));
        for outer in SHAPES {
            outer(0..24, &|index| {
                let mut total = total.lock().unwrap();
                slow_call(SHAPES[index % 3]);
                other.install(|| slow_call(join_leaves));
                other.run(|| slow_call(scope_leaves));
                *total += 1;
            });
        }
        assert_eq!(total.into_inner().unwrap(), 3 * 24);
    });
}

#[test]
fn a_once_lock_initialiser_forks() {
    from_each_side(|_, _| {
        for round in 0..18 {
            let cell = OnceLock::new();
            let initialise = || (slow_call(SHAPES[round / 3 % 3]), round).1;
            SHAPES[round % 3](0..32, &|_| assert_eq!(*cell.get_or_init(initialise), round));
        }
    });
}

#[test]
fn a_task_borrows_a_thread_local_across_an_inner_call() {
    thread_local!(static SCRATCH: RefCell<usize> = const { RefCell::new(0) });
    from_each_side(|_, _| {
        for outer in SHAPES {
            outer(0..48, &|index| {
                SCRATCH.with_borrow_mut(|scratch| {
                    *scratch = index;
                    slow_call(SHAPES[index % 3]);
                    assert_eq!(*scratch, index);
                });
            });
        }
    });
}

#[test]
fn stacks_hold_one_task_for_each_level() {
    thread_local!(static LEVEL: Cell<usize> = const { Cell::new(0) });
    fn descend(level: usize) {
        let above = LEVEL.replace(level);
        assert!(above < level, "level {level} runs on top of level {above}");
        match level {
            5 => thread::sleep(Duration::from_micros(50)),
            _ => SHAPES[level % 3](0..4, &|_| descend(level + 1)),
        }
        LEVEL.set(above);
    }
    from_each_side(|_, _| descend(1));
}
