//! Parallel iterators and sorts, under rayon's names.
//!
//! ```
//! use leafcutter::prelude::*;
//!
//! let mut words = vec!["leaf", "cutter", "ant"];
//! let letters: usize = words.par_iter().map(|word| word.len()).sum();
//! assert_eq!(letters, 13);
//! words.par_sort();
//! assert_eq!(words, ["ant", "cutter", "leaf"]);
//! ```
//!
//! Results equal the sequential iterator's, ties and order included. Floats may round otherwise,
//! but do so in the same way on every run and at every thread count. A panic or an error stops
//! the loop, and every item is dropped exactly once.

mod adaptors;
mod by_key;
mod collect;
mod consumers;
mod convert;
mod engine;
mod fold;
mod indexed;
pub(crate) mod modules;
mod parallel;
mod prefix;
#[cfg(feature = "indicatif")]
mod progress;
mod seed;
mod slice;
mod sort;
mod sources;
mod string;

pub use either::Either;

pub use self::adaptors::*;
pub use self::collect::{FromParallelIterator, ParallelExtend};
pub use self::convert::{
    IntoParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator,
};
pub use self::fold::{Fold, FoldChunks, FoldChunksWith, FoldWith, TryFold, TryFoldWith};
pub use self::indexed::IndexedParallelIterator;
pub use self::parallel::ParallelIterator;
#[cfg(feature = "indicatif")]
pub use self::progress::{ParallelProgress, Progress};
pub use self::slice::{ParallelSlice, ParallelSliceMut};
#[allow(deprecated)]
pub use self::sources::*;
pub use self::string::ParallelString;
