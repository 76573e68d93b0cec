//! Adaptors that pass each span's items through the sequential adaptor of the same name.

use super::engine::{Span, Wrap, Yield, positions_of_base};
use super::{IndexedParallelIterator, ParallelIterator};

/// Declares the type that a method of `ParallelIterator` or `IndexedParallelIterator` returns.
macro_rules! adaptor {
    ($trait:ident::$method:ident -> $name:ident<P $(, $generic:ident)*> { $($field:ident: $type:ty),* }) => {
        #[doc = concat!("See [`", stringify!($trait), "::", stringify!($method), "`].")]
        #[derive(Clone)]
        #[must_use = "a parallel iterator does nothing until it is consumed"]
        pub struct $name<P $(, $generic)*> {
            pub(super) base: P,
            $(pub(super) $field: $type,)*
        }

        impl<P: std::fmt::Debug $(, $generic)*> std::fmt::Debug for $name<P $(, $generic)*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).field("base", &self.base).finish_non_exhaustive()
            }
        }
    };
}
pub(super) use adaptor;

adaptor!(ParallelIterator::map -> Map<P, F> { f: F });
adaptor!(ParallelIterator::map_init -> MapInit<P, I, F> { init: I, f: F });
adaptor!(ParallelIterator::filter -> Filter<P, F> { f: F });
adaptor!(ParallelIterator::filter_map -> FilterMap<P, F> { f: F });
adaptor!(ParallelIterator::flat_map_iter -> FlatMapIter<P, F> { f: F });
adaptor!(ParallelIterator::inspect -> Inspect<P, F> { f: F });
adaptor!(ParallelIterator::copied -> Copied<P> {});
adaptor!(ParallelIterator::cloned -> Cloned<P> {});

/// The items of `ParallelIterator` by which an adaptor also takes a base that is not flat. It then
/// becomes a `Wrap`, with `()` for its base.
macro_rules! over_any_base {
    ($name:ident { $($field:ident),* }) => {
        const IS_FLAT: bool = P::IS_FLAT;

        #[inline]
        fn drive<K: $crate::iter::engine::Sink<Self::Item>>(
            self,
            sink: &K,
            run: &mut $crate::iter::engine::Run<'_, K::Part>,
        ) {
            if const { P::IS_FLAT } {
                return sink.run(self, run);
            }
            let wrap = $name { base: (), $($field: self.$field),* };
            $crate::iter::engine::wrapped(self.base, &wrap, sink, run);
        }
    };
}
#[cfg(feature = "indicatif")]
pub(super) use over_any_base;

macro_rules! wraps {
    ($([$($generics:tt)*] $type:ty: $t:ty => $item:ty, $method:ident($($field:ident),*);)*) => {$(
        impl<$($generics)*> Wrap<$t> for $type {
            type Item = $item;

            #[inline]
            fn wrap<P>(&self, flat: P) -> impl ParallelIterator<Item = $item>
            where
                P: ParallelIterator<Item = $t>,
            {
                flat.$method($(&self.$field),*)
            }
        }
    )*};
}

