//! Priority reaches into parallel work, and yielding keeps the waiting rule.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use leafcutter::prelude::*;
use leafcutter::{Pool, Priority, Task, Yield, join, yield_local, yield_now};

use crate::calls::*;
use crate::common::work::{Count, Shape, meet};
use crate::common::{Stuck, until};
use crate::rig::{Overlap, SOON};

/// Leaves for each thread. They would take a second or more if none hurried.
const LEAVES: usize = 2000;

/// Parallel work that is slow until it is told to hurry.
#[derive(Default)]
struct Batch {
    leaves: Count,
    overlap: Overlap,
    hurries: AtomicBool,
}

impl Batch {
    fn leaf(&self) {
        self.leaves.bump();
        if !self.hurries.load(SeqCst) {
            self.overlap.during(|| thread::sleep(Duration::from_micros(500)));
        }
    }

    /// Submits `work`, and returns once its leaves have had every thread.
    fn start(
        pool: &Pool,
        priority: Priority,
        work: impl FnOnce(&Batch) + Send + 'static,
    ) -> (Arc<Batch>, Task<()>) {
        let batch = Arc::<Batch>::default();
        let shared = Arc::clone(&batch);
        let task = pool.task().priority(priority).submit(move || work(&shared)).unwrap();
        until(|| batch.overlap.most() >= pool.current_num_threads());
        (batch, task)
    }

    fn of(pool: &Pool, priority: Priority, shape: Shape) -> (Arc<Batch>, Task<()>) {
        let leaves = LEAVES * pool.current_num_threads();
        Batch::start(pool, priority, move |batch| shape(0..leaves, &|_| batch.leaf()))
    }

    /// Runs `urgent` as a task that nobody joins, and returns the leaves begun by its end.
    fn interrupt(
        self: &Arc<Self>,
        pool: &Pool,
        priority: Priority,
        urgent: impl FnOnce() + Send + 'static,
    ) -> usize {
        let (batch, (sender, receiver)) = (Arc::clone(self), std::sync::mpsc::channel());
        let task = move || _ = (urgent(), sender.send(batch.leaves.get()));
        pool.task().priority(priority).submit(task).unwrap();
        receiver.recv().unwrap()
    }

    fn finish(&self, task: Task<()>) -> usize {
        self.hurries.store(true, SeqCst);
        task.join().unwrap();
        self.leaves.get()
    }
}

#[test]
fn a_more_urgent_task_starts_in_the_middle_of_a_call() {
    use Priority::{High, Low, Normal};
    with_each_size(|threads| {
        for (name, shape) in CALLS {
            for (lower, higher) in [(Low, High), (Low, Normal), (Normal, High)] {
                println!("{higher:?} against a {lower:?} {name}");
                let pool = asleep(sized(threads));
                let (batch, task) = Batch::of(&pool, lower, shape);
                let begun = (0..20).map(|_| batch.interrupt(&pool, higher, || ())).max().unwrap();
                assert_eq!(batch.finish(task), LEAVES * threads);
                assert!(begun < LEAVES * threads / 2, "it waited for {begun} leaves");
                assert_eq!(batch.overlap.most(), threads);
            }
        }
    });
}

#[test]
fn a_more_urgent_task_starts_in_the_middle_of_a_sort() {
    type Sort = fn(&mut [u32], &(dyn Fn(&u32, &u32) -> std::cmp::Ordering + Sync));
    let sorts: [Sort; 2] =
        [|keys, order| keys.par_sort_by(order), |keys, order| keys.par_sort_unstable_by(order)];
    with_each_size(move |threads| {
        for (sort, priority) in
            sorts.into_iter().flat_map(|it| [(it, Priority::Low), (it, Priority::Normal)])
        {
            let pool = asleep(sized(threads));
            let (batch, task) = Batch::start(&pool, priority, move |batch| {
                let mut random = fastrand::Rng::with_seed(1);
                let mut keys: Vec<u32> = (0..100_000 * threads).map(|_| random.u32(..)).collect();
                let slow_sometimes = |a: &u32, b: &u32| {
                    (a ^ b).is_multiple_of(512).then(|| batch.leaf());
                    a.cmp(b)
                };
                sort(&mut keys, &slow_sometimes);
                assert!(keys.is_sorted());
            });
            let before = batch.leaves.get();
            let begun = batch.interrupt(&pool, Priority::High, || ()) - before;
            let left = batch.finish(task) - before;
            assert!(begun < left / 2, "it waited for {begun} of {left} slow comparisons");
        }
    });
}

