//! A reduction whose order of operations depends on the shape alone.
//!
//! The positions are cut into leaves of one length. Each leaf is folded from left to right, and
//! the leaves are combined in a binary tree.
//!
//! Long leaves are fast, but a loop must also split between any two heavy items. So where items
//! are small plain values, a range may begin inside a leaf: it keeps that leaf's items, and
//! they are folded once the range before it has ended. Other items get short leaves instead.

use super::combine_options;
use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer, Shape, drive};

/// Bytes in the largest item that is kept for later. Combining such items is taken to be cheap.
const LARGEST_KEPT_ITEM: usize = 32;

/// The number of leaves, as far as the bounds on their length allow. It lets a loop balance to 0.4%
/// of its length. More would show in the time of a short loop.
const LEAVES: u64 = 256;

/// Bounds on the positions in a leaf that ranges may split. Closing one costs about as much as 50
/// additions, and each item that is kept must move to another core. Other leaves have at most a
/// quarter of the longest.
const SHORTEST_LEAF: u64 = 128;
const LONGEST_LEAF: u64 = 16_384;

#[inline]
pub(in crate::iter) fn reduce<P: ParallelIterator>(
    source: P,
    identity: impl Fn() -> P::Item + Sync,
    combine: impl Fn(P::Item, P::Item) -> P::Item + Sync,
) -> P::Item {
    let Shape { len, min_len, max_len, .. } = source.shape();
    let (leaf, min_len) = if const { splits_leaves::<P>() } {
        ((len / LEAVES).clamp(SHORTEST_LEAF, LONGEST_LEAF).next_power_of_two(), min_len)
    } else {
        let leaf = (len / LEAVES).clamp(1, LONGEST_LEAF / 4).min(max_len).max(min_len);
        (leaf, leaf)
    };
    let tree = Tree { leaf, min_len, identity, combine };
    tree.root(drive(source, &tree))
}

const fn splits_leaves<P: ParallelIterator>() -> bool {
    !P::YIELD.is_any() && !is_bulky::<P::Item>()
}

/// Whether making and combining such items may be costly. Their leaves begin with their first item,
/// and not with the identity.
const fn is_bulky<T>() -> bool {
    std::mem::needs_drop::<T>() || size_of::<T>() > LARGEST_KEPT_ITEM
}

struct Tree<I, F> {
    leaf: u64,
    min_len: u64,
    identity: I,
    combine: F,
}

/// The value of the `index`th run of 2^`height` leaves.
struct Subtree<T> {
    height: u32,
    index: u64,
    value: T,
}

/// A range's share of the tree, from left to right.
struct Forest<T> {
    /// Boxed and made on demand, which keeps short loops cheap.
    earlier: Option<Box<Earlier<T>>>,
    /// The value so far of its last leaf. `None` if that is the leaf of `kept`, or has had no bulky
    /// item yet.
    last: Option<T>,
    last_index: u64,
}

struct Earlier<T> {
    /// The range's items in a leaf that another range began.
    kept: Vec<T>,
    subtrees: Vec<Subtree<T>>,
}

impl<T> Forest<T> {
    fn earlier(&mut self) -> &mut Earlier<T> {
        self.earlier
            .get_or_insert_with(|| Box::new(Earlier { kept: Vec::new(), subtrees: Vec::new() }))
    }
}

impl<T, I: Fn() -> T, F: Fn(T, T) -> T> Tree<I, F> {
    fn push(&self, subtrees: &mut Vec<Subtree<T>>, mut right: Subtree<T>) {
        while let Some(left) =
            subtrees.pop_if(|left| left.height == right.height && left.index % 2 == 0)
        {
            let value = (self.combine)(left.value, right.value);
            right = Subtree { height: left.height + 1, index: left.index / 2, value };
        }
        subtrees.push(right);
    }

    #[inline]
    fn begin_leaf(&self) -> Option<T> {
        (!is_bulky::<T>()).then(&self.identity)
    }

    fn close_leaf(&self, forest: &mut Forest<T>) {
        if let Some(value) = forest.last.take().or_else(|| is_bulky::<T>().then(&self.identity)) {
            let leaf = Subtree { height: 0, index: forest.last_index, value };
            self.push(&mut forest.earlier().subtrees, leaf);
        }
    }

    #[inline]
    fn root(&self, Forest { earlier, last, .. }: Forest<T>) -> T {
        let last = last.unwrap_or_else(&self.identity);
        let Some(earlier) = earlier else { return last };
        earlier.subtrees.into_iter().rfold(last, |right, left| (self.combine)(left.value, right))
    }
}

impl<T: Send, I: Fn() -> T + Sync, F: Fn(T, T) -> T + Sync> Consumer<T> for Tree<I, F> {
    type Part = Forest<T>;

    #[inline]
    fn start(&self, position: u64) -> Forest<T> {
        let last_index = if position == 0 { 0 } else { position / self.leaf };
        let last = (last_index * self.leaf == position).then(|| self.begin_leaf()).flatten();
        Forest { earlier: None, last, last_index }
    }

    #[inline]
    fn feed<P>(&self, forest: &mut Forest<T>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        loop {
            let leaf_end = (forest.last_index + 1).saturating_mul(self.leaf);
            if chunk.position() == leaf_end {
                self.close_leaf(forest);
                forest.last = self.begin_leaf();
                forest.last_index += 1;
                continue;
            }
            if let Some(value) = forest.last.take() {
                forest.last = Some(chunk.fold_until(leaf_end, value, &self.combine));
            } else if const { is_bulky::<T>() } {
                let add = |value, item| combine_options(value, Some(item), &self.combine);
                forest.last = chunk.fold_until(chunk.position() + 1, None, add);
            } else if const { splits_leaves::<P>() } {
                let kept = &mut forest.earlier().kept;
                kept.reserve((leaf_end - chunk.position()).min(chunk.len()) as usize);
                chunk.fold_until(leaf_end, (), |(), item| kept.push(item));
            }
            if chunk.is_over() {
                return;
            }
        }
    }

    fn merge(&self, mut left: Forest<T>, right: Forest<T>) -> Forest<T> {
        let (kept, subtrees) = right.earlier.map(|it| (it.kept, it.subtrees)).unwrap_or_default();
        match left.last.take() {
            Some(value) => left.last = Some(kept.into_iter().fold(value, &self.combine)),
            None if kept.is_empty() => {}
            None => left.earlier().kept.extend(kept),
        }
        if right.last.is_some() || is_bulky::<T>() {
            self.close_leaf(&mut left);
            subtrees
                .into_iter()
                .for_each(|subtree| self.push(&mut left.earlier().subtrees, subtree));
            (left.last, left.last_index) = (right.last, right.last_index);
        }
        left
    }

    fn limit(&self, shape: Shape) -> Shape {
        Shape {
            min_len: self.min_len,
            grain: if self.min_len < self.leaf { self.leaf } else { 1 },
            ..shape
        }
    }
}
