//! Closes a gap in loom's search.
//!
//! Loom tries a write before an earlier access to the same atomic, but remembers only the last
//! access. So if one thread loads, and another then loads and stores, the first never gets to see
//! that store. Here each load also touches an object of its own thread's, which the next writer
//! touches in turn. That adds schedules, and orders no memory.

use std::cell::Cell;

use loom::sync::Condvar;
use loom::thread::{self, ThreadId};

/// A condvar that nobody waits on: to loom, notifying it is a bare point of conflict.
type Mark = Condvar;
type Reader = (ThreadId, Mark);

/// The threads that have loaded an atomic since its last write, the latest last. Valid when zeroed.
#[derive(Default)]
#[allow(clippy::box_collection)]
pub(super) struct Readers(Cell<Option<Box<Vec<Reader>>>>);

// SAFETY: loom runs one thread at a time.
unsafe impl Send for Readers {}
// SAFETY: as above.
unsafe impl Sync for Readers {}

impl Readers {
    pub(super) fn before_load(&self) {
        let (me, mark) = (thread::current().id(), Mark::default());
        mark.notify_one();
        let mut readers = self.0.take().unwrap_or_default();
        readers.retain(|(reader, _)| *reader != me);
        readers.push((me, mark));
        self.0.set(Some(readers));
    }

    pub(super) fn before_write(&self) {
        let Some(mut readers) = self.0.take() else { return };
        // Loom itself knows the latest.
        readers.pop();
        let me = thread::current().id();
        readers.iter().filter(|(reader, _)| *reader != me).for_each(|(_, mark)| mark.notify_one());
    }
}

impl std::fmt::Debug for Readers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Readers")
    }
}
