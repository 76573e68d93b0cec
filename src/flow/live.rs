//! Reads a stream's source on a thread of its own.
//!
//! The reader queues each item itself, so that it can start while the caller is busy. It reaches
//! the pipe only under a lock, so the caller can cut it off while it is blocked in the source.

use std::mem;
use std::sync::Arc;

use super::inlet::Inlet;
use super::outlet::Outlet;
use crate::sched::current;
use crate::sched::fork::context::Context;
use crate::sched::idle::suspend::{self, Lend};
use crate::sys::atomic::{AtomicU64, Ordering};
use crate::sys::{Condvar, Mutex, thread};
use crate::unpinned;
use crate::unwind::{self, Payload, or_on_panic};

/// While there is work, the reader hears of room in steps of a quarter window, as waking it
/// takes microseconds. That is spread thin enough over this many items.
const REFILLS_PER_WINDOW: u64 = 4;
const LARGEST_REFILL: u64 = 256;

/// Starts a thread that reads the source into the intake, and calls the closure meanwhile.
pub(super) type Reader<I> = fn(I, &Arc<Intake<<I as Iterator>::Item>>, &mut dyn FnMut());

/// The inlet, without the types and lifetimes that a detached reader cannot name.
trait Feed<T>: Send {
    /// # Safety
    /// As for `Inlet::push`.
    unsafe fn push(&mut self, item: T, delivered: u64);
    fn is_stopped(&self) -> bool;
    fn end(&self, has_panicked: bool);
}

impl<T: Send, R: Send, F: Fn(T) -> R + Sync> Feed<T> for Inlet<'_, '_, T, R, F> {
    unsafe fn push(&mut self, item: T, delivered: u64) {
        // SAFETY: the caller's promise.
        unsafe { Inlet::push(self, item, delivered, None) }
    }

    fn is_stopped(&self) -> bool {
        Inlet::is_stopped(self)
    }

    fn end(&self, has_panicked: bool) {
        if has_panicked { self.stop() } else { self.notify() }
    }
}

/// What the reader and the caller share.
pub(super) struct Intake<T> {
    state: Mutex<State<T>>,
    has_room: Condvar,
    /// The number of items once the source has ended. Relaxed: the pipe's notify orders it.
    total: AtomicU64,
}

struct State<T> {
    /// Borrows from the caller, which takes it away before it leaves the pipe's scope.
    feed: Option<Box<dyn Feed<T>>>,
    delivered: u64,
    allowance: u64,
    is_reader_waiting: bool,
    source_panic: Option<Payload>,
}

impl<T: Send> Intake<T> {
    /// The reader's whole life.
    fn read(&self, mut source: impl Iterator<Item = T>) {
        let mut pulled = 0;
        let outcome = unwind::catch(|| {
            while self.await_room(pulled)
                && let Some(item) = source.next()
            {
                let state = &mut *self.state.lock();
                let Some(feed) = &mut state.feed else { return Some(item) };
                // SAFETY: the caller wrote `delivered` under this lock.
                unsafe { feed.push(item, state.delivered) };
                pulled += 1;
            }
            None
        });
        // Destructors are user code: they run outside the lock, and before the caller returns.
        let outcome = match outcome {
            Ok(unwanted) => unwind::catch(|| drop((unwanted, source))),
            Err(payload) => {
                unwind::discard(source);
                Err(payload)
            }
        };
        let mut state = self.state.lock();
        // Under the lock, so that a caller that sees the end also finds the panic.
        self.total.store(pulled, Ordering::Relaxed);
        state.feed.iter().for_each(|feed| feed.end(outcome.is_err()));
        state.source_panic = outcome.err();
    }

    /// False if the stream has stopped.
    fn await_room(&self, pulled: u64) -> bool {
        let mut state = self.state.lock();
        while state.feed.is_some() && pulled >= state.allowance {
            state.is_reader_waiting = true;
            state = self.has_room.wait(state, None);
        }
        state.feed.as_ref().is_some_and(|feed| !feed.is_stopped())
    }

    fn tell_reader(&self, change: impl FnOnce(&mut State<T>)) {
        let mut state = self.state.lock();
        change(&mut state);
        if mem::take(&mut state.is_reader_waiting) {
            drop(state);
            self.has_room.notify_all();
            // The pool may have a thread for every CPU, and they all depend on the reader.
            thread::yield_now();
        }
    }

    fn cut_off(&self) {
        self.tell_reader(|state| state.feed = None);
    }

