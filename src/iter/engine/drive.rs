//! Runs a pipeline into a consumer. Only this part of the engine is compiled for each loop.

use std::cell::RefCell;

use super::chunk::{Chunk, Cursor};
use super::shared::{self, Pipeline};
use super::{Consumer, Span, resident};
use crate::iter::ParallelIterator;

/// Runs the loop, and returns the part that covers all of it.
#[inline]
pub(in crate::iter) fn drive<P, C>(mut source: P, consumer: &C) -> C::Part
where
    P: ParallelIterator,
    C: Consumer<P::Item>,
{
    let shape = consumer.limit(source.shape());
    if shape.len == 0 {
        return consumer.start(0);
    }
    // SAFETY: the only call, and its positions go to `lead`.
    let whole = unsafe {
        source.open(shape.len);
        shared::lead(&Typed { source: &source, consumer }, shape, Typed::<P, C>::HAS_STATE)
    };
    whole.expect("a loop runs at least one item")
}

struct Typed<'a, P, C> {
    source: &'a P,
    consumer: &'a C,
}

impl<P: ParallelIterator, C: Consumer<P::Item>> Typed<'_, P, C> {
    const HAS_STATE: bool = size_of::<P::Local>() > 0;

    fn id(&self) -> *const () {
        std::ptr::from_ref(self).cast()
    }

    /// With these as arguments, the compiler knows that the inner loops do not change them.
    #[inline(never)]
    fn feed_with(
        source: &P,
        consumer: &C,
        local: &mut P::Local,
        part: &mut Option<C::Part>,
        cursor: &mut Cursor<'_>,
    ) {
        let part = part.get_or_insert_with(|| consumer.start(cursor.span.start));
        consumer.feed(part, &mut Chunk { source, local, cursor });
    }
}

impl<P: ParallelIterator, C: Consumer<P::Item>> Pipeline<C::Part> for Typed<'_, P, C> {
    fn with_state(&self, work: &mut dyn FnMut(bool)) {
        // SAFETY: this loop has no state of another type.
        let is_free = || unsafe { resident::with(self.id(), |_: &mut P::Local| ()) }.is_some();
        if is_free() {
            return work(false);
        }
        resident::keep(self.id(), &RefCell::new(P::Local::default()), &mut || work(true));
    }

    unsafe fn feed(&self, part: &mut Option<C::Part>, cursor: &mut Cursor<'_>) {
        let mut feed =
            |local: &mut P::Local| Self::feed_with(self.source, self.consumer, local, part, cursor);
        if !Self::HAS_STATE {
            return feed(&mut P::Local::default());
        }
        // SAFETY: this loop has no state of another type.
        unsafe { resident::with(self.id(), feed) }.expect("chunks run inside `with_state`");
    }

    unsafe fn discard(&self, span: Span) {
        // SAFETY: the caller's promise.
        unsafe { self.source.discard(span) }
    }

    fn merge(&self, left: C::Part, right: C::Part) -> C::Part {
        self.consumer.merge(left, right)
    }
}
