//! Which ready node a thread takes next.
//!
//! Threads get work only through a scope's tasks, and a deque knows nothing of ranks. So while
//! nodes are slow enough for their order to matter, a task names none, and takes the best that is
//! ready when it starts. Quick nodes would queue for that lock, so each gets a task of its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::sys::clock::{self, Nanos};
use crate::sys::{CachePadded, Hint, Mutex};

/// The time, for each of the pool's threads, under which a node is quick. A node holds the lock for
/// up to a microsecond, so slower ones leave it free most of the time.
const QUICK_PER_THREAD: Nanos = 4_000;

/// The quick nodes in a row after which order is given up. A few trivial nodes between slow ones
/// must not do that, and this many cost only microseconds.
const STREAK: u64 = 64;

/// From then on one node in 2 to this power is timed, as the clock costs more than a node.
const SAMPLING: u32 = 6;

/// The greatest has the longest chain after it, and among those was added first.
pub(super) type Ranked = (u32, Reverse<u32>);

#[derive(Default)]
struct Unclaimed {
    /// Invariant: at least as many tasks that call `take` are pending.
    nodes: Mutex<BinaryHeap<Ranked>>,
    /// Written under the lock. A task sees at least the write that it was spawned after.
    len: Hint,
}

pub(super) struct Ready {
    unclaimed: CachePadded<Unclaimed>,
    /// Quick nodes since the last slow one, up to `STREAK`.
    streak: CachePadded<Hint>,
    quick: Nanos,
}

impl Ready {
    pub(super) fn new(threads: usize) -> Ready {
        let (unclaimed, streak) = Default::default();
        Ready { unclaimed, streak, quick: QUICK_PER_THREAD * threads as Nanos }
    }

    #[inline]
    pub(super) fn is_ordered(&self) -> bool {
        self.streak.get() < STREAK
    }

    /// The time, if `node`, which is about to run, is one to `record`.
    #[inline]
    pub(super) fn start(&self, node: u32) -> Option<Nanos> {
        // A hash, so as not to fall in step with the graph's shape.
        let is_sample = node.wrapping_mul(0x9E37_79B9) >> (32 - SAMPLING) == 0;
        (is_sample || self.is_ordered()).then(clock::now)
    }

    pub(super) fn record(&self, start: Nanos) {
        let is_quick = clock::now() - start < self.quick;
        self.streak.update(if is_quick { STREAK.min(self.streak.get() + 1) } else { 0 });
    }

    /// Adds nodes, and returns the number of tasks that must be spawned to `take` them. If no
    /// others were waiting and the caller `goes_on`, it gets the best one at once.
    pub(super) fn add(
        &self,
        nodes: impl Iterator<Item = Ranked>,
        goes_on: bool,
    ) -> (Option<u32>, usize) {
        let mut unclaimed = self.unclaimed.nodes.lock();
        let before = unclaimed.len();
        unclaimed.extend(nodes);
        let next = (goes_on && before == 0).then(|| unclaimed.pop()).flatten();
        self.unclaimed.len.update(unclaimed.len() as u64);
        (next.map(|(_, Reverse(node))| node), unclaimed.len() - before)
    }

    /// The best node. Once nodes are quick, all others go to `spawn`, roughly from the worst.
    #[inline]
    pub(super) fn take(&self, mut spawn: impl FnMut(u32)) -> Option<u32> {
        if self.unclaimed.len.get() == 0 {
            return None;
        }
        let mut unclaimed = self.unclaimed.nodes.lock();
        let (_, Reverse(best)) = unclaimed.pop()?;
        let rest =
            if self.is_ordered() { Default::default() } else { std::mem::take(&mut *unclaimed) };
        self.unclaimed.len.set(unclaimed.len() as u64);
        drop(unclaimed);
        rest.into_vec().into_iter().rev().for_each(|(_, Reverse(node))| spawn(node));
        Some(best)
    }
}
