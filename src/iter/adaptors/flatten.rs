//! Loops whose items are parallel loops.

use super::adaptor;
use crate::iter::engine::{Run, Sink, nest, without_positions};
use crate::iter::{IntoParallelIterator, ParallelIterator};

adaptor!(ParallelIterator::flat_map -> FlatMap<P, F> { f: F });
adaptor!(ParallelIterator::flatten -> Flatten<P> {});

impl<P, F, I> ParallelIterator for FlatMap<P, F>
where
    P: ParallelIterator,
    F: Fn(P::Item) -> I + Send + Sync,
    I: IntoParallelIterator,
{
    type Item = I::Item;
    without_positions!();

    #[inline]
    fn drive<S: Sink<I::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let f = self.f;
        nest(self.base, sink, run, move |item| f(item).into_par_iter());
    }
}

impl<P: ParallelIterator<Item: IntoParallelIterator>> ParallelIterator for Flatten<P> {
    type Item = <P::Item as IntoParallelIterator>::Item;
    without_positions!();

    #[inline]
    fn drive<S: Sink<Self::Item>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        nest(self.base, sink, run, P::Item::into_par_iter);
    }
}
