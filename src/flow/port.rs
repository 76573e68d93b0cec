//! The two ends of a parallel stage, each of which one thread at a time has.
//!
//! An item that is filtered out goes on as `None`. So it has the same position in every stage, and
//! the outlet alone counts what leaves the window.

use std::collections::VecDeque;
use std::sync::Arc;

use super::outbox::Outboxes;

pub(super) trait Input<T>: Send + Sync {
    /// # Safety
    /// One thread at a time calls this.
    unsafe fn push(&self, item: Option<T>);
}

/// What any thread may ask about a stage's results.
pub(super) trait Progress: Send + Sync {
    /// Whether the next result is ready. In order, it must be among the first `limit`.
    fn is_ready(&self, limit: u64) -> bool;
}

pub(super) trait Output<R>: Progress {
    /// # Safety
    /// One thread at a time calls this.
    unsafe fn take(&self) -> Option<Option<R>>;
}

/// Public only as a part of `Stages`. Other crates cannot name it.
pub struct Sender<'a, T>(Arc<dyn Input<T> + 'a>);

/// Public only as a part of `Stages`. Other crates cannot name it.
pub struct Receiver<'a, R> {
    stage: Arc<dyn Output<R> + 'a>,
    /// Where an unordered stage puts its results instead.
    outboxes: Option<Arc<Outboxes<Option<R>>>>,
    drained: VecDeque<Option<R>>,
}

/// # Safety
/// Nothing else pushes to the stage or takes from it.
pub(super) unsafe fn ends<'a, T, R>(
    stage: Arc<impl Input<T> + Output<R> + 'a>,
    outboxes: Option<Arc<Outboxes<Option<R>>>>,
) -> (Sender<'a, T>, Receiver<'a, R>) {
    (Sender(stage.clone()), Receiver { stage, outboxes, drained: VecDeque::new() })
}

impl<T> Sender<'_, T> {
    #[inline]
    pub(super) fn push(&mut self, item: Option<T>) {
        // SAFETY: this is the stage's one sender.
        unsafe { self.0.push(item) }
    }
}

impl<'a, R: 'a> Receiver<'a, R> {
    /// The next result, if it is ready.
    #[inline]
    pub(super) fn take(&mut self) -> Option<Option<R>> {
        let Some(outboxes) = &self.outboxes else {
            // SAFETY: this is the stage's one receiver.
            return unsafe { self.stage.take() };
        };
        if self.drained.is_empty() {
            outboxes.drain_into(&mut self.drained);
        }
        self.drained.pop_front()
    }

    /// It says whether `take` has a result, once that has given none.
    pub(super) fn progress(&self) -> Arc<dyn Progress + 'a> {
        self.stage.clone()
    }
}
