//! A line of futures that wait for a change.
//!
//! A listener joins the line, fences and looks for the change. A notifier makes the change, fences
//! and looks at the line. So one of them sees the other.
//!
//! A waker is foreign code, which may panic, or poll or drop its future on the spot. None is
//! cloned, woken or dropped under the lock, and a notifier must hold no lock of its own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::task::{Poll, Waker};
use std::{future, mem, ptr};

use crate::sys::atomic::{AtomicBool, Ordering, fence};
use crate::sys::{self, Mutex};
use crate::unwind;

/// A listener's place in the line, which it keeps from one wait to the next.
pub(crate) type Ticket = u64;

#[derive(Default)]
struct Line {
    /// Those that have not been notified. One that has yet to be polled has no waker.
    listeners: BTreeMap<Ticket, Option<Waker>>,
    last_ticket: Ticket,
}

#[derive(Default)]
pub(crate) struct Event {
    line: Mutex<Line>,
    /// Relaxed: written under the lock, and ordered with a change by the fences.
    has_listeners: AtomicBool,
}

sys::local! {
    /// The event whose waker this thread is in, and whether that has passed the notification on.
    static WAKING: Cell<(*const Event, bool)> = Cell::new((ptr::null(), false));
}

/// False if the waker panicked.
pub(super) fn wake(waker: Option<Waker>) -> bool {
    unwind::catch(|| waker.map(Waker::wake)).map_err(unwind::discard).is_ok()
}

impl Event {
    fn change<R>(&self, f: impl FnOnce(&mut Line) -> R) -> R {
        let mut line = self.line.lock();
        let result = f(&mut line);
        self.has_listeners.store(!line.listeners.is_empty(), Ordering::Relaxed);
        result
    }

    /// A listener that is not in the line yet.
    pub(crate) fn listener(&self) -> Listener<'_> {
        let mut line = self.line.lock();
        line.last_ticket += 1;
        Listener { event: self, ticket: line.last_ticket }
    }

    /// Resolves once `is_over`. Whoever makes that true must go on to `notify_all`.
    pub(crate) async fn until(&self, is_over: impl Fn() -> bool) {
        let listener = self.listener();
        loop {
            listener.listen();
            if is_over() {
                return;
            }
            listener.notified().await;
        }
    }

    /// After a `SeqCst` fence, false only if every listener will see what came before that.
    #[inline]
    pub(crate) fn has_listeners(&self) -> bool {
        self.has_listeners.load(Ordering::Relaxed)
    }

    /// Notifies the first listener, and the next if that one cannot be woken or passes it on.
    #[cold]
    pub(crate) fn notify_one(&self) {
        while let Some((_, waker)) = self.change(|line| line.listeners.pop_first()) {
            let outer = WAKING.with(|waking| waking.replace((self, false)));
            let is_woken = wake(waker);
            let (_, is_passed_on) = WAKING.with(|waking| waking.replace(outer));
            if is_woken && !is_passed_on {
                return;
            }
        }
    }

    /// `notify_one`, from a listener that leaves. If it leaves inside its waker, so may all behind
    /// it, and they must not recurse.
    pub(crate) fn pass_on(&self) {
        if ptr::eq(WAKING.with(Cell::get).0, self) {
            WAKING.with(|waking| waking.set((self, true)));
        } else {
            self.notify_one();
        }
    }

    /// Notifies this listener, if it is in the line.
    pub(crate) fn notify(&self, ticket: Ticket) {
        wake(self.change(|line| line.listeners.remove(&ticket)).flatten());
    }

    pub(crate) fn notify_all(&self) {
        for waker in self.change(|line| mem::take(&mut line.listeners)).into_values() {
            wake(waker);
        }
    }
}

pub(crate) struct Listener<'a> {
    event: &'a Event,
    pub(crate) ticket: Ticket,
}

impl Listener<'_> {
    /// Joins the line. The listener must then look for the change once more.
    pub(crate) fn listen(&self) {
        self.event.change(|line| _ = line.listeners.entry(self.ticket).or_default());
        // SeqCst: pairs with the fence of a notifier that asks `has_listeners`.
        fence(Ordering::SeqCst);
    }

    /// Resolves once a notifier has taken the listener out of the line.
    pub(crate) fn notified(&self) -> impl Future<Output = ()> {
        future::poll_fn(|context| {
            let mut waker = Some(context.waker().clone());
            let mut line = self.event.line.lock();
            let slot = line.listeners.get_mut(&self.ticket);
            let is_waiting = slot.map(|slot| mem::swap(slot, &mut waker)).is_some();
            drop(line);
            unwind::discard(waker);
            if is_waiting { Poll::Pending } else { Poll::Ready(()) }
        })
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        unwind::discard(self.event.change(|line| line.listeners.remove(&self.ticket)));
    }
}
