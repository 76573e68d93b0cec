//! Errors and panics in a graph, and what is dropped after them.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use leafcutter::{Graph, Outcome, blocking, checkpoint};

use crate::common::work::{Count, caught, throw};
use crate::common::{Gate, from_each_side, until};
use crate::{Tracked, build, random_shape};

/// Sizes on both sides of a serial start, a node that fails, and one that is slow.
const CASES: [(usize, usize, usize); 7] = [
    (40, 0, 99),
    (40, 20, 5),
    (400, 0, 999),
    (400, 200, 999),
    (400, 200, 200),
    (400, 399, 0),
    (400, 30, 29),
];

type Failure = (usize, Arc<()>);

/// Each closure, value and error holds a clone of `alive`.
fn failing_graph(
    (nodes, failing, slow): (usize, usize, usize),
    alive: &Arc<()>,
    fail: fn(usize, Arc<()>) -> Result<Arc<()>, Failure>,
) -> Graph<'static, Arc<()>, Failure> {
    let alive = Arc::clone(alive);
    let task = move |at, _: &[&Arc<()>]| {
        if at == slow {
            thread::sleep(Duration::from_millis(1));
        }
        if at == failing { fail(at, alive) } else { Ok(alive) }
    };
    build(&random_shape(failing as u64, nodes, 3, 20), task).0
}

#[test]
fn an_error_is_returned_and_all_else_is_dropped_once() {
    from_each_side(|_, _| {
        let alive = Arc::new(());
        for case in CASES {
            let error =
                failing_graph(case, &alive, |at, alive| Err((at, alive))).run().unwrap_err();
            assert_eq!((error.0, Arc::strong_count(&alive)), (case.1, 2));
        }
    });
}

#[test]
fn a_panic_resumes_and_all_else_is_dropped_once() {
    from_each_side(|_, _| {
        let alive = Arc::new(());
        for case in CASES {
            let graph = || failing_graph(case, &alive, |at, alive| Ok((throw(at), alive).1));
            assert_eq!(caught::<usize, _>(|| graph().run()), case.1);
            assert_eq!(caught::<usize, _>(|| graph().run_all()), case.1);
            assert_eq!(Arc::strong_count(&alive), 1);
        }
    });
}

#[test]
fn the_first_error_cancels_running_tasks_and_starts_no_more() {
    from_each_side(|_, _| {
        let (started, mut graph) = (Gate::default(), Graph::<(), &str>::new());
        let is_stopped = || blocking(|| until(|| checkpoint().is_err()));
        let running = graph.add(&[], |_| {
            started.open();
            is_stopped();
            Ok(())
        });
        graph.add(&[running], |_| panic!("started after the error"));
        graph.add(&[], |_| Err((is_stopped(), "later").1));
        graph.add(&[], |_| Err((blocking(|| started.wait()), "first").1));
        assert_eq!(graph.run().unwrap_err(), "first");
    });
}

#[test]
fn run_all_reports_each_fate() {
    from_each_side(|_, _| {
        for (seed, (nodes, failing, slow)) in (0..).zip(CASES) {
            let (shape, alive) = (random_shape(seed, nodes, 2, 40), Arc::new(()));
            let fails = |at: usize| at >= failing && (at - failing).is_multiple_of(17);
            let held = Arc::clone(&alive);
            let (graph, nodes) = build(&shape, move |at, _| {
                if at == slow {
                    thread::sleep(Duration::from_millis(1));
                }
                checkpoint().unwrap();
                if fails(at) { Err(at) } else { Ok(held) }
            });
            let outcomes = graph.run_all();
            let mut causes: Vec<Option<usize>> = Vec::new();
            for (at, inputs) in shape.iter().enumerate() {
                let cause = inputs.iter().find_map(|&input| causes[input]);
                let expected = match cause {
                    Some(cause) => Outcome::Skipped { cause: nodes[cause] },
                    None if fails(at) => Outcome::Failed(at),
                    None => Outcome::Done(Arc::new(())),
                };
                assert_eq!(outcomes[nodes[at]], expected);
                causes.push(cause.or(fails(at).then_some(at)));
            }
            drop(outcomes);
            assert_eq!(Arc::strong_count(&alive), 1);
        }
    });
}

struct Bomb(#[expect(dead_code, reason = "it counts the drop")] Tracked);

impl Drop for Bomb {
    fn drop(&mut self) {
        throw("from a destructor");
    }
}

#[test]
fn leftovers_that_panic_when_dropped_hide_no_error_and_leak_nothing() {
    from_each_side(|_, _| {
        let drops = Count::default();
        let bomb = || Bomb(Tracked(drops.clone()));
        let graph = || {
            let mut graph = Graph::<Bomb, &str>::new();
            let done = [bomb(), bomb()].map(|bomb| graph.add(&[], move |_| Ok(bomb)));
            let failed = graph.add(&done, |_| Err("the cause"));
            _ = [bomb(), bomb()].map(|bomb| graph.add(&[failed], move |_| Ok(bomb)));
            graph
        };
        assert_eq!((graph().run().err(), drops.get()), (Some("the cause"), 4));
        drop(graph());
        assert_eq!(drops.get(), 8);
    });
}