wraps! {
    [T, F: Fn(T) -> R + Sync, R: Send] Map<(), F>: T => R, map(f);
    [T: Send, F: Fn(&T) -> bool + Sync] Filter<(), F>: T => T, filter(f);
    [T, F: Fn(T) -> Option<R> + Sync, R: Send] FilterMap<(), F>: T => R, filter_map(f);
    [T, F: Fn(T) -> I + Sync, I: IntoIterator<Item: Send>]
        FlatMapIter<(), F>: T => I::Item, flat_map_iter(f);
    [T: Send, F: Fn(&T) + Sync] Inspect<(), F>: T => T, inspect(f);
    ['a, T: Copy + Send + Sync] Copied<()>: &'a T => T, copied();
    ['a, T: Clone + Send + Sync] Cloned<()>: &'a T => T, cloned();
    [T, I: Fn() -> S + Sync, F: Fn(&mut S, T) -> R + Sync, S, R: Send]
        MapInit<(), I, F>: T => R, map_init(init, f);
}

/// The body of an adaptor that keeps no state for each thread.
macro_rules! stateless {
    ($item:ty, $yield:expr, $method:ident($($f:ident)?)) => {
        type Item = $item;
        type Local = P::Local;
        const YIELD: Yield = $yield;
        positions_of_base!();

        #[inline]
        unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = $item> {
            // SAFETY: the caller's promise.
            unsafe { self.base.items(local, span) }.$method($(&self.$f)?)
        }
    };
}

impl<P, F, R> ParallelIterator for Map<P, F>
where
    P: ParallelIterator,
    F: Fn(P::Item) -> R + Send + Sync,
    R: Send,
{
    over_any_base!(Map { f });
    stateless!(R, P::YIELD, map(f));
}

impl<P, F> ParallelIterator for Filter<P, F>
where
    P: ParallelIterator,
    F: Fn(&P::Item) -> bool + Send + Sync,
{
    over_any_base!(Filter { f });
    stateless!(P::Item, P::YIELD.filtered(), filter(f));
}

impl<P, F, R> ParallelIterator for FilterMap<P, F>
where
    P: ParallelIterator,
    F: Fn(P::Item) -> Option<R> + Send + Sync,
    R: Send,
{
    over_any_base!(FilterMap { f });
    stateless!(R, P::YIELD.filtered(), filter_map(f));
}

impl<P, F, I> ParallelIterator for FlatMapIter<P, F>
where
    P: ParallelIterator,
    F: Fn(P::Item) -> I + Send + Sync,
    I: IntoIterator<Item: Send>,
{
    over_any_base!(FlatMapIter { f });
    stateless!(I::Item, Yield::Any, flat_map(f));
}

impl<P, F> ParallelIterator for Inspect<P, F>
where
    P: ParallelIterator,
    F: Fn(&P::Item) + Send + Sync,
{
    over_any_base!(Inspect { f });
    stateless!(P::Item, P::YIELD, inspect(f));
}

impl<'a, P, T> ParallelIterator for Copied<P>
where
    P: ParallelIterator<Item = &'a T>,
    T: Copy + Send + Sync + 'a,
{
    over_any_base!(Copied {});
    stateless!(T, P::YIELD, copied());
}

impl<'a, P, T> ParallelIterator for Cloned<P>
where
    P: ParallelIterator<Item = &'a T>,
    T: Clone + Send + Sync + 'a,
{
    over_any_base!(Cloned {});
    stateless!(T, P::YIELD, cloned());
}

impl<P, I, F, S, R> ParallelIterator for MapInit<P, I, F>
where
    P: ParallelIterator,
    I: Fn() -> S + Send + Sync,
    F: Fn(&mut S, P::Item) -> R + Send + Sync,
    R: Send,
{
    type Item = R;
    type Local = (P::Local, Option<S>);
    const YIELD: Yield = P::YIELD;
    over_any_base!(MapInit { init, f });
    positions_of_base!();

    #[inline]
    unsafe fn items(
        &self,
        (local, state): &mut Self::Local,
        span: Span,
    ) -> impl Iterator<Item = R> {
        // SAFETY: the caller's promise.
        let items = unsafe { self.base.items(local, span) };
        items.map(move |item| (self.f)(state.get_or_insert_with(&self.init), item))
    }
}

impl<P: IndexedParallelIterator, F> IndexedParallelIterator for Map<P, F> where
    Self: ParallelIterator
{
}
impl<P: IndexedParallelIterator, I, F> IndexedParallelIterator for MapInit<P, I, F> where
    Self: ParallelIterator
{
}
impl<P: IndexedParallelIterator, F> IndexedParallelIterator for Inspect<P, F> where
    Self: ParallelIterator
{
}
impl<P: IndexedParallelIterator> IndexedParallelIterator for Copied<P> where Self: ParallelIterator {}
impl<P: IndexedParallelIterator> IndexedParallelIterator for Cloned<P> where Self: ParallelIterator {}
