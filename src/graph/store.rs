//! A running graph's closures and results. Each is dropped once, however far the graph has come.

use std::cmp::Reverse;
use std::mem::{self, MaybeUninit};
use std::sync::OnceLock;

use super::closures::Closures;
use super::edges::Edges;
use super::links::{Links, Progress};
use super::serial::Cursor;
use super::{Node, Outcome};
use crate::sys::{Mutex, SharedCell};
use crate::unwind;

/// Inputs whose references go on the stack. With more, an allocation is a small part of the cost.
const FEW_INPUTS: usize = 8;

/// Invariant, once no task is running: a node's closure was called unless its `progress` is
/// `Waiting`, and its value is present if that is `Done`, unless the list of values is empty.
pub(super) struct Store<'a, T, E> {
    pub(super) edges: Edges,
    pub(super) cursor: Cursor,
    pub(super) links: OnceLock<Links>,
    closures: Closures<'a, T, E>,
    values: Vec<SharedCell<MaybeUninit<T>>>,
    /// In the order of failing.
    errors: Mutex<Vec<(u32, E)>>,
    /// Set once every node is known to be done.
    is_complete: bool,
}

// SAFETY: a value is written by one thread, and only then shared. Errors are moved, under a lock.
unsafe impl<T: Send + Sync, E: Send> Sync for Store<'_, T, E> {}

impl<'a, T, E> Store<'a, T, E> {
    /// # Safety
    /// `edges` has the offsets of `closures`. The first node is performed, or `links` is set.
    pub(super) unsafe fn new(edges: Edges, closures: Closures<'a, T, E>) -> Self {
        let values = edges.nodes().map(|_| SharedCell::new(MaybeUninit::uninit())).collect();
        let (cursor, links, errors) = Default::default();
        Store { edges, cursor, links, closures, values, errors, is_complete: false }
    }

    /// Calls the node's closure, and keeps the result. True if that is a value.
    ///
    /// # Safety
    /// The cursor or the links have given the node to this thread, and will hear if it is done.
    #[inline(always)]
    pub(super) unsafe fn perform(&self, node: u32) -> bool {
        // SAFETY: the inputs are done, and the thread has been shown their values.
        let value_of = |input: &u32| unsafe {
            self.values[*input as usize].with(|value| (*value).assume_init_ref())
        };
        // SAFETY: a node is given out once.
        let call = |inputs: &[&T]| unsafe { self.closures.call(self.edges.closure(node), inputs) };
        let result = match self.edges.inputs(node) {
            inputs if inputs.len() <= FEW_INPUTS => {
                let mut few = [MaybeUninit::uninit(); FEW_INPUTS];
                few.iter_mut()
                    .zip(inputs)
                    .for_each(|(place, input)| _ = place.write(value_of(input)));
                // SAFETY: so many have just been written.
                call(unsafe { std::slice::from_raw_parts(few.as_ptr().cast(), inputs.len()) })
            }
            inputs => call(&Vec::from_iter(inputs.iter().map(value_of))),
        };
        let is_done = result.is_ok();
        match result {
            Ok(value) => {
                // SAFETY: nobody reads the value before the node is done.
                self.values[node as usize].with_mut(|it| _ = unsafe { (*it).write(value) })
            }
            Err(error) => self.errors.lock().push((node, error)),
        }
        is_done
    }

    pub(super) fn has_errors(&self) -> bool {
        !self.errors.lock().is_empty()
    }

    /// Every node's value, or the first error.
    ///
    /// # Safety
    /// All nodes are done, unless there is an error.
    pub(super) unsafe fn into_values(mut self) -> Result<Vec<T>, E> {
        if self.has_errors() {
            return Err(self.errors.lock().swap_remove(0).1);
        }
        self.is_complete = true;
        // SAFETY: the caller's promise, and the list is left empty.
        Ok(mem::take(&mut self.values).into_iter().map(|value| unsafe { take(&value) }).collect())
    }

    /// For a graph in which all nodes have run that could, and none has panicked.
    pub(super) fn into_outcomes(mut self, graph: u32) -> Vec<Outcome<T, E>> {
        let (values, mut errors) =
            (mem::take(&mut self.values), mem::take(&mut *self.errors.lock()));
        errors.sort_unstable_by_key(|&(node, _)| Reverse(node));
        let mut outcomes = Vec::with_capacity(values.len());
        for (node, value) in self.edges.nodes().zip(&values) {
            let cause = |&index: &u32| match outcomes[index as usize] {
                Outcome::Done(_) => None,
                Outcome::Failed(_) => Some(Node::new(graph, index)),
                Outcome::Skipped { cause } => Some(cause),
            };
            let outcome = match progress(&self.cursor, &self.links, node) {
                // SAFETY: the invariant, and the list was left empty.
                Progress::Done => Outcome::Done(unsafe { take(value) }),
                Progress::Started => Outcome::Failed(errors.pop().expect("it has failed").1),
                Progress::Waiting => Outcome::Skipped {
                    cause: self.edges.inputs(node).iter().find_map(cause).expect("an input failed"),
                },
            };
            outcomes.push(outcome);
        }
        outcomes
    }
}

fn progress(cursor: &Cursor, links: &OnceLock<Links>, node: u32) -> Progress {
    match links.get() {
        Some(links) => links.progress(node),
        None if node < cursor.position() => Progress::Done,
        None if node == cursor.position() => Progress::Started,
        None => Progress::Waiting,
    }
}

/// # Safety
/// The value is present, and is not used again.
#[inline]
unsafe fn take<T>(value: &SharedCell<MaybeUninit<T>>) -> T {
    // SAFETY: the caller's promise.
    value.with_mut(|value| unsafe { (*value).assume_init_read() })
}

/// Drops what an error or a panic has left over. A destructor's panic does not hide that cause.
impl<T, E> Drop for Store<'_, T, E> {
    fn drop(&mut self) {
        let Store { edges, cursor, links, closures, values, errors, is_complete } = self;
        let is = |node, wanted| progress(cursor, links, node) == wanted;
        let nodes = if *is_complete { 0..0 } else { edges.nodes() };
        let waiting = nodes.filter(|&node| is(node, Progress::Waiting));
        // SAFETY: the invariant.
        unsafe { closures.drop_uncalled(waiting.map(|node| edges.closure(node))) };
        for (_, value) in (0..).zip(&*values).filter(|&(node, _)| is(node, Progress::Done)) {
            // SAFETY: the invariant.
            unwind::discard(unsafe { take(value) });
        }
        mem::take(&mut *errors.lock()).into_iter().for_each(unwind::discard);
    }
}
