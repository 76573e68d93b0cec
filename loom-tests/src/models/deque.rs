//! crossbeam-deque's own source, used as the scheduler uses it.

use crate::harness::{Model, Task, race, unexplored};
use crate::sched::fork::deque::settle;
use crate::sys::deque::{self, Injector, Stealer, Worker};

/// Makes each task just before it is queued, so that only the queue can publish it.
#[derive(Default)]
struct Made(std::cell::RefCell<Vec<Task>>);

impl Made {
    fn task(&self) -> Task {
        let task = Task::new();
        self.0.borrow_mut().push(task.clone());
        task
    }

    fn assert_done(&self) {
        self.0.borrow().iter().for_each(Task::assert_done);
    }
}

fn drain(worker: &Worker<Task>) {
    std::iter::from_fn(|| worker.pop()).for_each(|task| task.run());
}

fn steal_one(stealer: &Stealer<Task>) {
    settle(|| stealer.steal()).inspect(Task::run);
}

/// An owner pushes `tasks` and pops all that it can, while each thief does its part.
fn owner_against(owner: Worker<Task>, tasks: usize, thieves: usize, thief: fn(&Stealer<Task>)) {
    let (made, stealer) = (Made::default(), owner.stealer());
    let own = || {
        (0..tasks).for_each(|_| owner.push(made.task()));
        drain(&owner);
    };
    let steal = || thief(&stealer);
    race(&[&own as &dyn Fn(), &steal, &steal][..=thieves]);
    made.assert_done();
}

/// The oldest task and then a batch, as a worker steals jobs.
fn steal_half(stealer: &Stealer<Task>, into: Worker<Task>) {
    steal_one(stealer);
    settle(|| stealer.steal_batch_with_limit(&into, 2));
    drain(&into);
}

#[test]
fn last_item_against_one_thief() {
    Model::unbounded().check(|| owner_against(Worker::new_lifo(), 1, 1, steal_one));
}

#[test]
fn last_item_against_two_thieves() {
    Model::bounded(3).check(|| owner_against(Worker::new_lifo(), 1, 2, steal_one));
}

#[test]
fn two_items_against_two_steals() {
    Model::bounded(4).check(|| {
        owner_against(Worker::new_lifo(), 2, 1, |stealer| (0..2).for_each(|_| steal_one(stealer)));
    });
}

#[test]
fn two_items_against_two_thieves() {
    Model::bounded(2).check(|| owner_against(Worker::new_lifo(), 2, 2, steal_one));
}

#[test]
fn steal_half_of_a_lifo() {
    Model::bounded(2).check(|| {
        owner_against(Worker::new_lifo(), 4, 1, |stealer| steal_half(stealer, Worker::new_lifo()));
    });
}

#[test]
fn steal_half_of_a_fifo() {
    Model::bounded(3).check(|| {
        owner_against(Worker::new_fifo(), 4, 1, |stealer| steal_half(stealer, Worker::new_fifo()));
    });
}

#[test]
fn two_thieves_steal_half() {
    Model::bounded(1).check(|| {
        owner_against(Worker::new_lifo(), 4, 2, |stealer| steal_half(stealer, Worker::new_lifo()));
    });
}

#[test]
fn buffer_grows_under_a_thief() {
    /// The capacity of a new deque.
    const FULL: usize = 64;
    Model::bounded(2).check(|| {
        deque::use_real_epochs();
        let (made, owner) = (Made::default(), Worker::new_lifo());
        let stealer = owner.stealer();
        unexplored(|| {
            drop(crossbeam_epoch::pin());
            (0..FULL).for_each(|_| owner.push(made.task()));
        });
        race(&[&|| owner.push(made.task()), &|| steal_one(&stealer)]);
        loom::skip_branch();
        drain(&owner);
        made.assert_done();
    });
}

/// Two threads push while a third takes a batch, after `used` slots have been gone through.
fn injector_against_batch_steal(used: usize) {
    deque::reserve_injector_slots(used + 2);
    let (made, injector) = (Made::default(), Injector::new());
    let take_batch = || {
        let inbox = Worker::new_fifo();
        let first = settle(|| injector.steal_batch_and_pop(&inbox)).inspect(Task::run);
        drain(&inbox);
        first.is_some()
    };
    unexplored(|| {
        (0..used).for_each(|_| injector.push(made.task()));
        while take_batch() {}
        (0..2).for_each(|_| injector.push(made.task()));
    });
    let push = || injector.push(made.task());
    race(&[&push, &push, &|| _ = take_batch()]);
    while take_batch() {}
    made.assert_done();
}

#[test]
fn injector_push_against_batch_steal() {
    Model::bounded(3).check(|| injector_against_batch_steal(0));
}

#[test]
fn injector_starts_a_new_block() {
    Model::bounded(2).check(|| injector_against_batch_steal(60));
}
