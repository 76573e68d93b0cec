//! The trait that every parallel iterator has.

use std::cmp::{self, Ordering};
use std::collections::{HashMap, LinkedList};
use std::hash::Hash;
use std::iter::{Product, Sum, empty, once};

use either::Either;

use super::adaptors::itemwise::*;
use super::adaptors::unordered::*;
use super::consumers::{self, Any, First, Last, Try};
use super::engine::{Run, Shape, Sink, Span, Yield};
use super::fold::{self, Built, Fallible, Folded, Plain};
use super::seed::Seed;
use super::{
    Chain, FlatMap, Flatten, Fold, FoldWith, FromParallelIterator, Intersperse,
    IntoParallelIterator, ParallelExtend, TryFold, TryFoldWith,
};

/// A loop whose items may run on several threads. Only this crate implements it.
///
/// ```
/// use leafcutter::prelude::*;
///
/// fn odd_squares(below: u64) -> impl ParallelIterator<Item = u64> {
///     (0..below).into_par_iter().map(|n| n * n).filter(|square| square % 2 == 1)
/// }
/// assert_eq!(odd_squares(8).collect::<Vec<_>>(), [1, 9, 25, 49]);
/// ```
pub trait ParallelIterator: Sized + Send + Sync {
    /// What the iterator yields.
    type Item: Send;

    /// What each thread keeps for as long as it takes part.
    #[doc(hidden)]
    type Local: Default;

    /// Unsafe code relies on `Yield::One`.
    #[doc(hidden)]
    const YIELD: Yield = Yield::One;

    /// Whether it is one row of positions. If not, it has only `drive`.
    #[doc(hidden)]
    const IS_FLAT: bool = true;