#[test]
fn an_urgent_task_starts_in_the_middle_of_a_callers_loop() {
    with_each_size(|threads| {
        for side in SIDES {
            let (pool, batch) = (asleep(sized(threads)), Arc::<Batch>::default());
            thread::scope(|callers| {
                let work = || loop_leaves(0..LEAVES * threads, &|_| batch.leaf());
                let pool = &pool;
                callers.spawn(move || side.enter(pool, work));
                until(|| batch.overlap.most() >= threads);
                let begun = batch.interrupt(pool, Priority::High, || ());
                batch.hurries.store(true, SeqCst);
                assert!(begun < LEAVES * threads / 2, "it waited for {begun} leaves");
            });
        }
    });
}

#[test]
fn the_forks_of_an_urgent_task_take_every_thread_from_a_call() {
    with_each_size(|threads| {
        for (name, shape) in CALLS {
            println!("{name}");
            let pool = asleep(sized(threads));
            let (batch, task) = Batch::of(&pool, Priority::Low, shape);
            let begun = batch.interrupt(&pool, Priority::High, move || meet(threads));
            batch.finish(task);
            assert!(begun < LEAVES * threads / 2, "its forks waited for {begun} leaves");
        }
    });
}

#[test]
fn a_burst_of_urgent_tasks_takes_every_thread_from_a_loop() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let (batch, task) = Batch::of(&pool, Priority::Low, loop_leaves);
        for _ in 0..10 {
            let all = Arc::new(std::sync::Barrier::new(threads + 1));
            for all in vec![Arc::clone(&all); threads] {
                pool.task().priority(Priority::High).submit(move || _ = all.wait()).unwrap();
            }
            all.wait();
        }
        let begun = batch.leaves.get();
        batch.finish(task);
        assert!(begun < LEAVES * threads / 2, "they waited for {begun} leaves");
    });
}

#[test]
fn a_loop_goes_on_while_an_urgent_task_blocks_and_then_gives_way_again() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let (batch, task) = Batch::of(&pool, Priority::Low, loop_leaves);
        let watched = Arc::clone(&batch);
        let begun = batch.interrupt(&pool, Priority::High, move || {
            for _ in 0..20 {
                leafcutter::blocking(|| watched.leaves.wait_for(watched.leaves.get() + 2));
                assert!(leafcutter::worker_index().is_some());
            }
        });
        batch.finish(task);
        assert!(begun < LEAVES * threads / 2, "it took {begun} leaves");
        assert_eq!(batch.overlap.most(), threads);
    });
}

#[test]
fn a_run_starts_in_the_middle_of_a_low_loop() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let (batch, task) = Batch::of(&pool, Priority::Low, loop_leaves);
        let begun = pool.run(|| (meet(threads), batch.leaves.get()).1);
        batch.finish(task);
        assert!(begun < LEAVES * threads / 2, "it waited for {begun} leaves");
    });
}

#[test]
fn a_call_is_not_paused_for_a_task_that_is_no_more_urgent() {
    use Priority::{High, Low, Normal};
    with_each_size(|threads| {
        for (own, other) in [(Low, Low), (Normal, Normal), (High, Normal), (Normal, Low)] {
            println!("{other:?} against {own:?}");
            let pool = asleep(sized(threads));
            // One loop for each thread, so that none has to look for work meanwhile.
            let all = Arc::new(std::sync::Barrier::new(threads));
            let (batch, task) = Batch::start(&pool, own, move |batch| {
                let work = || (0..LEAVES).for_each(|_| _ = join(|| batch.leaf(), || ()));
                crate::common::work::join_leaves(0..threads, &|_| _ = (all.wait(), work()));
            });
            let before = pool.stats().spares_alive;
            let late = pool.task().priority(other).submit(|| ()).unwrap();
            thread::sleep(SOON);
            let spares = pool.stats().spares_alive;
            let has_waited = !late.is_finished();
            batch.finish(task);
            assert!(spares == before && (has_waited || threads > 1), "{spares} spares");
        }
    });
}

