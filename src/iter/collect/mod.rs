//! The collections that a loop can fill.

mod maps;
mod text;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use either::Either;

use super::consumers::{accumulate, append, partition, try_to_vec, unzip};
use super::{IntoParallelIterator, ParallelIterator};

/// A collection that [`ParallelIterator::collect`] can build.
///
/// Items go in in their order, so among equal keys of a map the last value stays.
///
/// ```
/// use leafcutter::prelude::*;
///
/// struct Sorted(Vec<u32>);
///
/// impl FromParallelIterator<u32> for Sorted {
///     fn from_par_iter<I: IntoParallelIterator<Item = u32>>(items: I) -> Sorted {
///         let mut items: Vec<u32> = items.into_par_iter().collect();
///         items.par_sort();
///         Sorted(items)
///     }
/// }
/// let sorted: Sorted = [3, 1, 2].into_par_iter().collect();
/// assert_eq!(sorted.0, [1, 2, 3]);
/// ```
pub trait FromParallelIterator<T: Send> {
    /// Builds the collection.
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self;
}

/// A collection that a parallel loop can add to.
pub trait ParallelExtend<T: Send> {
    /// Adds the items in their order.
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I);
}

impl<T: Send> FromParallelIterator<T> for Vec<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
        items.into_par_iter().into_vec()
    }
}

impl<T: Send> ParallelExtend<T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I) {
        if self.capacity() == 0 {
            *self = items.into_par_iter().into_vec();
        } else {
            append(self, items.into_par_iter());
        }
    }
}

/// Collections that are made from a vector at little cost.
macro_rules! from_vec {
    ($($type:ty $(: $bound:path)?;)*) => {$(
        impl<T: Send $(+ $bound)?> FromParallelIterator<T> for $type {
            fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
                items.into_par_iter().into_vec().into()
            }
        }
    )*};
}

from_vec! {
    Box<[T]>;
    Rc<[T]>;
    Arc<[T]>;
    VecDeque<T>;
    BinaryHeap<T>: Ord;
}

impl<T: Send> FromParallelIterator<T> for LinkedList<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
        accumulate(items.into_par_iter(), Self::new, Self::push_back, |mut left, mut right| {
            left.append(&mut right);
            left
        })
    }
}

impl<T: Send> ParallelExtend<T> for LinkedList<T> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I) {
        self.append(&mut Self::from_par_iter(items));
    }
}

impl<T: Send> ParallelExtend<T> for VecDeque<T> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I) {
        match items.into_par_iter().into_vec() {
            items if self.capacity() == 0 => *self = items.into(),
            items => self.extend(items),
        }
    }
}

/// The items are made in parallel, and the caller inserts them.
macro_rules! inserted {
    ($([$($generics:tt)*] $type:ty: $item:ty;)*) => {$(
        impl<$($generics)*> ParallelExtend<$item> for $type {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                self.extend(items.into_par_iter().into_vec());
            }
        }
    )*};
}

inserted! {
    [T: Ord + Send] BinaryHeap<T>: T;
    [T: Ord + Send] BTreeSet<T>: T;
    [K: Ord + Send, V: Send] BTreeMap<K, V>: (K, V);
    [T: Eq + Hash + Send, S: BuildHasher] HashSet<T, S>: T;
    [K: Eq + Hash + Send, V: Send, S: BuildHasher] HashMap<K, V, S>: (K, V);
}

/// Collections that also take references, and copy what those refer to.
macro_rules! copying {
    ($([$($generics:tt)*] $type:ty: $item:ty => $copy:expr;)*) => {$(
        impl<'a, $($generics)*> ParallelExtend<$item> for $type {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                self.par_extend(items.into_par_iter().map($copy));
            }
        }
    )*};
}

copying! {
    [T: Copy + Send + Sync] Vec<T>: &'a T => |&item| item;
    [T: Copy + Send + Sync] VecDeque<T>: &'a T => |&item| item;
    [T: Copy + Send + Sync] LinkedList<T>: &'a T => |&item| item;
    [T: Copy + Ord + Send + Sync] BinaryHeap<T>: &'a T => |&item| item;
    [T: Copy + Ord + Send + Sync] BTreeSet<T>: &'a T => |&item| item;
    [T: Copy + Eq + Hash + Send + Sync, S: BuildHasher] HashSet<T, S>: &'a T => |&item| item;
    [K: Copy + Ord + Send + Sync, V: Copy + Send + Sync]
        BTreeMap<K, V>: (&'a K, &'a V) => |(&key, &value)| (key, value);
    [K: Copy + Eq + Hash + Send + Sync, V: Copy + Send + Sync, S: BuildHasher]
        HashMap<K, V, S>: (&'a K, &'a V) => |(&key, &value)| (key, value);
}

impl<T: Send, C> FromParallelIterator<T> for Cow<'_, C>
where
    C: ToOwned<Owned: FromParallelIterator<T>> + ?Sized,
{
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
        Cow::Owned(C::Owned::from_par_iter(items))
    }
}

impl FromParallelIterator<()> for () {
    fn from_par_iter<I: IntoParallelIterator<Item = ()>>(items: I) {
        items.into_par_iter().for_each(drop);
    }
}

impl ParallelExtend<()> for () {
    fn par_extend<I: IntoParallelIterator<Item = ()>>(&mut self, items: I) {
        Self::from_par_iter(items);
    }
}

impl<T: Send, L: ParallelExtend<T>, R: ParallelExtend<T>> ParallelExtend<T> for Either<L, R> {
    fn par_extend<I: IntoParallelIterator<Item = T>>(&mut self, items: I) {
        either::for_both!(self, collection => collection.par_extend(items));
    }
}

/// Pairs of collections, for items that `$divide` divides between two vectors.
macro_rules! pairs {
    ($($item:ty => $divide:ident;)*) => {$(
        impl<A: Send, B: Send, CA, CB> FromParallelIterator<$item> for (CA, CB)
        where
            CA: FromParallelIterator<A>,
            CB: FromParallelIterator<B>,
        {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> Self {
                let (firsts, seconds) = $divide(items.into_par_iter());
                (CA::from_par_iter(firsts), CB::from_par_iter(seconds))
            }
        }

        impl<A: Send, B: Send, CA, CB> ParallelExtend<$item> for (CA, CB)
        where
            CA: ParallelExtend<A>,
            CB: ParallelExtend<B>,
        {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                let (firsts, seconds) = $divide(items.into_par_iter());
                self.0.par_extend(firsts);
                self.1.par_extend(seconds);
            }
        }
    )*};
}

pairs! {
    (A, B) => unzip;
    Either<A, B> => partition;
}

/// Gives the earliest error. Items before it all run, and those after it stop.
impl<T: Send, E: Send, C: FromParallelIterator<T>> FromParallelIterator<Result<T, E>>
    for Result<C, E>
{
    fn from_par_iter<I: IntoParallelIterator<Item = Result<T, E>>>(items: I) -> Self {
        try_to_vec(items.into_par_iter()).map(C::from_par_iter)
    }
}

impl<T: Send, C: FromParallelIterator<T>> FromParallelIterator<Option<T>> for Option<C> {
    fn from_par_iter<I: IntoParallelIterator<Item = Option<T>>>(items: I) -> Self {
        items.into_par_iter().map(|item| item.ok_or(())).collect::<Result<C, ()>>().ok()
    }
}