    fn deliver_all<R: Send, F: Fn(T) -> R + Sync, E>(
        &self,
        outlet: &mut Outlet<'_, '_, T, R, F>,
        mut sink: impl FnMut(R) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut told = 0;
        while !outlet.is_stopped() && !self.ends_at(outlet.delivered()) {
            let was_ready = outlet.deliver(&mut sink)?;
            let (delivered, allowance) = (outlet.delivered(), outlet.allowance());
            let is_busy = was_ready || outlet.has_unclaimed_items();
            let refill = if is_busy { (allowance - delivered) / REFILLS_PER_WINDOW } else { 1 };
            if delivered - told >= refill.clamp(1, LARGEST_REFILL) {
                told = delivered;
                outlet.producer().reserve_cpu();
                self.tell_reader(|state| (state.delivered, state.allowance) = (told, allowance));
            }
            if !was_ready {
                outlet.wait(|| self.ends_at(delivered));
            }
        }
        Ok(())
    }

    fn ends_at(&self, items: u64) -> bool {
        self.total.load(Ordering::Relaxed) == items
    }
}

/// Delivers the results of `source`, which `reader` pulls.
pub(super) fn pump<I: Iterator<Item: Send>, R: Send, F: Fn(I::Item) -> R + Sync, E>(
    source: I,
    reader: Reader<I>,
    inlet: Inlet<'_, '_, I::Item, R, F>,
    mut outlet: Outlet<'_, '_, I::Item, R, F>,
    mut sink: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let feed: Box<dyn Feed<I::Item> + '_> = Box::new(inlet);
    // SAFETY: only the lifetime changes, and every way out of this function cuts the feed off.
    let feed = unsafe { mem::transmute::<Box<dyn Feed<_> + '_>, Box<dyn Feed<_>>>(feed) };
    let intake = Arc::new(Intake {
        state: Mutex::new(State {
            feed: Some(feed),
            delivered: 0,
            allowance: outlet.allowance(),
            is_reader_waiting: false,
            source_panic: None,
        }),
        has_room: Condvar::default(),
        total: AtomicU64::new(u64::MAX),
    });
    let (producer, mut outcome) = (outlet.producer(), Ok(Ok(())));
    producer.reserve_cpu();
    let mut deliver = || {
        outcome = producer.working(|| unwind::catch(|| intake.deliver_all(&mut outlet, &mut sink)));
        // At once, as the wait for the reader may be long.
        outlet.stop();
        intake.cut_off();
    };
    or_on_panic(
        || producer.maybe_blocking(|| reader(source, &intake, &mut deliver)),
        || intake.cut_off(),
    );
    let source_panic = intake.state.lock().source_panic.take();
    unwind::conclude(outcome, source_panic)
}

const NO_THREAD: &str = "a live stream could not start the thread that reads its source";

fn builder() -> thread::Builder {
    thread::Builder::new().name("leafcutter-read".into())
}

/// A `Reader` that may borrow, and so is waited for.
pub(super) fn scoped<I: Iterator<Item: Send> + Send>(
    source: I,
    intake: &Arc<Intake<I::Item>>,
    deliver: &mut dyn FnMut(),
) {
    struct Inherited(Context);
    // SAFETY: a context's chain is only read, as it is by any thief, and the caller outlives this.
    unsafe impl Send for Inherited {}

    let mut context = Inherited(current::child_context());
    // The reader is no worker, and must be able to finish its own forks.
    context.0.workers_only = false;
    thread::scope(|threads| {
        let read = move || {
            let context = context;
            current::enter(None, &context.0, || intake.read(source));
        };
        #[cfg(feature = "tracing")]
        let read = crate::trace::span::carry(read);
        let reader = unpinned(|| builder().spawn_scoped(threads, read)).expect(NO_THREAD);
        deliver();
        // It catches every panic, and may still need the pool.
        let _ = suspend::during(Lend::If(&|local| local.is_in(crate::pool::registry())), || {
            reader.join()
        });
    });
}

/// A `Reader` that is left behind if the stream stops early.
pub(super) fn detached<I: Iterator<Item: Send> + Send + 'static>(
    source: I,
    intake: &Arc<Intake<I::Item>>,
    deliver: &mut dyn FnMut(),
) {
    let intake = Arc::clone(intake);
    let read = move || intake.read(source);
    #[cfg(feature = "tracing")]
    let read = crate::trace::span::carry(read);
    unpinned(|| builder().spawn(read)).expect(NO_THREAD);
    deliver();
}
