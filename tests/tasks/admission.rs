//! Each way to submit, and each policy for a full queue.

use std::pin::pin;
use std::thread;
use std::time::Instant;

use leafcutter::{CancelToken, Fate, Pool, Priority, Refusal, SubmitError, WhenFull};

use crate::common::work::{Count, check_forks, meet, throw};
use crate::common::{at_each_size, watchdog};
use crate::rig::*;

#[test]
fn the_default_queue_holds_1024_for_each_thread_and_blocks() {
    watchdog(|| {
        let (pool, stuck) = busy(Pool::builder().threads(3));
        assert_eq!(fill(&pool).len(), 3 * 1024);
        let submitter = blocked(&pool, |pool| pool.submit(|| 7).unwrap().join().unwrap());
        drop(stuck);
        assert_eq!(submitter.join().unwrap(), 7);
        assert!(!pool.stats().blocked_time.is_zero());
    });
}

#[test]
fn a_task_forks_on_the_pools_own_workers() {
    at_each_size(|pool, threads| {
        let task = pool.submit(move || {
            check_forks();
            meet(threads);
            (leafcutter::current_num_threads(), leafcutter::worker_index().is_some())
        });
        assert_eq!(task.unwrap().join().unwrap(), (threads, true));
    });
}

#[test]
fn reject_hands_the_closure_back() {
    watchdog(|| {
        let (pool, _stuck) = busy(bounded(2, 3).when_full(WhenFull::Reject));
        fill(&pool);
        let text = String::from("intact");
        let Err(SubmitError::Full(task)) = pool.submit(move || text) else { panic!("not full") };
        let error = pool.task().priority(Priority::High).submit(task).unwrap_err();
        assert!(error.to_string().contains("queue_capacity"));
        assert_eq!(error.into_inner()(), "intact");
        assert_eq!((pool.stats().submitted, pool.stats().rejected), (3, 2));
    });
}

#[test]
fn caller_runs_only_when_the_queue_is_full() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(2, 1).when_full(WhenFull::CallerRuns));
        let place = || (check_forks(), thread::current().id(), leafcutter::current_num_threads());
        let [queued, inline] = [(); 2].map(|()| pool.submit(place).unwrap());
        assert!(inline.is_finished() && !queued.is_finished());
        assert_eq!(inline.join().unwrap(), ((), thread::current().id(), 2));
        assert_eq!(fate(pool.submit(|| throw(())).unwrap()), Fate::Panicked);
        pool.task().timeout(SOON).submit(until_cancelled).unwrap();
        drop(stuck);
        assert_ne!(queued.join().unwrap().1, thread::current().id());
        assert_eq!((pool.stats().submitted, pool.stats().rejected), (4, 0));
    });
}

#[test]
fn drop_oldest_keeps_the_newest() {
    watchdog(|| {
        let ((pool, stuck), log) =
            (busy(bounded(1, 3).when_full(WhenFull::DropOldest)), Log::new());
        pool.spawn(log.task(100));
        let tasks: Vec<_> = (0..10).map(|index| pool.submit(log.task(index)).unwrap()).collect();
        assert!(tasks.into_iter().take(7).all(|task| fate(task) == Fate::Discarded));
        drop(stuck);
        assert_eq!(pool.shutdown().discarded, 7);
        assert_eq!(log.take(), [100, 7, 8, 9]);
    });
}

#[test]
fn drop_oldest_sheds_the_least_urgent() {
    use Priority::{High, Low, Normal};
    watchdog(|| {
        let ((pool, stuck), log) =
            (busy(bounded(1, 3).when_full(WhenFull::DropOldest)), Log::new());
        let submit =
            |priority, name| refusal(pool.task().priority(priority).submit(log.task(name)));
        for (priority, name) in [(High, 1), (Normal, 2), (Low, 3), (Normal, 4), (High, 5)] {
            assert_eq!(submit(priority, name), None);
        }
        assert_eq!(submit(Low, 6), Some(Refusal::Full));
        drop(stuck);
        pool.shutdown();
        assert_eq!(log.take(), [1, 5, 4]);
    });
}

