//! Stages that do what the sequential adaptor of the same name does.

use super::{Stage, staged};
use crate::iter::Enumerate;
use crate::iter::engine::Yield;
use crate::iter::seed::Seed;

/// Declares stages that keep nothing for each thread, as a closure over their fields and the items.
macro_rules! stateless {
    ($(
        $name:ident $(($F:ident))? [$($generics:tt)*] $from:ty => $yield:ident $to:ty,
        |$this:ident, $items:ident| $body:expr;
    )*) => {$(
        #[derive(Clone)]
        pub struct $name $(<$F>(pub(in crate::iter) $F))?;

        impl<$($generics)*> Stage<$from> for $name $(<$F>)? {
            type Item = $to;
            type Local = ();
            const YIELD: Yield = Yield::$yield;

            #[inline]
            fn apply(
                &$this,
                (): &mut (),
                $items: impl Iterator<Item = $from>,
            ) -> impl Iterator<Item = $to> {
                $body
            }
        }
    )*};
}

stateless! {
    Mapping(F) [T, R: Send, F: Fn(T) -> R + Send + Sync] T => One R,
    |self, items| items.map(&self.0);

    Inspecting(F) [T: Send, F: Fn(&T) + Send + Sync] T => One T,
    |self, items| items.inspect(&self.0);

    Updating(F) [T: Send, F: Fn(&mut T) + Send + Sync] T => One T,
    |self, items| items.map(|mut item| {
        self.0(&mut item);
        item
    });

    Copying ['a, T: Copy + Send + 'a] &'a T => One T,
    |self, items| items.copied();

    Cloning ['a, T: Clone + Send + 'a] &'a T => One T,
    |self, items| items.cloned();

    Filtering(F) [T: Send, F: Fn(&T) -> bool + Send + Sync] T => AtMostOne T,
    |self, items| items.filter(&self.0);

    FilterMapping(F) [T, R: Send, F: Fn(T) -> Option<R> + Send + Sync] T => AtMostOne R,
    |self, items| items.filter_map(&self.0);

    Locating(F) [T, F: Fn(T) -> bool + Send + Sync] (usize, T) => AtMostOne usize,
    |self, items| items.filter_map(|(index, item)| self.0(item).then_some(index));

    FlatMapping(F) [T, I: IntoIterator<Item: Send>, F: Fn(T) -> I + Send + Sync] T => Any I::Item,
    |self, items| items.flat_map(&self.0);

    Flattening [I: IntoIterator<Item: Send>] I => Any I::Item,
    |self, items| items.flatten();
}

staged!(indexed ParallelIterator::map -> Map<P, F>: Mapping<F>);
staged!(indexed ParallelIterator::map_init -> MapInit<P, I, F>: WithState<I, F>);
staged!(indexed ParallelIterator::map_with -> MapWith<P, S, F>: WithState<Clones<S>, F>);
staged!(indexed ParallelIterator::inspect -> Inspect<P, F>: Inspecting<F>);
staged!(indexed ParallelIterator::update -> Update<P, F>: Updating<F>);
staged!(indexed ParallelIterator::copied -> Copied<P>: Copying);
staged!(indexed ParallelIterator::cloned -> Cloned<P>: Cloning);
staged!(ParallelIterator::filter -> Filter<P, F>: Filtering<F>);
staged!(ParallelIterator::filter_map -> FilterMap<P, F>: FilterMapping<F>);
staged!(ParallelIterator::flat_map_iter -> FlatMapIter<P, F>: FlatMapping<F>);
staged!(ParallelIterator::flatten_iter -> FlattenIter<P>: Flattening);
staged!(IndexedParallelIterator::positions -> Located<P, F>: Locating<F>);

/// See [`positions`](crate::iter::IndexedParallelIterator::positions).
pub type Positions<P, F> = Located<Enumerate<P>, F>;

/// Where a thread's state comes from.
pub trait Init: Send + Sync {
    type State;

    fn init(&self) -> Self::State;
}

impl<S, I: Fn() -> S + Send + Sync> Init for I {
    type State = S;

    fn init(&self) -> S {
        self()
    }
}

#[derive(Clone)]
pub struct Clones<S>(Seed<S>);

impl<S> Clones<S> {
    pub(in crate::iter) fn of(state: S) -> Self {
        Clones(Seed::new(state))
    }
}

impl<S: Clone + Send> Init for Clones<S> {
    type State = S;

    fn init(&self) -> S {
        self.0.get()
    }
}

#[derive(Clone)]
pub struct WithState<I, F>(pub(in crate::iter) I, pub(in crate::iter) F);

impl<T, R: Send, I: Init, F> Stage<T> for WithState<I, F>
where
    F: Fn(&mut I::State, T) -> R + Send + Sync,
{
    type Item = R;
    type Local = Option<I::State>;
    const YIELD: Yield = Yield::One;

    #[inline]
    fn apply(
        &self,
        state: &mut Self::Local,
        items: impl Iterator<Item = T>,
    ) -> impl Iterator<Item = R> {
        let state = state.get_or_insert_with(|| self.0.init());
        items.map(move |item| self.1(state, item))
    }
}
