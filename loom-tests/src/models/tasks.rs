//! Submitted tasks in a whole pool: each has one fate, blocked submitters wake, and bounds hold.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use crate::harness::{Gate, Model, Plan, Pool, Task, race, unexplored};
use crate::sched::current;
use crate::sys::clock;
use crate::task::{self, CancelToken, Count, Refusal, Submission, TaskError, WhenFull};

/// One worker, and room for one task.
fn small_pool(when_full: WhenFull) -> Pool {
    Plan { capacity: 1, when_full, ..Plan::new(1, 1) }.asleep()
}

/// A place that is taken for good, as by a submitter that has yet to push its task.
fn with_a_full_queue(pool: &Pool, model: impl FnOnce()) {
    pool.service().admission.enter(|| false, true, || 0).unwrap();
    model();
    loom::skip_branch();
    pool.service().counters.add(None, Count::Left);
    pool.close_if_done();
}

struct Submitted {
    work: Task,
    handle: task::Task<()>,
}

fn submit(submission: Submission<'_>) -> Result<Submitted, Refusal> {
    let work = Task::new();
    let handle = submission.submit(work.runner()).map_err(|error| error.refusal())?;
    Ok(Submitted { work, handle })
}

impl Submitted {
    /// The handle resolves, and says whether the task ran.
    fn fate(self) -> Count {
        let outcome = self.handle.join();
        assert_eq!(outcome.is_ok(), self.work.has_run());
        match outcome {
            Ok(()) => Count::Completed,
            Err(TaskError::Cancelled) => Count::Cancelled,
            Err(TaskError::TimedOut) => Count::TimedOut,
            Err(TaskError::Discarded) => Count::Discarded,
            Err(TaskError::Panicked(_)) => Count::Panicked,
        }
    }
}

/// The pool's counters tell of these fates and no others.
fn assert_books(pool: &Pool, fates: &[Count]) {
    use Count::{Cancelled, Completed, Discarded, Panicked, Rejected, TimedOut};
    for count in [Completed, Panicked, Cancelled, TimedOut, Discarded, Rejected] {
        assert_eq!(
            pool.service().counters.total(count),
            fates.iter().filter(|&&fate| fate == count).count() as u64
        );
    }
    assert_eq!(pool.service().queued(), 0);
}

#[test]
fn cancel_against_start() {
    Model::bounded(3).check(|| {
        let pool = small_pool(WhenFull::Block);
        let task = submit(pool.task()).unwrap();
        task.handle.cancel();
        assert_books(&pool, &[task.fate()]);
        pool.finish();
    });
}

#[test]
fn token_against_submit() {
    Model::bounded(1).check(|| {
        let (pool, token) = (small_pool(WhenFull::Block), CancelToken::new());
        let call = || {
            let fate = submit(pool.task().token(token.clone())).unwrap().fate();
            assert_books(&pool, &[fate]);
        };
        race(&[&call, &|| token.cancel()]);
        pool.finish();
    });
}

#[test]
fn deadline_against_start() {
    Model::bounded(1).check(|| {
        let pool = small_pool(WhenFull::Block);
        clock::allow_timeouts(1);
        let task = submit(pool.task().timeout(Duration::from_secs(1))).unwrap();
        assert_books(&pool, &[task.fate()]);
        pool.finish();
    });
}

#[test]
fn dropped_handle_against_the_run() {
    Model::bounded(3).check(|| {
        let pool = small_pool(WhenFull::Block);
        let Submitted { work, handle } = submit(pool.task()).unwrap();
        drop(handle);
        pool.shut_down(false);
        work.assert_done();
        assert_books(&pool, &[Count::Completed]);
        pool.finish();
    });
}

