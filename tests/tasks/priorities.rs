//! Which queued task starts next.

use leafcutter::Priority::{self, High, Low, Normal};

use crate::common::watchdog;
use crate::rig::*;

/// The order in which one worker starts these tasks, if all are queued first.
fn start_order(tasks: impl IntoIterator<Item = Priority>) -> Vec<(Priority, usize)> {
    let ((pool, stuck), log) = (busy(bounded(1, 10_000)), Log::new());
    for (index, priority) in tasks.into_iter().enumerate() {
        pool.task().priority(priority).submit(log.task((priority, index))).unwrap();
    }
    drop(stuck);
    pool.shutdown();
    log.take()
}

#[test]
fn urgent_tasks_start_first() {
    watchdog(|| {
        let order = start_order([Low, Normal, High, Low, Normal, High]);
        assert_eq!(order, [(High, 2), (High, 5), (Normal, 1), (Normal, 4), (Low, 0), (Low, 3)]);
    });
}

#[test]
fn a_high_task_overtakes_a_workers_batch() {
    watchdog(|| {
        let log = Log::new();
        let ran = log.clone();
        let (pool, gate, _) = mid_batch(bounded(1, 1000), move |index| ran.push(Some(index)));
        pool.task().priority(High).submit(log.task(None)).unwrap();
        drop(gate);
        pool.shutdown();
        assert_eq!(log.take()[..2], [None, Some(0)]);
    });
}

#[test]
fn a_high_task_starts_next_at_any_point_in_a_flood() {
    watchdog(|| {
        for flood in [Low, Normal] {
            let ((pool, stuck), log) = (busy(bounded(1, 1000)), Log::new());
            for _ in 0..300 {
                let (log, high) = (log.clone(), log.task(High));
                let task = with(&pool, move |pool| {
                    log.push(flood);
                    pool.task().priority(High).submit(high).unwrap();
                });
                pool.task().priority(flood).submit(task).unwrap();
            }
            drop(stuck);
            pool.shutdown();
            assert_eq!(log.take(), [flood, High].repeat(300));
        }
    });
}

#[test]
fn cancelled_tasks_use_up_nobodys_turn() {
    watchdog(|| {
        let ((pool, stuck), log) = (busy(bounded(1, 1000)), Log::new());
        let submit = |priority| pool.task().priority(priority).submit(log.task(priority)).unwrap();
        for priority in [High, Low] {
            (0..100).for_each(|_| submit(priority).cancel());
            submit(priority);
        }
        (0..500).for_each(|_| _ = submit(Normal));
        drop(stuck);
        pool.shutdown();
        let order = log.take();
        assert_eq!(order[0], High);
        assert!(order[..66].contains(&Low));
    });
}

#[test]
fn lower_priorities_get_their_documented_share() {
    watchdog(|| {
        let floods: [(&[Priority], Priority, usize); 5] = [
            (&[High], Normal, 33),
            (&[High], Low, 33),
            (&[Normal], Low, 33),
            (&[High, Normal], Low, 66),
            (&[High, Low], Normal, 66),
        ];
        for (flood, starved, period) in floods {
            let order = start_order([flood.repeat(1000), vec![starved; 20]].concat());
            for starts in order[..10 * period].windows(period) {
                let share = starts.iter().filter(|(priority, _)| *priority == starved).count();
                assert_eq!(share, 1, "{starved:?} under {flood:?}");
            }
        }
    });
}

#[test]
fn one_thread_keeps_the_order_within_a_priority() {
    watchdog(|| {
        let (pool, log) = (shared(bounded(1, 5000)), Log::new());
        let mut rng = fastrand::Rng::with_seed(5);
        for index in 0..30_000 {
            let priority = rng.choice([Low, Normal, Normal, Normal, High]).unwrap();
            let task = pool.task().priority(priority).submit(log.task((priority, index))).unwrap();
            // So many that the queue is cleared of them again and again.
            if rng.u8(..3) > 0 {
                task.cancel();
            }
        }
        pool.shutdown();
        let mut order = log.take();
        order.sort_by_key(|(priority, _)| *priority);
        assert!(order.len() > 9000 && order.is_sorted());
    });
}
