//! A pool that stands in for rayon: jobs for one worker, and callers that borrow a worker's index.

use crate::harness::{Gate, Model, Pool, race};
use crate::sched::Settings;
use crate::sched::job::Job;
use crate::task::Policy;

fn pool_with_roles() -> Pool {
    Pool::new(Settings { has_roles: true, ..Settings::new(1, 1) }, Policy::default(), 1)
}

fn opener(gate: &Gate) -> impl FnOnce() + Send + use<> {
    let gate = gate.clone();
    move || gate.open()
}

fn loan_against(publish: fn(&Pool, &Gate)) {
    let (pool, ran) = (Pool::settled(pool_with_roles), Gate::default());
    race(&[&|| _ = pool.with_borrowed_index(|| ()), &|| publish(&pool, &ran)]);
    ran.wait();
    pool.finish();
}

#[test]
fn mail_against_a_worker_lying_down() {
    Model::bounded(3).check(|| {
        let (pool, ran) = (pool_with_roles(), Gate::default());
        pool.post(0, Job::new(opener(&ran)));
        ran.wait();
        pool.finish();
    });
}

#[test]
fn loan_against_a_workers_last_look() {
    Model::bounded(2).check(|| {
        let (pool, ran) = (pool_with_roles(), Gate::default());
        pool.spawn(opener(&ran));
        _ = pool.with_borrowed_index(|| ());
        ran.wait();
        pool.finish();
    });
}

#[test]
fn loan_against_a_job() {
    Model::bounded(2).check(|| loan_against(|pool, ran| pool.spawn(opener(ran))));
}

#[test]
fn loan_against_mail() {
    Model::bounded(2).check(|| loan_against(|pool, ran| pool.post(0, Job::new(opener(ran)))));
}
