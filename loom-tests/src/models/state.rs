//! The state of one submitted task.

use loom::cell::Cell;

use crate::harness::{Model, Task, race};
use crate::task::state::TaskState;

/// A state on the heap, and something for its last holder to read.
struct Counted(*mut (TaskState, [Task; 2]));

impl Counted {
    fn new() -> Counted {
        Counted(Box::into_raw(Box::new((TaskState::new(), Task::many()))))
    }

    fn use_and_release(&self, holder: usize) -> bool {
        unsafe {
            (*self.0).1[holder].run();
            let is_last = TaskState::release(&raw const (*self.0).0);
            if is_last {
                Box::from_raw(self.0).1.iter().for_each(Task::assert_done);
            }
            is_last
        }
    }
}

#[test]
fn last_reference_frees() {
    Model::unbounded().check(|| {
        let (counted, frees) = (Counted::new(), std::cell::Cell::new(0));
        let release = |holder| {
            let is_last = counted.use_and_release(holder);
            frees.set(frees.get() + usize::from(is_last));
        };
        race(&[&|| release(0), &|| release(1)]);
        assert_eq!(frees.get(), 1);
    });
}

/// The queue's entry keeps the pool alive, and the pool may go as soon as `claim` returns.
#[test]
fn one_claim_wins_and_the_pool_outlives_the_pin() {
    Model::unbounded().check(|| {
        let (state, task, pool_lives) = (TaskState::new(), Task::new(), Cell::new(true));
        let queue = || {
            state.claim().then(|| task.run());
            pool_lives.set(false);
        };
        let cancel = || _ = state.claim_pinned(|| assert!(pool_lives.get())).map(|()| task.run());
        race(&[&queue, &cancel]);
        task.assert_done();
    });
}

/// Whichever comes second must see what the other has written: the outcome, or the listener.
#[test]
fn resolve_against_listening() {
    Model::unbounded().check(|| {
        let (state, [outcome, listener]) = (TaskState::new(), Task::many());
        let resolve = || {
            outcome.run();
            state.resolve().then(|| listener.assert_done());
        };
        let wait = || {
            listener.run();
            state.expect_wake();
            state.is_resolved().then(|| outcome.assert_done());
        };
        race(&[&wait, &resolve]);
    });
}

/// The waker is the resolver's or the handle's again, and never both.
#[test]
fn resolve_against_withdrawing_the_waker() {
    Model::unbounded().check(|| {
        let (state, waker) = (TaskState::new(), Task::new());
        let wait = || _ = (!state.expect_wake() || state.withdraw_waker()).then(|| waker.run());
        race(&[&wait, &|| _ = state.resolve().then(|| waker.run())]);
        waker.assert_done();
    });
}

#[test]
fn cancel_request_shows_what_came_before() {
    Model::unbounded().check(|| {
        let (state, reason) = (TaskState::new(), Task::new());
        let cancel = || {
            reason.run();
            state.request_cancel();
        };
        race(&[&|| _ = state.is_cancel_requested().then(|| reason.assert_done()), &cancel]);
    });
}

/// A joiner needs the pool in order to list the task, and leaves the claim to the others.
#[test]
fn pool_outlives_a_borrow() {
    Model::bounded(3).check(|| {
        let (state, task, pool_lives) = (TaskState::new(), Task::new(), Cell::new(true));
        let queue = || {
            state.claim().then(|| task.run());
            pool_lives.set(false);
        };
        let join = || _ = state.borrow_pool(|| assert!(pool_lives.get()));
        let cancel = || _ = state.claim_pinned(|| ()).map(|()| task.run());
        race(&[&queue, &join, &cancel]);
        task.assert_done();
    });
}
