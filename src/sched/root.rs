//! Lets a thread that waits for one fork of a call run that call's other forks.

use super::fork::latch::Latch;
use super::wait::Waiter;
use super::{Local, current};

/// A latch above a family of forks. It counts none of them, and only marks them as related.
pub(crate) struct Root(Latch);

// SAFETY: other threads only compare the latch's address, and read its atomic word.
unsafe impl Sync for Root {}

impl Root {
    /// Runs `f`, whose forks lie under the root that it is given.
    pub(crate) fn above<R>(local: &Local, f: impl FnOnce(&Root) -> R) -> R {
        let root = Root(Latch::new(current::context_ptr()));
        // SAFETY: the latch's context is the current one, which outlives this call.
        let context = unsafe { local.context_for(&root.0) };
        local.work_in(&context, || f(&root))
    }

    /// Runs forks from under the root, until the wait `is_over` or none has come for as long as a
    /// waiter polls. The thread holds no lock that those forks may need.
    pub(crate) fn help(&self, local: &Local, is_over: &dyn Fn() -> bool) {
        Waiter::new(local.registry(), &self.0).help_while_awake(local, is_over);
    }
}
