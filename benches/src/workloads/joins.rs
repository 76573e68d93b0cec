//! Workloads on `join`.

use std::hint::black_box;

use super::{Handle, enter, join};
use crate::kernels::{self, Node};

pub fn fib(n: u64) -> u64 {
    fn recurse(handle: Handle, n: u64) -> u64 {
        if n < 2 {
            return n;
        }
        let (a, b) = join(handle, move |h| recurse(h, n - 1), move |h| recurse(h, n - 2));
        a + b
    }
    enter(|handle| recurse(handle, black_box(n)))
}

pub fn tree_sum(root: &Node) -> u64 {
    fn recurse(handle: Handle, node: &Node) -> u64 {
        let Some([left, right]) = node.children.as_deref() else { return node.value };
        let (a, b) = join(handle, move |h| recurse(h, left), move |h| recurse(h, right));
        node.value + a + b
    }
    enter(|handle| recurse(handle, black_box(root)))
}

/// A balanced tree of `leaves`, each of which takes `steps`.
pub fn even_tree(leaves: u64, steps: u64) -> u64 {
    fn recurse(handle: Handle, first: u64, leaves: u64, steps: u64) -> u64 {
        if leaves == 1 {
            return kernels::burn(first, steps);
        }
        let left = leaves / 2;
        let (a, b) = join(
            handle,
            move |h| recurse(h, first, left, steps),
            move |h| recurse(h, first + left, leaves - left, steps),
        );
        a ^ b
    }
    enter(|handle| recurse(handle, 0, leaves, steps))
}

pub fn quicksort(keys: &[u64]) -> u64 {
    fn recurse(handle: Handle, keys: &mut [u64]) {
        if keys.len() > 1 {
            let (low, high) = kernels::partition(keys);
            join(handle, move |h| recurse(h, low), move |h| recurse(h, high));
        }
    }
    let mut keys = keys.to_vec();
    enter(|handle| recurse(handle, &mut keys));
    kernels::spot_check(&keys, |key| *key)
}

pub fn two_halves(steps: u64) -> u64 {
    let half = |seed| kernels::burn(seed, steps);
    let (a, b) = enter(|handle| join(handle, |_| half(1), |_| half(2)));
    a ^ b
}
