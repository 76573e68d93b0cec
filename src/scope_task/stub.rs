//! The *stub* that stands in a scope's frames and batches for a task with a handle.
//!
//! It only points to the task's cell, so a joiner can take the task without finding the stub. That
//! is then *spent*, and frees the cell when its turn comes.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::cell::Header;
use crate::sched::fork::batch::{Kind, ScopeLatch, Word};
use crate::sched::fork::deque::Fork;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::fork::{Scope, take_newest};
use crate::sched::{Local, current, joiner};
use crate::sys;

type Stub = NonNull<Header>;

/// A static, so that its address tells stubs from other tasks.
static KIND: Kind = Kind { words: Kind::words_for::<Stub>(), run };

/// The spent stubs that a thread may leave before it sweeps. A sweep takes microseconds, and this
/// many cells still fit a core's cache.
const SWEEP_AFTER: isize = 2048;

sys::local! {
    /// The stubs that this thread has spent and not met again, less the tasks that its last sweep
    /// kept. So sweeps take constant time for each task.
    static SPENT: Cell<isize> = Cell::new(0);
}

#[inline(always)]
pub(super) fn count_spent(more: isize) {
    // A thread that mostly meets the stubs of others must not build up credit.
    SPENT.with(|spent| spent.set(spent.get() + if spent.get() > 0 { more } else { more.max(0) }));
}

/// # Safety
/// The cell is new, and its task may run in this scope.
#[inline(always)]
pub(super) unsafe fn spawn(scope: &Scope<'_>, cell: Stub) {
    if SPENT.with(Cell::get) > SWEEP_AFTER {
        sweep();
    }
    // SAFETY: `KIND` is for this type, and the rest is the caller's promise.
    unsafe { scope.spawn_record(cell, &KIND) }
}

/// `Kind::run`.
unsafe fn run(frame: &ScopeFrame, end: *mut Word) -> bool {
    // SAFETY: the newest record is a stub, which keeps its cell alive.
    unsafe { take_newest(frame, end, |cell: Stub| (cell.as_ref().for_stub.run)(cell, frame)) }
}

/// The stub that ends at `end`, if that record is one.
///
/// # Safety
/// A record ends there.
#[inline(always)]
unsafe fn ending_at(end: *const Word) -> Option<Stub> {
    // SAFETY: the caller's promise, and the kind gives the record's type.
    unsafe {
        ptr::eq(Kind::ending_at(end), &KIND).then(|| end.sub(KIND.words).cast::<Stub>().read())
    }
}

/// Removes the stub of `cell`, if that is the thread's newest private fork, or lies just under
/// another stub. So a recursion that joins two tasks, in either order, leaves no spent ones.
/// Returns the frame that had it.
#[inline(always)]
pub(super) fn remove(local: &Local, scope: *const ScopeLatch, cell: Stub) -> Option<&ScopeFrame> {
    let frame = joiner::top_frame(local, scope)?;
    // SAFETY: this is the frame's owner, and its newest record ends there.
    let newest = || frame.newest().and_then(|end| Some((end, unsafe { ending_at(end) }?)));
    // SAFETY: likewise, and that record is a stub.
    let pop = |end| unsafe { take_newest(frame, end, |_: Stub| ()) };
    let (end, first) = newest()?;
    if first == cell {
        return pop(end).then_some(frame);
    }
    let under = end.wrapping_sub(KIND.words);
    // SAFETY: a record ends there, if the frame has one.
    if !(frame.has_below(under) && unsafe { ending_at(under) } == Some(cell) && pop(end)) {
        return None;
    }
    let is_removed = newest().is_some_and(|(end, _)| pop(end));
    // SAFETY: the stub goes back to its own scope.
    unsafe { Scope::of(frame).spawn_record(first, &KIND) };
    is_removed.then_some(frame)
}

/// Frees the spent stubs among the thread's forks. A thread that joins all its tasks would
/// otherwise keep them until its own task or body ends.
#[cold]
#[inline(never)]
fn sweep() {
    let Some(local) = current::local() else { return };
    local.publish_if_any();
    let forks: Vec<Fork> = std::iter::from_fn(|| local.take_own(|_| true)).collect();
    // SAFETY: `retain` passes the ends of records, and forgets a stub that has freed its cell.
    let is_needed = |end| unsafe {
        let spent = ending_at(end).filter(|cell| cell.as_ref().state.is_spent());
        spent.map(|cell| (cell.as_ref().for_stub.free)(cell)).is_none()
    };
    let mut kept = 0;
    for mut fork in forks.into_iter().rev() {
        let tasks = if let Fork::Batch(batch) = &mut fork { batch.retain(is_needed) } else { 1 };
        kept += tasks;
        if tasks > 0 {
            local.put_back(fork);
        } else {
            // SAFETY: the empty batch's count, given up once.
            unsafe { local.registry().finish(fork.latch()) };
        }
    }
    SPENT.with(|spent| spent.set(-(kept as isize)));
}
