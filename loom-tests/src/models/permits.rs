//! The hand-over of permits: first between bare threads, and then in a pool with a spare.

use std::sync::Arc;

use crate::harness::{Gate, Model, PerPermit, Plan, Task, blocking, join, race, scope, spawn};
use crate::sched::idle::demand::Demand;
use crate::sched::idle::holder::{Holder, Role, Status};
use crate::sched::idle::permits::{Permits, Rest};
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sched::tuning::WORK_PER_WAKE;
use crate::sys::clock;

/// A pool's permits, with `N` threads that are all blocked.
struct Blocked<const N: usize> {
    permits: Permits,
    holders: [Arc<Holder>; N],
    used: PerPermit,
}

impl<const N: usize> Blocked<N> {
    fn new(size: usize) -> Self {
        let permits = Permits::new(size, N);
        let holders = std::array::from_fn(|number| {
            let holder = Arc::new(Holder::new(Role::Worker(number), Status::Vacant));
            permits.arrive(&holder);
            permits.block(&holder, [Status::Blocked, Status::Reserved][number % 2]);
            holder
        });
        Blocked { permits, holders, used: PerPermit::new(size) }
    }

    fn resume(&self, thread: usize) {
        self.permits.resume(&self.holders[thread], None);
    }

    /// Follows `resume`, and ends blocked again.
    fn work(&self, thread: usize, f: impl FnOnce()) {
        let holder = &self.holders[thread];
        self.permits.await_permit(holder, |_| ());
        self.used.with(holder.permit(), f);
        self.permits.block(holder, Status::Blocked);
    }

    fn take_turn(&self, thread: usize) {
        self.resume(thread);
        self.work(thread, || ());
    }

    fn assert_all_free(&self) {
        let counts = self.permits.counts();
        assert_eq!((counts.held(), counts.reserved(), counts.has_ready()), (0, 0, false));
    }
}

#[test]
fn one_permit_goes_back_and_forth() {
    Model::bounded(5).check(|| {
        let pool = Blocked::<2>::new(1);
        let twice = |thread| (0..2).for_each(|_| pool.take_turn(thread));
        race(&[&|| twice(0), &|| twice(1)]);
        pool.assert_all_free();
    });
}

#[test]
fn three_threads_share_one_permit_or_two() {
    for size in [1, 2] {
        Model::bounded(4).check(move || {
            let pool = Blocked::<3>::new(size);
            race(&[&|| pool.take_turn(0), &|| pool.take_turn(1), &|| pool.take_turn(2)]);
            pool.assert_all_free();
        });
    }
}

#[test]
fn growing_serves_a_ready_thread() {
    Model::bounded(3).check(|| {
        let pool = Blocked { used: PerPermit::new(2), ..Blocked::<2>::new(1) };
        pool.resume(0);
        race(&[&|| pool.take_turn(1), &|| pool.permits.resize(2)]);
        pool.work(0, || ());
        pool.assert_all_free();
    });
}

/// Of four idle workers, as many get up as the work repays and another thread wakes, as far as the
/// caller leaves room.
#[test]
fn demand_wakes_within_the_size() {
    for (repays, woken) in [(1, 2), (9, 3)] {
        Model::bounded(3).check(move || {
            let (pool, demand) = (Blocked::<4>::new(4), Demand::default());
            for (thread, holder) in pool.holders.iter().enumerate() {
                pool.resume(thread);
                pool.permits.lie_down(holder, false, Rest::InAnyCase);
            }
            pool.permits.add_caller();
            demand.raise(&pool.permits, repays * WORK_PER_WAKE);
            race(&[&|| demand.meet(&pool.permits), &|| _ = pool.permits.wake_several(1)]);
            demand.meet(&pool.permits);
            let counts = pool.permits.counts();
            assert_eq!((counts.held(), counts.searching()), (woken, woken));
            assert!(!demand.is_raised());
        });
    }
}

/// The holder is blocked on something that the ready thread has.
#[test]
fn ready_thread_overdraws_without_a_number() {
    Model::bounded(3).check(|| {
        let (pool, lock) = (Blocked::<2>::new(1), Gate::default());
        pool.resume(0);
        let ready = || {
            clock::allow_own_timeouts(usize::MAX);
            pool.resume(1);
            pool.permits.await_permit(&pool.holders[1], |_| ());
            assert_eq!(pool.holders[1].permit(), None);
            lock.open();
            pool.permits.block(&pool.holders[1], Status::Blocked);
        };
        race(&[&|| pool.work(0, || lock.wait()), &ready]);
        pool.assert_all_free();
    });
}

