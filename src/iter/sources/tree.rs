//! Walks over trees that are known only by each node's children.
//!
//! A *walk* is a stack of steps. A thread takes some of them as a sequential walk would, and runs a
//! loop over the nodes that it has found. Once that has taken long enough to repay sharing, it
//! deals what is on the stack to new walks, which are one *round* deeper.

use std::fmt;
use std::iter::from_fn;

use crate::iter::engine::{Run, Sink, nest, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use crate::sys::clock::{self, Nanos};

/// The calls, of two levels each, by which a walk recurses. That is faster than its stack.
const DEEPEST_RECURSION: u32 = 16;

/// The most walks that one is dealt to. Each costs about as much as 50 cheap nodes.
const WIDEST_DEAL: usize = 64;

/// The most nodes that are expanded between two readings of the clock: a few microseconds of cheap
/// ones, which stay in the cache.
const LONGEST_BATCH: usize = 2048;

/// Nanoseconds that a walk runs before it is dealt, by its round. The first is what a steal costs.
/// With the last, deals cost a few percent.
const WALK_TIMES: [Nanos; 4] = [4_000, 32_000, 64_000, 256_000];

/// The fewest nodes of a batch that are worth sharing. Heavy ones come in batches of one.
const SHORTEST_SHARE: usize = 16;

/// Steps that a stack has room for at first. Growing it can contend for the allocator's lock.
const STACK_ROOM: usize = 48;

/// Whether a walk has done enough to be dealt. The bound on the nodes keeps the rounds, and so the
/// thread's stack, shallow in a deep tree: under 70 for a million nodes.
fn is_due(round: usize, nodes: usize, took: Nanos) -> bool {
    took >= WALK_TIMES[round.min(WALK_TIMES.len() - 1)] && nodes >= (round / 4).saturating_pow(4)
}

/// See [`walk_tree_prefix`] and [`walk_tree_postfix`].
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct WalkTree<T, F, const PREFIX: bool = true> {
    root: Seed<T>,
    children_of: F,
}

/// See [`walk_tree_prefix`].
pub type WalkTreePrefix<T, F> = WalkTree<T, F, true>;

/// See [`walk_tree_postfix`].
pub type WalkTreePostfix<T, F> = WalkTree<T, F, false>;

/// Yields every node of a tree, in no promised order.
pub fn walk_tree<T, F, I>(root: T, children_of: F) -> WalkTree<T, F>
where
    T: Send,
    F: Fn(&T) -> I + Send + Sync,
    I: IntoIterator<Item = T>,
{
    walk_tree_prefix(root, children_of)
}

/// Yields every node of a tree before its children, which come in their order.
///
/// ```
/// use leafcutter::prelude::*;
///
/// let heap = leafcutter::iter::walk_tree_prefix(1, |&n| (2 * n..2 * n + 2).filter(|&n| n < 8));
/// assert_eq!(heap.collect::<Vec<_>>(), [1, 2, 4, 5, 3, 6, 7]);
/// ```
pub fn walk_tree_prefix<T, F, I>(root: T, children_of: F) -> WalkTreePrefix<T, F>
where
    T: Send,
    F: Fn(&T) -> I + Send + Sync,
    I: IntoIterator<Item = T>,
{
    WalkTree { root: Seed::new(root), children_of }
}

/// Yields every node of a tree after its children, which come in their order.
pub fn walk_tree_postfix<T, F, I>(root: T, children_of: F) -> WalkTreePostfix<T, F>
where
    T: Send,
    F: Fn(&T) -> I + Send + Sync,
    I: IntoIterator<Item = T>,
{
    WalkTree { root: Seed::new(root), children_of }
}

impl<T, F, I, const PREFIX: bool> ParallelIterator for WalkTree<T, F, PREFIX>
where
    T: Send,
    F: Fn(&T) -> I + Send + Sync,
    I: IntoIterator<Item = T>,
{
    type Item = T;
    without_positions!();

    fn drive<S: Sink<T>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let steps = Seed::new(vec![Step { node: self.root.into_inner(), is_expanded: false }]);
        Walk::<T, F, PREFIX> { steps, children_of: &self.children_of, round: 0, batch: 1 }
            .drive(sink, run);
    }
}

