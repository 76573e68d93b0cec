//! Walks over trees that are known only by each node's children.
//!
//! A *walk* is a stack of steps. A thread takes some of them as a sequential walk would, and then
//! deals what is on the stack to new walks. The cuts depend on the tree alone.

use std::fmt;
use std::iter::from_fn;

use super::once;
use crate::iter::engine::{Run, Sink, nest, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{IntoParallelIterator, ParallelIterator};

/// The most walks that one is dealt to. Each costs about as much as 50 cheap nodes.
const WIDEST_DEAL: usize = 64;

/// The steps that a walk takes before it is dealt. The first walks are short, as nodes may be
/// heavy. Later ones repay their cost, and the recursion stays shallow even in a deep tree.
fn steps_at(round: usize) -> usize {
    round.saturating_pow(4).max(1)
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
        let stack = Seed::new(vec![Step { node: self.root.into_inner(), is_expanded: false }]);
        Walk::<T, F, PREFIX> { stack, children_of: &self.children_of, round: 0 }.drive(sink, run);
    }
}

struct Step<T> {
    node: T,
    /// Whether its children have been found, so that it only waits to be yielded.
    is_expanded: bool,
}

struct Walk<'a, T, F, const PREFIX: bool> {
    /// The next step is the last.
    stack: Seed<Vec<Step<T>>>,
    children_of: &'a F,
    round: usize,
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
        let Walk { stack, children_of, mut round } = self;
        let mut stack = stack.into_inner();
        loop {
            let steps = steps_at(round);
            let some_steps = |stack| take_steps::<_, _, PREFIX>(stack, steps, children_of);
            sink.run(once(&mut stack).flat_map_iter(some_steps), run);
            round += 1;
            match stack.len() {
                0 => return,
                _ if run.is_over(sink) => return,
                1 => continue,
                _ => break,
            }
        }
        let size = stack.len().div_ceil(WIDEST_DEAL);
        let shares = from_fn(|| {
            (!stack.is_empty()).then(|| stack.drain(stack.len().saturating_sub(size)..).collect())
        });
        nest(Vec::from_iter(shares).into_par_iter(), sink, run, |share| Walk::<T, F, PREFIX> {
            stack: Seed::new(share),
            children_of,
            round,
        });
    }
}

#[inline]
fn take_steps<T, I: IntoIterator<Item = T>, const PREFIX: bool>(
    stack: &mut Vec<Step<T>>,
    mut steps: usize,
    children_of: &impl Fn(&T) -> I,
) -> impl Iterator<Item = T> {
    from_fn(move || {
        loop {
            steps = steps.checked_sub(1)?;
            let Step { node, is_expanded } = stack.pop()?;
            if !PREFIX && is_expanded {
                return Some(node);
            }
            let (children, below) = (children_of(&node), stack.len());
            stack.extend(children.into_iter().map(|node| Step { node, is_expanded: false }));
            let is_due = PREFIX || stack.len() == below;
            if is_due {
                stack[below..].reverse();
                return Some(node);
            }
            stack.push(Step { node, is_expanded: true });
            stack[below..].reverse();
        }
    })
}

impl<T: fmt::Debug, F, const PREFIX: bool> fmt::Debug for WalkTree<T, F, PREFIX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WalkTree").field("root", &self.root).finish_non_exhaustive()
    }
}
