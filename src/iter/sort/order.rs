//! The three ways to give an order.

use std::cmp::Ordering;

/// An order, with the sorts of std that suit it best.
pub(in crate::iter) trait Order<T>: Sync {
    fn is_less(&self, a: &T, b: &T) -> bool;

    fn compare(&self, a: &T, b: &T) -> Ordering;

    fn sort(&self, slice: &mut [T]);

    fn sort_unstable(&self, slice: &mut [T]);
}

pub(in crate::iter) struct Natural;
pub(in crate::iter) struct By<F>(pub F);
pub(in crate::iter) struct ByKey<F>(pub F);

impl<T: Ord> Order<T> for Natural {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        a < b
    }

    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        a.cmp(b)
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort();
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable();
    }
}

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Order<T> for By<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a, b).is_lt()
    }

    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        self.0(a, b)
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort_by(&self.0);
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable_by(&self.0);
    }
}

impl<T, K: Ord, F: Fn(&T) -> K + Sync> Order<T> for ByKey<F> {
    #[inline]
    fn is_less(&self, a: &T, b: &T) -> bool {
        self.0(a) < self.0(b)
    }

    #[inline]
    fn compare(&self, a: &T, b: &T) -> Ordering {
        self.0(a).cmp(&self.0(b))
    }

    fn sort(&self, slice: &mut [T]) {
        slice.sort_by_key(&self.0);
    }

    fn sort_unstable(&self, slice: &mut [T]) {
        slice.sort_unstable_by_key(&self.0);
    }
}
