//! Pipelines that are not one row of positions.
//!
//! A `flat_map` is a tree of flat loops. Its consumer is therefore a *sink*, which takes any number
//! of those in a row, and each adaptor after it *wraps* every inner loop on its way to the sink.

use std::marker::PhantomData;

use super::stop::{Outer, StopTest};
use super::{Chunk, Consumer, Span, Yield, positions_of_base};
use crate::iter::ParallelIterator;

/// The end of any pipeline. Other crates cannot name it.
pub trait Sink<T>: Sync + Sized {
    type Part: Send;

    /// Adds the items of a flat pipeline, which follow those of the run so far.
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, Self::Part>);

    /// Adds what `each` adds for every item of a flat pipeline.
    #[inline]
    fn run_nested<P: ParallelIterator>(
        &self,
        flat: P,
        each: &(impl Fn(P::Item, &mut Run<'_, Self::Part>) + Sync),
        run: &mut Run<'_, Self::Part>,
    ) {
        let part = run.part.take();
        let mut nested = run.with_part(Some(part));
        nested.consume(flat, &InOrder { sink: self, each, inner_item: PhantomData });
        run.part = nested.part.flatten();
    }

    /// As in `Consumer`, like the next two.
    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part;

    fn is_final(&self, _part: &Self::Part) -> bool {
        false
    }

    fn close(&self, _part: &mut Self::Part) {}

    /// Whether an adaptor on the way will let no more items through.
    fn is_spent(&self) -> bool {
        false
    }
}

/// What a sink has made of the flat pipelines that one thread has passed it.
pub struct Run<'a, Part> {
    pub(in crate::iter) part: Option<Part>,
    /// If there is one, it is the chunk that the thread is running.
    pub(super) outer: Option<&'a Outer<'a>>,
}

impl<'a, Part> Run<'a, Part> {
    /// A run that no other loop can stop.
    #[inline]
    pub(in crate::iter) fn new(part: Option<Part>) -> Self {
        Run { part, outer: None }
    }

    /// Gives `f` a run that stops with the running chunk, whose result must depend on it.
    #[inline]
    pub(in crate::iter) fn in_chunk(
        part: Option<Part>,
        f: impl FnOnce(&mut Run<'_, Part>),
    ) -> Option<Part> {
        Outer::with(|outer| {
            let mut run = Run { part, outer };
            f(&mut run);
            run.part
        })
    }

    /// Another run, which stops with this one.
    #[inline]
    pub(in crate::iter) fn with_part<Other>(&self, part: Option<Other>) -> Run<'a, Other> {
        Run { part, outer: self.outer }
    }

    /// Says whether no result depends on this run any more.
    #[inline]
    pub(in crate::iter) fn stop_test(&self) -> StopTest<'a> {
        StopTest(self.outer)
    }

    /// Whether more items would be in vain.
    #[inline]
    pub(in crate::iter) fn is_over<T>(&self, sink: &impl Sink<T, Part = Part>) -> bool {
        self.stop_test().is_stopped()
            || sink.is_spent()
            || self.part.as_ref().is_some_and(|part| sink.is_final(part))
    }

    /// Adds a part that was made on its own.
    #[inline]
    pub(in crate::iter) fn append<T>(
        &mut self,
        sink: &impl Sink<T, Part = Part>,
        later: Option<Part>,
    ) {
        self.part = combine_options(self.part.take(), later, |left, right| sink.merge(left, right));
    }
}

/// Combines the values that are there.
#[inline]
pub(in crate::iter) fn combine_options<T>(
    left: Option<T>,
    right: Option<T>,
    combine: impl FnOnce(T, T) -> T,
) -> Option<T> {
    match (left, right) {
        (Some(left), Some(right)) => Some(combine(left, right)),
        (left, right) => left.or(right),
    }
}

/// The methods of `Sink` by which one leaves its parts to `self.sink`.
macro_rules! parts_of_sink {
    () => {
        type Part = S::Part;

        #[inline]
        fn run_nested<P: ParallelIterator>(
            &self,
            flat: P,
            each: &(impl Fn(P::Item, &mut Run<'_, S::Part>) + Sync),
            run: &mut Run<'_, S::Part>,
        ) {
            self.sink.run_nested(flat, each, run);
        }

        fn merge(&self, left: S::Part, right: S::Part) -> S::Part {
            self.sink.merge(left, right)
        }

        fn is_final(&self, part: &S::Part) -> bool {
            self.sink.is_final(part)
        }

        fn close(&self, part: &mut S::Part) {
            self.sink.close(part);
        }
    };
}

/// Passes the sink the items of the pipeline that `inner` makes of each item of `base`.
#[inline]
pub(in crate::iter) fn nest<P, Q, S>(
    base: P,
    sink: &S,
    run: &mut Run<'_, S::Part>,
    inner: impl Fn(P::Item) -> Q + Sync,
) where
    P: ParallelIterator,
    Q: ParallelIterator,
    S: Sink<Q::Item>,
{
    base.drive(&Nested { sink, inner }, run);
}

struct Nested<'a, S, F> {
    sink: &'a S,
    inner: F,
}

impl<T, Q, S, F> Sink<T> for Nested<'_, S, F>
where
    Q: ParallelIterator,
    S: Sink<Q::Item>,
    F: Fn(T) -> Q + Sync,
{
    parts_of_sink!();

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, S::Part>) {
        if const { Q::IS_OPTIONAL } {
            return self.sink.run(flat.filter_map(|item| only_item((self.inner)(item))), run);
        }
        let flat = Until { base: flat, is_spent: || self.sink.is_spent() };
        self.sink.run_nested(flat, &|item, run| (self.inner)(item).drive(self.sink, run), run);
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.sink.is_spent()
    }
}

