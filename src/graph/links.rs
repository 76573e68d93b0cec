//! What running nodes out of order takes: each one's successors, its rank, and a counter.

use super::edges::Edges;
use crate::sys::atomic::{AtomicU32, Ordering};

/// The values of `Entry::progress` that are not counts.
const STARTED: u32 = u32::MAX - 1;
const DONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Waiting,
    /// It is running, or has failed or panicked.
    Started,
    Done,
}

#[derive(Default)]
struct Entry {
    /// The inputs that are not done, though the last may go uncounted. Later `STARTED` or `DONE`.
    progress: AtomicU32,
    /// The list ends where that of the next entry starts.
    first_successor: u32,
    /// The nodes in the longest chain after this one.
    rank: u32,
}

pub(super) struct Links {
    /// One more than there are nodes.
    entries: Vec<Entry>,
    successors: Vec<u32>,
}

impl Links {
    /// For a graph in which one node may have `started`. Those before it are done. Also returns the
    /// other nodes that are ready.
    pub(super) fn new(edges: &Edges, started: Option<u32>) -> (Links, Vec<u32>) {
        let (first, len) = (started.unwrap_or(0), edges.nodes().end);
        let open_inputs = |node| edges.inputs(node).iter().filter(move |&&input| input >= first);
        let mut entries: Vec<Entry> = (0..=len).map(|_| Entry::default()).collect();
        for node in first..len {
            open_inputs(node).for_each(|&input| entries[input as usize].first_successor += 1);
        }
        let mut end = 0;
        for entry in &mut entries {
            end += entry.first_successor;
            entry.first_successor = end;
        }
        // From the last node, so each has its rank before its inputs, and lists fill from the end.
        let (mut successors, mut ready) = (vec![0; end as usize], Vec::new());
        for node in (first..len).rev() {
            let (rank, mut waiting) = (entries[node as usize].rank, 0);
            for &input in open_inputs(node) {
                let input = &mut entries[input as usize];
                input.rank = input.rank.max(rank + 1);
                input.first_successor -= 1;
                successors[input.first_successor as usize] = node;
                waiting += 1;
            }
            if started == Some(node) {
                waiting = STARTED;
            } else if waiting == 0 {
                ready.push(node);
            }
            entries[node as usize].progress = AtomicU32::new(waiting);
        }
        entries[..first as usize]
            .iter_mut()
            .for_each(|entry| entry.progress = AtomicU32::new(DONE));
        ready.reverse();
        (Links { entries, successors }, ready)
    }

    #[inline]
    fn entry(&self, node: u32) -> &Entry {
        &self.entries[node as usize]
    }

    #[inline]
    pub(super) fn rank(&self, node: u32) -> u32 {
        self.entry(node).rank
    }

    /// For the thread that has been given the node.
    #[inline]
    pub(super) fn start(&self, node: u32) {
        // Relaxed: only `progress` reads it.
        self.entry(node).progress.store(STARTED, Ordering::Relaxed);
    }

    /// Marks the node as done. The iterator counts it off at its successors, and gives the calling
    /// thread those that it was the last input of, with all that their inputs have written.
    #[inline]
    pub(super) fn finish(&self, node: u32) -> impl Iterator<Item = u32> {
        let (entry, next) = (self.entry(node), self.entry(node + 1));
        // Relaxed: only `progress` reads it.
        entry.progress.store(DONE, Ordering::Relaxed);
        let all = &self.successors[entry.first_successor as usize..next.first_successor as usize];
        all.iter().copied().filter(|&successor| {
            let waiting = &self.entry(successor).progress;
            // Acquire, on both: pairs with the Release of each other input's subtraction. The last
            // input need not subtract, as nobody else looks.
            waiting.load(Ordering::Acquire) == 1 || waiting.fetch_sub(1, Ordering::AcqRel) == 1
        })
    }

    /// For use once no task is running.
    pub(super) fn progress(&self, node: u32) -> Progress {
        // Relaxed: ordered by the scope's latch.
        match self.entry(node).progress.load(Ordering::Relaxed) {
            DONE => Progress::Done,
            STARTED => Progress::Started,
            _ => Progress::Waiting,
        }
    }
}
