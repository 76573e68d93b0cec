//! The modules that the crate's root has for the iterators over std's types.

pub mod slice {
    //! Parallel iterators over slices, and sorts.
    pub use crate::iter::slice::{ParallelSlice, ParallelSliceMut};
    pub use crate::iter::sources::{Chunks, ChunksMut, Iter, IterMut, Windows};
}

pub mod vec {
    //! Parallel iterators over vectors.
    pub use crate::iter::sources::IntoIter;
}