#[test]
fn urgent_tasks_that_want_the_paused_calls_lock_do_not_deadlock() {
    with_each_size(|threads| {
        // Few shapes, as each pause here lasts as long as it may.
        for shape in [CALLS[0].1, loop_leaves, stream_leaves] {
            let (pool, lock) = (asleep(sized(threads)), Arc::new(Mutex::new(false)));
            let (held, wanting) = (Arc::clone(&lock), Count::default());
            let (batch, task) = Batch::start(&pool, Priority::Low, move |batch| {
                let mut is_done = held.lock().unwrap();
                shape(0..LEAVES * threads, &|_| batch.leaf());
                *is_done = true;
            });
            let urgent = |_| {
                let (lock, wanting) = (Arc::clone(&lock), wanting.clone());
                let task = move || (wanting.bump(), *lock.lock().unwrap()).1;
                pool.task().priority(Priority::High).submit(task).unwrap()
            };
            let tasks: Vec<_> = (0..threads + 2).map(urgent).collect();
            wanting.wait_for(threads);
            batch.finish(task);
            assert_eq!(crate::rig::join_all(tasks), vec![true; threads + 2]);
        }
    });
}

#[test]
fn an_urgent_task_never_runs_on_the_stack_of_the_call_that_it_pauses() {
    thread_local!(static IS_INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let (batch, task) = Batch::start(&pool, Priority::Low, move |batch| {
            loop_leaves(0..threads, &|_| {
                let outer = IS_INSIDE.replace(true);
                loop_leaves(0..LEAVES, &|_| batch.leaf());
                IS_INSIDE.set(outer);
            });
        });
        for _ in 0..10 {
            batch.interrupt(&pool, Priority::High, || assert!(!IS_INSIDE.get()));
        }
        batch.finish(task);
    });
}

#[test]
fn yielding_says_whether_there_is_a_pool_and_work() {
    assert_eq!((yield_now(), yield_local()), (None, None));
    with_each_size(|threads| {
        let seen = asleep(sized(threads)).run(|| (yield_now(), yield_local()));
        assert_eq!(seen, (Some(Yield::Idle), Some(Yield::Idle)));
    });
}

#[test]
fn yield_now_lets_a_strangers_task_run_on_another_thread() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let _stuck = Stuck::workers(&pool, threads - 1);
        pool.run(|| {
            let task = pool.submit(|| thread::current().id()).unwrap();
            let mut outcomes = Vec::new();
            until(|| (outcomes.push(yield_now()), task.is_finished()).1);
            assert!(outcomes.contains(&Some(Yield::Executed)), "{outcomes:?}");
            assert_ne!(task.join().unwrap(), thread::current().id());
        });
    });
}

#[test]
fn yielding_lets_the_tasks_of_the_threads_own_scope_run() {
    with_each_size(|threads| {
        for give_way in [yield_now, yield_local] {
            let (pool, ran) = (asleep(sized(threads)), Count::default());
            let _stuck = Stuck::workers(&pool, threads - 1);
            pool.run(|| {
                leafcutter::scope(|s| {
                    (0..5).for_each(|_| s.spawn(|_| _ = ran.bump()));
                    until(|| give_way().is_some() && ran.get() == 5);
                });
            });
        }
    });
}

#[test]
fn a_caller_that_yields_finishes_alone_when_every_worker_is_stuck() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads));
        let _stuck = Stuck::workers(&pool, threads);
        assert_eq!(pool.join(|| yield_now().is_some(), || 7), (true, 7));
    });
}

#[test]
fn yielding_runs_no_sibling_on_a_thread_that_holds_a_lock() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            thread_local!(static CELL: std::cell::RefCell<()> = const { std::cell::RefCell::new(()) });
            let (pool, ran) = (asleep(sized(threads)), Count::default());
            let leaf = |_| CELL.with_borrow_mut(|()| _ = (yield_local(), yield_now(), ran.bump()));
            side.enter(&pool, || shape(0..20, &leaf));
            assert_eq!(ran.get(), 20);
        });
    });
}

#[test]
fn a_yield_in_a_terminated_pool_finds_no_thread() {
    let pool = sized(2).build().unwrap();
    pool.shutdown();
    assert_eq!(pool.join(yield_now, || 7), (Some(Yield::Idle), 7));
}
