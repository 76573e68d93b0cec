//! Where a task's closure lies until it runs, and then its outcome.

use std::cell::OnceCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::state::{Start, State};
use super::stub;
use crate::sched::fork::Scope;
use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::panics::SharedPanic;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::idle::suspend::Sleeper;
use crate::sched::joiner::{self, Joiner};
use crate::sched::{Local, current};
use crate::sys::{self, SharedCell};
use crate::task::slab::{Carver, Slab};
use crate::unwind;

sys::local! {
    /// The allocator would cost more than all the rest of a task.
    static CARVER: Carver = Carver::new();
}

/// The part of a cell that does not depend on its task.
pub(super) struct Header {
    pub(super) state: State,
    /// By this a joiner knows the task's forks.
    mark: Latch,
    pub(super) for_stub: &'static ForStub,
    /// `None` for a box.
    slab: Option<Slab>,
}

pub(super) struct ForStub {
    /// Takes the stub's turn, on the thread that owns the frame.
    pub(super) run: unsafe fn(NonNull<Header>, &ScopeFrame),
    pub(super) free: unsafe fn(NonNull<Header>),
}

/// Each is the handle's last use of the cell.
pub(super) struct ForHandle<T> {
    pub(super) join: unsafe fn(NonNull<Header>, *const ScopeLatch) -> T,
    pub(super) abandon: unsafe fn(NonNull<Header>, *const ScopeLatch),
}

#[repr(C)]
pub(super) struct Cell<F, T> {
    header: Header,
    stage: SharedCell<Stage<F, T>>,
}

union Stage<F, T> {
    closure: ManuallyDrop<F>,
    outcome: ManuallyDrop<Result<T, SharedPanic>>,
}

impl<F: FnOnce(&ScopeFrame) -> T + Send, T: Send> Cell<F, T> {
    pub(super) const FOR_HANDLE: ForHandle<T> =
        ForHandle { join: Self::join, abandon: Self::abandon };

    /// A cell for one stub and one handle.
    #[inline(always)]
    pub(super) fn allocate(closure: F) -> NonNull<Header> {
        let (cell, slab) = match CARVER.try_with(Carver::carve::<Self>) {
            Ok(Some((cell, slab))) => (cell, Some(slab)),
            _ => (NonNull::from(Box::leak(Box::<Self>::new_uninit())).cast(), None),
        };
        let for_stub = const { &ForStub { run: Self::run, free: Self::free } };
        let header =
            Header { state: State::default(), mark: Latch::new(ptr::null()), for_stub, slab };
        let stage = SharedCell::new(Stage { closure: ManuallyDrop::new(closure) });
        // SAFETY: the memory is new, and has this layout.
        unsafe { cell.write(Cell { header, stage }) };
        cell.cast()
    }

    /// # Safety
    /// Here and below, `cell` came from this type's `allocate`. It is empty, and is not used again.
    #[inline(always)]
    unsafe fn free(cell: NonNull<Header>) {
        // SAFETY: the caller's promise.
        unsafe {
            let (slab, cell) = (cell.as_ref().slab, cell.cast::<Self>());
            cell.drop_in_place();
            match slab {
                Some(slab) => CARVER
                    .try_with(|carver| carver.free_piece(cell, slab))
                    .unwrap_or_else(|_| Carver::new().free(slab)),
                None => drop(Box::from_raw(cell.cast::<MaybeUninit<Self>>().as_ptr())),
            }
        }
    }

    /// # Safety
    /// The state has given the stage to this thread.
    #[inline(always)]
    unsafe fn stage<R>(cell: NonNull<Header>, f: impl FnOnce(&mut Stage<F, T>) -> R) -> R {
        // SAFETY: the caller's promise.
        unsafe { cell.cast::<Self>().as_ref().stage.with_mut(|stage| f(&mut *stage)) }
    }

    /// # Safety
    /// As for `stage`, which has the closure.
    #[inline(always)]
    unsafe fn take_closure(cell: NonNull<Header>) -> F {
        // SAFETY: the caller's promise.
        unsafe { Self::stage(cell, |stage| ManuallyDrop::take(&mut stage.closure)) }
    }

