//! Tokens and deadlines of submitted tasks.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use leafcutter::{CancelToken, Fate, Priority, Refusal, State, checkpoint};

use crate::common::work::{Count, SHAPES};
use crate::common::{at_each_size, until, watchdog};
use crate::rig::*;

#[test]
fn a_cancelled_task_goes_at_once_with_every_worker_busy() {
    watchdog(|| {
        for priority in [Priority::Low, Priority::Normal, Priority::High] {
            let ((pool, _stuck), drops) = (busy(bounded(2, 1)), Count::default());
            for round in 1..=3 {
                let root = CancelToken::new();
                let token = if round == 1 { root.clone() } else { root.child().child() };
                let task = pool.task().priority(priority).token(token).try_submit(tracked(&drops));
                let task = task.unwrap();
                if round == 3 {
                    task.cancel()
                } else {
                    root.cancel()
                }
                assert!(task.is_finished());
                assert_eq!((drops.get(), pool.stats().queued), (round, 0));
                assert_eq!(fate(task), Fate::Cancelled);
            }
        }
    });
}

#[test]
fn a_deadline_passes_with_every_worker_busy() {
    watchdog(|| {
        let ((pool, _stuck), drops) = (busy(bounded(2, 2)), Count::default());
        // The alarm that is set first must not hold up the earlier ones.
        let patient = pool.task().timeout(Duration::MAX).submit(|| ()).unwrap();
        for round in 1..=3 {
            let began = Instant::now();
            let options = match round {
                1 => pool.task().timeout(SOON),
                2 => pool.task().token(CancelToken::with_timeout(SOON).child()).timeout(NEVER),
                _ => pool.task().token(CancelToken::with_timeout(NEVER)).timeout(SOON),
            };
            assert_eq!(fate(options.try_submit(tracked(&drops)).unwrap()), Fate::TimedOut);
            assert!(began.elapsed() >= SOON);
            assert_eq!((drops.get(), pool.stats().queued), (round, 1));
        }
        assert!(!patient.is_finished());
    });
}

#[test]
fn a_task_in_a_workers_batch_can_be_cancelled() {
    watchdog(|| {
        let log = Log::new();
        let ran = log.clone();
        let (pool, gate, rest) = mid_batch(bounded(1, 1000), move |index| ran.push(index));
        rest.iter().step_by(2).for_each(|task| task.cancel());
        assert_eq!(pool.stats().queued, 100);
        drop(gate);
        assert_eq!(pool.shutdown().cancelled, 100);
        assert!(log.take().into_iter().eq((1..200).step_by(2)));
    });
}

#[test]
fn a_task_that_is_too_late_already_never_runs() {
    at_each_size(|pool, _| {
        let token = CancelToken::new();
        token.cancel();
        for _ in 0..200 {
            assert_eq!(
                fate(pool.task().token(token.child()).submit(|| ()).unwrap()),
                Fate::Cancelled
            );
            let late = pool.task().timeout(Duration::ZERO).submit(|| ());
            assert_eq!(fate(late.unwrap()), Fate::TimedOut);
        }
    });
}

#[test]
fn a_blocked_submit_observes_its_deadline_and_token() {
    watchdog(|| {
        for form in FORMS {
            let ((pool, _stuck), token) = (busy(bounded(1, 1)), CancelToken::new());
            fill(&pool);
            let expiring = pool.task().token(CancelToken::with_timeout(SOON));
            for options in [pool.task().timeout(SOON), expiring] {
                assert_eq!(form.submit(options, || ()).err(), Some(Refusal::TimedOut));
            }
            let child = token.child();
            let submitter =
                blocked(&pool, move |pool| form.submit(pool.task().token(child), || ()));
            token.cancel();
            assert_eq!(submitter.join().unwrap().err(), Some(Refusal::Cancelled));
            assert_eq!((pool.stats().submitted, pool.stats().rejected), (1, 3));
        }
    });
}

