//! The modules that the crate's root has for the iterators over std's types, as rayon's has.

pub mod array {
    //! Parallel iterators over arrays.
    pub use crate::iter::sources::array::IntoIter;
}

/// Names the iterators that yield owned, shared and mutable items out of one `$source` type.
macro_rules! names {
    ($source:ident: $($name:ident<$($lifetime:lifetime,)? $($T:ident),*> = $item:ty;)*) => {$(
        #[doc = concat!("Yields `", stringify!($item), "`.")]
        pub type $name<$($lifetime,)? $($T),*> = $source<$item>;
    )*};
}

pub mod collections {
    //! Parallel iterators over std's collections.
    //!
    //! A `VecDeque` or `BinaryHeap` is split in place. For the others, the caller first gathers
    //! the items, or references to them, in a vector.

    pub mod binary_heap {
        //! Parallel iterators over a `BinaryHeap`, in no set order.
        use std::collections::BinaryHeap;

        pub use crate::iter::{IntoIter, Iter};

        /// See [`par_drain`](crate::iter::ParallelDrainFull::par_drain).
        pub type Drain<'a, T> = crate::iter::sources::drain::Drain<'a, T, BinaryHeap<T>>;
    }

    pub mod vec_deque {
        //! Parallel iterators over a `VecDeque`.
        use std::collections::VecDeque;

        pub use crate::iter::IntoIter;
        use crate::iter::{self, Chain};

        /// Yields `&'a T`.
        pub type Iter<'a, T> = Chain<iter::Iter<'a, T>, iter::Iter<'a, T>>;
        /// Yields `&'a mut T`.
        pub type IterMut<'a, T> = Chain<iter::IterMut<'a, T>, iter::IterMut<'a, T>>;
        /// See [`par_drain`](crate::iter::ParallelDrainRange::par_drain).
        pub type Drain<'a, T> = crate::iter::sources::drain::Drain<'a, T, VecDeque<T>>;
    }

    macro_rules! gathered {
        ($($module:ident { $($names:tt)* })*) => {$(
            #[doc = concat!("Parallel iterators over the collection in std's `", stringify!($module), "`.")]
            pub mod $module {
                use crate::iter::IntoIter as Gathered;
                names!(Gathered: $($names)*);
            }
        )*};
    }

    gathered! {
        btree_map {
            IntoIter<K, V> = (K, V);
            Iter<'a, K, V> = (&'a K, &'a V);
            IterMut<'a, K, V> = (&'a K, &'a mut V);
        }
        btree_set {
            IntoIter<T> = T;
            Iter<'a, T> = &'a T;
        }
        hash_map {
            IntoIter<K, V> = (K, V);
            Iter<'a, K, V> = (&'a K, &'a V);
            IterMut<'a, K, V> = (&'a K, &'a mut V);
            Drain<'a, K, V> = (K, V);
        }
        hash_set {
            IntoIter<T> = T;
            Iter<'a, T> = &'a T;
            Drain<'a, T> = T;
        }
        linked_list {
            IntoIter<T> = T;
            Iter<'a, T> = &'a T;
            IterMut<'a, T> = &'a mut T;
        }
    }
}

pub mod option {
    //! Parallel iterators over the value in a `Some`.
    use crate::iter::Once;

    names!(Once: IntoIter<T> = T; Iter<'a, T> = &'a T; IterMut<'a, T> = &'a mut T;);
}

pub mod range {
    //! Parallel iterators over `a..b`.
    pub use crate::iter::RangeIter as Iter;
}

pub mod range_inclusive {
    //! Parallel iterators over `a..=b`.
    pub use crate::iter::RangeIter as Iter;
}

pub mod result {
    //! Parallel iterators over the value in an `Ok`.
    pub use super::option::{IntoIter, Iter, IterMut};
}

pub mod slice {
    //! Parallel iterators over slices, and sorts.
    pub use crate::iter::slice::{ParallelSlice, ParallelSliceMut};
    pub use crate::iter::sources::chunks::{
        Chunks, ChunksExact, ChunksExactMut, ChunksMut, RChunks, RChunksExact, RChunksExactMut,
        RChunksMut,
    };
    pub use crate::iter::sources::separated::{
        ChunkBy, ChunkByMut, Split, SplitInclusive, SplitInclusiveMut, SplitMut,
    };
    pub use crate::iter::sources::{ArrayWindows, Iter, IterMut, Windows};
}

pub mod str {
    //! Parallel iterators over string slices.
    pub use crate::iter::sources::text::{
        CharIndices, Chars, EncodeUtf16, Lines, MatchIndices, Matches, Split, SplitAsciiWhitespace,
        SplitInclusive, SplitTerminator, SplitWhitespace,
    };
    pub use crate::iter::string::{Bytes, ParallelString};
}

pub mod string {
    //! Parallel iterators over a `String`.
    pub use crate::iter::sources::text::Drain;
}

pub mod vec {
    //! Parallel iterators over vectors.
    pub use crate::iter::IntoIter;
    pub use crate::iter::sources::drain::Drain;
}
