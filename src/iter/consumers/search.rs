//! Loops that end at a match or an error.

use std::ops::ControlFlow;

use crate::iter::ParallelIterator;
use crate::iter::engine::{Chunk, Consumer, drive};

/// What the closure of `try_for_each` may return.
pub trait Try: Send {
    fn success() -> Self;

    fn is_failure(&self) -> bool;
}

impl<E: Send> Try for Result<(), E> {
    fn success() -> Self {
        Ok(())
    }

    fn is_failure(&self) -> bool {
        self.is_err()
    }
}

impl Try for Option<()> {
    fn success() -> Self {
        Some(())
    }

    fn is_failure(&self) -> bool {
        self.is_none()
    }
}

impl<B: Send> Try for ControlFlow<B> {
    fn success() -> Self {
        ControlFlow::Continue(())
    }

    fn is_failure(&self) -> bool {
        self.is_break()
    }
}

#[derive(Clone, Copy)]
pub(in crate::iter) enum Wanted {
    First,
    Any,
}

pub(in crate::iter) fn find_map<P: ParallelIterator, R: Send>(
    source: P,
    wanted: Wanted,
    test: impl Fn(P::Item) -> Option<R> + Sync,
) -> Option<R> {
    drive(source, &Search { wanted, test })
}

struct Search<F> {
    wanted: Wanted,
    test: F,
}

impl<T, R: Send, F: Fn(T) -> Option<R> + Sync> Consumer<T> for Search<F> {
    type Part = Option<R>;

    fn start(&self, _: u64) -> Option<R> {
        None
    }

    /// The part is empty, as a range ends at its first match.
    #[inline]
    fn feed<P>(&self, part: &mut Option<R>, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        *part = chunk.find_map(&self.test).inspect(|_| match self.wanted {
            Wanted::First => chunk.stop_later_items(),
            Wanted::Any => chunk.stop_all_items(),
        });
    }

    fn merge(&self, left: Option<R>, right: Option<R>) -> Option<R> {
        left.or(right)
    }
}
