//! Runs a pipeline into a consumer. Only this part of the engine is compiled for each loop.

use std::cell::RefCell;

use super::chunk::{Chunk, Cursor, Poll};
use super::lead::{Needs, lead};
use super::shared::Pipeline;
use super::stop::{Outer, Stop};
use super::{Consumer, Run, Span, resident};
use crate::iter::ParallelIterator;
use crate::sched::current;
use crate::unwind;

/// Runs a flat pipeline, and returns the part that covers all of it.
#[inline]
pub(in crate::iter) fn drive<P, C>(flat: P, consumer: &C) -> C::Part
where
    P: ParallelIterator,
    C: Consumer<P::Item>,
{
    let mut run = Run::new(None);
    run.consume(flat, consumer);
    run.part.unwrap_or_else(|| consumer.start(0))
}

impl<Part: Send> Run<'_, Part> {
    /// Adds the items of a flat pipeline. A consumer that heeds positions needs a run of its own.
    #[inline(always)]
    pub(in crate::iter) fn consume<P, C>(&mut self, mut flat: P, consumer: &C)
    where
        P: ParallelIterator,
        C: Consumer<P::Item, Part = Part>,
    {
        let shape = consumer.limit(flat.shape());
        if shape.len == 0 || flat.is_spent() {
            return;
        }
        // SAFETY: the only call.
        unsafe { flat.open(shape.len) };
        let typed = Typed { source: &flat, consumer };
        let front = C::STAYS_IN_FRONT && shape.min_len == 1;
        let needs = Needs { state: Typed::<P, C>::HAS_STATE, front };
        // SAFETY: the positions are those of `open`.
        unsafe {
            match self.outer {
                Some(outer) if shape.len == 1 => typed.feed_only_position(&mut self.part, outer),
                _ => lead(&typed, &shape, needs, self),
            }
        }
    }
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

    /// Runs an inner loop of one position as a part of the outer loop's chunk.
    ///
    /// # Safety
    /// The caller owns position 0, and gives it up.
    #[inline(always)]
    unsafe fn feed_only_position(&self, part: &mut Option<C::Part>, outer: &Outer<'_>) {
        let Typed { source, consumer } = *self;
        let signal = &current::local().expect("chunks run on a thread of the pool").signal;
        let poll = Poll { signal, seen: signal.peek(), stop: &Stop::new(Some(outer)) };
        // SAFETY: the caller's promise. The cursor has what has not been run.
        let discard = |cursor: &mut Cursor<'_>| unsafe { source.discard(cursor.span.clone()) };
        let feed = |cursor: &mut Cursor<'_>| {
            let part = part.get_or_insert_with(|| consumer.start(0));
            consumer.feed(part, &mut Chunk { source, local: &mut P::Local::default(), cursor });
        };
        let mut cursor = Cursor { span: 0..1, block: 1, poll };
        match outer.is_wanted() {
            true => unwind::with_cleanup(&mut cursor, feed, |it| unwind::contain(|| discard(it))),
            false => discard(&mut cursor),
        }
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
        if source.is_spent() {
            cursor.poll.stop.begin_none_from(0);
        }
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

    fn prepare(&self, position: u64) -> Option<C::Part> {
        C::STARTS_SLOWLY.then(|| self.consumer.start(position))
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

    fn close(&self, part: &mut C::Part) {
        self.consumer.close(part);
    }

    fn merge(&self, left: C::Part, right: C::Part) -> C::Part {
        self.consumer.merge(left, right)
    }
}
