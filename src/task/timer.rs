//! Runs calls at their deadlines, on a thread that starts with the first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::Duration;

use crate::sys::clock::{self, Nanos};
use crate::sys::thread::{self, JoinHandle};
use crate::sys::{Condvar, Mutex, cpu};
use crate::unwind;

/// A deadline, and an address that the alarm's owner holds.
pub(crate) type Key = (Nanos, usize);

#[derive(Default)]
pub(crate) struct Timer(Arc<Alarms>);

#[derive(Default)]
struct Alarms {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    calls: BTreeMap<Key, Box<dyn FnOnce() + Send>>,
    /// The thread leaves when this is no longer its handle.
    thread: Option<JoinHandle<()>>,
    /// When the thread will look again unprompted.
    wakes_at: Nanos,
}

impl Timer {
    /// The one for deadlines that belong to no pool. The child of a `fork()` gets a new one, and
    /// takes no lock to find that out.
    pub(super) fn global() -> &'static Timer {
        /// Null, or a leaked timer with the id of its process.
        static GLOBAL: AtomicPtr<(u32, Timer)> = AtomicPtr::new(std::ptr::null_mut());
        let process = if cfg!(unix) { std::process::id() } else { 0 };
        loop {
            // Acquire: pairs with the Release below.
            let seen = GLOBAL.load(Ordering::Acquire);
            // SAFETY: none is ever freed.
            if let Some((_, timer)) = unsafe { seen.as_ref() }.filter(|it| it.0 == process) {
                return timer;
            }
            // One that loses this race is a few words, with no thread.
            let fresh = Box::into_raw(Box::new((process, Timer::default())));
            _ = GLOBAL.compare_exchange(seen, fresh, Ordering::Release, Ordering::Relaxed);
        }
    }

    pub(super) fn has_thread(&self) -> bool {
        self.0.state.lock().thread.is_some()
    }

    /// If the OS refuses the thread, the call waits for a later attempt, and deadlines are seen
    /// only when a worker reaches the task.
    pub(crate) fn set(&self, key: Key, call: Box<dyn FnOnce() + Send>) {
        let mut state = self.0.state.lock();
        state.calls.insert(key, call);
        if state.thread.is_none() {
            let alarms = Arc::clone(&self.0);
            let builder = thread::Builder::new().name("leafcutter-timer".into());
            state.thread = cpu::unpinned(|| builder.spawn(move || alarms.ring())).ok();
        } else if key.0 < state.wakes_at {
            state.wakes_at = key.0;
            self.0.changed.notify_all();
        }
    }

    pub(crate) fn clear(&self, key: Key) {
        let removed = self.0.state.lock().calls.remove(&key);
        drop(removed);
    }

    /// Ends the thread, and returns it to be joined.
    pub(crate) fn stop(&self) -> Option<JoinHandle<()>> {
        let thread = self.0.state.lock().thread.take();
        self.0.changed.notify_all();
        thread
    }
}

impl Drop for Timer {
    /// An alarm that was set after the pool's termination has started the thread again.
    fn drop(&mut self) {
        self.stop();
    }
}

impl Alarms {
    fn ring(&self) {
        let me = thread::current().id();
        let mut state = self.state.lock();
        while state.thread.as_ref().is_some_and(|handle| handle.thread().id() == me) {
            let now = clock::now();
            if let Some(due) = state.calls.first_entry().filter(|first| first.key().0 <= now) {
                let call = due.remove();
                drop(state);
                unwind::contain(call);
                state = self.state.lock();
            } else {
                let next = state.calls.first_key_value().map(|(key, _)| key.0);
                state.wakes_at = next.unwrap_or(Nanos::MAX);
                state = self.changed.wait(state, next.map(|next| Duration::from_nanos(next - now)));
            }
        }
    }
}
