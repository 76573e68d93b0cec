//! Reads a stream's source on a thread of its own.
//!
//! The reader queues each item itself, so that it can start while the caller is busy. It reaches
//! the pipe only under a lock, so the caller can cut it off while it is blocked in the source.

use std::mem;
use std::sync::Arc;

use super::inlet::Inlet;
use super::outlet::Outlet;
use super::pace::smallest_window;
use super::supply::Supply;
use crate::sched::current;
use crate::sched::fork::context::Context;
use crate::sched::idle::suspend::{self, Lend, Sleeper};
use crate::sys::atomic::{AtomicU64, Ordering};
use crate::sys::clock::{self, Nanos};
use crate::sys::{CachePadded, Condvar, Hint, Mutex, MutexGuard, thread};
use crate::unpinned;
use crate::unwind::{self, Payload, or_on_panic};

/// While there is work, the reader hears of room in steps of a quarter window, as waking it
/// takes microseconds. That is spread thin enough over this many items.
const REFILLS_PER_WINDOW: u64 = 4;
const LARGEST_REFILL: u64 = 256;

/// Starts a thread that reads the source into the intake, and calls the closure meanwhile.
pub(super) type Reader<I> = fn(I, &Arc<Intake<<I as Iterator>::Item>>, &mut dyn FnMut());

/// The inlet, without the lifetimes that a detached reader cannot name.
trait Feed<T>: Send {
    /// Queues an item, after a wait for room of so long. Says whether items are sparse, and returns
    /// the new window if the source has turned too slow for the old.
    fn push(&mut self, item: T, waited: Nanos) -> (bool, Option<u64>);
    fn announce(&self);
    fn is_stopped(&self) -> bool;
    fn end(&self, has_panicked: bool);
}

impl<T> Feed<T> for Inlet<'_, '_, '_, T> {
    fn push(&mut self, item: T, waited: Nanos) -> (bool, Option<u64>) {
        self.pulls.leave_out(waited);
        let window = Inlet::push(self, item).then(|| {
            self.pipe.brake.apply();
            smallest_window(self.pipe.helpers.threads)
        });
        (self.pulls.are_sparse(self.pipe), window)
    }

    fn announce(&self) {
        if self.pipe.has_stages() {
            _ = self.pipe.invite(self.scope)
        } else {
            self.pipe.notify.notify()
        }
    }

    fn is_stopped(&self) -> bool {
        self.pipe.is_stopped()
    }

    fn end(&self, has_panicked: bool) {
        self.pipe.is_dry.set(1);
        if has_panicked { self.pipe.stop() } else { self.pipe.notify.notify() }
    }
}

/// What the reader and the caller share.
pub(super) struct Intake<T> {
    state: CachePadded<Mutex<State<T>>>,
    has_room: Condvar,
    /// Non-zero while items are sparse. See `Pulls`.
    are_sparse: Hint,
    /// The number of items once the source has ended. Relaxed: the pipe's notify orders it.
    total: AtomicU64,
}

struct State<T> {
    /// Borrows from the caller, which takes it away before it leaves the pipe's scope.
    feed: Option<Box<dyn Feed<T>>>,
    pulled: u64,
    delivered: u64,
    allowance: u64,
    is_reader_waiting: bool,
    /// The caller, if it has nothing to do but to run the next item.
    idle_caller: Option<Arc<Sleeper>>,
    source_panic: Option<Payload>,
}

