//! The queue's bound holds when parallel work submits.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use leafcutter::Pool;

use crate::calls::*;
use crate::common::work::Shape;
use crate::rig::{Form, Overlap, on_threads};

const CAPACITY: usize = 8;
const TASKS: usize = 80;

/// Submits slow tasks from each leaf. Returns the longest queue, and the most leaves under way.
fn flood(target: &Pool, form: Form, shape: Shape) -> (usize, usize) {
    let (longest, under_way) = (AtomicU64::new(0), Overlap::default());
    let submit = || {
        form.submit(target.task(), || thread::sleep(Duration::from_micros(100))).unwrap();
        longest.fetch_max(target.stats().queued, SeqCst);
    };
    shape(0..TASKS, &|_| under_way.during(submit));
    (longest.into_inner() as usize, under_way.most())
}

#[test]
fn a_call_that_submits_to_its_own_pool_keeps_the_bound() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            for form in [Form::Blocking, Form::Timed] {
                let pool = asleep(sized(threads).queue_capacity(CAPACITY));
                let (longest, submitters) = side.enter(&pool, || flood(&pool, form, shape));
                assert!(longest <= CAPACITY, "{form:?}: {longest} were queued");
                assert!(submitters <= threads + 1, "{form:?}: {submitters} submitters piled up");
                assert_eq!(pool.shutdown().completed, TASKS as u64);
            }
        });
    });
}

#[test]
fn a_call_that_submits_to_another_pool_keeps_the_bound() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            let (pool, target) =
                (asleep(sized(threads)), asleep(sized(2).queue_capacity(CAPACITY)));
            let (longest, submitters) = side.enter(&pool, || flood(&target, Form::Blocking, shape));
            assert!(longest <= CAPACITY, "{longest} were queued");
            assert!(submitters <= threads + 1, "{submitters} submitters piled up");
            assert_eq!(target.shutdown().completed, TASKS as u64);
        });
    });
}

#[test]
fn the_loops_of_several_callers_keep_the_bound() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads).queue_capacity(CAPACITY));
        let call = |caller: usize| {
            SIDES[caller % 2].enter(&pool, || flood(&pool, Form::Blocking, loop_leaves)).0
        };
        let longest = on_threads(4, call).into_iter().max().unwrap();
        assert!(longest <= CAPACITY, "{longest} were queued");
        assert_eq!(pool.shutdown().completed, 4 * TASKS as u64);
    });
}

#[test]
fn a_loop_in_a_submitted_task_keeps_the_bound() {
    with_each_size(|threads| {
        let pool = asleep(sized(threads).queue_capacity(CAPACITY));
        let task = crate::rig::with(&pool, |pool| flood(pool, Form::Blocking, loop_leaves).0);
        let longest = pool.submit(task).unwrap().join().unwrap();
        assert!(longest <= CAPACITY, "{longest} were queued");
    });
}

#[test]
fn a_pool_that_allows_no_blocking_threads_still_drains_its_queue() {
    with_each_size(|threads| {
        each_call(|shape, side| {
            let pool = asleep(sized(threads).queue_capacity(1).max_blocking_threads(0));
            assert_eq!(side.enter(&pool, || flood(&pool, Form::Blocking, shape)).0, 1);
            assert_eq!(pool.shutdown().completed, TASKS as u64);
        });
    });
}