/// The item of a flat pipeline that never has two.
#[inline]
fn only_item<P: ParallelIterator>(mut flat: P) -> Option<P::Item> {
    let len = flat.shape().len;
    // SAFETY: the only call of `open`, whose positions all go to `items`.
    unsafe {
        flat.open(len);
        flat.items(&mut P::Local::default(), 0..len).next()
    }
}

/// An adaptor that can be put on any number of flat pipelines.
pub(in crate::iter) trait Wrap<T>: Sync {
    type Item: Send;

    /// The result is flat too.
    fn wrap<P>(&self, flat: P) -> impl ParallelIterator<Item = Self::Item>
    where
        P: ParallelIterator<Item = T>;

    /// Whether it will let no more items through.
    fn is_spent(&self) -> bool {
        false
    }
}

/// Passes the sink the items of `base`, through an adaptor.
#[inline]
pub(in crate::iter) fn wrapped<P, W, S>(base: P, wrap: &W, sink: &S, run: &mut Run<'_, S::Part>)
where
    P: ParallelIterator,
    W: Wrap<P::Item>,
    S: Sink<W::Item>,
{
    base.drive(&Wrapped { wrap, sink }, run);
}

struct Wrapped<'a, W, S> {
    wrap: &'a W,
    sink: &'a S,
}

impl<T, W: Wrap<T>, S: Sink<W::Item>> Sink<T> for Wrapped<'_, W, S> {
    parts_of_sink!();

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, S::Part>) {
        self.sink.run(self.wrap.wrap(flat), run);
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.wrap.is_spent() || self.sink.is_spent()
    }
}

/// An outer loop, which also ends once its inner loops could yield nothing.
struct Until<P, F> {
    base: P,
    is_spent: F,
}

impl<P: ParallelIterator, F: Fn() -> bool + Send + Sync> ParallelIterator for Until<P, F> {
    type Item = P::Item;
    type Local = P::Local;
    const YIELD: Yield = P::YIELD;
    positions_of_base!(but_is_spent);

    #[inline]
    unsafe fn items(&self, local: &mut P::Local, span: Span) -> impl Iterator<Item = P::Item> {
        // SAFETY: the caller's promise.
        unsafe { self.base.items(local, span) }
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.base.is_spent() || (self.is_spent)()
    }
}

/// Consumes an outer loop. A range's inner loops all add to one part, so short ones cost little.
struct InOrder<'a, S, F, U> {
    sink: &'a S,
    each: &'a F,
    inner_item: PhantomData<fn(U)>,
}

impl<T, U, S, F> Consumer<T> for InOrder<'_, S, F, U>
where
    S: Sink<U>,
    F: Fn(T, &mut Run<'_, S::Part>) + Sync,
{
    type Part = Option<S::Part>;

    fn start(&self, _: u64) -> Self::Part {
        None
    }

    #[inline]
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        *part = Run::in_chunk(part.take(), |run| {
            let is_final = |item| {
                (self.each)(item, run);
                run.part.as_ref().filter(|part| self.sink.is_final(part)).map(drop)
            };
            if chunk.find_map(is_final).is_some() {
                chunk.stop_later_items();
            }
        });
    }

    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part {
        combine_options(left, right, |left, right| self.sink.merge(left, right))
    }

    fn close(&self, part: &mut Self::Part) {
        if let Some(part) = part {
            self.sink.close(part);
        }
    }
}

/// The hidden items of `ParallelIterator`, but `drive`, for a type that is never flat.
macro_rules! without_positions {
    () => {
        type Local = ();
        const IS_FLAT: bool = false;
        const YIELD: $crate::iter::engine::Yield = $crate::iter::engine::Yield::Any;

        fn shape(&self) -> $crate::iter::engine::Shape {
            unreachable!("only a flat pipeline has positions")
        }

        unsafe fn items(
            &self,
            (): &mut (),
            _: $crate::iter::engine::Span,
        ) -> impl Iterator<Item = Self::Item> {
            std::iter::from_fn(|| unreachable!("only a flat pipeline has positions"))
        }
    };
}
pub(in crate::iter) use without_positions;
