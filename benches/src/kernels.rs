//! Sequential work and inputs. Kernels are never inlined, so every library runs the same code.

use std::hint::black_box;

#[inline(always)]
pub fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(1);
    value ^ (value >> 29)
}

/// About 2 ns of dependent arithmetic for each step.
#[inline(never)]
pub fn burn(seed: u64, steps: u64) -> u64 {
    (0..black_box(steps)).fold(seed, |value, _| mix(value))
}

pub fn checksum<'a>(values: impl IntoIterator<Item = &'a u64>) -> u64 {
    values.into_iter().fold(0, |sum, value| sum.wrapping_add(*value))
}

/// A checksum of the order too, from a sample small enough not to weigh on the timing.
pub fn spot_check<T>(values: &[T], number: impl Fn(&T) -> u64) -> u64 {
    let samples = values.iter().step_by(values.len() / 509 + 1);
    samples.fold(values.len() as u64, |sum, value| mix(sum ^ number(value)))
}

pub fn random_keys(count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(7);
    (0..count).map(|_| random.u64(..)).collect()
}

pub struct Node {
    pub value: u64,
    pub children: Option<Box<[Node; 2]>>,
}

impl Node {
    pub fn tree(levels: u32) -> Node {
        let children = (levels > 1).then(|| Box::new([levels - 1; 2].map(Node::tree)));
        Node { value: levels.into(), children }
    }
}

/// Partitions around the middle key, and returns the keys below and above it.
#[inline(never)]
pub fn partition(keys: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = keys.len() - 1;
    keys.swap(last / 2, last);
    let (pivot, mut below) = (keys[last], 0);
    for at in 0..last {
        let is_below = keys[at] < pivot;
        keys.swap(at, below);
        below += usize::from(is_below);
    }
    keys.swap(below, last);
    let (low, high) = keys.split_at_mut(below);
    (low, &mut high[1..])
}

/// Multiplies some rows of a square matrix by all of another.
#[inline(never)]
pub fn multiply_rows(rows: &[f32], right: &[f32], product: &mut [f32], size: usize) {
    for (k, right) in right.chunks(size).enumerate() {
        for (row, out) in rows.chunks(size).zip(product.chunks_mut(size)) {
            let factor = row[k];
            out.iter_mut().zip(right).for_each(|(out, right)| *out += factor * right);
        }
    }
}
