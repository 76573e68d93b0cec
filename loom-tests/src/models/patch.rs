//! The sleepers of a pool under the rayon patch, against a publisher.

#[allow(dead_code)]
#[path = "../../../src/compat/sleepers.rs"]
mod sleepers;

use self::sleepers::Sleepers;
use crate::harness::{Model, race};
use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sys::atomic::{AtomicBool, Ordering, fence};

/// Sleeps until `is_set`, as a thread of the pool does until it finds work.
fn await_work(sleepers: &Sleepers, is_set: &AtomicBool) {
    let mut is_searching = sleepers.try_start_searching();
    while !is_set.load(Ordering::Relaxed) {
        let sleeper = Sleeper::new();
        sleepers.lie_down(&sleeper, is_searching);
        if !is_set.load(Ordering::Relaxed) {
            sleeper.sleep(Lend::Nowhere, None);
        }
        sleepers.get_up(&sleeper);
        is_searching = true;
    }
    if is_searching && sleepers.stop_searching() {
        fence(Ordering::SeqCst);
        sleepers.wake_one();
    }
}

/// Both must get the work, so a lost wake-up is a deadlock.
fn two_threads_against(notify: fn(&Sleepers)) {
    Model::bounded(2).check(move || {
        let (sleepers, is_set) = (Sleepers::default(), AtomicBool::new(false));
        let thread = || await_work(&sleepers, &is_set);
        race(&[&thread, &thread, &|| (is_set.store(true, Ordering::Relaxed), notify(&sleepers)).1]);
        assert_eq!(sleepers.asleep(), 0);
    });
}

/// The publisher wakes at most one, and the last searcher the other.
#[test]
fn publisher_against_threads_lying_down() {
    two_threads_against(|sleepers| {
        fence(Ordering::SeqCst);
        if sleepers.needs_wake() {
            sleepers.wake_one();
        }
    });
}

#[test]
fn broadcast_against_threads_lying_down() {
    two_threads_against(Sleepers::wake_all);
}