    /// # Safety
    /// The task is done, and this thread has the cell to itself.
    #[inline(always)]
    unsafe fn into_outcome(cell: NonNull<Header>) -> Result<T, SharedPanic> {
        // SAFETY: the caller's promise.
        unsafe {
            let outcome = Self::stage(cell, |stage| ManuallyDrop::take(&mut stage.outcome));
            Self::free(cell);
            outcome
        }
    }

    /// `ForStub::run`. What unwinds from here goes to the scope.
    unsafe fn run(cell: NonNull<Header>, frame: &ScopeFrame) {
        // SAFETY: each arm does what the state allows. The frame keeps its scope running.
        unsafe {
            match cell.as_ref().state.start() {
                Start::Spent => {
                    stub::count_spent(-1);
                    Self::free(cell);
                }
                Start::Abandoned => {
                    let closure = Self::take_closure(cell);
                    Self::free(cell);
                    drop(closure(frame));
                }
                Start::Running => {
                    let (closure, local) =
                        (Self::take_closure(cell), &*frame.owner.cast::<Local>());
                    let task = || unwind::catch(|| closure(frame));
                    let outcome = joiner::run_marked(local, &cell.as_ref().mark, task)
                        .map_err(|payload| (*frame.scope_latch).panics.share(payload));
                    Self::stage(cell, |stage| stage.outcome = ManuallyDrop::new(outcome));
                    if cell.as_ref().state.finish() {
                        drop(Self::into_outcome(cell));
                    }
                }
            }
        }
    }

    /// `ForHandle::join`.
    #[inline]
    unsafe fn join(cell: NonNull<Header>, scope: *const ScopeLatch) -> T {
        // SAFETY: a thread that has removed the stub is the cell's only user, and has a frame of the
        // scope. From `claim` to `leave` the stub keeps cell and scope alive.
        let (joiner, closure) = unsafe {
            if current::local().and_then(|local| stub::remove(local, scope, cell)).is_some() {
                let closure = Self::take_closure(cell);
                Self::free(cell);
                (Joiner::inside(scope), closure)
            } else if cell.as_ref().state.claim() {
                let claimed = (Joiner::new(scope), Self::take_closure(cell));
                cell.as_ref().state.leave();
                stub::count_spent(1);
                claimed
            } else {
                if !cell.as_ref().state.is_done() {
                    wait(cell.as_ref());
                }
                return Self::into_outcome(cell).unwrap_or_else(|panic| resume(&panic));
            }
        };
        joiner.run(closure)
    }

    /// `ForHandle::abandon`. A task that is still within reach becomes a plain spawn, so
    /// that no other thread need touch its cell.
    #[inline]
    unsafe fn abandon(cell: NonNull<Header>, scope: *const ScopeLatch) {
        // SAFETY: the cell is the handle's if it has removed the stub, or `abandon` says so.
        unsafe {
            if let Some(frame) = current::local().and_then(|local| stub::remove(local, scope, cell))
            {
                let closure = Self::take_closure(cell);
                Self::free(cell);
                Scope::of(frame).spawn_without_span(|scope| drop(closure(scope.frame())));
            } else if cell.as_ref().state.abandon() {
                drop(Self::into_outcome(cell));
            }
        }
    }
}

/// Returns once the task, which another thread has started, is done.
#[inline(never)]
fn wait(header: &Header) {
    let sleeper = OnceCell::new();
    let register = || {
        let sleeper = Sleeper::new();
        header.state.expect_wake(&sleeper);
        sleeper
    };
    let sleeper = || Arc::clone(sleeper.get_or_init(register));
    joiner::wait(&header.mark, &|| header.state.is_done(), &sleeper);
}

#[cold]
fn resume(panic: &SharedPanic) -> ! {
    let payload = panic.take().expect("the task panicked, and its scope has ended with that panic");
    panic::resume_unwind(payload)
}
