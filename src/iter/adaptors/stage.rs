//! The one implementation of every adaptor that leaves the positions as they are.

use crate::iter::ParallelIterator;
use crate::iter::engine::{Span, Wrap, Yield, positions_of_base};

/// A step that each span's items pass through. Other crates cannot name it.
pub trait Stage<T>: Send + Sync {
    type Item: Send;

    /// What each thread keeps for as long as it takes part.
    type Local: Default;

    /// How many items it makes of one. Unsafe code relies on `Yield::One`.
    const YIELD: Yield;

    /// Whether it can be spent. That must end only its own base, and not what is chained to it.
    const ENDS_EARLY: bool = false;

    fn apply(
        &self,
        local: &mut Self::Local,
        items: impl Iterator<Item = T>,
    ) -> impl Iterator<Item = Self::Item>;

    /// Whether it will let no more items through.
    #[inline]
    fn is_spent(&self) -> bool {
        false
    }
}

/// The body of `ParallelIterator` for a type with a `base` and a `stage`, but for how it is driven.
macro_rules! through_stage {
    ($stage:ty) => {
        type Item = <$stage as Stage<P::Item>>::Item;
        type Local = (P::Local, <$stage as Stage<P::Item>>::Local);
        const YIELD: Yield =
            $crate::iter::adaptors::looser(P::YIELD, <$stage as Stage<P::Item>>::YIELD);
        positions_of_base!(but_is_spent);

        #[inline]
        unsafe fn items(
            &self,
            local: &mut Self::Local,
            span: Span,
        ) -> impl Iterator<Item = Self::Item> {
            // SAFETY: the caller's promise.
            self.stage.apply(&mut local.1, unsafe { self.base.items(&mut local.0, span) })
        }

        #[inline]
        fn is_spent(&self) -> bool {
            <$stage as Stage<P::Item>>::is_spent(&self.stage) || self.base.is_spent()
        }
    };
}
pub(in crate::iter) use through_stage;

/// Declares the adaptor that puts a stage on a pipeline.
macro_rules! staged {
    (indexed $trait:ident::$method:ident -> $name:ident<P $(, $generic:ident)*>: $stage:ty) => {
        $crate::iter::adaptors::staged!($trait::$method -> $name<P $(, $generic)*>: $stage);

        impl<P $(, $generic)*> $crate::iter::IndexedParallelIterator for $name<P $(, $generic)*>
        where
            P: $crate::iter::IndexedParallelIterator,
            $stage: Stage<P::Item>,
        {
            fn exact_len(&self) -> u64 {
                self.base.exact_len()
            }
        }
    };
    ($trait:ident::$method:ident -> $name:ident<P $(, $generic:ident)*>: $stage:ty) => {
        $crate::iter::adaptors::adaptor!($trait::$method -> $name<P $(, $generic)*> { stage: $stage });

        const _: () = {
            use $crate::iter::adaptors::stage::{Shared, through_stage};
            use $crate::iter::engine::{Run, Sink, Span, Yield, positions_of_base, wrapped};

            impl<P $(, $generic)*> $crate::iter::ParallelIterator for $name<P $(, $generic)*>
            where
                P: $crate::iter::ParallelIterator,
                $stage: Stage<P::Item>,
            {
                through_stage!($stage);
                const IS_FLAT: bool = P::IS_FLAT && !<$stage as Stage<P::Item>>::ENDS_EARLY;

                #[inline]
                fn drive<K: Sink<Self::Item>>(self, sink: &K, run: &mut Run<'_, K::Part>) {
                    if const { Self::IS_FLAT } {
                        sink.run(self, run);
                    } else {
                        wrapped(self.base, &Shared(&self.stage), sink, run);
                    }
                }
            }
        };
    };
}
pub(in crate::iter) use staged;

/// A stage that all the loops of a nested pipeline pass through.
pub(in crate::iter) struct Shared<'a, S>(pub(in crate::iter) &'a S);

impl<T, S: Stage<T>> Wrap<T> for Shared<'_, S> {
    type Item = S::Item;

    #[inline]
    fn wrap<P: ParallelIterator<Item = T>>(
        &self,
        flat: P,
    ) -> impl ParallelIterator<Item = S::Item> {
        Inner { base: flat, stage: self.0 }
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.0.is_spent()
    }
}

struct Inner<'a, P, S> {
    base: P,
    stage: &'a S,
}

impl<P: ParallelIterator, S: Stage<P::Item>> ParallelIterator for Inner<'_, P, S> {
    through_stage!(S);
}