#[test]
fn a_timeout_counts_from_the_submit_call() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(1, 1));
        let options = pool.task().timeout(SOON);
        thread::sleep(SOON);
        let began = Instant::now();
        assert_eq!(fate(options.submit(|| ()).unwrap()), Fate::TimedOut);
        assert!(began.elapsed() >= SOON);
        drop(stuck);
        let future = pool.task().timeout(SOON).submit_async(|| ());
        thread::sleep(SOON);
        assert_eq!(fate(block_on(future).unwrap()), Fate::TimedOut);
    });
}

/// Returns 7 once forks on each of the pool's threads have seen `checkpoint` fail.
fn fork_until_cancelled() -> u32 {
    let threads = leafcutter::current_num_threads();
    let all = Barrier::new(threads);
    let leaf = |_| (all.wait(), until_cancelled()).1;
    SHAPES.into_iter().for_each(|shape| shape(0..threads, &leaf));
    7
}

#[test]
fn a_running_task_sees_checkpoint_fail_in_its_forks_and_delivers_its_value() {
    at_each_size(|pool, _| {
        let (task, token) = (started(pool.task(), fork_until_cancelled), CancelToken::new());
        task.cancel();
        assert_eq!(task.join().unwrap(), 7);
        let task = started(pool.task().token(token.child()), fork_until_cancelled);
        token.cancel();
        assert_eq!(task.join().unwrap(), 7);
        // On a loaded machine, the deadline may pass before the start.
        until(|| pool.task().timeout(SOON).submit(fork_until_cancelled).unwrap().join().is_ok());
        assert_eq!((pool.stats().completed, pool.stats().cancelled), (3, 0));
        assert!(pool.submit(checkpoint).unwrap().join().unwrap().is_ok());
    });
}

#[test]
fn cancelling_a_handle_leaves_its_token_alone() {
    watchdog(|| {
        let ((pool, stuck), token) = (busy(bounded(1, 2)), CancelToken::new());
        let tasks = [(); 2].map(|()| pool.task().token(token.clone()).submit(|| ()).unwrap());
        tasks[0].cancel();
        drop(stuck);
        assert_eq!(tasks.map(fate), [Fate::Cancelled, Fate::Completed]);
        assert!(!token.is_cancelled());
    });
}

#[test]
fn a_queued_closure_may_hold_the_last_reference_to_its_pool() {
    watchdog(|| {
        for timeout in [SOON, NEVER] {
            let ended = Count::default();
            let hook = ended.clone();
            let (pool, stuck) = busy(bounded(1, 1).on_terminate(move || _ = hook.bump()));
            let task =
                pool.task().timeout(timeout).submit(with(&pool, |pool| pool.state())).unwrap();
            let weak = Arc::downgrade(&pool);
            drop(pool);
            until(|| timeout == NEVER || weak.strong_count() == 0);
            drop(stuck);
            assert_eq!(task.join().ok(), (timeout == NEVER).then_some(State::Running));
            ended.wait_for(1);
        }
    });
}

#[test]
fn a_token_can_be_awaited() {
    watchdog(|| {
        let (root, late) = (CancelToken::new(), CancelToken::with_timeout(NEVER));
        let mut waits =
            [root.cancelled(), root.child().cancelled(), late.cancelled()].map(Box::pin);
        assert!(waits.iter_mut().all(|wait| poll_once(wait.as_mut()).is_pending()));

        // A deadline is inherited, and overtakes a later one.
        let timed = root.child_with_timeout(SOON).child();
        block_on(timed.cancelled());
        assert!(timed.is_cancelled() && !root.is_cancelled());

        let [own, childs, mut unrelated] = waits;
        let waiter = std::thread::spawn(|| block_on(async { (childs.await, own.await) }));
        root.cancel();
        waiter.join().unwrap();
        assert!(poll_once(std::pin::pin!(root.cancelled())).is_ready());
        assert!(poll_once(unrelated.as_mut()).is_pending());
    });
}

#[test]
fn a_cancellation_ends_io_and_is_not_retried() {
    struct Source;
    impl std::io::Read for Source {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            leafcutter::checkpoint()?;
            Ok(0)
        }
    }
    watchdog(|| {
        let token = CancelToken::new();
        token.cancel();
        let error = token.run(|| std::io::copy(&mut Source, &mut std::io::sink())).unwrap_err();
        assert_eq!(error.downcast().ok(), Some(leafcutter::Cancelled));
    });
}
