//! The loop workloads that need only a mapped sum, which every library can spell.

use std::ops::Range;

use super::{sum_range, sum_slice};
use crate::kernels::{burn, mix};

pub fn sum(values: &[u32]) -> u64 {
    sum_slice(values, |&value| u64::from(value ^ 5))
}

pub fn hash(len: usize) -> u64 {
    sum_range(0..len, |index| mix(index as u64) >> 32)
}

pub fn nested(rows: &[Vec<u32>]) -> u64 {
    sum_slice(rows, |row| sum(row))
}

pub fn even(len: usize, steps: u64) -> u64 {
    sum_range(0..len, |index| burn(index as u64, steps) >> 32)
}

pub fn nested_even(outer: usize, inner: usize, steps: u64) -> u64 {
    sum_range(0..outer, |_| even(inner, steps))
}

/// The items in `heavy` take `steps`, and the others next to nothing.
pub fn bunched(len: usize, heavy: Range<usize>, steps: u64) -> u64 {
    sum_range(0..len, |index| {
        let seed = index as u64;
        (if heavy.contains(&index) { burn(seed, steps) } else { mix(seed) }) >> 32
    })
}
