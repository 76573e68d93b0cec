//! `Graph`: tasks that start when the tasks they depend on have ended.

mod closures;
mod edges;
mod links;
mod outputs;
mod ready;
mod run;
pub(crate) mod serial;
mod store;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use self::closures::Closures;
use self::edges::Edges;
pub use self::outputs::{Outcome, Outputs};
use self::store::Store;

/// Tasks with dependencies. Each sees the results of its inputs, and may borrow.
///
/// A task starts as soon as its inputs are done. Where there are more such tasks than threads,
/// those with the longest chain of tasks after them are preferred. Tasks that take less time than
/// moving one to another core may all run on one thread, in the order of adding.
///
/// ```
/// use leafcutter::Graph;
///
/// let mut graph = Graph::<u32, std::num::ParseIntError>::new();
/// let width = graph.add(&[], |_| "6".parse());
/// let height = graph.add(&[], |_| "7".parse());
/// let area = graph.add(&[width, height], |sides| Ok(sides[0] * sides[1]));
/// assert_eq!(graph.run()?[area], 42);
/// # Ok::<(), std::num::ParseIntError>(())
/// ```
#[must_use = "a graph does nothing until `run` or `run_all`"]
pub struct Graph<'a, T, E> {
    id: u32,
    edges: Edges,
    closures: Closures<'a, T, E>,
}

/// A task of one [`Graph`]. It names the task as an input, and indexes the [`Outputs`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    /// The graph's id above the index. Two fields would stall the copy that follows each `add`.
    bits: u64,
}

impl Node {
    #[inline]
    fn new(graph: u32, index: u32) -> Node {
        Node { bits: u64::from(graph) << 32 | u64::from(index) }
    }

    /// How many nodes were added to the graph before this one.
    #[inline]
    pub fn index(self) -> usize {
        self.bits as u32 as usize
    }

    /// Panics unless this is one of the `len` nodes of `graph`. Ids repeat after 2^32 graphs, so
    /// the index is checked too.
    #[inline]
    #[track_caller]
    fn check(self, graph: u32, len: usize) {
        assert!(
            (self.bits ^ Node::new(graph, 0).bits) < len as u64,
            "this node belongs to another graph: use only those that this graph's `add` returned"
        );
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.index()).finish()
    }
}

impl<'a, T, E> Graph<'a, T, E> {
    /// An empty graph, whose tasks return a `Result<T, E>`.
    pub fn new() -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        // Relaxed: the number only has to be new.
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        Graph { id, edges: Edges::default(), closures: Closures::new() }
    }

    /// Adds a task, which gets the results of `inputs` in that order.
    ///
    /// The inputs must have been added already, so no cycle can be built.
    ///
    /// # Panics
    /// If an input is a node of another graph.
    #[inline]
    #[track_caller]
    pub fn add<F>(&mut self, inputs: &[Node], task: F) -> Node
    where
        F: FnOnce(&[&T]) -> Result<T, E> + Send + 'a,
    {
        for input in inputs {
            input.check(self.id, self.len());
        }
        let index = self.edges.add(inputs, self.closures.end());
        self.closures.push(task);
        Node::new(self.id, index)
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.edges.nodes().len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<'a, T: Send + Sync, E: Send> Graph<'a, T, E> {
    /// Runs the tasks on the calling thread and the current pool, and returns all their results,
    /// or the first error.
    ///
    /// That error stops the graph: unstarted tasks are dropped, and
    /// [`checkpoint`](crate::checkpoint) fails in the running ones. A token around the graph makes
    /// `checkpoint` fail too, but drops no task. While it waits, the thread runs only this graph's
    /// tasks and what they fork.
    ///
    /// # Panics
    /// A task's panic stops the graph in the same way, and resumes here once no task is running.
    pub fn run(self) -> Result<Outputs<T>, E> {
        let graph = self.id;
        // SAFETY: only an error or a panic keeps a node from being done.
        let values = unsafe { self.complete(true).into_values() }?;
        Ok(Outputs::new(graph, values))
    }

    /// Like [`run`](Self::run), but an error only keeps the tasks that depend on it from running.
    /// Returns what became of each node.
    ///
    /// ```
    /// use leafcutter::{Graph, Outcome};
    ///
    /// let mut graph = Graph::new();
    /// let good = graph.add(&[], |_| Ok(1));
    /// let bad = graph.add(&[], |_| Err("no such file"));
    /// let both = graph.add(&[good, bad], |inputs| Ok(inputs[0] + inputs[1]));
    /// let outcomes = graph.run_all();
    /// assert_eq!(outcomes[good], Outcome::Done(1));
    /// assert_eq!(outcomes[bad], Outcome::Failed("no such file"));
    /// assert_eq!(outcomes[both], Outcome::Skipped { cause: bad });
    /// ```
    ///
    /// # Panics
    /// A task's panic stops the whole graph, as it does in `run`.
    #[must_use = "these hold the tasks' errors"]
    pub fn run_all(self) -> Outputs<Outcome<T, E>> {
        let graph = self.id;
        Outputs::new(graph, self.complete(false).into_outcomes(graph))
    }

    fn complete(self, stops_at_error: bool) -> Store<'a, T, E> {
        // SAFETY: `add` has listed each closure, and `run` follows.
        let store = unsafe { Store::new(self.edges, self.closures) };
        run::run(&store, stops_at_error);
        store
    }
}

impl<T, E> Default for Graph<'_, T, E> {
    fn default() -> Self {
        Graph::new()
    }
}

impl<T, E> fmt::Debug for Graph<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("len", &self.len()).finish_non_exhaustive()
    }
}
