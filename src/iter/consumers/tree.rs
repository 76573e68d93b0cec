//! A reduction whose order of operations depends on the shape alone.
//!
//! The positions are cut into leaves of one length. Each leaf is folded from left to right, and
//! the leaves are combined in a binary tree.
//!
//! Long leaves are fast, but a loop must also split between any two heavy items. So where items
//! are small plain values, a range may begin inside a leaf: it keeps that leaf's items, and
//! they are folded once the range before it has ended. Other items get short leaves instead.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer, Run, Shape, Sink, combine_options};

/// Bytes in the largest item that is kept for later.
const LARGEST_KEPT_ITEM: usize = 32;

/// The number of leaves in a long loop, as far as the bound on their length allows. It lets a loop
/// balance to 0.4% of its length.
const LEAVES: u64 = 256;

/// Positions in a leaf that hide the cost of closing it, which is that of 50 additions.
const LONG_LEAF: u64 = 128;

/// Positions in a leaf that hide one more operation. It begins with the identity, so that a vector
/// loop has no odd items left over.
const ALIGNED_LEAF: u64 = 16;

/// The most positions in a leaf that ranges may split, as each item that is kept must move to
/// another core. Other leaves have at most a quarter of this.
const LONGEST_LEAF: u64 = 16_384;

/// An associative operation.
pub(super) trait Operation<T>: Sync {
    const MAY_FAIL: bool = false;

    /// As in `is_bulky`, of the items that are not failures.
    const IS_BULKY: bool = is_bulky::<T>();

    fn combine(&self, left: T, right: T) -> T;

    fn identity(&self) -> Option<T> {
        None
    }

    /// Whether it is known to take a few cycles.
    fn is_cheap(&self) -> bool {
        false
    }

    /// Combined with any later value, a failure gives itself.
    fn is_failure(&self, _value: &T) -> bool {
        false
    }
}

/// Whether making and combining such items may be costly. They never meet the identity.
pub(super) const fn is_bulky<T>() -> bool {
    std::mem::needs_drop::<T>() || size_of::<T>() > LARGEST_KEPT_ITEM
}

/// Makes a tree of each flat pipeline, and of the results of a `flat_map`'s inner loops.
pub(super) struct Reduce<O>(pub(super) O);

impl<T: Send, O: Operation<T>> Sink<T> for Reduce<O> {
    type Part = T;

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, T>) {
        if run.is_over(self) {
            return;
        }
        let (tree, mut growing) = (Tree::of::<P>(&self.0, flat.shape()), run.with_part(None));
        growing.consume(flat, &tree);
        run.append(self, growing.part.and_then(|forest| tree.root(forest)));
    }

    #[inline]
    fn run_nested<P: ParallelIterator>(
        &self,
        flat: P,
        each: &(impl Fn(P::Item, &mut Run<'_, T>) + Sync),
        run: &mut Run<'_, T>,
    ) {
        self.run(flat.filter_map(|item| Run::in_chunk(None, |run| each(item, run))), run);
    }

    #[inline]
    fn merge(&self, left: T, right: T) -> T {
        self.0.combine(left, right)
    }

    #[inline]
    fn is_final(&self, value: &T) -> bool {
        self.0.is_failure(value)
    }
}

struct Tree<'a, O> {
    operation: &'a O,
    leaf: u64,
    min_len: u64,
    /// Whether leaves begin with the identity, and not with their first item.
    uses_identity: bool,
}

/// The value of the `index`th run of 2^`height` leaves, if they had any items.
struct Subtree<T> {
    height: u32,
    index: u64,
    value: Option<T>,
}

/// A range's share of the tree, from left to right.
struct Forest<T> {
    /// Its items in a leaf that another range began.
    kept: Vec<T>,
    subtrees: Vec<Subtree<T>>,
    /// The value so far of its last leaf.
    last: Option<T>,
    last_index: u64,
    /// Whether another range began the last leaf, whose items therefore go to `kept`.
    keeps: bool,
}

const fn splits_leaves<P: ParallelIterator, O: Operation<P::Item>>() -> bool {
    !P::YIELD.is_any() && !O::IS_BULKY
}

