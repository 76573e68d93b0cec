//! Work for every thread of a pool.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};

use crate::common::{Gate, watchdog};
use crate::rayon::*;
use crate::support::*;

#[test]
fn both_halves_of_a_join_can_broadcast() {
    at_each_size(|pool, threads| {
        let indices = |threads| Vec::from_iter(0..threads);
        let half = || broadcast(|context| context.index());
        for _ in 0..50 {
            assert_eq!(pool.join(half, half), (indices(threads), indices(threads)));
            assert_eq!(join(half, half).1, indices(current_num_threads()));
        }
    });
}

#[test]
fn a_scope_waits_for_its_broadcasts_and_their_tasks() {
    at_each_size(|pool, threads| {
        let runs = AtomicUsize::new(0);
        let count = || _ = runs.fetch_add(1, SeqCst);
        pool.scope(|s| s.spawn_broadcast(|s, _| s.spawn(|_| count())));
        pool.scope_fifo(|s| s.spawn_broadcast(|s, _| s.spawn_fifo(|_| count())));
        pool.in_place_scope(|s| s.spawn_broadcast(|s, _| s.spawn_broadcast(|_, _| count())));
        assert_eq!(runs.into_inner(), (2 + threads) * threads);
    });
}

#[test]
fn broadcasts_from_several_threads_reach_every_thread_in_one_order() {
    at_each_size(|pool, threads| {
        // In different orders, two broadcasts would each block the threads that the other needs.
        let caller = || {
            for _ in 0..100 {
                let all = Barrier::new(threads);
                let leaders = pool.broadcast(|_| all.wait().is_leader());
                assert_eq!(leaders.iter().filter(|&&leads| leads).count(), 1);
            }
        };
        std::thread::scope(|callers| (0..3).for_each(|_| _ = callers.spawn(caller)));
    });
}

#[test]
fn a_thread_that_is_asleep_in_a_join_runs_a_broadcast() {
    watchdog(|| {
        let (pool, stolen) = (pool(2), Barrier::new(2));
        let blocked = || {
            stolen.wait();
            let_sleep();
            let (sender, receiver) = mpsc::channel();
            spawn_broadcast(move |context| _ = sender.send(context.index()));
            assert_ne!(receiver.recv().ok(), current_thread_index());
        };
        pool.join(|| stolen.wait(), blocked);
    });
}

#[test]
fn a_busy_thread_holds_up_only_its_own_part() {
    watchdog(|| {
        let (pool, busy, release) = (pool(3), Arc::new(Barrier::new(2)), Gate::default());
        let (entered, gate) = (Arc::clone(&busy), release.clone());
        pool.spawn(move || (entered.wait(), gate.wait()).1);
        busy.wait();
        let (sender, receiver) = mpsc::channel();
        pool.spawn_broadcast(move |context| sender.send(context.index()).unwrap());
        let mut indices = Vec::from_iter(receiver.iter().take(2));
        release.open();
        indices.extend(receiver);
        indices.sort_unstable();
        assert_eq!(indices, [0, 1, 2]);
    });
}