impl<T: Send> Intake<T> {
    /// The reader's whole life.
    fn read(&self, mut source: impl Iterator<Item = T>) {
        let outcome = unwind::catch(|| {
            let mut waited = self.await_room(self.state.lock())?;
            loop {
                let item = source.next()?;
                let mut state = self.state.lock();
                let Some(feed) = &mut state.feed else { return Some(item) };
                let (are_sparse, window) = feed.push(item, waited);
                self.are_sparse.update(are_sparse.into());
                state.pulled += 1;
                state.allowance = window.map_or(state.allowance, |items| state.delivered + items);
                if let Some(caller) = state.idle_caller.take() {
                    drop(state);
                    caller.wake();
                    state = self.state.lock();
                } else {
                    state.feed.iter().for_each(|feed| feed.announce());
                }
                waited = self.await_room(state)?;
            }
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
        self.total.store(state.pulled, Ordering::Relaxed);
        state.feed.iter().for_each(|feed| feed.end(outcome.is_err()));
        state.source_panic = outcome.err();
        state.idle_caller.take().inspect(|caller| caller.wake());
    }

    /// How long it waited, or `None` if the stream has stopped.
    fn await_room(&self, mut state: MutexGuard<'_, State<T>>) -> Option<Nanos> {
        let mut began = None;
        while state.feed.is_some() && state.pulled >= state.allowance {
            began.get_or_insert_with(clock::now);
            state.is_reader_waiting = true;
            state = self.has_room.wait(state, None);
        }
        let goes_on = state.feed.as_ref().is_some_and(|feed| !feed.is_stopped());
        goes_on.then(|| began.map_or(0, |began| clock::now() - began))
    }

    fn tell_reader(&self, change: impl FnOnce(&mut State<T>)) {
        let mut state = self.state.lock();
        change(&mut state);
        if mem::take(&mut state.is_reader_waiting) {
            drop(state);
            self.has_room.notify_all();
        }
    }

    fn cut_off(&self) {
        self.tell_reader(|state| state.feed = None);
    }

    fn ends_at(&self, items: u64) -> bool {
        self.total.load(Ordering::Relaxed) == items
    }

    /// A sleeper that the next item or the source's end wakes, if items are sparse and all that
    /// were pulled are `delivered`. No other thread will then hear of that item.
    fn listen(&self, delivered: u64) -> Option<Arc<Sleeper>> {
        let mut state = (self.are_sparse.get() != 0).then(|| self.state.lock())?;
        (state.pulled == delivered && !self.ends_at(delivered))
            .then(|| Arc::clone(state.idle_caller.insert(Sleeper::new())))
    }
}

/// The results of a stream whose reader pulls the source.
struct Results<'a, 's, 'p, T, R> {
    intake: &'a Intake<T>,
    outlet: Outlet<'a, 's, 'p, R>,
    /// The number of deliveries that the reader knows of.
    told: u64,
}

impl<'p, T: Send, R: 'p> Results<'_, '_, 'p, T, R> {
    /// Tells the reader of the room in the window, if that is at least one part in `parts`.
    fn refill(&mut self, parts: u64) {
        let (delivered, allowance) = (self.outlet.delivered(), self.outlet.allowance());
        if delivered - self.told >= ((allowance - delivered) / parts).clamp(1, LARGEST_REFILL) {
            self.told = delivered;
            self.outlet.producer().reserve_cpu();
            self.intake
                .tell_reader(|state| (state.delivered, state.allowance) = (delivered, allowance));
        }
    }

    fn wait(&mut self) {
        let (intake, delivered) = (self.intake, self.outlet.delivered());
        if self.outlet.pipe().claims() == 0 {
            self.refill(u64::MAX);
        }
        let Some(sleeper) = intake.listen(delivered) else {
            return self.outlet.wait(|| intake.ends_at(delivered));
        };
        self.outlet.flush();
        self.outlet.producer().sleep(&sleeper);
        intake.state.lock().idle_caller = None;
        self.outlet.run_alone();
    }
}

impl<'p, T: Send, R: 'p> Iterator for Results<'_, '_, 'p, T, R> {
    type Item = R;

    fn next(&mut self) -> Option<R> {
        loop {
            self.outlet.settle();
            if self.outlet.pipe().is_stopped() || self.intake.ends_at(self.outlet.delivered()) {
                return None;
            }
            self.refill(REFILLS_PER_WINDOW);
            match self.outlet.take() {
                Some(Some(result)) => return Some(result),
                Some(None) => {}
                None => self.wait(),
            }
        }
    }
}

/// Has `consume` take the results of `source`, which `reader` pulls.
pub(super) fn pump<'p, I: Iterator<Item: Send>, R: 'p, V>(
    source: I,
    reader: Reader<I>,
    inlet: Inlet<'_, '_, '_, I::Item>,
    outlet: Outlet<'_, '_, 'p, R>,
    consume: impl FnOnce(&mut dyn Iterator<Item = R>) -> V,
) -> V {
    let feed: Box<dyn Feed<I::Item> + '_> = Box::new(inlet);
    // SAFETY: only the lifetime changes, and every way out of this function cuts the feed off.
    let feed = unsafe { mem::transmute::<Box<dyn Feed<_> + '_>, Box<dyn Feed<_>>>(feed) };
    let intake = Arc::new(Intake {
        state: CachePadded::new(Mutex::new(State {
            feed: Some(feed),
            pulled: 0,
            delivered: 0,
            allowance: outlet.allowance(),
            is_reader_waiting: false,
            idle_caller: None,
            source_panic: None,
        })),
        has_room: Condvar::default(),
        are_sparse: Hint::default(),
        total: AtomicU64::new(u64::MAX),
    });
    let (pipe, producer) = (outlet.pipe(), outlet.producer());
    let mut results = Results { intake: &intake, outlet, told: 0 };
    let (mut consume, mut outcome) = (Some(consume), None);
    producer.reserve_cpu();
    let mut deliver = || {
        outcome = consume.take().map(|f| producer.working(|| unwind::catch(|| f(&mut results))));
        // At once, as the wait for the reader may be long.
        pipe.stop();
        intake.cut_off();
    };
    or_on_panic(
        || producer.maybe_blocking(|| reader(source, &intake, &mut deliver)),
        || intake.cut_off(),
    );
    let source_panic = intake.state.lock().source_panic.take();
    unwind::conclude(outcome.expect("a reader calls its closure"), source_panic)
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
