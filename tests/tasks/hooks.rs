//! User code around each task.

use std::sync::{Arc, OnceLock, Weak};

use leafcutter::{Builder, Fate, Pool, Priority, Refusal, State, SubmitError, WhenFull};

use crate::common::watchdog;
use crate::common::work::{Count, check_forks, throw};
use crate::rig::*;

/// Adds one hook of each kind, which passes what it sees to `note`. The first vetoes "banned".
fn hooked(builder: Builder, note: impl Fn(String) + Clone + Send + Sync + 'static) -> Builder {
    let [submit, before, after, reject, terminate] = [(); 5].map(|()| note.clone());
    builder
        .on_submit(move |task| (submit(format!("submit {}", task.label)), task.label != "banned").1)
        .before_task(move |task| before(format!("before {:?}", task.priority)))
        .after_task(move |_, fate| after(format!("after {fate:?}")))
        .on_reject(move |_, refusal| reject(format!("reject {refusal:?}")))
        .on_terminate(move || terminate("terminate".into()))
}

#[test]
fn hooks_are_chained_in_order() {
    watchdog(|| {
        let log = Log::new();
        let [first, second] = [1, 2].map(|n| {
            let log = log.clone();
            move |event| log.push(format!("{n} {event}"))
        });
        let pool = shared(hooked(hooked(bounded(2, 1), first), second));
        let seen = || log.take().join(", ");

        let options = pool.task().label("a").priority(Priority::Low);
        options.submit(log.task("run".into())).unwrap().join().unwrap();
        let expected = "1 submit a, 2 submit a, 1 before Low, 2 before Low, run, \
                        1 after Completed, 2 after Completed";
        assert_eq!(seen(), expected);

        assert!(matches!(pool.task().label("banned").submit(|| ()), Err(SubmitError::Vetoed(_))));
        assert_eq!(seen(), "1 submit banned, 1 reject Vetoed, 2 reject Vetoed");

        pool.spawn(check_forks);
        pool.shutdown();
        assert_eq!(refusal(pool.submit(|| ())), Some(Refusal::Closed));
        assert_eq!(seen(), "1 terminate, 2 terminate, 1 reject Closed, 2 reject Closed");
        assert_eq!(pool.stats().rejected, 2);
    });
}

#[test]
fn after_task_sees_each_task_that_started_wherever_it_ran() {
    watchdog(|| {
        let log = Log::new();
        let after = log.clone();
        let builder = bounded(1, 1).when_full(WhenFull::CallerRuns);
        let (pool, stuck) = busy(builder.after_task(move |_, fate| after.push(fate)));
        pool.submit(|| ()).unwrap().cancel();
        let outer = pool.submit(with(&pool, |pool| fate(pool.submit(|| throw(())).unwrap())));
        pool.task().fallible().submit(|| Err::<(), _>(())).unwrap();
        drop(stuck);
        outer.unwrap().join().unwrap();
        assert_eq!(log.take(), [Fate::Failed, Fate::Panicked, Fate::Completed]);
    });
}

#[test]
fn a_panicking_hook_loses_no_task_and_skips_no_hook() {
    watchdog(|| {
        let (panics, calls) = (Count::default(), Count::default());
        let (panicked, called) = (panics.clone(), calls.clone());
        let builder = hooked(bounded(2, 4).on_panic(move |_| _ = panicked.bump()), throw);
        let pool = shared(hooked(builder, move |_| _ = called.bump()));
        let tasks: Vec<_> = (0..50).map(|value| pool.submit(move || value).unwrap()).collect();
        assert!(join_all(tasks).into_iter().eq(0..50));
        assert!(pool.shutdown().terminated);
        assert_eq!(pool.submit(|| 7).unwrap_err().into_inner()(), 7);
        assert_eq!((panics.get(), calls.get()), (3 * 50 + 2, 3 * 50 + 2));
    });
}

#[test]
fn hooks_may_use_their_pool() {
    watchdog(|| {
        let (slot, log) = (Arc::new(OnceLock::<Weak<Pool>>::new()), Log::new());
        let (own, seen) = (Arc::clone(&slot), log.clone());
        let pool = shared(hooked(bounded(2, 4), move |event| {
            let pool = own.get().unwrap().upgrade().unwrap();
            pool.install(check_forks);
            pool.resize(pool.stats().submitted as usize + 1).unwrap();
            if !event.starts_with("submit") && !event.starts_with("before") {
                pool.shutdown();
            }
            seen.push(pool.state());
        }));
        slot.set(Arc::downgrade(&pool)).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.shutdown();
        pool.submit(|| ()).unwrap_err();
        use State::{Running, ShuttingDown, Terminated};
        assert_eq!(log.take(), [Running, Running, ShuttingDown, ShuttingDown, Terminated]);
    });
}
