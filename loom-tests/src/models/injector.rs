//! The queue of jobs from outside, from which jobs can be picked out.

use crate::harness::{Gate, Model, Pool, Task, race};
use crate::sched::injector::Injector;
use crate::sched::job::Job;
use crate::sched::{Priority, jobs};

#[test]
fn sift_keeps_the_order() {
    Model::bounded(3).check(|| {
        let (injector, tasks) = (Injector::new(), Task::many::<3>());
        let push = |at: usize| {
            let (before, run) = (tasks[..at].to_vec(), tasks[at].runner());
            injector.push(Job::new(move || {
                before.iter().for_each(Task::assert_done);
                run();
            }));
        };
        (0..2).for_each(push);
        let take = || injector.take(true, None).map(Job::run);
        race(&[&|| _ = take(), &|| assert!(injector.sift(1, |_| false).is_empty()), &|| push(2)]);
        while take().is_some() {}
        assert!(injector.is_empty());
        tasks[2].assert_done();
    });
}

/// A job is invisible while a sift passes over it.
#[test]
fn sift_against_a_worker_lying_down() {
    Model::bounded(2).check(|| {
        let (pool, ran) = (Pool::asleep(1, 1), Gate::default());
        let opener = ran.clone();
        pool.spawn(move || opener.open());
        jobs::discard(&pool, Priority::Normal, 1, |_| false);
        ran.wait();
        pool.finish();
    });
}
