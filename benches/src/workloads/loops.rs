//! Workloads on parallel iterators.

use super::prelude::*;
use crate::kernels::{mix, spot_check};

pub fn update(values: &mut [u32]) -> u64 {
    values.par_iter_mut().for_each(|value| *value |= *value >> 31);
    values[values.len() / 2].into()
}

/// The terms are small integers, so that every grouping gives the same sum.
pub fn dot(a: &[f64], b: &[f64]) -> u64 {
    a.par_iter().zip(b).map(|(a, b)| a * b).sum::<f64>() as u64
}

pub fn largest(values: &[u32]) -> u64 {
    values.par_iter().copied().max().unwrap_or(0).into()
}

pub fn map_collect(keys: &[u64]) -> u64 {
    spot_check(&keys.par_iter().map(|&key| mix(key)).collect::<Vec<_>>(), |key| *key)
}

pub fn filter_collect(keys: &[u64]) -> u64 {
    let kept: Vec<u64> = keys.par_iter().copied().filter(|key| key % 3 == 0).collect();
    spot_check(&kept, |key| *key)
}

pub fn try_collect(keys: &[u64]) -> u64 {
    let checked: Option<Vec<u64>> = keys.par_iter().map(|key| key.checked_add(1)).collect();
    spot_check(&checked.expect("no key is the largest"), |key| *key)
}

pub fn sums_inside_joins(rows: &[Vec<u32>]) -> u64 {
    if let [row] = rows {
        return row.par_iter().map(|&value| u64::from(value)).sum();
    }
    let (left, right) = rows.split_at(rows.len() / 2);
    let (a, b) = super::join((), |()| sums_inside_joins(left), |()| sums_inside_joins(right));
    a + b
}
