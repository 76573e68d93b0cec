//! Reductions for each key.

use std::collections::HashMap;
use std::hash::Hash;

use super::ParallelIterator;

pub(super) fn reduce<P, K, V>(pairs: P, op: &(impl Fn(V, V) -> V + Sync)) -> HashMap<K, V>
where
    P: ParallelIterator<Item = (K, V)>,
    K: Eq + Hash + Send,
    V: Send,
{
    let mut map = HashMap::new();
    for (key, value) in pairs.into_vec() {
        match map.remove_entry(&key) {
            Some((key, earlier)) => map.insert(key, op(earlier, value)),
            None => map.insert(key, value),
        };
    }
    map
}