    /// Whether it is flat and never has two items.
    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    /// Passes the sink all the items, as one or more flat pipelines.
    #[doc(hidden)]
    #[inline]
    fn drive<S: Sink<Self::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        const { assert!(Self::IS_FLAT) };
        sink.run(self, run);
    }

    /// Unsafe code relies on its being the same at each call before `open`.
    #[doc(hidden)]
    fn shape(&self) -> Shape;

    /// Whether the positions that have not begun would all yield nothing, so the loop may end.
    #[doc(hidden)]
    #[inline]
    fn is_spent(&self) -> bool {
        false
    }

    /// Drops what lies past `len`, and hands the positions before it to the caller, who passes
    /// each to `items` or `discard`, or else leaks it.
    ///
    /// # Safety
    /// This is the only call, and `len` is within the shape.
    #[doc(hidden)]
    unsafe fn open(&mut self, _len: u64) {}

    /// The items of the span. The iterator drops those that it does not yield.
    ///
    /// # Safety
    /// The caller has these positions from `open`, and gives them up.
    #[doc(hidden)]
    unsafe fn items(&self, local: &mut Self::Local, span: Span)
    -> impl Iterator<Item = Self::Item>;

    /// Drops what the source owns in the span, and runs no adaptor.
    ///
    /// # Safety
    /// As for `items`.
    #[doc(hidden)]
    unsafe fn discard(&self, _span: Span) {}

    /// A source that already is a vector returns that.
    #[doc(hidden)]
    fn into_vec(self) -> Vec<Self::Item> {
        let mut vec = Vec::new();
        consumers::append(&mut vec, self);
        vec
    }

    /// The number of items, if that is known without running the loop.
    fn opt_len(&self) -> Option<usize> {
        let len = (Self::IS_FLAT && Self::YIELD.is_one()).then(|| self.shape().len);
        len.filter(|&len| len < u64::MAX)?.try_into().ok()
    }

    /// Passes each item through `f`.
    fn map<F, R>(self, f: F) -> Map<Self, F>
    where
        F: Fn(Self::Item) -> R + Send + Sync,
        R: Send,
    {
        Map { base: self, stage: Mapping(f) }
    }

    /// Like `map`, with state that `init` builds about once for each thread that takes part.
    ///
    /// The state need not be `Send`. Its thread drops it before the loop returns.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    /// use std::fmt::Write;
    ///
    /// let digits = (0..1000).into_par_iter().map_init(String::new, |buffer, n| {
    ///     buffer.clear();
    ///     write!(buffer, "{n}").unwrap();
    ///     buffer.len()
    /// });
    /// assert_eq!(digits.sum::<usize>(), 2890);
    /// ```
    fn map_init<F, I, S, R>(self, init: I, f: F) -> MapInit<Self, I, F>
    where
        F: Fn(&mut S, Self::Item) -> R + Send + Sync,
        I: Fn() -> S + Send + Sync,
        R: Send,
    {
        MapInit { base: self, stage: WithState(init, f) }
    }

    /// Like [`map_init`](Self::map_init), with clones of `state`.
    fn map_with<F, S, R>(self, state: S, f: F) -> MapWith<Self, S, F>
    where
        F: Fn(&mut S, Self::Item) -> R + Send + Sync,
        S: Clone + Send,
        R: Send,
    {
        MapWith { base: self, stage: WithState(Clones::of(state), f) }
    }

    /// Lets `f` change each item on its way.
    fn update<F>(self, f: F) -> Update<Self, F>
    where
        F: Fn(&mut Self::Item) + Send + Sync,
    {
        Update { base: self, stage: Updating(f) }
    }

    /// Keeps the items for which `f` holds.
    fn filter<F>(self, f: F) -> Filter<Self, F>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        Filter { base: self, stage: Filtering(f) }
    }

    /// Keeps the values that `f` returns in `Some`.
    fn filter_map<F, R>(self, f: F) -> FilterMap<Self, F>
    where
        F: Fn(Self::Item) -> Option<R> + Send + Sync,
        R: Send,
    {
        FilterMap { base: self, stage: FilterMapping(f) }
    }

    /// Replaces each item with those of a parallel iterator, which threads share as they do the
    /// outer loop. For a few cheap items, [`flat_map_iter`](Self::flat_map_iter) is faster.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let pairs = (1..4).into_par_iter().flat_map(|a| (1..a).into_par_iter().map(move |b| (a, b)));
    /// assert_eq!(pairs.collect::<Vec<_>>(), [(2, 1), (3, 1), (3, 2)]);
    /// ```
    fn flat_map<F, I>(self, f: F) -> FlatMap<Self, F>
    where
        F: Fn(Self::Item) -> I + Send + Sync,
        I: IntoParallelIterator,
    {
        FlatMap { base: self, f }
    }

    /// Like [`flat_map`](Self::flat_map), for items that are parallel iterators already.
    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoParallelIterator,
    {
        Flatten { base: self }
    }

    /// Like [`flat_map_iter`](Self::flat_map_iter), for items that are iterators already.
    fn flatten_iter(self) -> FlattenIter<Self>
    where
        Self::Item: IntoIterator<Item: Send>,
    {
        FlattenIter { base: self, stage: Flattening }
    }

    /// Replaces each item with those of a sequential iterator, which one thread runs.
    fn flat_map_iter<F, I>(self, f: F) -> FlatMapIter<Self, F>
    where
        F: Fn(Self::Item) -> I + Send + Sync,
        I: IntoIterator<Item: Send>,
    {
        FlatMapIter { base: self, stage: FlatMapping(f) }
    }

    /// Shows each item to `f` on its way.
    fn inspect<F>(self, f: F) -> Inspect<Self, F>
    where
        F: Fn(&Self::Item) + Send + Sync,
    {
        Inspect { base: self, stage: Inspecting(f) }
    }

    /// Copies what each item refers to.
    fn copied<'a, T>(self) -> Copied<Self>
    where
        T: Copy + Send + 'a,
        Self: ParallelIterator<Item = &'a T>,
    {
        Copied { base: self, stage: Copying }
    }

    /// Clones what each item refers to.
    fn cloned<'a, T>(self) -> Cloned<Self>
    where
        T: Clone + Send + 'a,
        Self: ParallelIterator<Item = &'a T>,
    {
        Cloned { base: self, stage: Cloning }
    }

    /// Follows these items with those of `other`. Both run at once.
    fn chain<C>(self, other: C) -> Chain<Self, C::Iter>
    where
        C: IntoParallelIterator<Item = Self::Item>,
    {
        Chain { base: self, other: other.into_par_iter(), seam: 0 }
    }

    /// Puts a clone of `separator` between each two items. After `flat_map` and the like, all
    /// items are gathered first.
    fn intersperse(self, separator: Self::Item) -> Intersperse<Self>
    where
        Self::Item: Clone,
    {
        Intersperse { base: self, separator: Seed::new(separator) }
    }

    /// Keeps any `count` items, in their order, and then ends the loop.
    fn take_any(self, count: usize) -> TakeAny<Self> {
        TakeAny { base: self, stage: Quota::of(count) }
    }

    /// Drops any `count` items.
    fn skip_any(self, count: usize) -> SkipAny<Self> {
        SkipAny { base: self, stage: Quota::of(count) }
    }

    /// Keeps items until `predicate` has failed for one, on any thread, and then ends the loop.
    fn take_any_while<F>(self, predicate: F) -> TakeAnyWhile<Self, F>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        TakeAnyWhile { base: self, stage: While::new(predicate) }
    }

    /// Drops items until `predicate` has failed for one, on any thread.
    fn skip_any_while<F>(self, predicate: F) -> SkipAnyWhile<Self, F>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        SkipAnyWhile { base: self, stage: While::new(predicate) }
    }

    /// Yields the value in each `Some` until any thread has met a `None`, and then ends the loop.
    fn while_some<T: Send>(self) -> WhileSome<Self>
    where
        Self: ParallelIterator<Item = Option<T>>,
    {
        WhileSome { base: self, stage: UntilNone::default() }
    }

    /// Every loop stops after a panic. With this, so do the sequential iterators inside it, such
    /// as those of `flat_map_iter`.
    fn panic_fuse(self) -> PanicFuse<Self> {
        PanicFuse { base: self }
    }

    /// Cuts the loop into pieces, folds each from `identity()`, and yields the results in order.
    ///
    /// An accumulator that needs dropping, such as a map, gets about one piece for each thread and
    /// steal. Plain data gets 64 or more, which depend only on the length and its limits.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let bytes = vec![200_u8; 1000];
    /// let sums = bytes.par_iter().fold(|| 0, |sum, &byte| sum + u32::from(byte));
    /// assert_eq!(sums.sum::<u32>(), 200_000);
    /// ```
    fn fold<A, I, F>(self, identity: I, f: F) -> Fold<Self, I, F>
    where
        I: Fn() -> A + Send + Sync,
        F: Fn(A, Self::Item) -> A + Send + Sync,
        A: Send,
    {
        Folded::new(self, Plain { identity: Built(identity), f })
    }

    /// Like [`fold`](Self::fold), where each piece starts from a clone of `init`.
    fn fold_with<F, A>(self, init: A, f: F) -> FoldWith<Self, A, F>
    where
        F: Fn(A, Self::Item) -> A + Send + Sync,
        A: Clone + Send,
    {
        Folded::new(self, Plain { identity: fold::Cloned::new(init), f })
    }

    /// Like [`fold`](Self::fold), where an `Err`, `None` or `Break` ends its piece and is yielded.
    /// Follow it with [`try_reduce`](Self::try_reduce) to stop the loop there.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let sums = (0..1000_u32).into_par_iter().try_fold(|| 0, u32::checked_add);
    /// assert_eq!(sums.try_reduce(|| 0, u32::checked_add), Some(499_500));
    /// ```
    fn try_fold<A, R, I, F>(self, identity: I, f: F) -> TryFold<Self, R, I, F>
    where
        F: Fn(A, Self::Item) -> R + Send + Sync,
        I: Fn() -> A + Send + Sync,
        R: Try<Output = A> + Send,
    {
        Folded::new(self, Fallible::new(Built(identity), f))
    }

    /// Like [`try_fold`](Self::try_fold), where each piece starts from a clone of `init`.
    fn try_fold_with<F, A, R>(self, init: A, f: F) -> TryFoldWith<Self, R, F>
    where
        F: Fn(A, Self::Item) -> R + Send + Sync,
        R: Try<Output = A> + Send,
        A: Clone + Send,
    {
        Folded::new(self, Fallible::new(fold::Cloned::new(init), f))
    }

    /// Calls `f` with each item, in no set order.
    fn for_each<F>(self, f: F)
    where
        F: Fn(Self::Item) + Send + Sync,
    {
        consumers::accumulate(self, || (), move |(), item| f(item), |(), ()| ());
    }

    /// Like `for_each`, with state as in [`map_with`](Self::map_with).
    fn for_each_with<F, S>(self, state: S, f: F)
    where
        F: Fn(&mut S, Self::Item) + Send + Sync,
        S: Clone + Send,
    {
        self.map_with(state, f).for_each(drop);
    }

    /// Like `for_each`, with state as in [`map_init`](Self::map_init).
    fn for_each_init<F, I, S>(self, init: I, f: F)
    where
        F: Fn(&mut S, Self::Item) + Send + Sync,
        I: Fn() -> S + Send + Sync,
    {
        self.map_init(init, f).for_each(drop);
    }

    /// Calls `f` with each item, and returns the earliest `Err`, `None` or `Break`.
    ///
    /// All items before that one run. Those after it stop, but some may have run already.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let checked = (0..1000).into_par_iter().try_for_each(|n| if n < 7 { Ok(()) } else { Err(n) });
    /// assert_eq!(checked, Err(7));
    /// ```
    fn try_for_each<F, R>(self, f: F) -> R
    where
        F: Fn(Self::Item) -> R + Send + Sync,
        R: Try<Output = ()> + Send,
    {
        self.map(f).find_first(R::is_failure).unwrap_or_else(|| R::success(()))
    }

    /// Like `try_for_each`, with state as in [`map_init`](Self::map_init).
    fn try_for_each_init<F, I, S, R>(self, init: I, f: F) -> R
    where
        F: Fn(&mut S, Self::Item) -> R + Send + Sync,
        I: Fn() -> S + Send + Sync,
        R: Try<Output = ()> + Send,
    {
        self.map_init(init, f).try_for_each(|result| result)
    }

    /// Like [`try_for_each`](Self::try_for_each), with state as in [`map_with`](Self::map_with).
    fn try_for_each_with<F, S, R>(self, state: S, f: F) -> R
    where
        F: Fn(&mut S, Self::Item) -> R + Send + Sync,
        S: Clone + Send,
        R: Try<Output = ()> + Send,
    {
        self.map_with(state, f).try_for_each(|result| result)
    }

    /// Like [`try_for_each`](Self::try_for_each), but returns any failure as soon as one is met.
    /// Items on both sides of it stop.
    fn try_for_each_any<F, R>(self, f: F) -> R
    where
        F: Fn(Self::Item) -> R + Send + Sync,
        R: Try<Output = ()> + Send,
    {
        self.map(f).find_any(R::is_failure).unwrap_or_else(|| R::success(()))
    }

    /// The number of items.
    fn count(self) -> usize {
        consumers::accumulate(self, || 0, |count, _| *count += 1, |left, right| left + right)
    }

    /// Combines the items in their order with `op`, which must be associative.
    ///
    /// `identity()` may be put in anywhere, and must change nothing. The grouping depends only on
    /// the loop's length, so floats give the same bits on every run and at every thread count.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let text = (1..=5).into_par_iter().map(|n| n.to_string()).reduce(String::new, |a, b| a + &b);
    /// assert_eq!(text, "12345");
    /// ```
    fn reduce<F, I>(self, identity: I, op: F) -> Self::Item
    where
        F: Fn(Self::Item, Self::Item) -> Self::Item + Send + Sync,
        I: Fn() -> Self::Item + Send + Sync,
    {
        consumers::reduce(self, identity, op)
    }

    /// Like [`reduce`](Self::reduce) without an identity. It is `None` if there are no items.
    fn reduce_with<F>(self, op: F) -> Option<Self::Item>
    where
        F: Fn(Self::Item, Self::Item) -> Self::Item + Send + Sync,
    {
        consumers::reduce_with(self, op)
    }

    /// Like [`reduce`](Self::reduce), for items and an `op` that may be an `Err`, `None` or
    /// `Break`. It returns the earliest such item, and stops those after it.
    fn try_reduce<T, F, I>(self, identity: I, op: F) -> Self::Item
    where
        F: Fn(T, T) -> Self::Item + Send + Sync,
        I: Fn() -> T + Send + Sync,
        Self::Item: Try<Output = T>,
    {
        consumers::try_reduce(self, identity, op)
    }

    /// Like [`try_reduce`](Self::try_reduce) without an identity. It is `None` if there are no
    /// items.
    fn try_reduce_with<T, F>(self, op: F) -> Option<Self::Item>
    where
        F: Fn(T, T) -> Self::Item + Send + Sync,
        Self::Item: Try<Output = T>,
    {
        consumers::try_reduce_with(self, op)
    }

    /// Combines the values of each key with `op`, which must be associative. They meet in their
    /// order, so it need not commute. Their grouping may differ between runs.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let words = ["ant", "leaf", "bee"].into_par_iter();
    /// let by_length = words.map(|word| (word.len(), word.to_owned())).reduce_by_key(|a, b| a + &b);
    /// assert_eq!(by_length[&3], "antbee");
    /// ```
    fn reduce_by_key<K, V, F>(self, op: F) -> HashMap<K, V>
    where
        Self: ParallelIterator<Item = (K, V)>,
        K: Eq + Hash + Send,
        V: Send,
        F: Fn(V, V) -> V + Send + Sync,
    {
        super::by_key::reduce(self, &op)
    }

    /// Adds the items, grouped as in [`reduce`](Self::reduce) where that can change the sum.
    fn sum<S>(self) -> S
    where
        S: Sum<Self::Item> + Sum<S> + Send,
    {
        let terms = self.map(|item| once(item).sum::<S>());
        let (zero, add) = (|| empty::<S>().sum(), |a: S, b: S| [a, b].into_iter().sum());
        if consumers::sums_exactly::<S>() {
            let add_to = |sum: &mut S, term| *sum = add(std::mem::replace(sum, zero()), term);
            return consumers::accumulate(terms, zero, add_to, add);
        }
        consumers::reduce_numbers(terms, zero, add)
    }

    /// Multiplies the items, grouped as in [`reduce`](Self::reduce).
    fn product<S>(self) -> S
    where
        S: Product<Self::Item> + Product<S> + Send,
    {
        let factors = self.map(|item| once(item).product::<S>());
        consumers::reduce_numbers(
            factors,
            || empty::<S>().product(),
            |left, right| [left, right].into_iter().product(),
        )
    }

    /// The least item: the first, among equals.
    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.min_by(Ord::cmp)
    }

    /// The least item by `compare`: the first, among equals.
    fn min_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Send + Sync,
    {
        consumers::select(self, move |left, right| cmp::min_by(left, right, &compare))
    }

    /// The item with the least key: the first, among equals.
    fn min_by_key<K, F>(self, key: F) -> Option<Self::Item>
    where
        K: Ord + Send,
        F: Fn(&Self::Item) -> K + Send + Sync,
    {
        Some(self.map(move |item| (key(&item), item)).min_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    /// The greatest item: the last, among equals.
    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.max_by(Ord::cmp)
    }

    /// The greatest item by `compare`: the last, among equals.
    fn max_by<F>(self, compare: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + Send + Sync,
    {
        consumers::select(self, move |left, right| cmp::max_by(left, right, &compare))
    }

    /// The item with the greatest key: the last, among equals.
    fn max_by_key<K, F>(self, key: F) -> Option<Self::Item>
    where
        K: Ord + Send,
        F: Fn(&Self::Item) -> K + Send + Sync,
    {
        Some(self.map(move |item| (key(&item), item)).max_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    /// Whether `predicate` holds for some item. The loop stops once that is known.
    fn any<F>(self, predicate: F) -> bool
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        self.find_map_any(move |item| predicate(item).then_some(())).is_some()
    }

    /// Whether `predicate` holds for every item. The loop stops once that is known.
    fn all<F>(self, predicate: F) -> bool
    where
        F: Fn(Self::Item) -> bool + Send + Sync,
    {
        !self.any(move |item| !predicate(item))
    }

    /// Some item for which `predicate` holds. The loop stops once it has one.
    fn find_any<F>(self, predicate: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        self.find_map_any(move |item| Some(item).filter(&predicate))
    }

    /// The first item for which `predicate` holds. A match stops the items after it.
    fn find_first<F>(self, predicate: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        self.find_map_first(move |item| Some(item).filter(&predicate))
    }

    /// The last item for which `predicate` holds. The search starts from the end.
    fn find_last<F>(self, predicate: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        self.find_map_last(move |item| Some(item).filter(&predicate))
    }

    #[doc(hidden)]
    #[deprecated(note = "use `find_any`, `find_first` or `find_last`")]
    fn find<F>(self, predicate: F) -> Option<Self::Item>
    where
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        self.find_any(predicate)
    }

    /// Some value that `f` returns. The loop stops once it has one.
    fn find_map_any<F, R>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Send + Sync,
        R: Send,
    {
        consumers::find_map(self, Any, f)
    }

    /// The first value that `f` returns. A value stops the items after it.
    fn find_map_first<F, R>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Send + Sync,
        R: Send,
    {
        consumers::find_map(self, First, f)
    }

    /// The last value that `f` returns. The search starts from the end.
    fn find_map_last<F, R>(self, f: F) -> Option<R>
    where
        F: Fn(Self::Item) -> Option<R> + Send + Sync,
        R: Send,
    {
        consumers::find_map(self, Last, f)
    }

    /// Builds a collection, with the items in their order.
    ///
    /// Collecting into a `Result` gives the earliest error, and stops the items after it.
    ///
    /// ```
    /// use leafcutter::prelude::*;
    ///
    /// let numbers: Result<Vec<u8>, _> = ["1", "20"].par_iter().map(|text| text.parse()).collect();
    /// assert_eq!(numbers, Ok(vec![1, 20]));
    /// ```
    fn collect<C: FromParallelIterator<Self::Item>>(self) -> C {
        C::from_par_iter(self)
    }

    /// Builds one collection from the first halves of the pairs, and one from the second halves.
    fn unzip<A, B, CA, CB>(self) -> (CA, CB)
    where
        Self: ParallelIterator<Item = (A, B)>,
        CA: Default + ParallelExtend<A>,
        CB: Default + ParallelExtend<B>,
        A: Send,
        B: Send,
    {
        let mut collections = (CA::default(), CB::default());
        collections.par_extend(self);
        collections
    }

    /// Builds one collection from the items for which `predicate` holds, and one from the others.
    fn partition<CA, CB, F>(self, predicate: F) -> (CA, CB)
    where
        CA: Default + ParallelExtend<Self::Item>,
        CB: Default + ParallelExtend<Self::Item>,
        F: Fn(&Self::Item) -> bool + Send + Sync,
    {
        let side = |item| if predicate(&item) { Either::Left(item) } else { Either::Right(item) };
        self.partition_map(side)
    }

    /// Builds one collection from the `Left`s that `f` returns, and one from the `Right`s.
    fn partition_map<CA, CB, F, A, B>(self, f: F) -> (CA, CB)
    where
        CA: Default + ParallelExtend<A>,
        CB: Default + ParallelExtend<B>,
        F: Fn(Self::Item) -> Either<A, B> + Send + Sync,
        A: Send,
        B: Send,
    {
        let mut collections = (CA::default(), CB::default());
        collections.par_extend(self.map(f));
        collections
    }

    /// The items in their order, in the vectors that the threads have filled. None is empty.
    fn collect_vec_list(self) -> LinkedList<Vec<Self::Item>> {
        consumers::to_vecs(self)
    }
}
