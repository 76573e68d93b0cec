//! What a polling thief does: probing a real victim, and putting back what it may not run.

use crate::harness::{Gate, Model, Pool, Task, join, race, scope, with_local};
use crate::sched::fork::deque::End;
use crate::sched::steal::Thief;
use crate::sched::{Remote, current};
use crate::sys::barrier::Mode;

/// Runs `forks` on one caller, and lets a second probe it with a long time between the probes.
/// Those go from stealing to asking to a rescue.
fn against_probes(forks: fn(&[Task; 2])) {
    let (pool, tasks) = (Pool::searching(1, 0), Task::many());
    let steal = |victim: &Remote| {
        let (local, mut thief) = (current::local().unwrap(), Thief::default());
        for second in 1..=3 {
            let take = |victim: &Remote| victim.deque.try_steal();
            if let Some(taken) = thief.probe(local, victim, second * 1_000_000_000, take) {
                local.execute(taken, || false);
            }
        }
    };
    pool.install(|| {
        with_local(|victim| {
            // The first fork disarms the victim.
            join(|| (), || ());
            race(&[&|| forks(&tasks), &|| pool.install(|| with_local(|_| steal(victim)))]);
        });
    });
    tasks.iter().for_each(Task::assert_done);
    pool.finish();
}

#[test]
fn probes_against_joins() {
    Model::bounded(1).barriers(&[Mode::Fenced, Mode::Paired]).check(|| {
        against_probes(|[a, b]| _ = join(|| join(|| (), || a.run()), || b.run()));
    });
}

#[test]
fn probes_against_spawns() {
    Model::bounded(1).check(|| {
        against_probes(|tasks| scope(|s| tasks.iter().for_each(|task| s.spawn(|_| task.run()))));
    });
}

/// The thief still uses the latch when the owner can take the join again.
#[test]
fn owner_against_a_thief_that_puts_its_join_back() {
    Model::bounded(2).check(|| {
        let (pool, task, stolen) = (Pool::searching(2, 0), Task::new(), Gate::default());
        pool.install(|| {
            with_local(|owner| {
                let published = Gate::default();
                let own = || join(|| _ = (published.open(), stolen.wait()), || task.run()).1;
                let put_back = || {
                    published.wait();
                    let fork = owner.deque.take_if(End::Oldest, |_| true).unwrap();
                    stolen.open();
                    pool.install(|| with_local(|thief| thief.put_back(fork)));
                };
                race(&[&own, &put_back]);
            });
        });
        task.assert_done();
        pool.finish();
    });
}
