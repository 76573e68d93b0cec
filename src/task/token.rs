//! Cooperative cancellation.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{error, fmt, io};

use crate::sched::current;
use crate::sys::Mutex;
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::{self, Nanos};
use crate::unwind;

/// The error of [`checkpoint`]: the running work should stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the work was cancelled, or passed its deadline")
    }
}

impl error::Error for Cancelled {}

/// An error of the kind `Other` that holds the `Cancelled`. It is not `Interrupted`, on which
/// `write_all`, `io::copy` and their like try again.
impl From<Cancelled> for io::Error {
    fn from(cancelled: Cancelled) -> io::Error {
        io::Error::other(cancelled)
    }
}

/// Fails if the running work has been cancelled, by any token, group or task around it.
///
/// It works at any depth of joins, scopes and loops, on whichever thread they run. Outside of
/// cancellable work it always succeeds.
#[inline]
pub fn checkpoint() -> Result<(), Cancelled> {
    if current::context().is_cancelled() { Err(Cancelled) } else { Ok(()) }
}

/// A request to stop, made by [`cancel`](Self::cancel) or by a deadline. Clones share it.
///
/// Cancellation is cooperative: joins, scopes and plain loops never skip work, so a result is never
/// silently partial. Work stops where it calls [`checkpoint`].
///
/// ```
/// use leafcutter::{CancelToken, Cancelled, checkpoint, join};
///
/// let token = CancelToken::new();
/// let search = || loop {
///     checkpoint()?;
///     token.cancel();
/// };
/// let halves: (Result<(), _>, Result<(), _>) = token.run(|| join(search, search));
/// assert_eq!(halves, (Err(Cancelled), Err(Cancelled)));
/// ```
#[derive(Clone)]
pub struct CancelToken(Arc<Inner>);

struct Inner {
    /// Set under the lock of `listeners`, which get no new entry from then on.
    cancelled: AtomicBool,
    /// The earliest of its own and its ancestors'.
    deadline: Option<Nanos>,
    /// Each is keyed by an address that its owner holds.
    listeners: Mutex<BTreeMap<usize, Listener>>,
    /// Keeps the path from the root alive.
    parent: Option<CancelToken>,
}

enum Listener {
    Child(Weak<Inner>),
    Call(Box<dyn FnOnce() + Send>),
}

impl CancelToken {
    /// A token that only [`cancel`](Self::cancel) cancels.
    pub fn new() -> CancelToken {
        CancelToken::with(None, None)
    }

    /// A token that also counts as cancelled once `timeout` has passed.
    pub fn with_timeout(timeout: Duration) -> CancelToken {
        CancelToken::with(None, Some(clock::after(timeout)))
    }

    /// A token that is cancelled with this one, and can be cancelled alone.
    pub fn child(&self) -> CancelToken {
        CancelToken::with(Some(self), None)
    }

    /// A [`child`](Self::child) with a timeout of its own.
    pub fn child_with_timeout(&self, timeout: Duration) -> CancelToken {
        CancelToken::with(Some(self), Some(clock::after(timeout)))
    }

    fn with(parent: Option<&CancelToken>, deadline: Option<Nanos>) -> CancelToken {
        let token = CancelToken(Arc::new(Inner {
            cancelled: AtomicBool::new(false),
            deadline: deadline.into_iter().chain(parent.and_then(CancelToken::deadline)).min(),
            listeners: Mutex::default(),
            parent: parent.cloned(),
        }));
        if let Some(parent) = parent {
            parent.add(Arc::as_ptr(&token.0).addr(), Listener::Child(Arc::downgrade(&token.0)));
        }
        token
    }

    /// Cancels this token and its descendants, for good. Queued tasks that carry one of them
    /// resolve, and drop their closures, on this thread.
    pub fn cancel(&self) {
        notify(vec![Listener::Child(Arc::downgrade(&self.0))]);
    }

    /// Whether the token was cancelled or has passed its deadline.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.was_cancelled() || self.0.deadline.is_some_and(|deadline| clock::now() >= deadline)
    }

    /// Runs `f` on this thread. Joins, scopes and loops begun inside inherit the token, besides
    /// any that they already have. Detached and submitted tasks do not.
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        current::watching(
            current::local(),
            &mut current::child_context(),
            &|| self.is_cancelled(),
            f,
        )
    }

    /// Like `is_cancelled`, but without the deadline.
    #[inline]
    pub(crate) fn was_cancelled(&self) -> bool {
        // Acquire: pairs with the Release in `notify`, and shows what the canceller wrote before.
        self.0.cancelled.load(Ordering::Acquire)
    }

    pub(crate) fn deadline(&self) -> Option<Nanos> {
        self.0.deadline
    }

    /// Has `cancel` run `call`, or runs it now if that has happened. A deadline does not run it.
    pub(crate) fn listen(&self, key: usize, call: Box<dyn FnOnce() + Send>) {
        self.add(key, Listener::Call(call));
    }

    pub(crate) fn unlisten(&self, key: usize) {
        let removed = self.0.listeners.lock().remove(&key);
        drop(removed);
    }

    fn add(&self, key: usize, listener: Listener) {
        let mut listeners = self.0.listeners.lock();
        if self.was_cancelled() {
            drop(listeners);
            notify(vec![listener]);
        } else {
            listeners.insert(key, listener);
        }
    }
}

/// Marks the whole tree first, as the calls may be slow. A loop, as the tree may be deep.
fn notify(mut pending: Vec<Listener>) {
    let (mut calls, mut parents) = (Vec::new(), Vec::new());
    while let Some(listener) = pending.pop() {
        match listener {
            Listener::Call(call) => calls.push(call),
            Listener::Child(token) => {
                let Some(token) = token.upgrade() else { continue };
                let mut listeners = token.listeners.lock();
                // Release: pairs with the Acquire in `was_cancelled`.
                token.cancelled.store(true, Ordering::Release);
                for (key, listener) in std::mem::take(&mut *listeners) {
                    // Children stay listed until they are marked, so that a `cancel` which
                    // overtakes this one cannot return before that.
                    if let Listener::Child(child) = &listener {
                        listeners.insert(key, Listener::Child(Weak::clone(child)));
                    }
                    pending.push(listener);
                }
                if !listeners.is_empty() {
                    parents.push(Arc::clone(&token));
                }
            }
        }
    }
    parents.into_iter().for_each(|token| token.listeners.lock().clear());
    calls.into_iter().for_each(unwind::contain);
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some(mut parent) = self.parent.take() else { return };
        parent.unlisten(std::ptr::from_ref(self).addr());
        // A loop, so that a long line of ancestors cannot overflow the stack.
        while let Some(grandparent) = parent.0.parent.clone() {
            let key = Arc::as_ptr(&parent.0).addr();
            // Held until `unlisten`, so that no new token gets the address first.
            let _allocation = Arc::downgrade(&parent.0);
            let Some(mut last) = Arc::into_inner(parent.0) else { return };
            last.parent = None;
            grandparent.unlisten(key);
            parent = grandparent;
        }
    }
}

impl Default for CancelToken {
    fn default() -> CancelToken {
        CancelToken::new()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
