//! Workloads on `scope`.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use super::{Scope, scope};
use crate::kernels::{self, burn, checksum, mix};

/// Each node has ten children, down to `size` leaves.
pub fn skynet(first: u64, size: u64) -> u64 {
    if size == 1 {
        return first;
    }
    let (mut sums, part) = ([0; 10], size / 10);
    scope(|s| {
        for (at, sum) in (0..).zip(&mut sums) {
            s.spawn(move |_| *sum = skynet(first + at * part, part));
        }
    });
    checksum(&sums)
}

/// Splits `size` nodes among up to five children, in random and very unequal parts.
pub fn unbalanced_tree(seed: u64, size: u64) -> u64 {
    if size == 1 {
        return 1;
    }
    let mut counts = [0; 5];
    scope(|s| {
        let (mut left, mut seed) = (size - 1, seed);
        for (at, count) in counts.iter_mut().enumerate() {
            seed = mix(seed);
            let part = if at == 4 { left } else { (left * (seed >> 48)) >> 16 };
            left -= part;
            if part > 0 {
                s.spawn(move |_| *count = unbalanced_tree(seed, part));
            }
        }
    });
    1 + checksum(&counts)
}

pub fn spawn_recursively(slots: &mut [u64]) -> u64 {
    fn fill<'s>(s: &Scope<'s>, slots: &'s mut [u64], first: u64) {
        if let [slot] = slots {
            return *slot = mix(first);
        }
        let (low, high) = slots.split_at_mut(slots.len() / 2);
        let middle = first + low.len() as u64;
        s.spawn(move |s| fill(s, low, first));
        s.spawn(move |s| fill(s, high, middle));
    }
    scope(|s| fill(s, slots, 0));
    take_checksum(slots)
}

/// Also clears the slots, so that a task lost in the next call shows.
fn take_checksum(slots: &mut [u64]) -> u64 {
    slots.iter_mut().fold(0, |sum, slot| sum.wrapping_add(std::mem::take(slot)))
}

/// Each closure carries `WORDS` words besides its slot.
fn spawn_each<'s, const WORDS: usize>(s: &Scope<'s>, slots: &'s mut [u64]) {
    for (at, slot) in (0..).zip(slots) {
        let payload: [u64; WORDS] = std::array::from_fn(|word| at + word as u64);
        s.spawn(move |_| *slot = mix(checksum(&payload)));
    }
}

pub fn flat<const WORDS: usize>(slots: &mut [u64]) -> u64 {
    scope(|s| spawn_each::<WORDS>(s, slots));
    take_checksum(slots)
}

pub fn flat_from_inner_scope(slots: &mut [u64]) -> u64 {
    scope(|outer| {
        let slots = &mut *slots;
        scope(|inner| {
            for part in slots.chunks_mut(25_000) {
                inner.spawn(move |_| spawn_each::<1>(outer, part));
            }
        });
    });
    take_checksum(slots)
}

pub fn queens(size: u32, columns: u32, rising: u32, falling: u32) -> u64 {
    let all = (1 << size) - 1;
    if columns == all {
        return 1;
    }
    let mut counts = [0; 12];
    scope(|s| {
        let mut free = all & !(columns | rising | falling);
        for count in &mut counts {
            if free == 0 {
                break;
            }
            let bit = free.isolate_lowest_one();
            free ^= bit;
            s.spawn(move |_| {
                *count = queens(size, columns | bit, (rising | bit) << 1, (falling | bit) >> 1);
            });
        }
    });
    checksum(&counts)
}

pub fn tasks(count: usize, steps: u64) -> u64 {
    let mut results = [0; 64];
    let results = &mut results[..black_box(count)];
    scope(|s| {
        for (seed, result) in (0..).zip(&mut *results) {
            s.spawn(move |_| *result = burn(seed, steps));
        }
    });
    checksum(&*results)
}

pub fn blocked_matmul(matrix: &[f32], size: usize) -> u64 {
    let mut product = vec![0.0; size * size];
    scope(|s| {
        for (rows, out) in matrix.chunks(16 * size).zip(product.chunks_mut(16 * size)) {
            s.spawn(move |_| kernels::multiply_rows(rows, matrix, out, size));
        }
    });
    kernels::spot_check(&product, |value| value.to_bits().into())
}

/// A tree of scopes with these numbers of children, whose leaves sleep for `nap(seed)` µs.
pub fn sleeping_leaves(widths: &[usize], seed: u64, nap: fn(u64) -> u64) -> u64 {
    let Some((&width, deeper)) = widths.split_first() else {
        thread::sleep(Duration::from_micros(nap(seed)));
        return seed;
    };
    let mut results = vec![0; width];
    scope(|s| {
        for (at, result) in (0..).zip(&mut results) {
            s.spawn(move |_| *result = sleeping_leaves(deeper, mix(mix(seed) + at), nap));
        }
    });
    checksum(&results)
}
