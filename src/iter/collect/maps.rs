//! Maps and sets. Among equal keys of a map, the last value stays.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};

use super::FromParallelIterator;
use crate::iter::{IntoParallelIterator, ParallelIterator, ParallelSliceMut};

/// Items in the first batch that tests for repeated keys. Fewer are not worth sharing.
const FIRST_BATCH: usize = 256;

/// The test ends once fewer than this many batches are left. Each thread may meet every key, and
/// the merges would then cost what they save.
const BATCHES_LEFT: usize = 8;

/// Keys repeat if a batch has at most this fraction of new ones.
const NEW_KEYS: usize = 4;

/// A hash map or set.
trait Table<T>: Default + Extend<T> + IntoIterator<Item = T> + Send {
    fn len(&self) -> usize;

    fn reserve(&mut self, additional: usize);
}

/// Only one thread can fill a table. So others help if keys repeat, by weeding those out.
fn fill<T: Send, C: Table<T>>(items: Vec<T>) -> C {
    let (mut table, len, threads) = (C::default(), items.len(), crate::current_num_threads());
    table.reserve(len);
    let (mut items, mut batch) = (items.into_iter(), FIRST_BATCH);
    while threads > 1 && items.len() / BATCHES_LEFT > batch {
        let before = table.len();
        table.extend(items.by_ref().take(batch));
        if table.len() - before <= batch / NEW_KEYS {
            let parts = Vec::from_iter(items).into_par_iter().fold(C::default, |mut part, item| {
                part.extend([item]);
                part
            });
            table.extend(parts.reduce_with(merged).into_iter().flatten());
            return table;
        }
        batch = len - items.len();
    }
    table.extend(items);
    table
}

fn merged<T, C: Table<T>>(mut earlier: C, later: C) -> C {
    earlier.extend(later);
    earlier
}

macro_rules! tables {
    ($([$($generics:tt)*] $type:ty: $item:ty;)*) => {$(
        impl<$($generics)*, S: BuildHasher + Default + Send> Table<$item> for $type {
            fn len(&self) -> usize {
                <$type>::len(self)
            }

            fn reserve(&mut self, additional: usize) {
                <$type>::reserve(self, additional);
            }
        }

        impl<$($generics)*, S: BuildHasher + Default + Send> FromParallelIterator<$item> for $type {
            fn from_par_iter<I: IntoParallelIterator<Item = $item>>(items: I) -> Self {
                fill(items.into_par_iter().into_vec())
            }
        }
    )*};
}

tables! {
    [T: Eq + Hash + Send] HashSet<T, S>: T;
    [K: Eq + Hash + Send, V: Send] HashMap<K, V, S>: (K, V);
}

// Std builds a tree from sorted items in linear time, and the sort is stable.

impl<T: Ord + Send> FromParallelIterator<T> for BTreeSet<T> {
    fn from_par_iter<I: IntoParallelIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_par_iter().into_vec();
        items.par_sort();
        BTreeSet::from_iter(items)
    }
}

impl<K: Ord + Send, V: Send> FromParallelIterator<(K, V)> for BTreeMap<K, V> {
    fn from_par_iter<I: IntoParallelIterator<Item = (K, V)>>(items: I) -> Self {
        let mut items = items.into_par_iter().into_vec();
        items.par_sort_by(|a, b| a.0.cmp(&b.0));
        BTreeMap::from_iter(items)
    }
}
