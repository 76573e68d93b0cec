//! The three ways to give an order.

use std::cmp::Ordering;

/// An order, which need not be consistent.
pub(in crate::iter) trait Order<T>: Sync {
    fn is_less(&self, a: &T, b: &T) -> bool;

    fn compare(&self, a: &T, b: &T) -> Ordering;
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
}
