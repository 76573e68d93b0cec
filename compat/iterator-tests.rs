//! The crate root under which `iterator-suite` builds rayon's tests. It gives leafcutter rayon's
//! name, and the few pool calls that those tests make, ported as docs/rayon.md says.
#![allow(warnings)]

extern crate self as rayon;
extern crate self as rayon_core;

pub use leafcutter::*;

#[derive(Default)]
pub struct ThreadPoolBuilder(Option<usize>);

impl ThreadPoolBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn num_threads(self, threads: usize) -> Self {
        ThreadPoolBuilder(Some(threads))
    }

    pub fn build(self) -> Result<ThreadPool, BuildError> {
        Pool::builder().threads(self.0.unwrap_or_else(current_num_threads)).build().map(ThreadPool)
    }
}

pub struct ThreadPool(Pool);

impl ThreadPool {
    pub fn install<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        self.0.run(f)
    }
}

#[cfg(doctest)]
mod compile_fail;
#[cfg(doctest)]
mod examples;

/// The names that rayon's unit tests take from the modules around them.
#[cfg(test)]
mod unit {
    use std::ops::{Range, RangeInclusive};

    use crate::iter::*;
    use crate::prelude::*;
    use std::cmp::Ordering;
    use std::collections::LinkedList;

    include!("unit.rs");
}

#[cfg(test)]
mod integration;
