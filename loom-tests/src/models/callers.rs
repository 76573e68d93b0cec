//! Threads from outside: taking, lending and leaving a place in the pool.

use loom::cell::Cell;

use crate::harness::{Gate, Model, Pool, Task, join, race, scope};
use crate::sched::idle::holder::{Holder, Role, Status};
use crate::sched::idle::permits::Permits;
use crate::sys::clock;

#[test]
fn local_has_one_owner_at_a_time() {
    Model::unbounded().check(|| {
        let (permits, holder) = (Permits::new(1, 0), Holder::new(Role::Caller, Status::Running));
        let visits = Cell::new(0);
        let visit = || {
            visits.set(visits.get() + 1);
            permits.remove_caller(&holder);
        };
        let try_to_visit = || _ = permits.claim(&holder).then(visit);
        race(&[&visit, &try_to_visit, &try_to_visit]);
        assert_eq!(holder.status(), Status::Vacant);
    });
}

/// The monitor finds that it was too late, and undoes the loan.
#[test]
fn lending_against_leaving_keeps_the_count() {
    Model::unbounded().check(|| {
        let (permits, holder) = (Permits::new(1, 0), Holder::new(Role::Caller, Status::Running));
        permits.add_caller();
        let call = || {
            permits.take_place_back(&holder, Status::Lingering);
            permits.remove_caller(&holder);
        };
        let monitor = || {
            if permits.lend_place(&holder, Status::Lingering) {
                permits.take_place_back(&holder, Status::Lingering);
            }
        };
        race(&[&call, &monitor]);
        // A count that was too low would hide this one.
        assert_eq!(permits.add_caller().callers(), 1);
    });
}

#[test]
fn two_callers_share_the_locals() {
    Model::bounded(3).check(|| {
        let pool = Pool::searching(2, 0);
        let call = || {
            let [a, b] = Task::many();
            pool.install(|| join(|| a.run(), || b.run()));
            b.assert_done();
        };
        race(&[&call, &call]);
        assert_eq!(pool.permits.counts().callers(), 0);
    });
}

/// In a pool of one, only the monitor's timer can get a task out of a body that waits for it.
#[test]
fn monitor_fills_the_place_of_a_lingering_caller() {
    Model::bounded(2).check(|| {
        let (pool, ran) = (Pool::asleep(1, 1), Gate::default());
        clock::allow_timeouts(usize::MAX);
        pool.install(|| {
            scope(|s| {
                s.spawn(|_| ran.open());
                ran.wait();
            });
        });
        pool.finish();
    });
}

/// Two callers fill the pool. When one leaves, the worker must come for the other's fork.
#[test]
fn leaving_caller_makes_room_for_a_worker() {
    Model::bounded(2).check(|| {
        let (pool, ran) = (Pool::asleep(2, 1), Gate::default());
        clock::allow_timeouts(usize::MAX);
        let other = pool.claim_caller(0);
        pool.permits.add_caller();
        let leave_and_block = || {
            pool.permits.remove_caller(&other.holder);
            ran.wait();
        };
        pool.install(|| join(leave_and_block, || ran.open()));
        pool.finish();
    });
}

/// Either the sleeper's search reaches the newcomer, or the newcomer sees the sleeper.
#[test]
fn a_guest_is_found_while_another_leaves() {
    use crate::sched::presence::Presence;
    use crate::sys::atomic::{AtomicBool, Ordering, fence};
    Model::bounded(3).check(|| {
        let (presence, is_asleep) = (Presence::new(0), AtomicBool::new(false));
        let is_seen = std::cell::Cell::new(false);
        presence.set(0, true);
        let arrive = || {
            presence.set(1, true);
            fence(Ordering::SeqCst);
            is_asleep.load(Ordering::Relaxed).then(|| is_seen.set(true));
        };
        let sleep = || {
            is_asleep.store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            presence.among(0..presence.bound(2)).any(|id| id == 1).then(|| is_seen.set(true));
        };
        race(&[&arrive, &sleep, &|| presence.set(0, false)]);
        assert!(is_seen.get());
    });
}