fn submit_against_shutdown(abort: bool, cancel: bool) {
    let (pool, task) = (small_pool(WhenFull::Block), RefCell::new(None));
    let call = || {
        let submitted = submit(pool.task()).ok();
        submitted.iter().filter(|_| cancel).for_each(|task| task.handle.cancel());
        task.replace(submitted);
    };
    race(&[&call, &|| pool.shut_down(abort)]);
    assert!(task.borrow().as_ref().is_none_or(|task| task.handle.is_finished()));
    assert_books(&pool, &[task.take().map_or(Count::Rejected, Submitted::fate)]);
    pool.finish();
}

#[test]
fn submit_against_graceful_shutdown() {
    Model::bounded(3).check(|| submit_against_shutdown(false, false));
}

#[test]
fn submit_against_shutdown_now() {
    Model::bounded(2).check(|| submit_against_shutdown(true, false));
}

#[test]
fn cancel_against_shutdown() {
    Model::bounded(2).check(|| submit_against_shutdown(false, true));
}

fn two_tasks(when_full: WhenFull) {
    let pool = small_pool(when_full);
    let tasks = [(); 2].map(|()| submit(pool.task()));
    assert!(pool.service().queued() <= 1);
    assert_books(&pool, &tasks.map(|task| task.unwrap().fate()));
    pool.finish();
}

#[test]
fn starting_task_wakes_a_blocked_submitter() {
    Model::bounded(1).check(|| two_tasks(WhenFull::Block));
}

#[test]
fn drop_oldest_against_start() {
    Model::bounded(1).check(|| two_tasks(WhenFull::DropOldest));
}

#[test]
fn closing_wakes_a_blocked_submitter() {
    Model::bounded(3).check(|| {
        let pool = small_pool(WhenFull::Block);
        let call = || assert_eq!(submit(pool.task()).err(), Some(Refusal::Closed));
        with_a_full_queue(&pool, || race(&[&call, &|| pool.begin_closing()]));
    });
}

#[test]
fn token_wakes_a_blocked_submitter() {
    Model::bounded(3).check(|| {
        let (pool, token) = (small_pool(WhenFull::Block), CancelToken::new());
        let call = || {
            assert_eq!(submit(pool.task().token(token.clone())).err(), Some(Refusal::Cancelled));
        };
        with_a_full_queue(&pool, || race(&[&call, &|| token.cancel()]));
    });
}

#[test]
fn worker_beyond_the_size_starts_no_task() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 2);
        pool.resize(1);
        let index = || current::home().unwrap().holder.permit().unwrap();
        assert_eq!(pool.task().submit(index).unwrap().join().unwrap(), 0);
        pool.finish();
    });
}

#[test]
fn only_worker_joins_its_own_task() {
    Model::bounded(2).check(|| {
        let pool = small_pool(WhenFull::Block);
        let service = Arc::clone(pool.service());
        let outer = pool.task().submit(move || submit(Submission::new(&service)).unwrap().fate());
        let inner = outer.unwrap().join().unwrap();
        assert_books(&pool, &[Count::Completed, inner]);
        pool.finish();
    });
}

/// Both workers submit to the full queue, which only they could drain. One must get in, at the
/// latest when it looks again.
#[test]
fn nested_submits_to_a_full_pool() {
    Model::bounded(1).check(|| {
        let pool = Plan { capacity: 1, ..Plan::new(2, 2) }.asleep();
        let is_full = Gate::default();
        let nest = |_| {
            let (service, is_full) = (Arc::clone(pool.service()), is_full.clone());
            let started = Gate::default();
            let opener = started.clone();
            pool.spawn(move || {
                opener.open();
                is_full.wait();
                clock::allow_own_timeouts(usize::MAX);
                let task = submit(Submission::new(&service)).unwrap();
                loom::skip_branch();
                assert!(task.fate() == Count::Completed);
            });
            started.wait();
        };
        let filler = unexplored(|| {
            (0..2).for_each(nest);
            submit(pool.task()).unwrap()
        });
        is_full.open();
        filler.fate();
        pool.finish();
    });
}
