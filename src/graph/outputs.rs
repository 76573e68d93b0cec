//! What a graph returns.

use std::ops::{Index, IndexMut};
use std::{slice, vec};

use super::Node;

/// Something for each node of a [`Graph`](super::Graph), indexed by [`Node`].
///
/// Indexing with a node of another graph panics. Iterators go in the order of adding.
#[derive(Clone, Debug)]
pub struct Outputs<T> {
    graph: u32,
    values: Vec<T>,
}

/// What became of one node in [`Graph::run_all`](super::Graph::run_all).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<T, E> {
    /// Its task returned this value.
    Done(T),
    /// Its task returned this error.
    Failed(E),
    /// Its task was dropped without running.
    Skipped {
        /// A failed node that it depends on, directly or not. It is the same in every run with the
        /// same failures.
        cause: Node,
    },
}

impl<T> Outputs<T> {
    pub(super) fn new(graph: u32, values: Vec<T>) -> Outputs<T> {
        Outputs { graph, values }
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether the graph had no nodes.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The outputs, by [`Node::index`].
    pub fn iter(&self) -> slice::Iter<'_, T> {
        self.values.iter()
    }

    /// The output of one node. The others are dropped.
    #[track_caller]
    pub fn into_output(mut self, node: Node) -> T {
        node.check(self.graph, self.len());
        self.values.swap_remove(node.index())
    }
}

impl<T> Index<Node> for Outputs<T> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, node: Node) -> &T {
        node.check(self.graph, self.len());
        &self.values[node.index()]
    }
}

impl<T> IndexMut<Node> for Outputs<T> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, node: Node) -> &mut T {
        node.check(self.graph, self.len());
        &mut self.values[node.index()]
    }
}

impl<T> IntoIterator for Outputs<T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> vec::IntoIter<T> {
        self.values.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Outputs<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> slice::Iter<'a, T> {
        self.iter()
    }
}
