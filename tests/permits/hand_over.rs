//! While a thread sleeps in a wait, the pool's other work gets another thread.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread::{self, ThreadId};

use leafcutter::{Pool, Priority, join, scope, spawn};

use crate::calls::*;
use crate::common::work::{Count, meet};
use crate::common::{Gate, Stuck, let_sleep, watchdog};
use crate::rig::{NEVER, join_all, started, with};

/// A call of two parts. The first that another thread takes runs `held`, and the owner's part only
/// waits for that to start. So the owner is left with nothing to do.
struct Parts {
    owner: ThreadId,
    is_taken: AtomicBool,
    taken: Gate,
    held: Box<dyn Fn() + Send + Sync>,
}

impl Parts {
    fn new(held: impl Fn() + Send + Sync + 'static) -> Arc<Parts> {
        let (owner, (is_taken, taken)) = (thread::current().id(), Default::default());
        Arc::new(Parts { owner, is_taken, taken, held: Box::new(held) })
    }

    fn run(&self) {
        if thread::current().id() == self.owner {
            self.taken.wait();
        } else if !self.is_taken.swap(true, SeqCst) {
            self.taken.open();
            (self.held)();
        }
    }

    fn submit(self: &Arc<Self>, pool: &Pool) -> leafcutter::Task<()> {
        let parts = Arc::clone(self);
        let task = pool.submit(move || parts.run()).unwrap();
        self.run();
        task
    }
}

type Wait = Box<dyn Fn(&Pool, Arc<Parts>) + Sync>;

/// Runs `test` for each way to wait, on each side, in pools that have a thread to steal with.
fn each_wait(test: fn(&Arc<Pool>, usize, &Wait, Side)) {
    watchdog(move || {
        let mut waits: Vec<(&str, Wait)> = vec![
            ("handle", Box::new(|pool, parts| parts.submit(pool).join().unwrap())),
            (
                "timed handle",
                Box::new(|pool, parts| parts.submit(pool).join_timeout(NEVER).unwrap().unwrap()),
            ),
        ];
        for (name, shape) in CALLS {
            waits.push((name, Box::new(move |_, parts| shape(0..2, &|_| parts.run()))));
        }
        for (threads, side) in [2, 3, 8].into_iter().flat_map(|n| SIDES.map(|side| (n, side))) {
            for (name, wait) in &waits {
                println!("{name} on a {side:?} of {threads} threads");
                test(&asleep(sized(threads)), threads, wait, side);
            }
        }
    });
}

/// Runs `work` while one thread is held in a task, and another sleeps waiting for that.
fn beside_a_sleeper(pool: &Pool, wait: &Wait, side: Side, work: impl FnOnce()) {
    let (is_held, release) = (Gate::default(), Gate::default());
    let (announce, released) = (is_held.clone(), release.clone());
    let held = move || _ = (announce.open(), released.wait());
    thread::scope(|threads| {
        threads.spawn(|| side.enter(pool, || wait(pool, Parts::new(held))));
        is_held.wait();
        let _release = crate::rig::Opener(release);
        let_sleep(pool);
        work();
    });
}

#[test]
fn detached_tasks_get_every_other_thread() {
    each_wait(|pool, threads, wait, side| {
        beside_a_sleeper(pool, wait, side, || {
            let all = Arc::new(Barrier::new(threads));
            for all in vec![Arc::clone(&all); threads - 1] {
                pool.spawn(move || _ = all.wait());
            }
            all.wait();
        });
    });
}

#[test]
fn submitted_tasks_get_every_other_thread_though_nobody_joins_them() {
    each_wait(|pool, threads, wait, side| {
        beside_a_sleeper(pool, wait, side, || {
            for priority in [Priority::Low, Priority::Normal, Priority::High] {
                let all = Arc::new(Barrier::new(threads));
                for all in vec![Arc::clone(&all); threads - 1] {
                    pool.task().priority(priority).submit(move || _ = all.wait()).unwrap();
                }
                all.wait();
            }
        });
    });
}

#[test]
fn a_run_and_its_forks_get_every_other_thread() {
    each_wait(|pool, threads, wait, side| {
        beside_a_sleeper(pool, wait, side, || pool.run(|| meet(threads - 1)));
    });
}

