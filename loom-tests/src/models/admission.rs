//! The bound on queued tasks, and the submitters that it blocks.

use std::cell::Cell;

use crate::harness::{Model, race};
use crate::sched::idle::suspend::Lend;
use crate::task::admission::{Admission, Blocked, Denied};
use crate::task::counters::Counters;
use crate::task::{Count, block_on};

struct Queue {
    admission: Admission,
    counters: Counters,
}

impl Queue {
    fn full(capacity: usize) -> Queue {
        let queue = Queue { admission: Admission::new(capacity), counters: Counters::default() };
        (0..capacity).for_each(|_| assert!(queue.enter().is_ok()));
        queue
    }

    fn enter(&self) -> Result<u64, Denied> {
        self.admission.enter(|| false, true, || self.counters.total(Count::Left))
    }

    fn leave(&self) {
        self.counters.add(None, Count::Left);
        self.admission.announce_departure();
    }

    fn block(&self) -> Blocked<'_, impl Fn() -> u64> {
        self.admission.block(usize::MAX, || self.counters.total(Count::Left)).unwrap()
    }

    fn wait_for_room(&self) -> Result<u64, Denied> {
        let blocked = self.block();
        loop {
            blocked.listener.listen();
            match self.enter() {
                Err(Denied::Full) => block_on(blocked.listener.notified(), Lend::Nowhere, None),
                decided => return decided,
            };
        }
    }
}

#[test]
fn one_free_place_admits_one() {
    Model::bounded(3).check(|| {
        let (queue, admitted) = (Queue::full(1), Cell::new(0));
        let submit = || _ = queue.enter().map(|_| admitted.set(admitted.get() + 1));
        race(&[&|| queue.leave(), &submit, &submit]);
        submit();
        assert_eq!(admitted.get(), 1);
    });
}

#[test]
fn departure_against_blocking() {
    Model::bounded(4).check(|| {
        let queue = Queue::full(1);
        race(&[&|| queue.leave(), &|| assert!(queue.wait_for_room().is_ok())]);
    });
}

#[test]
fn two_departures_wake_two_submitters() {
    Model::bounded(2).check(|| {
        let queue = Queue::full(2);
        let submit = || assert!(queue.wait_for_room().is_ok());
        race(&[&|| (0..2).for_each(|_| queue.leave()), &submit, &submit]);
    });
}

/// The place is neither's, unless the one that leaves passes its notification on.
#[test]
fn departure_against_giving_up() {
    Model::bounded(2).check(|| {
        let queue = Queue::full(1);
        let give_up = || queue.block().listener.listen();
        race(&[&|| queue.leave(), &give_up, &|| assert!(queue.wait_for_room().is_ok())]);
    });
}

#[test]
fn pacer_passes_on_the_departures_that_it_muted() {
    Model::bounded(2).check(|| {
        let queue = Queue::full(1);
        let pace = || {
            let _blocked = queue.block();
            drop(queue.admission.pace());
        };
        race(&[&|| queue.leave(), &pace, &|| assert!(queue.wait_for_room().is_ok())]);
    });
}

#[test]
fn closing_or_growing_against_blocking() {
    Model::bounded(3).check(|| {
        let queue = Queue::full(1);
        race(&[&|| queue.admission.set_capacity(2), &|| assert!(queue.wait_for_room().is_ok())]);
        let refused = || assert_eq!(queue.wait_for_room(), Err(Denied::Closed));
        let close = || {
            queue.admission.close();
            queue.admission.room.notify_all();
        };
        race(&[&close, &refused]);
    });
}

/// Or the number of queued tasks would underflow.
#[test]
fn reader_sees_no_departure_before_its_entry() {
    Model::unbounded().check(|| {
        for worker in [Some(0), None] {
            let queue = Queue { admission: Admission::new(1), counters: Counters::default() };
            // Making the row would order the two threads.
            queue.counters.add(worker, Count::Rejected);
            let pass = || _ = queue.enter().map(|_| queue.counters.add(worker, Count::Left));
            race(&[
                &|| assert!(queue.counters.total(Count::Left) <= queue.admission.entered()),
                &pass,
            ]);
        }
    });
}
