//! The loop engine: positions that change hands, and a loop that stops.

use crate::harness::{Gate, Model, Pool, Task, fail_on_purpose, join};
use crate::iter::{IntoParallelIterator, IntoParallelRefIterator, ParallelIterator};
use crate::unwind;

/// Runs a loop that begins while the only worker is busy, and so expects no help. It opens the
/// gate to free that worker.
fn begun_alone(run_loop: impl FnOnce(&Gate)) {
    let (pool, started, freed) = (Pool::asleep(2, 1), Gate::default(), Gate::default());
    let lead = || {
        started.wait();
        run_loop(&freed);
        loom::skip_branch();
    };
    pool.install(|| join(lead, || _ = (started.open(), freed.wait())));
    pool.finish();
}

#[test]
fn each_item_runs_once_and_results_keep_their_order() {
    Model::bounded(1).check(|| {
        let (pool, tasks) = (Pool::asleep(2, 1), Task::many::<3>());
        let indices = (0..3).into_par_iter().inspect(|&index: &usize| tasks[index].run());
        assert_eq!(pool.install(|| indices.collect::<Vec<_>>()), [0, 1, 2]);
        tasks.iter().for_each(Task::assert_done);
        pool.finish();
    });
}

#[test]
fn late_thief_against_the_first_thread() {
    Model::bounded(1).check(|| {
        begun_alone(|freed| {
            let tasks = Task::many::<4>();
            tasks.par_iter().for_each(|task| _ = (freed.open(), task.run()));
            tasks.iter().for_each(Task::assert_done);
        });
    });
}

/// As in the search of an endless range, the thief's items never end without one at the front.
#[test]
fn first_thread_goes_on_beside_a_late_thief() {
    Model::bounded(1).check(|| {
        begun_alone(|freed| {
            let (front_is_done, last) = (Gate::default(), Task::new());
            (0..5).into_par_iter().for_each(|index| match index {
                0 => freed.open(),
                1 => front_is_done.open(),
                4 => _ = (front_is_done.wait(), last.run()),
                _ => front_is_done.wait(),
            });
            last.assert_done();
        });
    });
}

#[test]
fn later_match_against_the_first() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 1);
        assert_eq!(pool.install(|| (0..4).into_par_iter().find_first(|&n| n > 0)), Some(1));
        pool.finish();
    });
}

/// The inner loops are untimed, and the first match may stop the second at any step.
#[test]
fn match_against_a_later_inner_loop() {
    Model::bounded(1).check(|| {
        let pool = Pool::asleep(2, 1);
        let pairs = (0..2).into_par_iter().flat_map(|outer| [(outer, 0), (outer, 1)]);
        assert_eq!(pool.install(|| pairs.find_first(|pair| pair.1 == 1)), Some((0, 1)));
        pool.finish();
    });
}

#[test]
fn panic_against_a_steal_drops_each_item_once() {
    struct Item(Task, bool);
    impl Drop for Item {
        fn drop(&mut self) {
            self.0.run();
        }
    }
    Model::bounded(1).check(|| {
        let (pool, drops) = (Pool::asleep(2, 1), Task::many::<4>());
        let items = drops.iter().zip(0..).map(|(task, index)| Item(task.clone(), index == 1));
        let items = items.collect::<Vec<_>>().into_par_iter();
        let run = || items.for_each(|item| _ = item.1.then(fail_on_purpose));
        assert!(unwind::catch(|| pool.install(run)).is_err());
        drops.iter().for_each(Task::assert_done);
        pool.finish();
    });
}