struct Step<T> {
    node: T,
    /// Whether its children have been found, so that it only waits to be yielded.
    is_expanded: bool,
}

struct Walk<'a, T, F, const PREFIX: bool> {
    /// The next step is the last.
    steps: Seed<Vec<Step<T>>>,
    children_of: &'a F,
    round: usize,
    /// The nodes to expand before the first look at the clock.
    batch: usize,
}

impl<T, F, I, const PREFIX: bool> ParallelIterator for Walk<'_, T, F, PREFIX>
where
    T: Send,
    F: Fn(&T) -> I + Sync,
    I: IntoIterator<Item = T>,
{
    type Item = T;
    without_positions!();

    fn drive<S: Sink<T>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let Walk { steps, children_of, round, mut batch } = self;
        let (mut stack, began, mut nodes) = (Vec::with_capacity(STACK_ROOM), clock::now(), 0);
        stack.extend(steps.into_inner());
        let (found, put_off) = (Vec::new(), Vec::with_capacity(STACK_ROOM));
        let mut descent = Descent::<T, F, PREFIX> { children_of, steps_left: 0, found, put_off };
        loop {
            let found = descent.walk(&mut stack, batch);
            sink.run(found.into_par_iter().with_min_len(SHORTEST_SHARE), run);
            nodes += batch;
            if stack.is_empty() || run.is_over(sink) {
                return;
            } else if stack.len() > 1 && is_due(round, nodes, clock::now() - began) {
                break;
            }
            batch = (4 * batch).min(LONGEST_BATCH);
        }
        let size = stack.len().div_ceil(WIDEST_DEAL);
        let shares = from_fn(|| {
            (!stack.is_empty()).then(|| stack.drain(stack.len().saturating_sub(size)..).collect())
        });
        nest(Vec::from_iter(shares).into_par_iter().with_max_len(1), sink, run, |share| Walk::<
            T,
            F,
            PREFIX,
        > {
            steps: Seed::new(share),
            children_of,
            round: round + 1,
            batch: batch.div_ceil(4),
        });
    }
}

/// One thread's turn at a walk.
struct Descent<'a, T, F, const PREFIX: bool> {
    children_of: &'a F,
    steps_left: usize,
    found: Vec<T>,
    /// In their order. Once a step is put off, so are all that follow it in the recursion.
    put_off: Vec<Step<T>>,
}

impl<T, F, I, const PREFIX: bool> Descent<'_, T, F, PREFIX>
where
    F: Fn(&T) -> I,
    I: IntoIterator<Item = T>,
{
    fn walk(&mut self, stack: &mut Vec<Step<T>>, steps: usize) -> Vec<T> {
        self.steps_left = steps;
        self.found.reserve(steps + STACK_ROOM);
        while let Some(step) = stack.pop_if(|step| step.is_expanded || self.steps_left > 0) {
            if step.is_expanded {
                self.found.push(step.node);
            } else {
                self.expand(step.node, DEEPEST_RECURSION);
                stack.extend(self.put_off.drain(..).rev());
            }
        }
        std::mem::take(&mut self.found)
    }

    #[inline(never)]
    fn expand(&mut self, node: T, levels_left: u32) {
        self.visit(node, |this, child| {
            this.visit(child, |this, grandchild| match levels_left {
                0 => this.put_off.push(Step { node: grandchild, is_expanded: false }),
                _ => this.expand(grandchild, levels_left - 1),
            });
        });
    }

    #[inline(always)]
    fn visit(&mut self, node: T, descend: impl Fn(&mut Self, T)) {
        self.steps_left -= 1;
        let children = (self.children_of)(&node);
        let mut node = Some(node);
        if let Some(node) = node.take_if(|_| PREFIX) {
            self.found.push(node);
        }
        for child in children {
            if self.steps_left > 0 && self.put_off.is_empty() {
                descend(self, child);
            } else {
                self.put_off.push(Step { node: child, is_expanded: false });
            }
        }
        match node {
            Some(node) if self.put_off.is_empty() => self.found.push(node),
            Some(node) => self.put_off.push(Step { node, is_expanded: true }),
            None => {}
        }
    }
}

impl<T: fmt::Debug, F, const PREFIX: bool> fmt::Debug for WalkTree<T, F, PREFIX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkTree").field("root", &self.root).finish_non_exhaustive()
    }
}
