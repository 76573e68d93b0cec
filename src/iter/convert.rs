//! The ways from a collection to a parallel iterator.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};

use super::{Chain, IntoIter, Iter, IterMut, ParallelIterator};

/// Something that a parallel loop can consume.
///
/// ```
/// use leafcutter::prelude::*;
///
/// fn total(numbers: impl IntoParallelIterator<Item = u32>) -> u32 {
///     numbers.into_par_iter().sum()
/// }
/// assert_eq!(total(1..=4) + total(vec![5, 6]) + total([7]), 28);
/// ```
pub trait IntoParallelIterator {
    /// The iterator that it turns into.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// What the iterator yields.
    type Item: Send;

    /// Turns this into a parallel iterator.
    fn into_par_iter(self) -> Self::Iter;
}

/// Gives `par_iter` to every type whose shared reference is an [`IntoParallelIterator`].
pub trait IntoParallelRefIterator<'data> {
    /// The iterator that borrows it.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// What the iterator yields.
    type Item: Send + 'data;

    /// Iterates in parallel, by reference.
    fn par_iter(&'data self) -> Self::Iter;
}

/// Gives `par_iter_mut` to every type whose mutable reference is an [`IntoParallelIterator`].
pub trait IntoParallelRefMutIterator<'data> {
    /// The iterator that borrows it.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// What the iterator yields.
    type Item: Send + 'data;

    /// Iterates in parallel, by mutable reference.
    fn par_iter_mut(&'data mut self) -> Self::Iter;
}

impl<P: ParallelIterator> IntoParallelIterator for P {
    type Iter = P;
    type Item = P::Item;

    fn into_par_iter(self) -> P {
        self
    }
}

impl<'data, C: ?Sized + 'data> IntoParallelRefIterator<'data> for C
where
    &'data C: IntoParallelIterator,
{
    type Iter = <&'data C as IntoParallelIterator>::Iter;
    type Item = <&'data C as IntoParallelIterator>::Item;

    fn par_iter(&'data self) -> Self::Iter {
        self.into_par_iter()
    }
}

impl<'data, C: ?Sized + 'data> IntoParallelRefMutIterator<'data> for C
where
    &'data mut C: IntoParallelIterator,
{
    type Iter = <&'data mut C as IntoParallelIterator>::Iter;
    type Item = <&'data mut C as IntoParallelIterator>::Item;

    fn par_iter_mut(&'data mut self) -> Self::Iter {
        self.into_par_iter()
    }
}

/// For references to what holds a slice.
macro_rules! as_slice {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<'a, T: Sync, $($generics)*> IntoParallelIterator for &'a $type {
            type Iter = Iter<'a, T>;
            type Item = &'a T;

            fn into_par_iter(self) -> Self::Iter {
                <&[T]>::into_par_iter(self)
            }
        }

        impl<'a, T: Send, $($generics)*> IntoParallelIterator for &'a mut $type {
            type Iter = IterMut<'a, T>;
            type Item = &'a mut T;

            fn into_par_iter(self) -> Self::Iter {
                <&mut [T]>::into_par_iter(self)
            }
        }
    )*};
}

as_slice! {
    [] Vec<T>;
    [] Box<[T]>;
    [const N: usize] [T; N];
}

/// For what gives up its buffer as a vector.
macro_rules! as_vec {
    ($($type:ty),*) => {$(
        impl<T: Send> IntoParallelIterator for $type {
            type Iter = IntoIter<T>;
            type Item = T;

            fn into_par_iter(self) -> IntoIter<T> {
                Vec::from(self).into_par_iter()
            }
        }
    )*};
}
as_vec!(Box<[T]>, VecDeque<T>, BinaryHeap<T>);

impl<'a, T: Sync> IntoParallelIterator for &'a BinaryHeap<T> {
    type Iter = Iter<'a, T>;
    type Item = &'a T;

    fn into_par_iter(self) -> Self::Iter {
        self.as_slice().into_par_iter()
    }
}

impl<'a, T: Sync> IntoParallelIterator for &'a VecDeque<T> {
    type Iter = Chain<Iter<'a, T>, Iter<'a, T>>;
    type Item = &'a T;

    fn into_par_iter(self) -> Self::Iter {
        let (front, back) = self.as_slices();
        front.into_par_iter().chain(back)
    }
}

impl<'a, T: Send> IntoParallelIterator for &'a mut VecDeque<T> {
    type Iter = Chain<IterMut<'a, T>, IterMut<'a, T>>;
    type Item = &'a mut T;

    fn into_par_iter(self) -> Self::Iter {
        let (front, back) = self.as_mut_slices();
        front.into_par_iter().chain(back)
    }
}

/// For everything else: the caller first gathers the items, or references to them.
macro_rules! through_vec {
    ($([$($generics:tt)*] $type:ty => $item:ty;)*) => {$(
        impl<$($generics)*> IntoParallelIterator for $type {
            type Iter = IntoIter<$item>;
            type Item = $item;

            fn into_par_iter(self) -> Self::Iter {
                Vec::from_iter(self).into_par_iter()
            }
        }
    )*};
}

through_vec! {
    [T: Send] LinkedList<T> => T;
    ['a, T: Sync] &'a LinkedList<T> => &'a T;
    ['a, T: Send] &'a mut LinkedList<T> => &'a mut T;
    [T: Send] BTreeSet<T> => T;
    ['a, T: Sync] &'a BTreeSet<T> => &'a T;
    [T: Send, S] HashSet<T, S> => T;
    ['a, T: Sync, S] &'a HashSet<T, S> => &'a T;
    [K: Send, V: Send] BTreeMap<K, V> => (K, V);
    ['a, K: Sync, V: Sync] &'a BTreeMap<K, V> => (&'a K, &'a V);
    ['a, K: Sync, V: Send] &'a mut BTreeMap<K, V> => (&'a K, &'a mut V);
    [K: Send, V: Send, S] HashMap<K, V, S> => (K, V);
    ['a, K: Sync, V: Sync, S] &'a HashMap<K, V, S> => (&'a K, &'a V);
    ['a, K: Sync, V: Send, S] &'a mut HashMap<K, V, S> => (&'a K, &'a mut V);
}
