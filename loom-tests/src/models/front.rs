//! A thread's published forks: the deque and its locked front.

use std::ptr;

use crate::harness::{Model, Task, race};
use crate::sched::fork::deque::{Back, Deque, End, Fork};
use crate::sched::fork::frame::{Join, JoinHead};

fn run(fork: Fork) {
    let Fork::Join(head) = fork else { unreachable!("only joins are queued") };
    unsafe { JoinHead::run(head) }
}

/// The waiter moves the older fork to the front to reach its own, and `other` must still find it.
fn waiter_against(other: fn(&Deque, &Back) -> Option<Fork>) {
    let ((deque, back), tasks) = (Deque::new(), Task::many::<2>());
    let joins = tasks.each_ref().map(|task| Join::new(task.runner(), ptr::null(), ptr::null()));
    deque.push(&back, joins.iter().map(|join| unsafe { Fork::of_join(join.head()) }));
    let is_awaited = |fork: &Fork| matches!(fork, Fork::Join(head) if *head == joins[1].head());
    let take_all = || std::iter::from_fn(|| other(&deque, &back)).for_each(run);
    race(&[&take_all, &|| deque.take_if(End::Oldest, is_awaited).into_iter().for_each(run)]);
    tasks.iter().for_each(Task::assert_done);
    assert!(deque.is_empty());
}

#[test]
fn waiter_hides_nothing_from_a_thief() {
    Model::unbounded().check(|| waiter_against(|deque, _| deque.take_if(End::Oldest, |_| true)));
}

#[test]
fn waiter_hides_nothing_from_the_owner() {
    Model::bounded(4).check(|| {
        waiter_against(|deque, back| {
            deque.pop(back).or_else(|| deque.take_if(End::Newest, |_| true))
        });
    });
}