/// In a pool of one, the caller of a thread's call stands for the only permit.
#[test]
fn ready_thread_gets_the_place_that_its_caller_lends() {
    Model::unbounded().check(|| {
        let pool = Blocked::<1>::new(1);
        let caller = Arc::new(Holder::new(Role::Caller, Status::Running));
        pool.permits.add_caller();
        let lend = || {
            assert!(pool.permits.lend_place(&caller, Status::Blocked));
        };
        let resume = || {
            pool.permits.resume(&pool.holders[0], Some(Arc::clone(&caller)));
            pool.work(0, || assert_eq!(caller.status(), Status::Blocked));
        };
        race(&[&resume, &lend]);
        pool.assert_all_free();
    });
}

fn with_a_spare(size: usize) -> Plan {
    Plan { spares: 1, ..Plan::new(size, size) }
}

/// The waker takes the permit back for the sleeper, at any point of its going to sleep.
fn wake_against_sleep(lend: fn() -> Lend<'static>, timeouts: usize) {
    let (pool, used, cause) = (Plan::new(1, 1).asleep(), PerPermit::new(1), Task::new());
    let (waker, task) = (Arc::new(std::sync::Mutex::new(None)), cause.clone());
    let (slot, [started, ended]) = (Arc::clone(&waker), [(); 2].map(|()| Gate::default()));
    let gates = (started.clone(), ended.clone());
    pool.spawn(move || {
        let sleeper = Sleeper::new();
        *slot.lock().unwrap() = Some(Arc::clone(&sleeper));
        clock::allow_own_timeouts(timeouts);
        gates.0.open();
        sleeper.sleep(lend(), Some(1));
        used.touch();
        (timeouts == 0).then(|| task.assert_done());
        gates.1.open();
    });
    started.wait();
    cause.run();
    let sleeper = waker.lock().unwrap().take().unwrap();
    Sleeper::wake(&sleeper);
    ended.wait();
    pool.finish();
}

#[test]
fn wake_against_a_sleep_that_lends() {
    Model::bounded(3).check(|| wake_against_sleep(|| Lend::If(&|_| true), 0));
}

#[test]
fn wake_against_a_sleep_that_reserves() {
    Model::bounded(3).check(|| wake_against_sleep(|| Lend::Nowhere, 0));
}

/// Both would take the permit back, and only one may.
#[test]
fn wake_against_a_timeout() {
    Model::bounded(3).check(|| wake_against_sleep(|| Lend::Nowhere, 1));
}

/// The second job comes before, while or after the first blocks, and the two then contend.
#[test]
fn blocking_lends_the_permit_to_a_spare() {
    Model::bounded(2).check(|| {
        let (pool, used) = (with_a_spare(1).asleep(), PerPermit::new(1));
        let [sent, ended] = [(); 2].map(|()| Gate::default());
        let first = (used.clone(), sent.clone(), ended.clone());
        pool.spawn(move || {
            first.0.touch();
            blocking(|| first.1.wait());
            first.0.touch();
            first.2.open();
        });
        pool.spawn(move || {
            sent.open();
            used.touch();
        });
        ended.wait();
        pool.finish();
    });
}

/// A stolen half spawns a job and waits for it. The waiter may not run that, so a spare must.
#[test]
fn waiter_lends_its_permit_to_a_spare() {
    Model::bounded(1).check(|| {
        let (pool, used) = (with_a_spare(2).asleep(), PerPermit::new(2));
        let [stolen, sent] = [(); 2].map(|()| Gate::default());
        let second = || {
            stolen.open();
            let (in_job, opener) = (used.clone(), sent.clone());
            spawn(move || _ = (opener.open(), in_job.touch()));
            sent.wait();
            used.touch();
        };
        pool.run(|| {
            join(|| stolen.wait(), second);
            used.touch();
        });
        pool.finish();
    });
}

/// In a pool of one, a fork gets the worker only while its caller is blocked.
#[test]
fn blocked_caller_lends_its_place_and_takes_it_back() {
    Model::bounded(2).check(|| {
        let (pool, sent, task) = (Plan::new(1, 1).asleep(), Gate::default(), Task::new());
        pool.install(|| {
            scope(|s| {
                s.spawn(|_| _ = (sent.open(), task.run()));
                blocking(|| sent.wait());
            });
        });
        task.assert_done();
        pool.finish();
    });
}

/// The pool closes meanwhile, and must wait for the blocked thread and for the spare.
#[test]
fn closing_waits_for_a_blocked_thread_and_its_spare() {
    Model::bounded(2).check(|| {
        let (pool, [first, second]) = (with_a_spare(1).asleep(), Task::many());
        let (run_first, run_second) = (first.runner(), second.runner());
        pool.spawn(move || {
            let sent = Gate::default();
            let opener = sent.clone();
            spawn(move || _ = (opener.open(), run_second()));
            blocking(|| sent.wait());
            run_first();
        });
        drop(pool);
        [first, second].iter().for_each(Task::assert_done);
    });
}
