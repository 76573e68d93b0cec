//! Data that the user's function divides.

use std::fmt;
use std::thread::{self, ThreadId};

use super::once;
use crate::iter::engine::{Run, Sink, nest, without_positions};
use crate::iter::seed::Seed;
use crate::iter::{IntoParallelIterator, ParallelIterator};

/// Halvings beyond those that give each thread a piece, so that uneven pieces can balance.
const SPARE_DEPTH: u32 = 2;

/// See [`split`].
#[derive(Clone)]
#[must_use = "a parallel iterator does nothing until it is consumed"]
pub struct Split<D, F> {
    data: Seed<D>,
    splitter: F,
}

/// Yields pieces of `data`, in their order. `splitter` cuts a piece in two, or gives it back with
/// `None`.
///
/// It makes a few pieces for each thread, and more of those that move to another thread. So the
/// pieces differ from run to run.
///
/// ```
/// use leafcutter::prelude::*;
///
/// let halves = leafcutter::iter::split(0..1000_u32, |range| match range.len() {
///     0 | 1 => (range, None),
///     len => (range.start..range.end - len as u32 / 2, Some(range.end - len as u32 / 2..range.end)),
/// });
/// assert_eq!(halves.map(|piece| piece.sum::<u32>()).sum::<u32>(), 499_500);
/// ```
pub fn split<D: Send, F: Fn(D) -> (D, Option<D>) + Sync>(data: D, splitter: F) -> Split<D, F> {
    Split { data: Seed::new(data), splitter }
}

impl<D: Send, F: Fn(D) -> (D, Option<D>) + Send + Sync> ParallelIterator for Split<D, F> {
    type Item = D;
    without_positions!();

    fn drive<S: Sink<D>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        Piece { data: self.data, splitter: &self.splitter, depth_left: 0, made_by: None }
            .drive(sink, run);
    }
}

struct Piece<'a, D, F> {
    data: Seed<D>,
    splitter: &'a F,
    depth_left: u32,
    made_by: Option<ThreadId>,
}

impl<D: Send, F: Fn(D) -> (D, Option<D>) + Sync> ParallelIterator for Piece<'_, D, F> {
    type Item = D;
    without_positions!();

    fn drive<S: Sink<D>>(self, sink: &S, run: &mut Run<'_, S::Part>) {
        let (data, splitter) = (self.data.into_inner(), self.splitter);
        let made_by = Some(thread::current().id());
        let depth = match made_by == self.made_by {
            true => self.depth_left,
            false => crate::current_num_threads().next_power_of_two().ilog2() + SPARE_DEPTH,
        };
        match if depth > 0 { splitter(data) } else { (data, None) } {
            (whole, None) => sink.run(once(whole), run),
            (front, Some(back)) => nest([front, back].into_par_iter(), sink, run, |half| Piece {
                data: Seed::new(half),
                splitter,
                depth_left: depth - 1,
                made_by,
            }),
        }
    }
}

impl<D: fmt::Debug, F> fmt::Debug for Split<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Split").field("data", &self.data).finish_non_exhaustive()
    }
}