#[test]
fn the_forks_of_an_awaited_task_get_every_thread() {
    each_wait(|pool, threads, wait, side| {
        let observed = Arc::clone(pool);
        let held = move || _ = (let_sleep(&observed), meet(threads));
        side.enter(pool, || wait(pool, Parts::new(held)));
    });
}

#[test]
fn a_stolen_part_spawns_a_task_and_waits_on_a_channel() {
    each_wait(|pool, threads, wait, side| {
        let _stuck = Stuck::workers(pool, threads - 2);
        let held = || {
            let (sender, receiver) = mpsc::channel();
            spawn(move || sender.send(7).unwrap());
            assert_eq!(receiver.recv(), Ok(7));
        };
        side.enter(pool, || wait(pool, Parts::new(held)));
    });
}

#[test]
fn work_that_is_pending_when_the_waiter_falls_asleep_gets_its_thread() {
    watchdog(|| {
        for threads in [2, 8] {
            let pool = asleep(sized(threads));
            let _stuck = Stuck::workers(&pool, threads - 2);
            for _ in 0..200 {
                let (stolen, ran) = (Gate::default(), Gate::default());
                let first = || {
                    stolen.wait();
                    let ran = ran.clone();
                    pool.submit(move || ran.open()).unwrap();
                };
                pool.run(|| join(first, || (stolen.open(), ran.wait())));
            }
        }
    });
}

#[test]
fn a_timed_join_lets_the_task_run_when_no_other_worker_is_free() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let _stuck = Stuck::workers(&pool, threads - 1);
        let task = || pool.submit(|| thread::current().id()).unwrap().join_timeout(NEVER);
        let (joiner, ran_on) = pool.run(|| (thread::current().id(), task().unwrap().unwrap()));
        assert_ne!(joiner, ran_on, "the joiner could not have kept its deadline");
    });
}

#[test]
fn many_tasks_wait_for_their_own_children_at_once() {
    with_each_size(|threads| {
        let (pool, waiting) = (asleep(sized(threads)), Count::default());
        let (parents, release) = (3 * threads, Gate::default());
        let parent = |_| {
            let (waiting, release) = (waiting.clone(), release.clone());
            let parent = with(&pool, move |pool| {
                let child = pool.submit(move || leafcutter::blocking(|| release.wait())).unwrap();
                waiting.bump();
                child.join_timeout(NEVER).unwrap().unwrap();
            });
            pool.submit(parent).unwrap()
        };
        let tasks: Vec<_> = (0..parents).map(parent).collect();
        waiting.wait_for(parents);
        pool.run(|| meet(threads));
        release.open();
        assert_eq!(join_all(tasks).len(), parents);
    });
}

#[test]
fn a_chain_of_sleeping_owners_leaves_the_pool_its_threads() {
    fn hand_down(owners: usize, bottom: &(dyn Fn() + Sync)) {
        let Some(below) = owners.checked_sub(1) else { return bottom() };
        let stolen = Gate::default();
        scope(|s| {
            s.spawn(|_| _ = (stolen.open(), hand_down(below, bottom)));
            stolen.wait();
        });
    }
    watchdog(|| {
        for threads in [2, 3, 8] {
            let pool = asleep(sized(threads));
            let release = Gate::default();
            let (at_bottom, released) = (Gate::default(), release.clone());
            let reached = at_bottom.clone();
            let bottom = move || _ = (reached.open(), released.wait());
            let chain = started(pool.task(), move || hand_down(3 * threads, &bottom));
            at_bottom.wait();
            pool.run(|| meet(threads - 1));
            release.open();
            chain.join().unwrap();
        }
    });
}

#[test]
fn a_waiter_goes_on_though_the_task_that_took_its_thread_wants_its_lock() {
    each_wait(|pool, threads, wait, side| {
        let (lock, wanting) = (Arc::new(Mutex::new(0)), Count::default());
        let (wanted, arrived) = (Arc::clone(&lock), wanting.clone());
        // One more than can start, so that one is there for the thread that ends the wait too.
        let held = move || {
            for (lock, arrived) in vec![(Arc::clone(&wanted), arrived.clone()); threads] {
                spawn(move || _ = (arrived.bump(), *lock.lock().unwrap() += 1));
            }
            arrived.wait_for(threads - 1);
        };
        side.enter(pool, || {
            let _guard = lock.lock().unwrap();
            wait(pool, Parts::new(held));
        });
        crate::common::until(|| *lock.lock().unwrap() == threads);
    });
}
