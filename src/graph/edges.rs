//! Each node's inputs and closure, as they were added.

use std::ops::Range;

use super::Node;

/// Indices stay below this, which leaves the high bits of a word to flags.
pub(super) const LIMIT: u32 = 1 << 30;

struct Entry {
    /// The offset of the closure.
    closure: u32,
    /// The list starts where that of the entry before ends.
    inputs_end: u32,
}

#[derive(Default)]
pub(super) struct Edges {
    entries: Vec<Entry>,
    inputs: Vec<u32>,
}

impl Edges {
    #[inline]
    pub(super) fn nodes(&self) -> Range<u32> {
        0..self.entries.len() as u32
    }

    /// Returns the new node's index. The inputs are earlier nodes.
    #[inline(always)]
    #[track_caller]
    pub(super) fn add(&mut self, inputs: &[Node], closure: usize) -> u32 {
        let (index, inputs_end) = (self.nodes().end, self.inputs.len() + inputs.len());
        assert!(
            index + 1 < LIMIT && inputs_end < LIMIT as usize && closure <= u32::MAX as usize,
            "a graph holds less than 2^30 nodes, 2^30 edges and 2^32 words of closures"
        );
        self.inputs.extend(inputs.iter().map(|input| input.index() as u32));
        self.entries.push(Entry { closure: closure as u32, inputs_end: inputs_end as u32 });
        index
    }

    #[inline]
    pub(super) fn closure(&self, node: u32) -> usize {
        self.entries[node as usize].closure as usize
    }

    #[inline]
    pub(super) fn inputs(&self, node: u32) -> &[u32] {
        let end_of = |node: u32| self.entries[node as usize].inputs_end as usize;
        &self.inputs[node.checked_sub(1).map_or(0, end_of)..end_of(node)]
    }
}