#[test]
fn drop_oldest_evicts_nothing_for_a_task_that_cannot_run() {
    watchdog(|| {
        let (pool, _stuck) = busy(bounded(1, 1).when_full(WhenFull::DropOldest));
        let (queued, token) = (fill(&pool), CancelToken::new());
        token.cancel();
        assert_eq!(refusal(pool.task().token(token).submit(|| ())), Some(Refusal::Cancelled));
        assert!(!queued[0].is_finished());
    });
}

#[test]
fn the_explicit_forms_ignore_the_policy() {
    watchdog(|| {
        for policy in POLICIES {
            let (pool, stuck) = busy(bounded(1, 2).when_full(policy));
            let (queued, began) = (fill(&pool), Instant::now());
            let refusals = [
                refusal(pool.try_submit(|| ())),
                refusal(pool.task().priority(Priority::High).try_submit(|| ())),
                refusal(pool.submit_timeout(|| (), SOON)),
                refusal(pool.task().timeout(NEVER).submit_timeout(|| (), SOON)),
            ];
            assert_eq!((refusals, pool.stats().rejected), ([Some(Refusal::Full); 4], 4));
            assert!(began.elapsed() >= 2 * SOON);
            let submitters = [Form::Timed, Form::Async]
                .map(|form| blocked(&pool, move |pool| form.submit(pool.task(), || ())));
            drop(stuck);
            join_all(submitters.map(|submitter| submitter.join().unwrap().unwrap()));
            join_all(queued);
        }
    });
}

#[test]
fn dropping_the_future_withdraws_the_task_and_passes_its_turn_on() {
    watchdog(|| {
        let ((pool, _stuck), drops) = (busy(bounded(1, 1)), Count::default());
        let queued = fill(&pool);
        let submitter = {
            let mut first = pin!(pool.task().timeout(NEVER).submit_async(tracked(&drops)));
            assert!(poll_once(first.as_mut()).is_pending());
            let second = blocked(&pool, |pool| pool.submit(|| ()).is_ok());
            queued[0].cancel();
            second
        };
        assert!(submitter.join().unwrap());
        let stats = pool.stats();
        assert_eq!((drops.get(), stats.submitted, stats.submitters_blocked), (1, 2, 0));
    });
}

#[test]
fn blocked_submitters_can_be_capped() {
    watchdog(|| {
        for cap in [0, 2] {
            let (pool, stuck) = busy(bounded(1, 1).max_blocked_submitters(cap));
            fill(&pool);
            let submitters: Vec<_> =
                (0..cap).map(|_| blocked(&pool, |pool| pool.submit(|| ()).is_ok())).collect();
            for form in FORMS {
                assert_eq!(form.submit(pool.task(), || ()).err(), Some(Refusal::Full));
            }
            drop(stuck);
            assert!(submitters.into_iter().all(|submitter| submitter.join().unwrap()));
            assert_eq!(pool.stats().rejected, 3);
        }
    });
}

#[test]
fn the_capacity_changes_on_a_live_pool() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(1, 2));
        let mut queued = fill(&pool);
        pool.set_queue_capacity(5).unwrap();
        queued.extend(fill(&pool));
        pool.set_queue_capacity(1).unwrap();
        queued.pop().unwrap().cancel();
        assert_eq!(refusal(pool.try_submit(|| ())), Some(Refusal::Full));
        pool.set_queue_capacity(usize::MAX).unwrap();
        queued.push(pool.try_submit(|| ()).unwrap());
        drop(stuck);
        assert_eq!(join_all(queued).len(), 5);
        for error in [pool.set_queue_capacity(0).unwrap_err(), bounded(1, 0).build().unwrap_err()] {
            assert!(error.to_string().contains("queue_capacity"));
        }
    });
}
