//! Work whose effects loom can see.

use std::sync::Arc;

use loom::cell::Cell;

use crate::sys::{Condvar, Mutex};

/// Counts its runs in a loom cell. Loom fails the model unless the creation happens before the
/// run, and the run before `assert_done`. Clones are the same task, and order nothing.
#[derive(Clone)]
pub(crate) struct Task(Arc<Runs>);

struct Runs(Cell<usize>);

// SAFETY: loom runs one thread at a time, and reports a race on the cell.
unsafe impl Sync for Runs {}

impl Task {
    #[track_caller]
    pub(crate) fn new() -> Task {
        Task(Arc::new(Runs(Cell::new(0))))
    }

    pub(crate) fn many<const N: usize>() -> [Task; N] {
        std::array::from_fn(|_| Task::new())
    }

    #[track_caller]
    pub(crate) fn run(&self) {
        assert_eq!(self.0.0.replace(1), 0, "a task ran twice");
    }

    /// An owned closure that runs the task.
    pub(crate) fn runner(&self) -> impl FnOnce() + Send + use<> {
        let task = self.clone();
        move || task.run()
    }

    #[track_caller]
    pub(crate) fn has_run(&self) -> bool {
        self.0.0.get() == 1
    }

    #[track_caller]
    pub(crate) fn assert_done(&self) {
        assert!(self.has_run(), "a task was lost");
    }
}

/// Blocks a thread behind the scheduler's back. If nobody opens it, loom reports a deadlock.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub(crate) fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub(crate) fn wait(&self) {
        let mut is_open = self.0.0.lock();
        while !*is_open {
            is_open = self.0.1.wait(is_open, None);
        }
    }
}

/// Panics without failing the model.
pub(crate) fn fail_on_purpose() {
    std::panic::resume_unwind(Box::new("on purpose"));
}
