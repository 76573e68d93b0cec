//! The stages of a stream as the user has written them, and how they become a pipe.

use super::parallel;
use super::port::{Receiver, Sender};
use super::serial;
use super::stage::Plan;
use super::step::{Fused, Identity, Step};
use crate::sys::Mutex;

/// The stages that a [`Stream`](super::Stream) applies to items of type `T`. Other crates cannot
/// implement it.
///
/// Name it to pass a stream to a function, or to return one:
///
/// ```
/// use leafcutter::{Stages, Stream};
/// use std::str::Lines;
///
/// fn numbers(text: &str) -> Stream<Lines<'_>, impl Stages<&str, Output = u32>> {
///     leafcutter::stream(text.lines()).filter_map(|line| line.parse().ok())
/// }
/// assert_eq!(numbers("1\ntwo\n3").map(|n| n * n).collect::<Vec<_>>(), [1, 9]);
/// ```
pub trait Stages<T> {
    /// What the last stage gives.
    type Output: Send;

    /// Adds these stages to `plan`, the last one first, with `rest` fused to their end.
    #[doc(hidden)]
    fn build<'a, P>(&'a self, rest: P, plan: &mut Plan<'a>) -> Ends<'a, T, P::Output>
    where
        T: 'a,
        Self::Output: 'a,
        P: Step<Self::Output> + Send + 'a;
}

type Ends<'a, T, R> = (Sender<'a, T>, Receiver<'a, R>);

impl<T: Send> Stages<T> for () {
    type Output = T;

    fn build<'a, P>(&'a self, rest: P, plan: &mut Plan<'a>) -> Ends<'a, T, P::Output>
    where
        T: 'a,
        Self::Output: 'a,
        P: Step<T> + Send + 'a,
    {
        parallel::add(rest, plan)
    }
}

/// Some stages, and then a step on the pool.
pub(super) struct ThenStep<S, A>(pub(super) S, pub(super) A);

impl<T, S: Stages<T>, A: Step<S::Output>> Stages<T> for ThenStep<S, A> {
    type Output = A::Output;

    fn build<'a, P>(&'a self, rest: P, plan: &mut Plan<'a>) -> Ends<'a, T, P::Output>
    where
        T: 'a,
        Self::Output: 'a,
        P: Step<A::Output> + Send + 'a,
    {
        self.0.build(Fused(&self.1, rest), plan)
    }
}

/// Some stages, and then a serial one.
pub(super) struct ThenSerial<S, F>(pub(super) S, pub(super) Mutex<F>);

impl<T, S: Stages<T>, R: Send, F: FnMut(S::Output) -> R + Send> Stages<T> for ThenSerial<S, F> {
    type Output = R;

    fn build<'a, P>(&'a self, rest: P, plan: &mut Plan<'a>) -> Ends<'a, T, P::Output>
    where
        T: 'a,
        Self::Output: 'a,
        P: Step<R> + Send + 'a,
    {
        let (downstream, results) = parallel::add(rest, plan);
        let (items, upstream) = self.0.build(Identity, plan);
        serial::add(upstream, &self.1, downstream, plan);
        (items, results)
    }
}