impl<'a, O> Tree<'a, O> {
    #[inline]
    fn of<P>(operation: &'a O, Shape { len, min_len, max_len, .. }: Shape) -> Self
    where
        P: ParallelIterator,
        O: Operation<P::Item>,
    {
        if const { !splits_leaves::<P, O>() } {
            let leaf = (len / LEAVES).clamp(1, LONGEST_LEAF / 4).min(max_len).max(min_len);
            return Tree { operation, leaf, min_len: leaf, uses_identity: false };
        }
        let long = (len / LEAVES).min(LONGEST_LEAF).next_power_of_two();
        let leaf = if operation.is_cheap() {
            long.max(LONG_LEAF)
        } else {
            // One thread combines a leaf's items, and the operation may need sharing. So a short
            // loop has about as many leaves as a leaf has items, and at least 16.
            let bits = len.max(2).ilog2();
            let short = LONG_LEAF.min(1 << bits.div_ceil(2).min(bits.saturating_sub(4)).max(1));
            long.max(short).min(1 << max_len.max(min_len).ilog2())
        };
        let uses_identity = operation.is_cheap() || (P::YIELD.is_one() && leaf >= ALIGNED_LEAF);
        Tree { operation, leaf, min_len, uses_identity }
    }

    #[inline]
    fn combine<T>(&self, left: Option<T>, right: Option<T>) -> Option<T>
    where
        O: Operation<T>,
    {
        combine_options(left, right, |left, right| self.operation.combine(left, right))
    }

    #[inline]
    fn push<T>(&self, subtrees: &mut Vec<Subtree<T>>, mut right: Subtree<T>)
    where
        O: Operation<T>,
    {
        while let Some(left) =
            subtrees.pop_if(|left| left.height == right.height && left.index % 2 == 0)
        {
            let value = self.combine(left.value, right.value);
            right = Subtree { height: left.height + 1, index: left.index / 2, value };
        }
        if subtrees.capacity() == 0 {
            *subtrees = Vec::with_capacity(LEAVES.ilog2() as usize);
        }
        subtrees.push(right);
    }

    #[inline]
    fn begin_leaf<T>(&self) -> Option<T>
    where
        O: Operation<T>,
    {
        self.uses_identity.then(|| self.operation.identity()).flatten()
    }

    #[inline]
    fn close_leaf<T>(&self, forest: &mut Forest<T>)
    where
        O: Operation<T>,
    {
        if !std::mem::take(&mut forest.keeps) {
            let leaf = Subtree { height: 0, index: forest.last_index, value: forest.last.take() };
            self.push(&mut forest.subtrees, leaf);
        }
    }

    /// Adds the items before `leaf_end`, up to a failure.
    #[inline(always)]
    fn try_feed_leaf<P: ParallelIterator>(
        &self,
        forest: &mut Forest<P::Item>,
        chunk: &mut Chunk<'_, '_, P>,
        leaf_end: u64,
    ) -> ControlFlow<()>
    where
        O: Operation<P::Item>,
    {
        if const { splits_leaves::<P, O>() } && forest.keeps {
            return chunk.try_fold_until(leaf_end, (), |(), item| {
                let flow = if self.operation.is_failure(&item) { Break(()) } else { Continue(()) };
                forest.kept.push(item);
                flow
            });
        }
        let add = |value, item| match self.combine(value, Some(item)) {
            Some(value) if self.operation.is_failure(&value) => Break(value),
            value => Continue(value),
        };
        chunk
            .try_fold_until(leaf_end, forest.last.take(), add)
            .map_continue(|value| forest.last = value)
            .map_break(|failure| forest.last = Some(failure))
    }

    #[inline]
    fn root<T>(&self, Forest { kept, subtrees, last, .. }: Forest<T>) -> Option<T>
    where
        O: Operation<T>,
    {
        // Items are still kept only if the loop was spent before its first range began.
        let kept = kept.into_iter().map(Some);
        let values = kept.chain(subtrees.into_iter().map(|subtree| subtree.value));
        values.rfold(last, |right, left| self.combine(left, right))
    }
}

impl<T: Send, O: Operation<T>> Consumer<T> for Tree<'_, O> {
    type Part = Forest<T>;

    #[inline]
    fn start(&self, position: u64) -> Forest<T> {
        let last_index = if position == 0 { 0 } else { position / self.leaf };
        let keeps = last_index * self.leaf != position;
        let last = if keeps { None } else { self.begin_leaf() };
        Forest { kept: Vec::new(), subtrees: Vec::new(), last, last_index, keeps }
    }

    #[inline(always)]
    fn feed<P>(&self, forest: &mut Forest<T>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        let operation = self.operation;
        loop {
            let leaf_end = (forest.last_index + 1).saturating_mul(self.leaf);
            if chunk.position() == leaf_end {
                self.close_leaf(forest);
                forest.last = self.begin_leaf();
                forest.last_index += 1;
                continue;
            }
            if const { O::MAY_FAIL } {
                if self.try_feed_leaf(forest, chunk, leaf_end).is_break() {
                    return chunk.stop_later_items();
                }
            } else if let Some(value) = forest.last.take() {
                let add = |value, item| operation.combine(value, item);
                forest.last = Some(chunk.fold_until(leaf_end, value, add));
            } else if const { splits_leaves::<P, O>() } && forest.keeps {
                let kept = &mut forest.kept;
                kept.reserve((leaf_end - chunk.position()).min(chunk.len()) as usize);
                chunk.fold_until(leaf_end, (), |(), item| kept.push(item));
            } else {
                forest.last = chunk.reduce_until(leaf_end, |a, b| operation.combine(a, b));
            }
            if chunk.is_over() {
                return;
            }
        }
    }

    fn merge(&self, mut left: Forest<T>, right: Forest<T>) -> Forest<T> {
        let Forest { kept, subtrees, .. } = right;
        if left.keeps {
            left.kept.extend(kept);
        } else {
            left.last = kept.into_iter().map(Some).fold(left.last, |a, b| self.combine(a, b));
        }
        if !right.keeps {
            self.close_leaf(&mut left);
            for subtree in subtrees {
                self.push(&mut left.subtrees, subtree);
            }
            (left.last, left.last_index) = (right.last, right.last_index);
        }
        left
    }

    fn limit(&self, shape: Shape) -> Shape {
        Shape {
            min_len: self.min_len,
            grain: if self.min_len < self.leaf { self.leaf as u32 } else { 1 },
            // Kept items wait for a merge, and those of the levels above wait for them.
            is_grain_firm: !self.operation.is_cheap(),
            ..shape
        }
    }
}
