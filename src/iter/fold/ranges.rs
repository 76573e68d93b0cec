//! A `fold` with one accumulator for each range, and so about one for each thread and steal.

use std::marker::PhantomData;
use std::ops::ControlFlow::{Break, Continue};

use super::Step;
use crate::iter::engine::{Chunk, Consumer, Run, Shape, Sink, StopTest, combine_options};
use crate::iter::{IntoParallelIterator, ParallelIterator};

/// A steal costs an accumulator and a merge, so it takes at least this fraction of a thread's fair
/// share of the loop.
const FINEST_SHARE: u64 = 16;

pub(super) fn drive<P, F, S>(base: P, step: &F, sink: &S, run: &mut Run<'_, S::Part>)
where
    P: ParallelIterator,
    F: Step<P::Item>,
    S: Sink<F::Value>,
{
    let folding = Folding { step, sink, outer: run.stop_test(), item: PhantomData };
    let mut folded = run.with_part(None);
    base.drive(&folding, &mut folded);
    // Like any fold, one of no items has an accumulator.
    let mut part = folded.part.unwrap_or_else(|| Part { done: None, open: Some(step.start()) });
    folding.close(&mut part);
    run.append(sink, part.done);
}

struct Folding<'a, F, S, T> {
    step: &'a F,
    sink: &'a S,
    /// Whether a loop around the fold has stopped, and may have cut its pieces short.
    outer: StopTest<'a>,
    item: PhantomData<fn(T)>,
}

struct Part<D, A> {
    /// What the sink has made of the accumulators before the open one.
    done: Option<D>,
    open: Option<A>,
}

impl<T, F: Step<T>, S: Sink<F::Value>> Sink<T> for Folding<'_, F, S, T> {
    type Part = Part<S::Part, F::Value>;

    #[inline]
    fn run<P: ParallelIterator<Item = T>>(&self, flat: P, run: &mut Run<'_, Self::Part>) {
        if run.is_over(self) {
            return;
        }
        let Shape { len, min_len, max_len, .. } = flat.shape();
        let (min_len, longest) = if max_len == u64::MAX {
            (min_len.max(len / FINEST_SHARE / crate::current_num_threads() as u64), None)
        } else {
            (min_len, Some((max_len / min_len).max(1) * min_len))
        };
        run.consume(flat, &Ranges { folding: self, len, min_len, longest });
    }

    fn merge(&self, mut left: Self::Part, right: Self::Part) -> Self::Part {
        self.close(&mut left);
        if self.is_final(&left) {
            return left;
        }
        let done = combine_options(left.done, right.done, |a, b| self.sink.merge(a, b));
        Part { done, open: right.open }
    }

    #[inline]
    fn is_final(&self, part: &Self::Part) -> bool {
        part.done.as_ref().is_some_and(|done| self.sink.is_final(done))
    }

    fn close(&self, part: &mut Self::Part) {
        if let Some(value) = part.open.take().filter(|_| !self.outer.is_stopped()) {
            let mut run = Run::new(part.done.take());
            self.sink.run(vec![value].into_par_iter(), &mut run);
            part.done = run.part;
            part.done.iter_mut().for_each(|done| self.sink.close(done));
        }
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.sink.is_spent()
    }
}

/// Consumes one flat pipeline.
struct Ranges<'a, F, S, T> {
    folding: &'a Folding<'a, F, S, T>,
    len: u64,
    min_len: u64,
    /// Under `with_max_len`, pieces also end at the multiples of this.
    longest: Option<u64>,
}

impl<T, F: Step<T>, S: Sink<F::Value>> Consumer<T> for Ranges<'_, F, S, T> {
    type Part = Part<S::Part, F::Value>;

    const STARTS_SLOWLY: bool = true;

    fn start(&self, _: u64) -> Self::Part {
        Part { done: None, open: Some(self.folding.step.start()) }
    }

    #[inline(always)]
    fn feed<P>(&self, part: &mut Self::Part, chunk: &mut Chunk<'_, '_, P>)
    where
        P: ParallelIterator<Item = T>,
    {
        let step = self.folding.step;
        let end = self.longest.map(|longest| (chunk.position() + 1).next_multiple_of(longest));
        let end = end.filter(|&end| end <= self.len.saturating_sub(self.min_len));
        let (value, until) = (part.open.take().unwrap_or_else(|| step.start()), end.unwrap_or(!0));
        let value = if const { F::MAY_FAIL } {
            let add = |value, item| match step.add(value, item) {
                value if F::is_failure(&value) => Break(value),
                value => Continue(value),
            };
            let (Continue(value) | Break(value)) = chunk.try_fold_until(until, value, add);
            value
        } else {
            chunk.fold_until(until, value, |value, item| step.add(value, item))
        };
        let is_whole = F::is_failure(&value) || end == Some(chunk.position());
        part.open = Some(value);
        if is_whole {
            self.folding.close(part);
            if self.folding.is_final(part) {
                chunk.stop_later_items();
            }
        }
    }

    fn merge(&self, left: Self::Part, right: Self::Part) -> Self::Part {
        self.folding.merge(left, right)
    }

    fn close(&self, part: &mut Self::Part) {
        self.folding.close(part);
    }

    fn limit(&self, shape: Shape) -> Shape {
        Shape { min_len: self.min_len, ..shape }
    }
}
