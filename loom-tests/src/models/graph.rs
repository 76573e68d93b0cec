//! A graph's counters, and the end of its serial start. Loom watches each node's value.

use loom::cell::Cell;

use crate::graph::Graph;
use crate::graph::serial::{Cursor, Next};
use crate::harness::{Gate, Model, Pool, Task, race};

/// Two nodes that are sure to run on different threads, and end together.
fn two_inputs<'a, E>(
    graph: &mut Graph<'a, u8, E>,
    met: &'a [Gate; 2],
    second: Result<u8, E>,
) -> [crate::graph::Node; 2]
where
    E: Send + 'a,
{
    let meet = move |own: usize, result| {
        met[own].open();
        met[1 - own].wait();
        result
    };
    [graph.add(&[], move |_| meet(0, Ok(1))), graph.add(&[], move |_| meet(1, second))]
}

#[test]
fn last_input_runs_the_node_and_sees_both_values() {
    Model::bounded(1).check(|| {
        let (pool, met, task) = (Pool::asleep(2, 1), Default::default(), Task::new());
        let mut graph = Graph::<u8, ()>::new();
        let inputs = two_inputs(&mut graph, &met, Ok(2));
        let sum = graph.add(&inputs, |inputs| {
            task.run();
            Ok(inputs[0] + inputs[1])
        });
        assert_eq!(pool.install(|| graph.run()).unwrap()[sum], 3);
        task.assert_done();
        pool.finish();
    });
}

#[test]
fn error_against_a_node_that_ends() {
    Model::bounded(1).check(|| {
        let (pool, met) = (Pool::asleep(2, 1), Default::default());
        let mut graph = Graph::new();
        let inputs = two_inputs(&mut graph, &met, Err("failed"));
        graph.add(&inputs, |_| unreachable!("an input has failed"));
        assert_eq!(pool.install(|| graph.run()).unwrap_err(), "failed");
        pool.finish();
    });
}

/// Whoever finishes the node must see its value and the links, and the watcher all earlier values.
#[test]
fn one_thread_finishes_the_node_that_is_taken_over() {
    Model::unbounded().check(|| {
        let (cursor, values, links) = (Cursor::default(), Task::many::<3>(), Task::new());
        let finished = Cell::new(0);
        let finish = |node: usize| {
            values[node].assert_done();
            links.assert_done();
            finished.set(finished.get() + 1);
        };
        let run_serially = || {
            for (node, value) in values.iter().enumerate() {
                value.run();
                match cursor.advance() {
                    Next::Continue => {}
                    Next::Leave => return,
                    Next::Finish => return finish(node),
                }
            }
        };
        let take_over = || {
            let Some(started) = cursor.take_over().filter(|&node| node < 3) else { return };
            values[..started as usize].iter().for_each(Task::assert_done);
            links.run();
            if cursor.hand_back(started) {
                finish(started as usize);
            }
        };
        race(&[&run_serially, &take_over]);
        assert_eq!(finished.get(), u8::from(links.has_run()));
    });
}
