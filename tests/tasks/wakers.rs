//! Wakers and destructors are foreign code: they may panic, or call back into the pool.

use std::panic;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use leafcutter::{CancelToken, Priority, Refusal, State, checkpoint};

use crate::common::work::Count;
use crate::common::{Gate, until, watchdog};
use crate::rig::*;

fn fail() {
    panic::resume_unwind(Box::new("on purpose"));
}

struct Calls<F>(F);

impl<F: Fn()> Wake for Calls<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(Calls(on_wake)).into()
}

fn assert_pending(future: Pin<&mut impl Future>, waker: Waker) {
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
}

/// Leaves a pending future to its waker alone, as an executor does that has gone away.
fn abandon(future: impl Future + Send + 'static, drops: &Count) {
    let slot = Arc::new(Mutex::new(None));
    let (owner, tracked) = (Arc::clone(&slot), Tracked(drops.clone()));
    let mut slot = slot.lock().unwrap();
    let (future, _) = slot.insert((Box::pin(future), tracked));
    assert_pending(future.as_mut(), waker(move || drop(owner.lock().unwrap().take())));
}

#[test]
fn a_waker_may_drop_any_future() {
    watchdog(|| {
        let ((pool, stuck), drops) = (busy(bounded(1, 1)), Count::default());
        let token = CancelToken::new();
        abandon(pool.submit(|| ()).unwrap(), &drops);
        for token in [token.clone(), CancelToken::with_timeout(SOON * 10), CancelToken::new()] {
            abandon(token.child_with_timeout(SOON * 10).cancelled(), &drops);
            let pool = Arc::clone(&pool);
            abandon(async move { pool.task().token(token).submit_async(|| ()).await }, &drops);
        }
        token.cancel();
        until(|| drops.get() == 5);
        let closing = Arc::clone(&pool);
        abandon(async move { closing.shutdown_async().await }, &drops);
        assert_eq!(drops.get(), 6);
        drop(stuck);
        assert_eq!(pool.shutdown().completed, 1);
        until(|| drops.get() == 8);
    });
}

#[test]
fn a_place_passes_any_number_of_abandoned_submitters() {
    const MANY: usize = if cfg!(miri) { 10 } else { 20_000 };
    watchdog(|| {
        let ((pool, stuck), drops) = (busy(bounded(1, 1)), Count::default());
        fill(&pool);
        for _ in 0..MANY {
            let pool = Arc::clone(&pool);
            abandon(async move { pool.submit_async(|| ()).await }, &drops);
        }
        let last = blocked(&pool, |pool| pool.submit(|| 7).unwrap());
        drop(stuck);
        assert_eq!(last.join().unwrap().join().unwrap(), 7);
        until(|| drops.get() == MANY);
    });
}

#[test]
fn a_waker_that_panics_costs_nobody_else_anything() {
    watchdog(|| {
        let (pool, stuck) = busy(bounded(1, 1));
        let mut bystander = pool.submit(|| 7).unwrap();
        assert_pending(Pin::new(&mut bystander), waker(fail));
        let mut first = pin!(pool.submit_async(|| ()));
        assert_pending(first.as_mut(), waker(fail));
        let second = blocked(&pool, |pool| pool.submit(|| 8).unwrap());
        drop(stuck);
        assert_eq!(join_all([second.join().unwrap(), bystander]), [8, 7]);

        let gate = Gate::default();
        started(pool.task(), held_by(&gate));
        fill(&pool);
        assert_pending(first.as_mut(), waker(fail));
        let mut closing = pin!(pool.shutdown_async());
        assert_pending(closing.as_mut(), waker(fail));
        let mut watching = pin!(pool.shutdown_async());
        let opener = Gate::default();
        let terminated = opener.clone();
        assert_pending(watching.as_mut(), waker(move || opener.open()));
        gate.open();
        terminated.wait();
        assert_eq!(pool.shutdown().completed, 4);
        assert_eq!(refusal(block_on(first)), Some(Refusal::Closed));
    });
}

#[test]
fn a_waker_may_call_the_pool_that_is_closing() {
    watchdog(|| {
        let ((pool, _stuck), states) = (busy(bounded(1, 1)), Log::new());
        fill(&pool);
        let (inner, log) = (Arc::clone(&pool), states.clone());
        let mut waiting = pin!(pool.submit_async(|| ()));
        let call_back = move || {
            inner.resize(1).unwrap();
            drop(inner.shutdown_async());
            log.push(inner.state());
        };
        assert_pending(waiting.as_mut(), waker(call_back));
        drop(pool.shutdown_async());
        assert_eq!(states.take(), [State::ShuttingDown]);
    });
}

/// Calls a closure when it is dropped.
struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_replaced_or_unused_waker_is_dropped_at_once_and_under_no_lock() {
    watchdog(|| {
        let ((pool, _stuck), drops) = (busy(bounded(1, 1)), Count::default());
        let hostile = || {
            let (pool, drops) = (Arc::clone(&pool), drops.clone());
            let on_drop = OnDrop(move || {
                assert!(poll_once(pin!(pool.submit_async(|| ()))).is_pending());
                drops.bump();
                fail();
            });
            waker(move || _ = &on_drop)
        };
        let mut task = Box::pin(pool.submit(|| ()).unwrap());
        let mut waiting = Box::pin(pool.submit_async(|| ()));
        for _ in 0..2 {
            assert_pending(task.as_mut(), hostile());
            assert_pending(waiting.as_mut(), hostile());
        }
        assert_eq!(drops.get(), 2);
        drop((task, waiting));
        assert_eq!(drops.get(), 4);
    });
}

#[test]
fn a_waker_is_outside_the_cancellation_of_its_task() {
    watchdog(|| {
        let (pool, seen) = (shared(bounded(1, 1)), Log::new());
        let (mut task, log) = (started(pool.task(), until_cancelled), seen.clone());
        assert_pending(Pin::new(&mut task), waker(move || log.push(checkpoint())));
        task.cancel();
        pool.shutdown();
        assert_eq!(seen.take(), [Ok(())]);
    });
}

#[test]
fn a_token_wakes_only_its_own_submitter() {
    watchdog(|| {
        let ((pool, _stuck), woken) = (busy(bounded(1, 1)), Log::new());
        fill(&pool);
        let tokens = [(); 3].map(|()| CancelToken::new());
        let _waiting = [0, 1, 2].map(|at| {
            let mut waiting = Box::pin(pool.task().token(tokens[at].clone()).submit_async(|| ()));
            let woken = woken.clone();
            assert_pending(waiting.as_mut(), waker(move || woken.push(at)));
            waiting
        });
        tokens[1].cancel();
        assert_eq!(woken.take(), [1]);
    });
}

/// A joined task is run ahead of its entry in the queue, which is then the last to hold the value.
#[test]
fn the_value_of_a_spent_entry_may_panic_in_its_destructor() {
    watchdog(|| {
        let pool = shared(bounded(1, 4));
        let outer = with(&pool, |pool| {
            let gate = Gate::default();
            let wait = held_by(&gate);
            let slow = move || (leafcutter::blocking(wait), OnDrop(fail));
            let inner = pool.task().priority(Priority::Low).submit(slow).unwrap();
            drop(inner.join_timeout(SOON));
            gate.open();
        });
        pool.submit(outer).unwrap().join().unwrap();
        assert_eq!(pool.shutdown().completed, 2);
    });
}
