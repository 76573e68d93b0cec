//! The middle of a pipeline. Most adaptors are a `Stage`, which changes items, or a `Layout`, which
//! changes positions.

mod blocks;
mod chain;
mod flatten;
pub(super) mod itemwise;
mod layout;
pub(super) mod stage;
pub(super) mod unordered;
mod weave;
mod zip;

pub use self::blocks::{ExponentialBlocks, UniformBlocks};
pub use self::chain::Chain;
pub use self::flatten::{FlatMap, Flatten};
pub use self::itemwise::{
    Cloned, Copied, Filter, FilterMap, FlatMapIter, FlattenIter, Inspect, Map, MapInit, MapWith,
    Positions, Update,
};
pub(super) use self::layout::Groups;
pub use self::layout::{Chunks, Rev, Skip, StepBy, Take};
pub(super) use self::stage::{Stage, staged};
pub use self::unordered::{PanicFuse, SkipAny, SkipAnyWhile, TakeAny, TakeAnyWhile, WhileSome};
pub use self::weave::{Interleave, InterleaveShortest, Intersperse};
pub use self::zip::{Enumerate, MaxLen, MinLen, Zip, ZipEq};
use super::engine::{Span, Yield};
use super::indexed::{TOO_LONG, Unvisited};
use super::{IndexedParallelIterator, ParallelIterator};

/// Declares the type that a method of `ParallelIterator` or `IndexedParallelIterator` returns.
macro_rules! adaptor {
    ($trait:ident::$method:ident -> $name:ident<P $(, $generic:ident)*> { $($field:ident: $type:ty),* }) => {
        #[doc = concat!(
            "See [`", stringify!($method), "`](crate::iter::", stringify!($trait), "::",
            stringify!($method), ")."
        )]
        #[derive(Clone)]
        #[must_use = "a parallel iterator does nothing until it is consumed"]
        pub struct $name<P $(, $generic)*> {
            pub(in crate::iter) base: P,
            $(pub(in crate::iter) $field: $type,)*
        }

        impl<P: std::fmt::Debug $(, $generic)*> std::fmt::Debug for $name<P $(, $generic)*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).field("base", &self.base).finish_non_exhaustive()
            }
        }
    };
}
pub(super) use adaptor;

/// Gives `item` each position in turn, and discards those that are not asked for.
///
/// # Safety
/// As for `source.items`.
#[inline]
unsafe fn one_by_one<P: ParallelIterator, T>(
    source: &P,
    span: Span,
    mut item: impl FnMut(u64) -> T,
) -> impl Iterator<Item = T> {
    let mut rest = Unvisited { source, span: span.clone() };
    span.map(move |position| {
        let rest = &mut rest;
        rest.span.start = position + 1;
        item(position)
    })
}

/// The item at a position of a pipeline that has one at each.
///
/// # Safety
/// As for `source.items`.
#[inline(always)]
unsafe fn item_at<P>(source: &P, local: &mut P::Local, position: u64) -> P::Item
where
    P: IndexedParallelIterator,
{
    // SAFETY: the caller's promise, and an indexed iterator has an item at each position. A test
    // would keep the loop from vectorising.
    unsafe { source.items(local, position..position.unchecked_add(1)).next().unwrap_unchecked() }
}

/// Opens both, and drops the items of the first if the second panics.
///
/// # Safety
/// As for `open` on each.
unsafe fn open_both(
    first: (&mut impl ParallelIterator, u64),
    second: (&mut impl ParallelIterator, u64),
) {
    // SAFETY: the caller's promise.
    unsafe {
        first.0.open(first.1);
        let opened = Unvisited { source: &*first.0, span: 0..first.1 };
        second.0.open(second.1);
        std::mem::forget(opened);
    }
}

/// The items of both. Those of the second are dropped if beginning the first panics, as it may in
/// a user's `init` or `clone`.
///
/// # Safety
/// As for `items` on each.
#[inline(always)]
unsafe fn items_of_both<P: ParallelIterator, Q: ParallelIterator>(
    first: (&P, Span),
    second: (&Q, Span),
    local: &mut (P::Local, Q::Local),
) -> (impl Iterator<Item = P::Item>, impl Iterator<Item = Q::Item>) {
    let waiting = Unvisited { source: second.0, span: second.1 };
    // SAFETY: the caller's promise.
    unsafe { (first.0.items(&mut local.0, first.1), waiting.into_items(&mut local.1)) }
}

/// The positions of two pipelines together.
#[track_caller]
fn total(first: u64, second: u64) -> u64 {
    first.checked_add(second).expect(TOO_LONG)
}

/// The yield of two steps in a row, or side by side.
pub(super) const fn looser(first: Yield, second: Yield) -> Yield {
    match second {
        Yield::One => first,
        Yield::AtMostOne => first.filtered(),
        Yield::Any => Yield::Any,
    }
}
