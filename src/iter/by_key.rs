//! `reduce_by_key`.
//!
//! Each range of the loop fills a table of its own. Small tables merge as their ranges do. Large
//! ones are scattered into *shards* by hash, and each shard is reduced by one thread. Only the last
//! step is serial, as nothing but insertion fills a `HashMap`.

use std::collections::HashMap;
use std::collections::hash_map::{Entry, OccupiedEntry};
use std::hash::{BuildHasher, Hash, RandomState};
use std::{mem, ptr};

use super::consumers::accumulate;
use super::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use crate::pool::{current_num_threads, join};
use crate::sched::pause;
use crate::unwind;

/// Entries in the largest table that one thread merges into another: about 10 µs.
const LARGEST_MERGED: usize = 1024;

/// Entries in a shard, so that its table and its part of the result fit a core's cache.
const SHARD: usize = 8192;

/// The most shards. A thread that scatters writes to all of them by turns.
const MOST_SHARDS: usize = 1024;

/// Batches of shards. One is inserted while the next is reduced, so only the first is waited for.
const BATCHES: usize = 8;

/// The hasher is quicker than std's. It has a random seed too, and the table is gone before
/// anything could show that.
struct Table<K, V>(HashMap<K, V, foldhash::fast::RandomState>);

impl<K: Eq + Hash, V> Table<K, V> {
    fn with_capacity(capacity: usize) -> Self {
        Table(HashMap::with_capacity_and_hasher(capacity, Default::default()))
    }

    #[inline]
    fn add(&mut self, (key, value): (K, V), op: &impl Fn(V, V) -> V) {
        match self.0.entry(key) {
            Entry::Occupied(entry) => unwind::with_cleanup(
                &mut Some(entry),
                |entry| {
                    let slot = entry.as_mut().expect("only a panic takes it").get_mut();
                    // SAFETY: the slot is filled again, or else removed and forgotten below. A slot
                    // of `Option<V>` would make tables of numbers half as large again.
                    unsafe { ptr::write(slot, op(ptr::read(slot), value)) }
                },
                |entry| {
                    let pair = entry.take().map(OccupiedEntry::remove_entry);
                    // The value is forgotten first, as dropping the key may panic too.
                    drop(pair.map(|(key, value)| (mem::forget(value), key)));
                },
            ),
            Entry::Vacant(entry) => _ = entry.insert(value),
        }
    }
}

/// The tables of adjacent ranges, in their order.
struct Tables<K, V> {
    earlier: Vec<Table<K, V>>,
    last: Table<K, V>,
}

impl<K: Eq + Hash, V> Tables<K, V> {
    fn append(mut self, later: Self, op: &impl Fn(V, V) -> V) -> Self {
        for table in later.earlier.into_iter().chain([later.last]) {
            if table.0.len() <= LARGEST_MERGED {
                table.0.into_iter().for_each(|pair| self.last.add(pair, op));
            } else {
                self.earlier.push(mem::replace(&mut self.last, table));
            }
        }
        self
    }
}

pub(super) fn reduce<K: Eq + Hash + Send, V: Send>(
    pairs: impl ParallelIterator<Item = (K, V)>,
    op: &(impl Fn(V, V) -> V + Sync),
) -> HashMap<K, V> {
    let Tables { earlier: mut tables, last } = accumulate(
        pairs,
        || Tables { earlier: Vec::new(), last: Table::with_capacity(0) },
        |tables, pair| tables.last.add(pair, op),
        |earlier, later| earlier.append(later, op),
    );
    if tables.is_empty() && last.0.len() <= SHARD {
        return last.0.into_iter().collect();
    }
    tables.push(last);
    let hasher = RandomState::new();
    let reduce_shard = |lists: Vec<Vec<(K, V)>>| {
        let mut table = Table::with_capacity(lists.iter().map(Vec::len).max().unwrap_or(0));
        lists.into_iter().flatten().for_each(|pair| table.add(pair, op));
        Vec::from_iter(table.0)
    };
    let total: usize = tables.iter().map(|table| table.0.len()).sum();
    let mut shards = scatter(tables, &hasher);
    let count = shards.len();
    let batch = (count / BATCHES).max(current_num_threads());
    let mut reduce_batch = || -> Vec<_> {
        let lists = shards.split_off(shards.len().saturating_sub(batch));
        lists.into_par_iter().with_max_len(1).map(reduce_shard).collect()
    };
    // The first batch is a fair sample of the keys. To grow, the map would hash them all again.
    let mut reduced = reduce_batch();
    let sampled: usize = reduced.iter().map(Vec::len).sum();
    let keys = (sampled + 4 * sampled.isqrt()).div_ceil(reduced.len()).saturating_mul(count);
    let mut map = HashMap::with_capacity_and_hasher(keys.min(total), hasher);
    while !reduced.is_empty() {
        let insert = |shard| {
            map.extend(shard);
            pause::point();
        };
        reduced = join(|| reduced.into_iter().for_each(insert), &mut reduce_batch).1;
    }
    map
}

/// For each shard, its entries of each table.
///
/// std's map places a key by the low bits of its hash. The highest of those choose the shard, so a
/// shard's keys will lie close together in a map with this hasher. Only speed depends on that.
fn scatter<K: Eq + Hash + Send, V: Send>(
    tables: Vec<Table<K, V>>,
    hasher: &RandomState,
) -> Vec<Vec<Vec<(K, V)>>> {
    let sizes = || tables.iter().map(|table| table.0.len());
    let (total, largest) = (sizes().sum::<usize>(), sizes().max().unwrap_or(0));
    let wanted = (total / SHARD).max(2 * current_num_threads());
    let count = wanted.min(MOST_SHARDS).next_power_of_two();
    // The result has at least so many buckets. With a few times more, a shard fills a few spots.
    let buckets = largest.max(count).next_power_of_two();
    let shift = (buckets / count).ilog2();
    let scatter_table = |table: Table<K, V>| {
        let even_share = table.0.len() / count;
        let room = even_share + 2 * even_share.isqrt();
        let mut lists: Vec<_> = (0..count).map(|_| Vec::with_capacity(room)).collect();
        for (index, pair) in table.0.into_iter().enumerate() {
            lists[(hasher.hash_one(&pair.0) >> shift) as usize & (count - 1)].push(pair);
            if index.is_multiple_of(SHARD) {
                pause::point();
            }
        }
        lists
    };
    let by_table: Vec<_> = tables.into_par_iter().with_max_len(1).map(scatter_table).collect();
    let mut shards: Vec<_> = (0..count).map(|_| Vec::with_capacity(by_table.len())).collect();
    for lists in by_table {
        shards.iter_mut().zip(lists).for_each(|(shard, list)| shard.push(list));
    }
    shards
}
