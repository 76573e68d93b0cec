//! `fold` and its relatives, which cut a loop into pieces and yield an accumulator for each.

mod chunks;
mod pieces;
mod ranges;

use std::fmt;
use std::marker::PhantomData;

pub use self::chunks::{FoldChunks, FoldChunksWith, FoldedChunks};
use self::pieces::Pieces;
use super::ParallelIterator;
use super::consumers::Try;
use super::seed::Seed;

/// See [`ParallelIterator::fold`].
pub type Fold<P, I, F> = Folded<P, Plain<Built<I>, F>>;

/// See [`ParallelIterator::fold_with`].
pub type FoldWith<P, A, F> = Folded<P, Plain<Cloned<A>, F>>;

/// See [`ParallelIterator::try_fold`].
pub type TryFold<P, R, I, F> = Folded<P, Fallible<R, Built<I>, F>>;

/// See [`ParallelIterator::try_fold_with`].
pub type TryFoldWith<P, R, F> = Folded<P, Fallible<R, Cloned<<R as Try>::Output>, F>>;

/// Any kind of `fold`.
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Folded<P, S> {
    base: P,
    step: S,
    /// Of use only if this is flat.
    pieces: Pieces,
}

impl<P: ParallelIterator, S> Folded<P, S> {
    pub(super) fn new(base: P, step: S) -> Self {
        let pieces = if P::IS_FLAT { Pieces::of(base.shape()) } else { Pieces::default() };
        Folded { base, step, pieces }
    }
}

impl<P: fmt::Debug, S> fmt::Debug for Folded<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fold").field("base", &self.base).finish_non_exhaustive()
    }
}

/// Where new accumulators come from.
pub trait Identity: Send + Sync {
    type Value;

    /// What a thread that needs many keeps meanwhile.
    type Local: Default;

    fn make(&self) -> Self::Value;

    #[inline]
    fn maker(&self, _: &mut Self::Local) -> impl Fn() -> Self::Value {
        || self.make()
    }
}

#[derive(Clone)]
pub struct Built<I>(pub(super) I);

impl<A, I: Fn() -> A + Send + Sync> Identity for Built<I> {
    type Value = A;
    type Local = ();

    #[inline]
    fn make(&self) -> A {
        (self.0)()
    }
}

#[derive(Clone)]
pub struct Cloned<A>(Seed<A>);

impl<A> Cloned<A> {
    pub(super) fn new(value: A) -> Self {
        Cloned(Seed::new(value))
    }
}

impl<A: Clone + Send> Identity for Cloned<A> {
    type Value = A;
    /// A copy that needs no lock.
    type Local = Option<A>;

    fn make(&self) -> A {
        self.0.get()
    }

    #[inline]
    fn maker(&self, copy: &mut Option<A>) -> impl Fn() -> A {
        let copy = &*copy.get_or_insert_with(|| self.make());
        || copy.clone()
    }
}

/// How one kind of `fold` takes in an item.
pub trait Step<T>: Send + Sync {
    /// What it yields for each piece.
    type Value: Send;

    /// Whether the accumulator is taken to be costly to make and to merge.
    const OWNS_MEMORY: bool;

    const MAY_FAIL: bool = false;

    fn start(&self) -> Self::Value;

    fn add(&self, value: Self::Value, item: T) -> Self::Value;

    /// A failure ends its piece.
    fn is_failure(_: &Self::Value) -> bool {
        false
    }
}

impl<T, S: Step<T>> Step<T> for &S {
    type Value = S::Value;
    const OWNS_MEMORY: bool = S::OWNS_MEMORY;
    const MAY_FAIL: bool = S::MAY_FAIL;

    #[inline]
    fn start(&self) -> S::Value {
        S::start(self)
    }

    #[inline]
    fn add(&self, value: S::Value, item: T) -> S::Value {
        S::add(self, value, item)
    }

    #[inline]
    fn is_failure(value: &S::Value) -> bool {
        S::is_failure(value)
    }
}

#[derive(Clone)]
pub struct Plain<I, F> {
    pub(super) identity: I,
    pub(super) f: F,
}

impl<T, I, F> Step<T> for Plain<I, F>
where
    I: Identity<Value: Send>,
    F: Fn(I::Value, T) -> I::Value + Send + Sync,
{
    type Value = I::Value;
    const OWNS_MEMORY: bool = std::mem::needs_drop::<I::Value>();

    #[inline]
    fn start(&self) -> I::Value {
        self.identity.make()
    }

    #[inline]
    fn add(&self, value: I::Value, item: T) -> I::Value {
        (self.f)(value, item)
    }
}

pub struct Fallible<R, I, F> {
    identity: I,
    f: F,
    result: PhantomData<fn() -> R>,
}

impl<R, I, F> Fallible<R, I, F> {
    pub(super) fn new(identity: I, f: F) -> Self {
        Fallible { identity, f, result: PhantomData }
    }
}

impl<R, I: Clone, F: Clone> Clone for Fallible<R, I, F> {
    fn clone(&self) -> Self {
        Fallible::new(self.identity.clone(), self.f.clone())
    }
}

impl<T, R, I, F> Step<T> for Fallible<R, I, F>
where
    R: Try + Send,
    I: Identity<Value = R::Output>,
    F: Fn(R::Output, T) -> R + Send + Sync,
{
    type Value = R;
    const OWNS_MEMORY: bool = std::mem::needs_drop::<R::Output>();
    const MAY_FAIL: bool = true;

    #[inline]
    fn start(&self) -> R {
        R::success(self.identity.make())
    }

    #[inline]
    fn add(&self, value: R, item: T) -> R {
        value.into_output().map_or_else(|failure| failure, |output| (self.f)(output, item))
    }

    #[inline]
    fn is_failure(value: &R) -> bool {
        value.is_failure()
    }
}
