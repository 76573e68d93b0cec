//! What a graph's tasks see, and when they start.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use leafcutter::prelude::*;
use leafcutter::{CancelToken, Graph, Priority, blocking, checkpoint};

use crate::common::work::{Count, caught};
use crate::common::{Gate, Stuck, at_each_size, from_each_side, let_sleep, pool, watchdog};
use crate::{build, random_shape};

fn combine(at: usize, inputs: impl Iterator<Item = u64>) -> u64 {
    inputs.fold(at as u64, |sum, input| sum.wrapping_mul(31).wrapping_add(input))
}

/// The node at `slow` sleeps, so that a serial start is taken over there.
fn check_values(shape: &[Vec<usize>], slow: usize) {
    let mut expected: Vec<u64> = Vec::new();
    for (at, inputs) in shape.iter().enumerate() {
        expected.push(combine(at, inputs.iter().map(|&input| expected[input])));
    }
    let (graph, nodes) = build::<u64, Infallible>(shape, |at, inputs| {
        if at == slow {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(combine(at, inputs.iter().map(|input| **input)))
    });
    let Ok(outputs) = graph.run();
    assert!(nodes.iter().all(|&node| outputs[node] == expected[node.index()]));
    assert_eq!(Vec::from_iter(outputs), expected);
}

#[test]
fn each_task_sees_its_inputs_in_order() {
    from_each_side(|_, _| {
        for (seed, nodes) in (0..).zip([0, 1, 2, 30, 127, 128, 129, 3_000]) {
            for (most, reach) in [(0, 1), (1, 1), (3, 5), (4, 500), (20, 50)] {
                let shape = random_shape(seed, nodes, most, reach);
                check_values(&shape, [0, nodes / 2, nodes.saturating_sub(1), nodes][most % 4]);
            }
        }
    });
}

#[test]
fn a_caller_finishes_a_graph_alone() {
    watchdog(|| {
        let pool = pool(2);
        let _stuck = Stuck::workers(&pool, 2);
        pool.install(|| [50, 500].map(|nodes| check_values(&random_shape(1, nodes, 3, 20), 7)));
    });
}

#[test]
fn tasks_borrow_and_fork_and_may_have_any_layout() {
    #[derive(Clone, Copy)]
    #[repr(align(128))]
    struct Aligned(usize);
    at_each_size(|pool, _| {
        let (text, mut written, aligned, byte) = (String::from("borrowed"), 0, Aligned(5), 2u8);
        let mut graph = Graph::<usize, Infallible>::new();
        let inputs = [
            graph.add(&[], |_| Ok(text.len())),
            graph.add(&[], move |_| Ok(byte.into())),
            graph.add(&[], move |_| Ok({ aligned }.0)),
            graph.add(&[], |_| Ok((0..1000usize).into_par_iter().count())),
        ];
        let sum = graph.add(&inputs, |inputs| {
            written = inputs.len();
            Ok(inputs.iter().copied().sum())
        });
        let Ok(outputs) = pool.run(|| graph.run());
        assert_eq!((outputs.into_output(sum), written), (1015, 4));
    });
}

#[test]
fn a_chain_of_a_million_needs_no_stack() {
    at_each_size(|pool, _| {
        let mut graph = Graph::<u32, Infallible>::new();
        // A slow start, so that the chain runs through the counters.
        let mut last = graph.add(&[], |_| {
            thread::sleep(Duration::from_millis(10));
            Ok(1)
        });
        for _ in 1..1_000_000 {
            last = graph.add(&[last], |inputs| Ok(inputs[0] + 1));
        }
        assert_eq!(pool.install(|| graph.run()).unwrap()[last], 1_000_000);
    });
}

/// No task may wait behind one that blocks, wherever it is in a run of tiny ones.
#[test]
fn ready_tasks_start_while_others_block() {
    from_each_side(|pool, threads| {
        for (before, is_chained) in [(0, false), (1, true), (1_000, false), (1_000, true)] {
            let_sleep(pool);
            let (barrier, mut graph) = (Barrier::new(threads), Graph::<(), Infallible>::new());
            let mut inputs = vec![];
            for _ in 0..before {
                let node = graph.add(&inputs, |_| Ok(()));
                inputs = Vec::from_iter(is_chained.then_some(node));
            }
            (0..threads).for_each(|_| _ = graph.add(&inputs, |_| Ok(_ = barrier.wait())));
            graph.run().unwrap();
        }
    });
}

#[test]
fn a_task_does_not_wait_for_the_rest_of_its_level() {
    from_each_side(|_, _| {
        let (gate, mut graph) = (Gate::default(), Graph::<(), Infallible>::new());
        graph.add(&[], |_| {
            blocking(|| gate.wait());
            Ok(())
        });
        let first = graph.add(&[], |_| Ok(()));
        graph.add(&[first], |_| {
            gate.open();
            Ok(())
        });
        graph.run().unwrap();
    });
}

fn order_on_one_thread(shape: &[Vec<usize>]) -> Vec<usize> {
    let started = Mutex::new(Vec::new());
    let (graph, _) = build::<(), Infallible>(shape, |at, _| {
        started.lock().unwrap().push(at);
        Ok(())
    });
    pool(1).install(|| graph.run()).unwrap();
    started.into_inner().unwrap()
}

#[test]
fn the_longest_remaining_chain_goes_first() {
    watchdog(|| {
        let shape = random_shape(3, 60, 2, 15);
        let mut ranks = vec![0; shape.len()];
        for (at, inputs) in shape.iter().enumerate().rev() {
            inputs.iter().for_each(|&input| ranks[input] = ranks[input].max(ranks[at] + 1));
        }
        let started = order_on_one_thread(&shape);
        for (turn, &node) in started.iter().enumerate() {
            let is_ready = |at: &&usize| shape[**at].iter().all(|it| started[..turn].contains(it));
            let best = started[turn..].iter().filter(is_ready).map(|&at| ranks[at]).max();
            assert_eq!(Some(ranks[node]), best);
        }
    });
}

#[test]
fn a_long_chain_overtakes_many_quick_tasks() {
    watchdog(|| {
        let shape =
            Vec::from_iter((0..2_000).map(|at| Vec::from_iter((at > 1_000).then(|| at - 1))));
        assert!(order_on_one_thread(&shape)[..999].iter().copied().eq(1_000..1_999));
    });
}

#[test]
fn no_more_tasks_run_than_the_pool_has_threads() {
    from_each_side(|_, threads| {
        let running = AtomicUsize::new(0);
        let (graph, _) = build(&random_shape(5, 200, 1, 100), |_, _| {
            let count = running.fetch_add(1, SeqCst) + 1;
            thread::sleep(Duration::from_micros(100));
            running.fetch_sub(1, SeqCst);
            if count <= threads { Ok(()) } else { Err(count) }
        });
        graph.run().unwrap();
    });
}

#[test]
fn a_task_may_hold_a_lock_across_a_graph() {
    from_each_side(|_, _| {
        let lock = Mutex::new(());
        (0..16).into_par_iter().for_each(|seed| {
            let _held = lock.lock().unwrap();
            check_values(&random_shape(seed, 40 + 10 * seed as usize, 2, 10), 3);
        });
    });
}

#[test]
fn tasks_inherit_the_token_and_none_is_skipped() {
    from_each_side(|_, _| {
        let token = CancelToken::new();
        token.cancel();
        let (graph, _) =
            build::<_, Infallible>(&random_shape(2, 300, 2, 30), |_, _| Ok(checkpoint()));
        assert!(token.run(|| graph.run()).unwrap().iter().all(Result::is_err));
    });
}

/// The chain forks nothing, and would go on for minutes.
#[test]
fn an_urgent_task_gets_into_a_low_chain() {
    watchdog(|| {
        let (pool, steps, urgent) = (pool(1), Count::default(), Count::default());
        let shape = Vec::from_iter((0..100_000usize).map(|at| Vec::from_iter(at.checked_sub(1))));
        let (counted, seen) = (steps.clone(), urgent.clone());
        let step = move |_, _: &[&()]| {
            counted.bump();
            thread::sleep(Duration::from_millis(2));
            if seen.get() == 0 { Ok(()) } else { Err(()) }
        };
        let low = pool.task().priority(Priority::Low).submit(move || build(&shape, step).0.run());
        steps.wait_for(2);
        pool.task().priority(Priority::High).submit(move || urgent.bump()).unwrap().join().unwrap();
        assert!(low.unwrap().join().unwrap().is_err());
    });
}

#[test]
fn a_node_of_another_graph_is_a_clear_panic() {
    let [mut ours, mut theirs] = [(); 2].map(|()| Graph::<u8, Infallible>::new());
    let (own, foreign) = (ours.add(&[], |_| Ok(1)), theirs.add(&[], |_| Ok(2)));
    let message = caught::<&str, _>(|| ours.add(&[own, foreign], |_| Ok(3)));
    assert!(message.contains("another graph"), "{message}");
    let next = ours.add(&[own], |inputs| Ok(inputs[0] + 3));
    let outputs = ours.run().unwrap();
    assert_eq!((outputs.len(), outputs[next]), (2, 4));
    assert_eq!(caught::<&str, _>(|| outputs[foreign]), message);
}
