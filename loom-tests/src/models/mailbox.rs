//! Dealing a join to one permit's mailbox and alerting it, against its receiver's closing it.

use crate::harness::{Gate, Model, Pool, Task, race, with_local};
use crate::sched::Registry;
use crate::sched::fork::deal;
use crate::sched::fork::deque::Fork;
use crate::sched::fork::frame::JoinHead;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::mailbox::{Mail, Mailbox};

/// Deals a task to permit 0 while it does `work`. The frame goes as soon as that returns.
fn deal_one(pool: &Pool, work: impl FnOnce()) {
    let task = Task::new();
    let taken = pool.install(|| with_local(|local| deal(local, 0, work, || task.run())));
    assert_eq!(taken.is_some(), task.has_run());
}

/// Ends a poll as a worker does.
fn close(pool: &Pool) {
    if let Some(Mail::Dealt(fork)) = pool.mailbox(0).unwrap().close() {
        let (latch, Fork::Join(head)): (*const Latch, _) = (fork.latch(), fork) else {
            unreachable!("only joins are dealt")
        };
        unsafe {
            JoinHead::run(head);
            Registry::finish(pool, latch);
        }
    }
}

/// The second join has the address of the first.
#[test]
fn reclaim_against_closing() {
    Model::bounded(3).check(|| {
        let pool = Pool::searching(1, 0);
        let poll = |_| {
            pool.mailbox(0).unwrap().open();
            close(&pool);
        };
        race(&[&|| (0..2).for_each(poll), &|| (0..2).for_each(|_| deal_one(&pool, || ()))]);
        pool.finish();
    });
}

/// One may take the place that the other has reclaimed, but never the other's join.
#[test]
fn two_dealers_against_closing() {
    Model::bounded(2).check(|| {
        let pool = Pool::searching(1, 0);
        pool.mailbox(0).unwrap().open();
        let dealer = || deal_one(&pool, || ());
        race(&[&dealer, &dealer, &|| close(&pool)]);
        pool.finish();
    });
}

/// The dealer sends no wake-up with the mail, and blocks until its join has run.
#[test]
fn deal_against_a_worker_lying_down() {
    Model::bounded(2).check(|| {
        let (pool, ran, task) = (Pool::searching(2, 1), Gate::default(), Task::new());
        let rest = || _ = (task.run(), ran.open());
        assert!(pool.install(|| with_local(|local| deal(local, 0, || ran.wait(), rest))).is_some());
        task.assert_done();
        pool.finish();
    });
}

/// Who alerts wakes nobody, so the receiver must learn of it, and see the work.
#[test]
fn alert_against_closing() {
    Model::unbounded().check(|| {
        let (mailbox, queued, heard) = (Mailbox::default(), Task::new(), Task::new());
        let was_alerted = std::cell::Cell::new(false);
        let poll = || {
            mailbox.open();
            if let Some(Mail::Alert) = mailbox.close() {
                queued.assert_done();
                heard.run();
            }
        };
        race(&[&|| _ = (queued.run(), was_alerted.set(mailbox.alert())), &poll]);
        assert_eq!(was_alerted.get(), heard.has_run());
    });
}
