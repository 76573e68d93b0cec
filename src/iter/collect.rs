//! The collections that a loop can fill.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use super::consumers::{accumulate, append, try_to_vec};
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

impl<'a, T: Copy + Send + Sync> ParallelExtend<&'a T> for Vec<T> {
    fn par_extend<I: IntoParallelIterator<Item = &'a T>>(&mut self, items: I) {
        append(self, items.into_par_iter().copied());
    }
}

/// The items are made in parallel, and the caller inserts them.
macro_rules! through_vec {
    (collect $([$($generics:tt)*] $type:ty: $item:ty;)*) => {$(
        impl<$($generics)*> FromParallelIterator<$item> for $type {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> Self {
                items.into_par_iter().into_vec().into_iter().collect()
            }
        }
    )*};
    (extend $([$($generics:tt)*] $type:ty: $item:ty;)*) => {$(
        impl<$($generics)*> ParallelExtend<$item> for $type {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                self.extend(items.into_par_iter().into_vec());
            }
        }
    )*};
    (collect and extend $($list:tt)*) => {
        through_vec!(collect $($list)*);
        through_vec!(extend $($list)*);
    };
}

through_vec! { collect
    [T: Send] Box<[T]>: T;
    [T: Send] Rc<[T]>: T;
    [T: Send] Arc<[T]>: T;
    [T: Eq + Hash + Send, S: BuildHasher + Default] HashSet<T, S>: T;
    [K: Eq + Hash + Send, V: Send, S: BuildHasher + Default] HashMap<K, V, S>: (K, V);
}

through_vec! { collect and extend
    [T: Send] VecDeque<T>: T;
    [T: Send] LinkedList<T>: T;
    [T: Ord + Send] BinaryHeap<T>: T;
    [T: Ord + Send] BTreeSet<T>: T;
    [K: Ord + Send, V: Send] BTreeMap<K, V>: (K, V);
}

through_vec! { extend
    [T: Eq + Hash + Send, S: BuildHasher] HashSet<T, S>: T;
    [K: Eq + Hash + Send, V: Send, S: BuildHasher] HashMap<K, V, S>: (K, V);
}

macro_rules! text {
    ($([$($lifetime:lifetime)?] $item:ty => $push:expr;)*) => {$(
        impl<$($lifetime)?> FromParallelIterator<$item> for String {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> String {
                let add = |text: &mut String, item: $item| $push(text, &item);
                accumulate(items.into_par_iter(), String::new, add, |left, right| left + &right)
            }
        }

        impl<$($lifetime)?> ParallelExtend<$item> for String {
            fn par_extend<I: IntoParallelIterator<Item = $item>>(&mut self, items: I) {
                self.push_str(&String::from_par_iter(items));
            }
        }
    )*};
}

text! {
    [] char => push_char;
    ['a] &'a char => push_char;
    ['a] &'a str => String::push_str;
    [] String => String::push_str;
    [] Box<str> => String::push_str;
    ['a] Cow<'a, str> => String::push_str;
}

#[inline]
fn push_char(text: &mut String, letter: &char) {
    text.push(*letter);
}

impl FromParallelIterator<()> for () {
    fn from_par_iter<I: IntoParallelIterator<Item = ()>>(items: I) {
        items.into_par_iter().for_each(drop);
    }
}

impl<A: Send, B: Send, CA, CB> FromParallelIterator<(A, B)> for (CA, CB)
where
    CA: Default + ParallelExtend<A>,
    CB: Default + ParallelExtend<B>,
{
    fn from_par_iter<I: IntoParallelIterator<Item = (A, B)>>(items: I) -> Self {
        items.into_par_iter().unzip()
    }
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
