//! A pool that serves without end holds bounded memory, however its tasks end.

mod common;
#[path = "tasks/heap.rs"]
mod heap;

use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};
use std::time::Duration;

use common::child::in_child;
use common::{Stuck, until};
use heap::{Counting, LIVE, peak_of};
use leafcutter::{Builder, CancelToken, Pool, Priority, WhenFull};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Rounds of churn. At 16 bytes each, they would take more than the allowance.
const ROUNDS: usize = 60_000;
const ALLOWANCE: usize = 768 << 10;
const HOUR: Duration = Duration::from_secs(3600);

fn small() -> Builder {
    Pool::builder().threads(2).queue_capacity(16)
}

/// Repeats `round` while `busy` workers are stuck. Its token outlives all rounds.
fn check_churn(builder: fn() -> Builder, busy: usize, round: fn(&Pool, &CancelToken)) {
    in_child(move || {
        let (pool, token) = (builder().build().unwrap(), CancelToken::new());
        let _stuck = Stuck::workers(&pool, busy);
        let peak = peak_of(|| (0..ROUNDS).for_each(|_| round(&pool, &token)));
        assert!(peak <= ALLOWANCE, "{peak} bytes");
    });
}

#[test]
fn tasks_cancelled_by_their_handles() {
    check_churn(small, 2, |pool, _| pool.submit(|| ()).unwrap().cancel());
    check_churn(small, 2, |pool, token| {
        let options = pool.task().priority(Priority::Low).token(token.clone()).timeout(HOUR);
        options.submit(|| ()).unwrap().cancel();
    });
}

#[test]
fn tasks_cancelled_by_their_tokens() {
    check_churn(small, 2, |pool, token| {
        let request = token.child_with_timeout(HOUR);
        pool.task().priority(Priority::High).token(request.clone()).submit(|| ()).unwrap();
        request.cancel();
    });
}

#[test]
fn tasks_that_time_out() {
    check_churn(small, 2, |pool, _| {
        _ = pool.task().timeout(Duration::from_micros(50)).submit(|| ())
    });
}

#[test]
fn tasks_that_are_displaced() {
    let shedding = || small().when_full(WhenFull::DropOldest);
    check_churn(shedding, 2, |pool, token| {
        pool.task().token(token.child()).timeout(HOUR).submit(|| ()).unwrap();
    });
}

#[test]
fn tasks_that_complete_before_their_deadlines() {
    check_churn(small, 0, |pool, token| {
        pool.task().token(token.clone()).timeout(HOUR).submit(|| [0u8; 100]).unwrap();
    });
}

#[test]
fn submitters_that_give_up() {
    check_churn(small, 2, |pool, token| {
        let options = || pool.task().token(token.clone()).timeout(HOUR);
        while options().submit_timeout(|| (), Duration::ZERO).is_ok() {}
        let future = std::pin::pin!(options().submit_async(|| ()));
        assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
    });
}

#[test]
fn tasks_that_their_joiner_runs() {
    in_child(|| {
        let pool = small().threads(1).build().unwrap();
        let serve = || (0..ROUNDS).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        let peak = peak_of(|| pool.run(serve));
        assert!(peak <= ALLOWANCE, "{peak} bytes");
    });
}

#[test]
fn threads_that_come_and_go() {
    in_child(|| {
        let pool = small().idle_timeout(Duration::ZERO).build().unwrap();
        let cycles = |count| {
            for cycle in 0..count {
                pool.resize(1 + cycle % 4).unwrap();
                pool.task().timeout(HOUR).submit(|| ()).unwrap().join().unwrap();
                until(|| pool.stats().workers_alive == 0);
                if cycle >= count / 2 {
                    pool.shutdown();
                    pool.restart().unwrap();
                }
            }
        };
        cycles(20);
        let before = LIVE.load(Relaxed);
        cycles(1000);
        let growth = LIVE.load(Relaxed).saturating_sub(before);
        assert!(growth <= ALLOWANCE / 4, "{growth} bytes");
    });
}
