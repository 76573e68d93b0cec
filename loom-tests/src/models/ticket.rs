//! The state of one submitted task.

use loom::cell::Cell;

use crate::harness::{Model, Task, race};
use crate::task::state::TaskState;

/// A ticket on the heap, and something for its last holder to read.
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

#[test]
fn sole_reference_sees_what_the_handle_did() {
    Model::unbounded().check(|| {
        let (ticket, task) = (TaskState::new(), Task::new());
        let queue = || _ = ticket.is_untouched_and_sole().then(|| task.assert_done());
        let handle = || {
            task.run();
            assert!(!unsafe { TaskState::release(&ticket) });
        };
        race(&[&queue, &handle]);
    });
}

/// The queue's entry keeps the pool alive, and the pool may go as soon as `claim` returns.
#[test]
fn one_claim_wins_and_the_pool_outlives_the_pin() {
    Model::unbounded().check(|| {
        let (ticket, task, pool_lives) = (TaskState::new(), Task::new(), Cell::new(true));
        let queue = || {
            ticket.claim().then(|| task.run());
            pool_lives.set(false);
        };
        let cancel = || _ = ticket.claim_pinned(|| assert!(pool_lives.get())).map(|()| task.run());
        race(&[&queue, &cancel]);
        task.assert_done();
    });
}

/// Whichever comes second must see what the other has written: the outcome, or the listener.
#[test]
fn resolve_against_listening() {
    Model::unbounded().check(|| {
        let (ticket, [outcome, listener]) = (TaskState::new(), Task::many());
        let resolve = || {
            outcome.run();
            ticket.resolve().then(|| listener.assert_done());
        };
        let wait = || {
            listener.run();
            ticket.expect_wake();
            ticket.is_resolved().then(|| outcome.assert_done());
        };
        race(&[&wait, &resolve]);
    });
}

#[test]
fn cancel_request_shows_what_came_before() {
    Model::unbounded().check(|| {
        let (ticket, reason) = (TaskState::new(), Task::new());
        let cancel = || {
            reason.run();
            ticket.request_cancel();
        };
        race(&[&|| _ = ticket.is_cancel_requested().then(|| reason.assert_done()), &cancel]);
    });
}
