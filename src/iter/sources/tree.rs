//! Walks over trees that are known only by each node's children.
//!
//! A *walk* is a stack of steps. A thread takes a *batch* of them as a sequential walk would, and
//! runs a loop over the nodes that it has found, or passes them straight on while they are cheap.
//! Once that has taken long enough to repay sharing, it deals what is on the stack to new walks,
//! which are one *round* deeper.

use std::iter::from_fn;
use std::{fmt, mem};

use super::once;
use crate::iter::engine::{Run, Sink, nest, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use crate::sys::clock::{self, Nanos};

/// The most walks that one is dealt to. Each costs about as much as 50 cheap nodes.
const WIDEST_DEAL: usize = 64;

/// The most steps between two readings of the clock. Their nodes stay in the cache.
const LONGEST_BATCH: usize = 2048;

/// Nanoseconds for a step under which gathering its node would add a fifth or more.
const CHEAP_STEP: Nanos = 16;

/// Steps in a batch of cheap ones, which cannot be shared: enough to hide a reading of the clock.
const CHEAP_BATCH: usize = 256;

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
        Walk::<T, F, PREFIX> {
            steps,
            children_of: &self.children_of,
            round: 0,
            batch: Batch::Shared(1),
        }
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
    batch: Batch,
}

/// How to take the next steps.
#[derive(Clone, Copy)]
enum Batch {
    Cheap,
    Shared(usize),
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
        let mut latest = began;
        loop {
            let len = if let Batch::Shared(len) = batch { len } else { CHEAP_BATCH };
            let mut left = len;
            let steps = Steps::<T, F, PREFIX> { stack: &mut stack, left: &mut left, children_of };
            if let Batch::Cheap = batch {
                sink.run(once(steps).flatten_iter(), run);
            } else {
                let mut found = Vec::with_capacity(len);
                steps.for_each(|node| found.push(node));
                sink.run(found.into_par_iter().with_min_len(SHORTEST_SHARE), run);
            }
            if left > 0 || stack.is_empty() || run.is_over(sink) {
                return;
            }
            let before = mem::replace(&mut latest, clock::now());
            batch = match latest - before < CHEAP_STEP * len as Nanos {
                true => Batch::Cheap,
                false => Batch::Shared((4 * len).min(LONGEST_BATCH)),
            };
            nodes += len;
            if stack.len() > 1 && is_due(round, nodes, latest - began) {
                break;
            }
        }
        if let Batch::Shared(len) = &mut batch {
            *len = len.div_ceil(16);
        }
        let size = stack.len().div_ceil(WIDEST_DEAL);
        let shares = from_fn(|| {
            (!stack.is_empty()).then(|| stack.drain(stack.len().saturating_sub(size)..).collect())
        });
        nest(Vec::from_iter(shares).into_par_iter().with_max_len(1), sink, run, |share| Self {
            steps: Seed::new(share),
            children_of,
            round: round + 1,
            batch,
        });
    }
}

/// The nodes of one batch.
struct Steps<'a, T, F, const PREFIX: bool> {
    stack: &'a mut Vec<Step<T>>,
    /// The steps that it may still take.
    left: &'a mut usize,
    children_of: &'a F,
}

impl<T, F, I, const PREFIX: bool> Steps<'_, T, F, PREFIX>
where
    F: Fn(&T) -> I,
    I: IntoIterator<Item = T>,
{
    /// Folds the nodes, or `ONLY_ONE` of them.
    #[inline(always)]
    fn walk<A, const ONLY_ONE: bool>(&mut self, mut value: A, mut f: impl FnMut(A, T) -> A) -> A {
        let unexpanded = |node| Step { node, is_expanded: false };
        // Locals, which can stay in registers.
        let (mut stack, mut left) = (mem::take(self.stack), *self.left);
        'steps: while left > 0
            && let Some(Step { mut node, is_expanded }) = stack.pop()
        {
            left -= 1;
            // First children need not go on the stack.
            while (PREFIX || !is_expanded)
                && let mut children = (self.children_of)(&node).into_iter()
                && let Some(first) = children.next()
            {
                let parent = mem::replace(&mut node, first);
                if PREFIX {
                    push_reversed(&mut stack, children.map(unexpanded));
                    value = f(value, parent);
                } else {
                    stack.push(Step { node: parent, is_expanded: true });
                    push_reversed(&mut stack, children.map(unexpanded));
                }
                if left == 0 || (PREFIX && ONLY_ONE) {
                    stack.push(unexpanded(node));
                    break 'steps;
                }
                left -= 1;
            }
            value = f(value, node);
            if ONLY_ONE {
                break;
            }
        }
        (*self.stack, *self.left) = (stack, left);
        value
    }
}

impl<T, F, I, const PREFIX: bool> Iterator for Steps<'_, T, F, PREFIX>
where
    F: Fn(&T) -> I,
    I: IntoIterator<Item = T>,
{
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.walk::<_, true>(None, |_, node| Some(node))
    }

    #[inline]
    fn fold<A, G: FnMut(A, T) -> A>(mut self, value: A, f: G) -> A {
        self.walk::<A, false>(value, f)
    }
}

#[inline(always)]
fn push_reversed<T>(stack: &mut Vec<T>, mut items: impl Iterator<Item = T>) {
    let Some(first) = items.next() else { return };
    let start = stack.len();
    stack.push(first);
    // A binary tree gets by without a loop.
    if let Some(second) = items.next() {
        stack.push(second);
        items.for_each(|item| stack.push(item));
        stack[start..].reverse();
    }
}

impl<T: fmt::Debug, F, const PREFIX: bool> fmt::Debug for WalkTree<T, F, PREFIX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkTree").field("root", &self.root).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only a cheap batch is asked for single nodes, and unoptimised code has none.
    #[test]
    fn single_nodes_come_in_the_order_of_a_fold_at_any_batch_size() {
        fn nodes<const PREFIX: bool>(len: usize, is_folded: bool) -> Vec<u32> {
            let children_of = &|&n: &u32| (3 * n + 1..3 * n + 4).filter(|&n| n < 99);
            let (mut stack, mut nodes) = (vec![Step { node: 0, is_expanded: false }], Vec::new());
            while !stack.is_empty() {
                let left = &mut { len };
                let mut steps = Steps::<_, _, PREFIX> { stack: &mut stack, left, children_of };
                match is_folded {
                    true => steps.for_each(|node| nodes.push(node)),
                    false => nodes.extend(from_fn(|| steps.next())),
                }
            }
            nodes
        }
        for len in 1..9 {
            assert_eq!(nodes::<true>(len, false), nodes::<true>(999, true));
            assert_eq!(nodes::<false>(len, false), nodes::<false>(999, true));
        }
    }
}
