//! A large graph starts *serially*: one thread runs the nodes in the order of adding.
//!
//! That needs no links or counters, and moves no cache line, so for tiny nodes no number of threads
//! is faster. Another thread watches. Once nodes are slow, or one blocks, it *takes over*: it links
//! the rest of the graph, and has that run in parallel. The node that was running by then is
//! finished by whichever of the two threads is later.

use super::edges::LIMIT;
use crate::sched::pause;
use crate::sys::atomic::{AtomicU32, Ordering};
use crate::sys::clock::{self, Nanos};
use crate::sys::{self, CachePadded};

/// A graph with fewer nodes starts in parallel. It has only microseconds to gain, and its first
/// node should be chosen by rank.
const LEAST_NODES: u32 = 128;

/// What running in parallel adds to a node, in cache misses that all threads share out, and in
/// linking, which one does.
const PARALLEL_COST: Nanos = 240;
const LINKING_COST: Nanos = 30;

/// The time between the watcher's looks, each of which costs the running thread a cache miss.
const LOOK_GAP: Nanos = 4_000;

/// Nodes may fall behind by the time that linking would take, so that an interrupt does not cause
/// it. They start with this fraction of that credit, and earn the rest by being quick.
const FIRST_CREDIT_DIVISOR: Nanos = 8;

const TAKEN_OVER: u32 = LIMIT;
const LINKED: u32 = 2 * LIMIT;

/// What the serial thread does after a node.
#[derive(PartialEq)]
pub(crate) enum Next {
    Continue,
    Leave,
    /// It finishes the node in the links.
    Finish,
}

/// Counts the nodes that the serial thread has done.
#[derive(Default)]
pub(crate) struct Cursor(CachePadded<AtomicU32>);

pub(super) fn is_worth_trying(nodes: u32, threads: usize) -> bool {
    nodes >= LEAST_NODES && threads > 1
}

impl Cursor {
    /// The node that the serial thread is running, or has failed at. It orders nothing.
    #[inline]
    pub(crate) fn position(&self) -> u32 {
        // Relaxed: a hint while the graph runs, and later ordered by the scope's latch.
        self.0.load(Ordering::Relaxed) % LIMIT
    }

    /// For the serial thread, once it has stored a node's value.
    #[inline]
    pub(crate) fn advance(&self) -> Next {
        // Release: pairs with the Acquire in `take_over` and `hand_back`, and shows the value.
        // Acquire: pairs with the Release in `hand_back`, and shows the links.
        match self.0.fetch_add(1, Ordering::AcqRel) {
            ..TAKEN_OVER => Next::Continue,
            TAKEN_OVER..LINKED => Next::Leave,
            LINKED.. => Next::Finish,
        }
    }

    /// Ends the serial run after the node that this returns, unless another thread has.
    pub(crate) fn take_over(&self) -> Option<u32> {
        // Acquire: pairs with the Release in `advance`.
        Some(self.0.fetch_or(TAKEN_OVER, Ordering::Acquire)).filter(|&node| node < TAKEN_OVER)
    }

    /// Follows `take_over` and the linking. True if `node` is done, and this thread must finish it.
    pub(crate) fn hand_back(&self, node: u32) -> bool {
        // Release and Acquire: each pairs with the other in `advance`.
        self.0.fetch_or(LINKED, Ordering::AcqRel) % LIMIT > node
    }

    /// Watches the serial thread. True once it is slower than `threads` would be, and false once it
    /// has done all `nodes` or `has_failed`.
    pub(super) fn watch(&self, nodes: u32, threads: usize, has_failed: impl Fn() -> bool) -> bool {
        let pace = LINKING_COST + PARALLEL_COST / threads as Nanos;
        let most_credit = Nanos::from(nodes) * LINKING_COST;
        let (mut seen, mut credit) = (self.position(), most_credit / FIRST_CREDIT_DIVISOR);
        let mut then = clock::now();
        while seen < nodes && !has_failed() {
            if !sys::SPINS || credit == 0 {
                return true;
            }
            pause::point();
            clock::spin_until(then + LOOK_GAP);
            let (now, position) = (clock::now(), self.position());
            let earned = Nanos::from(position - seen) * pace;
            credit = (credit + earned).saturating_sub(now - then).min(most_credit);
            (seen, then) = (position, now);
        }
        false
    }
}
