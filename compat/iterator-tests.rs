//! The crate root under which `iterator-suite` builds rayon's tests. It gives leafcutter rayon's
//! name.
#![allow(warnings)]

extern crate self as rayon;
extern crate self as rayon_core;

pub use leafcutter::*;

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
