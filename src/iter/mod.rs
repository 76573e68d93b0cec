//! Parallel iterators and sorts.
