//! Pausing a task for an urgent job, or for any one task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::harness::{
    Gate, Model, PerPermit, Plan, Pool, Task, blocking, join, race, spawn, with_local,
};
use crate::sched::job::Job;
use crate::sched::{Priority, jobs, pause};
use crate::sys::clock;

fn one_and_a_spare() -> Pool {
    Plan { spares: 1, ..Plan::new(1, 1) }.asleep()
}

/// Queues `urgent` while the only worker is between two forks, and has it go on with `rest`.
fn interrupt(urgent: impl FnOnce() + Send + 'static, rest: impl FnOnce() + Send + 'static) {
    let (pool, [started, queued, ended]) = (one_and_a_spare(), [(); 3].map(|()| Gate::default()));
    let gates = (started.clone(), queued.clone(), ended.clone());
    pool.spawn(move || {
        gates.0.open();
        gates.1.wait();
        rest();
        gates.2.open();
    });
    started.wait();
    jobs::inject(&pool, Job::new(urgent), Priority::High);
    queued.open();
    ended.wait();
    pool.finish();
}

#[test]
fn urgent_job_runs_at_the_next_fork_with_the_permit() {
    Model::bounded(2).check(|| {
        let (used, [urgent, second]) = (PerPermit::new(1), Task::many());
        let (in_job, run) = (used.clone(), urgent.runner());
        let rest = move || {
            used.touch();
            join(|| _ = (urgent.assert_done(), used.touch()), || second.run());
            second.assert_done();
        };
        interrupt(move || _ = (in_job.touch(), run()), rest);
    });
}

/// The urgent job wants a lock that the paused task holds.
#[test]
fn paused_task_goes_on_beside_a_job_that_waits_for_it() {
    Model::bounded(1).check(|| {
        let [unlocked, ran] = [(); 2].map(|()| Gate::default());
        let gates = (unlocked.clone(), ran.clone());
        let rest = move || {
            clock::allow_own_timeouts(usize::MAX);
            join(|| unlocked.open(), || ());
        };
        interrupt(move || _ = (gates.0.wait(), gates.1.open()), rest);
        ran.wait();
    });
}

/// The request meets each push and pop. Whether or not it is in time, nothing is lost.
#[test]
fn request_against_a_join() {
    Model::bounded(2).check(|| {
        let (pool, used, tasks) = (one_and_a_spare(), PerPermit::new(1), Task::many::<3>());
        let ([a, b, urgent], in_job, started) = (tasks.clone(), used.clone(), Gate::default());
        let opener = started.clone();
        pool.spawn(move || {
            opener.open();
            join(|| _ = join(|| used.touch(), || a.run()), || b.run());
        });
        started.wait();
        jobs::inject(&pool, Job::new(move || _ = (in_job.touch(), urgent.run())), Priority::High);
        drop(pool);
        tasks.iter().for_each(Task::assert_done);
    });
}

fn yield_to_own_fork() {
    let task = Task::new();
    join(|| _ = with_local(|local| pause::for_one_task(local, false)), || task.run());
    task.assert_done();
}

#[test]
fn yield_hands_a_fork_to_a_spare() {
    Model::bounded(2).check(|| {
        let pool = one_and_a_spare();
        pool.run(yield_to_own_fork);
        pool.finish();
    });
}

/// The OS refuses the spare, so the fork must come back.
#[test]
fn yield_without_a_spare_strands_no_fork() {
    Model::bounded(2).check(|| {
        let pool = Pool::asleep(1, 1);
        pool.run(|| {
            clock::allow_own_timeouts(1);
            yield_to_own_fork();
        });
        pool.finish();
    });
}

#[test]
fn yield_against_closing_strands_no_fork() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(1, 1);
        let call = || {
            clock::allow_own_timeouts(1);
            pool.install(yield_to_own_fork);
        };
        race(&[&call, &|| pool.shut_down(false)]);
        pool.finish();
    });
}

/// The running task forks for as long as the ready one has no permit.
#[test]
fn late_ready_thread_gets_a_permit_at_the_next_fork() {
    Model::bounded(1).check(|| {
        let (pool, used) = (one_and_a_spare(), PerPermit::new(1));
        let (sent, has_resumed) = (Gate::default(), Arc::new(AtomicBool::new(false)));
        let first = (used.clone(), sent.clone(), Arc::clone(&has_resumed));
        pool.spawn(move || {
            spawn(move || {
                sent.open();
                while !has_resumed.load(Relaxed) {
                    join(|| used.touch(), loom::thread::yield_now);
                }
            });
            blocking(|| _ = (first.1.wait(), clock::allow_own_timeouts(1)));
            first.0.touch();
            first.2.store(true, Relaxed);
        });
    });
}
