//! Stages at which the threads tell each other to start or stop letting items through.
//!
//! All orderings are relaxed: each word stands alone, and guards no other memory.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Stage, adaptor, staged};
use crate::iter::engine::{Run, Sink, Span, Wrap, Yield, is_stopped, positions_of_base, wrapped};
use crate::iter::{IndexedParallelIterator, ParallelIterator};

staged!(ParallelIterator::take_any -> TakeAny<P>: Quota<true>);
staged!(ParallelIterator::skip_any -> SkipAny<P>: Quota<false>);
staged!(ParallelIterator::take_any_while -> TakeAnyWhile<P, F>: While<F, true>);
staged!(ParallelIterator::skip_any_while -> SkipAnyWhile<P, F>: While<F, false>);
staged!(ParallelIterator::while_some -> WhileSome<P>: UntilNone);
adaptor!(ParallelIterator::panic_fuse -> PanicFuse<P> {});

/// The items that are still to be taken, or else skipped.
pub struct Quota<const TAKES: bool>(AtomicUsize);

impl<const TAKES: bool> Quota<TAKES> {
    pub(in crate::iter) fn of(count: usize) -> Self {
        Quota(count.into())
    }

    #[inline]
    fn claim(&self) -> bool {
        self.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

impl<const TAKES: bool> Clone for Quota<TAKES> {
    fn clone(&self) -> Self {
        Quota::of(self.0.load(Relaxed))
    }
}

impl<T: Send> Stage<T> for Quota<true> {
    type Item = T;
    type Local = ();
    const YIELD: Yield = Yield::AtMostOne;
    const ENDS_EARLY: bool = true;

    #[inline]
    fn apply(&self, (): &mut (), items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        until(items, || Stage::<T>::is_spent(self)).take_while(|_| self.claim())
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.0.load(Relaxed) == 0
    }
}

impl<T: Send> Stage<T> for Quota<false> {
    type Item = T;
    type Local = ();
    const YIELD: Yield = Yield::AtMostOne;

    #[inline]
    fn apply(&self, (): &mut (), items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        items.skip_while(|_| self.claim())
    }
}

/// Asks for no item once `is_over`, as making one may be costly, or may block.
#[inline]
fn until<I: Iterator>(mut items: I, is_over: impl Fn() -> bool) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if is_over() { None } else { items.next() })
}

/// Raised once, by any thread.
#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    #[inline]
    fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Returns `holds`.
    #[inline]
    fn raise_unless(&self, holds: bool) -> bool {
        if !holds {
            self.0.store(true, Relaxed);
        }
        holds
    }
}

impl Clone for Flag {
    fn clone(&self) -> Self {
        Flag(self.is_raised().into())
    }
}

/// Takes, or else skips, items until the predicate has failed somewhere.
#[derive(Clone)]
pub struct While<F, const TAKES: bool> {
    predicate: F,
    has_failed: Flag,
}

impl<F, const TAKES: bool> While<F, TAKES> {
    pub(in crate::iter) fn new(predicate: F) -> Self {
        While { predicate, has_failed: Flag::default() }
    }
}

impl<T: Send, F: Fn(&T) -> bool + Send + Sync> Stage<T> for While<F, true> {
    type Item = T;
    type Local = ();
    const YIELD: Yield = Yield::AtMostOne;
    const ENDS_EARLY: bool = true;

    #[inline]
    fn apply(&self, (): &mut (), items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        let items = until(items, || self.has_failed.is_raised());
        items.take_while(|item| self.has_failed.raise_unless((self.predicate)(item)))
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.has_failed.is_raised()
    }
}

impl<T: Send, F: Fn(&T) -> bool + Send + Sync> Stage<T> for While<F, false> {
    type Item = T;
    type Local = ();
    const YIELD: Yield = Yield::AtMostOne;

    #[inline]
    fn apply(&self, (): &mut (), items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        let While { predicate, has_failed } = self;
        items.skip_while(|item| !has_failed.is_raised() && has_failed.raise_unless(predicate(item)))
    }
}

#[derive(Clone, Default)]
pub struct UntilNone(Flag);

impl<T: Send> Stage<Option<T>> for UntilNone {
    type Item = T;
    type Local = ();
    const YIELD: Yield = Yield::AtMostOne;
    const ENDS_EARLY: bool = true;

    #[inline]
    fn apply(
        &self,
        (): &mut (),
        items: impl Iterator<Item = Option<T>>,
    ) -> impl Iterator<Item = T> {
        until(items, || self.0.is_raised()).map_while(|item| {
            self.0.raise_unless(item.is_some());
            item
        })
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.0.is_raised()
    }
}

/// Every loop stops between its positions after a panic. This also stops inside one.
impl<P: ParallelIterator> ParallelIterator for PanicFuse<P> {
    type Item = P::Item;
    type Local = P::Local;
    const YIELD: Yield = P::YIELD;
    const IS_FLAT: bool = P::IS_FLAT;
    positions_of_base!();

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = P::Item> {
        // SAFETY: the caller's promise.
        until(unsafe { self.base.items(local, span) }, || P::YIELD.is_any() && is_stopped())
    }

    fn drive<S: Sink<P::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        wrapped(self.base, &Fuse, sink, run);
    }
}

impl<P: IndexedParallelIterator> IndexedParallelIterator for PanicFuse<P> {
    fn exact_len(&self) -> u64 {
        self.base.exact_len()
    }
}

struct Fuse;

impl<T: Send> Wrap<T> for Fuse {
    type Item = T;

    fn wrap<P: ParallelIterator<Item = T>>(&self, flat: P) -> impl ParallelIterator<Item = T> {
        flat.panic_fuse()
    }
}
