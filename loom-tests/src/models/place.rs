//! Taking, lending and leaving a seat.

use loom::cell::Cell;

use crate::harness::{Gate, Model, Pool, Task, join, race, scope};
use crate::sched::idle::permits::Idle;
use crate::sched::idle::place::Place;
use crate::sys::clock;

#[test]
fn seat_has_one_owner_at_a_time() {
    Model::unbounded().check(|| {
        let (place, visits) = (Place::held_by_caller(), Cell::new(0));
        let visit = || {
            visits.set(visits.get() + 1);
            assert!(place.vacate());
        };
        let try_to_visit = || _ = place.claim().then(visit);
        race(&[&visit, &try_to_visit, &try_to_visit]);
        assert!(place.is_free());
    });
}

#[test]
fn lending_against_leaving_keeps_the_count() {
    Model::unbounded().check(|| {
        let (place, idle) = (Place::held_by_caller(), Idle::new(1));
        idle.add_caller();
        let call = || {
            place.take_back().then(|| idle.add_caller());
            place.vacate().then(|| idle.remove_caller());
        };
        race(&[&call, &|| _ = place.lend().then(|| idle.remove_caller())]);
        assert_eq!(idle.add_caller().callers(), 1);
    });
}

#[test]
fn two_callers_share_the_seats() {
    Model::bounded(3).check(|| {
        let pool = Pool::searching(2, 0);
        let call = || {
            let [a, b] = Task::many();
            pool.install(|| join(|| a.run(), || b.run()));
            b.assert_done();
        };
        race(&[&call, &call]);
        assert_eq!(pool.idle.counts().callers(), 0);
    });
}

/// In a pool of one, only the standby's timer can get a task out of a body that waits for it.
#[test]
fn standby_fills_the_place_of_a_lingering_caller() {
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
        pool.idle.add_caller();
        let leave_and_block = || {
            pool.idle.remove_caller();
            ran.wait();
        };
        pool.install(|| join(leave_and_block, || ran.open()));
        pool.finish();
    });
}
