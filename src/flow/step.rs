//! What a parallel stage does to each item: any number of adjacent steps, fused into one.

use super::shards::Shards;

/// Public only as a bound in `Stages`. Other crates cannot name it.
pub trait Step<T>: Sync {
    type Output: Send;
    /// What a thread keeps for the length of a run.
    type State: Default;
    /// Whether it leaves items as they are.
    const IS_EMPTY: bool = false;

    /// `None` if the item is filtered out.
    fn apply(&self, state: &mut Self::State, item: T) -> Option<Self::Output>;

    fn end_run(&self, _: Self::State) {}
}

pub(super) struct Identity;

impl<T: Send> Step<T> for Identity {
    type Output = T;
    type State = ();
    const IS_EMPTY: bool = true;

    #[inline(always)]
    fn apply(&self, (): &mut (), item: T) -> Option<T> {
        Some(item)
    }
}

pub(super) struct FilterMap<F>(pub(super) F);

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync> Step<T> for FilterMap<F> {
    type Output = R;
    type State = ();

    #[inline(always)]
    fn apply(&self, (): &mut (), item: T) -> Option<R> {
        self.0(item)
    }
}

pub(super) struct MapInit<S, I, F> {
    init: I,
    f: F,
    /// The values that no run is using.
    idle: Shards<Vec<S>>,
}

impl<S, I, F> MapInit<S, I, F> {
    pub(super) fn new(init: I, f: F) -> Self {
        // The stream may yet be run in any pool.
        MapInit { init, f, idle: Shards::new(usize::MAX) }
    }

    fn with_idle<R>(&self, f: impl FnOnce(&mut Vec<S>) -> R) -> R {
        f(&mut self.idle.lock(self.idle.of(super::thread_id())))
    }
}

impl<T, R: Send, S: Send, I, F> Step<T> for MapInit<S, I, F>
where
    I: Fn() -> S + Sync,
    F: Fn(&mut S, T) -> R + Sync,
{
    type Output = R;
    type State = Option<S>;

    #[inline(always)]
    fn apply(&self, state: &mut Option<S>, item: T) -> Option<R> {
        let value =
            state.get_or_insert_with(|| self.with_idle(Vec::pop).unwrap_or_else(&self.init));
        Some((self.f)(value, item))
    }

    fn end_run(&self, state: Option<S>) {
        state.into_iter().for_each(|value| self.with_idle(|idle| idle.push(value)));
    }
}

/// One step, and then the rest.
pub(super) struct Fused<'a, A, B>(pub(super) &'a A, pub(super) B);

impl<T, A: Step<T>, B: Step<A::Output>> Step<T> for Fused<'_, A, B> {
    type Output = B::Output;
    type State = (A::State, B::State);

    #[inline(always)]
    fn apply(&self, (first, rest): &mut Self::State, item: T) -> Option<B::Output> {
        self.1.apply(rest, self.0.apply(first, item)?)
    }

    fn end_run(&self, (first, rest): Self::State) {
        self.0.end_run(first);
        self.1.end_run(rest);
    }
}
