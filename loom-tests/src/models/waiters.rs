//! The filter by which a publisher tells whether any sleeping waiter wants its forks.

use std::ptr;

use crate::harness::{Model, Pool, race};
use crate::sched::fork::context::Context;
use crate::sched::fork::latch::Latch;
use crate::sched::idle::permits::Permits;
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sys::atomic::{AtomicUsize, Ordering::Relaxed};

/// A counter stands for the forks under one latch.
struct Call {
    latch: Latch,
    forks: AtomicUsize,
}

impl Call {
    fn under(context: *const Context) -> Call {
        Call { latch: Latch::new(context), forks: AtomicUsize::new(0) }
    }

    fn publish(&self, pool: &Pool) {
        self.forks.fetch_add(1, Relaxed);
        pool.notify_fork_of(&self.latch);
    }

    /// Sleeps on `latch` as a waiter does, until this call has published so many.
    fn wait(&self, pool: &Pool, latch: &Latch, forks: usize) {
        while self.forks.load(Relaxed) < forks {
            let sleeper = Sleeper::new();
            pool.waiters.insert(latch, &sleeper, true);
            Permits::fence();
            if self.forks.load(Relaxed) < forks {
                sleeper.sleep(Lend::Nowhere, None);
            }
            pool.waiters.remove(latch);
        }
    }
}

/// The first fork uses the interest up, and the second must find it renewed.
#[test]
fn waiter_hears_of_each_fork_below_its_latch() {
    Model::bounded(3).check(|| {
        let (pool, outer) = (Pool::searching(1, 0), Latch::new(ptr::null()));
        let context = unsafe { Context::for_task(&outer) };
        let inner = Call::under(&context);
        race(&[&|| inner.wait(&pool, &outer, 2), &|| (0..2).for_each(|_| inner.publish(&pool))]);
        pool.finish();
    });
}

#[test]
fn one_waiter_leaves_the_interest_of_another() {
    Model::bounded(2).check(|| {
        let (pool, calls) = (Pool::searching(1, 0), [(); 2].map(|()| Call::under(ptr::null())));
        let wait = |call: &Call| call.wait(&pool, &call.latch, 1);
        let publish = || calls.iter().for_each(|call| call.publish(&pool));
        race(&[&publish, &|| wait(&calls[0]), &|| wait(&calls[1])]);
        pool.finish();
    });
}

/// Both latches are above the fork, and one notification serves both.
#[test]
fn fork_wakes_every_waiter_above_it() {
    Model::bounded(2).check(|| {
        let (pool, outer) = (Pool::searching(1, 0), Latch::new(ptr::null()));
        let context = unsafe { Context::for_task(&outer) };
        let inner = Call::under(&context);
        let wait = |latch| inner.wait(&pool, latch, 1);
        race(&[&|| inner.publish(&pool), &|| wait(&outer), &|| wait(&inner.latch)]);
        assert!(!pool.waiters.may_want(&context));
        pool.finish();
    });
}
