//! The one allocation of a submitted task: its state, and its closure or outcome.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

use super::breaker::Permit;
use super::sampler::Sample;
use super::{CancelToken, Fate, Judge, Panic, Service, TaskError, TaskInfo, event};
use crate::sched::Registry;
use crate::sys::SharedCell;
use crate::sys::clock::Nanos;
use crate::task::slab::{Carver, Slab};
use crate::task::state::TaskState;
use crate::unwind;

/// What most tasks do not have.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) info: TaskInfo,
    /// The task's own or its token's, whichever is earlier.
    pub(super) deadline: Option<Nanos>,
    pub(super) token: Option<CancelToken>,
    pub(super) permit: Option<Permit>,
    pub(super) sample: Option<Sample>,
}

pub(super) struct Header {
    pub(super) state: TaskState,
    /// The handle's, or the resolver's if the state says so. Empty again before the cell is freed.
    waker: SharedCell<ManuallyDrop<Option<Waker>>>,
    pub(super) extras: Option<Box<Extras>>,
    /// From `Arc::as_ptr`. Alive for as long as the task has an entry in the queue.
    service: *const Service,
    vtable: &'static Vtable,
    /// Where the cell lies, unless it is boxed.
    slab: Option<Slab>,
}

impl Header {
    /// # Safety
    /// The slot is the caller's.
    unsafe fn replace_waker(&self, waker: Option<Waker>) -> Option<Waker> {
        // SAFETY: the caller's promise.
        self.waker.with_mut(|slot| unsafe { std::mem::replace(&mut **slot, waker) })
    }
}

struct Vtable {
    /// Runs the closure, or drops it in favour of the error, and stores the outcome.
    conclude: unsafe fn(NonNull<Header>, &Registry, Option<TaskError>) -> Fate,
    /// Moves the outcome to an `Option<Result<T, TaskError>>`.
    take: unsafe fn(NonNull<Header>, *mut ()),
    free: unsafe fn(NonNull<Header>),
}

enum Stage<F, T> {
    Pending(F),
    Done(Result<T, TaskError>),
    Empty,
}

#[repr(C)]
struct Cell<F, T> {
    header: Header,
    /// The claimer's until the state is resolved, then the handle's, and last the freer's.
    stage: SharedCell<Stage<F, T>>,
}

impl<F: FnOnce() -> T, T> Cell<F, T> {
    /// # Safety
    /// The header is that of such a cell, and the stage is the caller's.
    #[inline]
    unsafe fn replace(header: NonNull<Header>, stage: Stage<F, T>) -> Stage<F, T> {
        // SAFETY: the caller's promise.
        unsafe { header.cast::<Self>().as_ref().stage.with_mut(|old| old.replace(stage)) }
    }

    unsafe fn conclude<J: Judge<T>>(
        header: NonNull<Header>,
        registry: &Registry,
        error: Option<TaskError>,
    ) -> Fate {
        // SAFETY: a `Claim` calls this, once.
        let Stage::Pending(task) = (unsafe { Self::replace(header, Stage::Empty) }) else {
            unreachable!("a task is claimed once")
        };
        let outcome = match error {
            None => unwind::catch(task).map_err(|payload| {
                TaskError::Panicked(Panic::new(payload, registry.settings.on_panic.clone()))
            }),
            Some(error) => {
                registry.guard(|| drop(task));
                Err(error)
            }
        };
        let fate = match &outcome {
            Ok(value) if J::is_failure(value) => Fate::Failed,
            Ok(_) => Fate::Completed,
            Err(error) => error.fate(),
        };
        // SAFETY: as above.
        unsafe { Self::replace(header, Stage::Done(outcome)) };
        fate
    }

    unsafe fn take(header: NonNull<Header>, out: *mut ()) {
        // SAFETY: `TaskRef::take_outcome`'s contract.
        unsafe {
            if let Stage::Done(outcome) = Self::replace(header, Stage::Empty) {
                *out.cast() = Some(outcome);
            }
        }
    }

    unsafe fn free(header: NonNull<Header>) {
        let cell = header.cast::<Self>().as_ptr();
        // SAFETY: the last reference is gone, and `TaskRef::pair` carved the cell or leaked its
        // box.
        let (stage, _header) = unsafe {
            let Cell { header, stage } = cell.read();
            match header.slab {
                Some(slab) => CARVER
                    .try_with(|carver| carver.free(slab))
                    .unwrap_or_else(|_| Carver::new().free(slab)),
                None => drop(Box::from_raw(cell.cast::<MaybeUninit<Self>>())),
            }
            (stage.with_mut(|stage| stage.replace(Stage::Empty)), header)
        };
        if let Stage::Done(Err(TaskError::Panicked(panic))) = stage {
            panic.report();
        }
    }
}

std::thread_local!(static CARVER: Carver = const { Carver::new() });

/// One reference to a task.
pub(super) struct TaskRef(NonNull<Header>);

// SAFETY: closure and outcome are `Send`, and the state gives them to one thread at a time.
unsafe impl Send for TaskRef {}
// SAFETY: as above.
unsafe impl Sync for TaskRef {}

/// The right, and the duty, to resolve a task.
pub(super) struct Claim<'a> {
    pub(super) task: &'a TaskRef,
    pub(super) service: &'a Service,
}

/// The reference that stands for a task in its pool's queue. It exists only while the pool does.
pub(super) struct Queued(Option<TaskRef>);

impl TaskRef {
    /// A new task's references for its handle and its queue.
    ///
    /// # Safety
    /// The second is queued in `service`, or claimed, before `service` can go.
    #[inline]
    pub(super) unsafe fn pair<F, T, J>(
        service: &Arc<Service>,
        extras: Option<Box<Extras>>,
        in_flood: bool,
        task: F,
    ) -> (TaskRef, Queued)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
        J: Judge<T>,
    {
        let vtable = const {
            &Vtable {
                conclude: Cell::<F, T>::conclude::<J>,
                take: Cell::<F, T>::take,
                free: Cell::<F, T>::free,
            }
        };
        let service = Arc::as_ptr(service);
        let carved = in_flood.then(|| CARVER.try_with(Carver::carve).ok()?).flatten();
        let (cell, slab) = match carved {
            Some((cell, slab)) => (cell, Some(slab)),
            None => (NonNull::from(Box::leak(Box::<Cell<F, T>>::new_uninit())).cast(), None),
        };
        let header = Header {
            state: TaskState::new(),
            waker: SharedCell::new(ManuallyDrop::new(None)),
            extras,
            service,
            vtable,
            slab,
        };
        // SAFETY: the memory is new, and fits a cell.
        unsafe {
            cell.write(Cell::<F, T> { header, stage: SharedCell::new(Stage::Pending(task)) })
        };
        let header = cell.cast();
        (TaskRef(header), Queued(Some(TaskRef(header))))
    }

    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    /// A key that no other live task has.
    pub(super) fn key(&self) -> usize {
        self.0.addr().get()
    }

    /// Whether an unresolved task belongs to this pool.
    pub(super) fn is_in(&self, registry: &Registry) -> bool {
        std::ptr::addr_eq(self.header().service, registry)
    }

    /// # Safety
    /// The task has an entry in the queue throughout.
    unsafe fn service(&self) -> Arc<Service> {
        // SAFETY: the entry exists only while the service does.
        Arc::clone(&*ManuallyDrop::new(unsafe { Arc::from_raw(self.header().service) }))
    }

    /// The task's pool, unless it has left the queue.
    ///
    /// # Safety
    /// Only the handle calls this, and from one thread at a time.
    pub(super) unsafe fn service_if_queued(&self) -> Option<Arc<Service>> {
        // SAFETY: the borrow holds the queue's entry in place.
        self.header().state.borrow_pool(|| unsafe { self.service() })
    }

    /// Calls `resolve` if this takes the task out of its queue's hands.
    pub(super) fn preempt(&self, resolve: impl FnOnce(Claim<'_>)) -> bool {
        // SAFETY: a pinned claim holds the queue's entry in place.
        let hold = || unsafe { self.service() };
        let Some(service) = self.header().state.claim_pinned(hold) else { return false };
        resolve(Claim { task: self, service: &service });
        true
    }

    /// Has `waker` woken when the task resolves. False if that has happened.
    ///
    /// # Safety
    /// Only the handle calls this, and not while an earlier waker is left with the task.
    pub(super) unsafe fn leave_waker(&self, waker: Waker) -> bool {
        let header = self.header();
        // SAFETY: the slot is the handle's until `expect_wake` succeeds.
        unsafe {
            header.replace_waker(Some(waker));
            header.state.expect_wake() || {
                unwind::discard(header.replace_waker(None));
                false
            }
        }
    }

    /// Drops the waker that was left. False if the task has resolved, which uses it up.
    ///
    /// # Safety
    /// Only the handle calls this, once after each `leave_waker` that succeeded.
    #[cold]
    pub(super) unsafe fn withdraw_waker(&self) -> bool {
        let header = self.header();
        let is_withdrawn = header.state.withdraw_waker();
        if is_withdrawn {
            // SAFETY: the slot is the handle's again.
            unwind::discard(unsafe { header.replace_waker(None) });
        }
        is_withdrawn
    }

    /// The outcome, unless it was taken before.
    ///
    /// # Safety
    /// Only the handle calls this, after it saw the state resolved, with the task's own `T`.
    pub(super) unsafe fn take_outcome<T>(&self) -> Option<Result<T, TaskError>> {
        let mut outcome = None;
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.take)(self.0, (&raw mut outcome).cast()) };
        outcome
    }
}

impl Queued {
    pub(super) fn is_claimed(&self) -> bool {
        self.0.as_ref().is_none_or(|task| task.header().state.is_claimed())
    }

    /// Calls `resolve`, unless the task was preempted.
    #[inline(always)]
    pub(super) fn claim(&mut self, resolve: impl FnOnce(Claim<'_>)) {
        let Some(task) = self.0.take() else { return };
        let header = task.header();
        if header.state.claim() {
            // SAFETY: the type's invariant.
            resolve(Claim { task: &task, service: unsafe { &*header.service } });
        }
    }
}

impl<'a> Claim<'a> {
    /// Runs the task, or drops it if there is an `error`.
    #[inline]
    pub(super) fn conclude(self, error: Option<TaskError>) -> Concluded<'a> {
        let conclude = self.task.header().vtable.conclude;
        // SAFETY: the claim gives this thread the stage, and is used up.
        let fate = unsafe { conclude(self.task.0, &self.service.registry, error) };
        Concluded { fate, header: self.task.header() }
    }
}

/// A task whose outcome is stored, but hidden from its handle until the books are done.
#[must_use]
pub(super) struct Concluded<'a> {
    pub(super) fate: Fate,
    header: &'a Header,
}

impl Concluded<'_> {
    #[inline]
    pub(super) fn publish(self) {
        let header = self.header;
        if header.state.resolve() {
            // SAFETY: `resolve` has given this thread the slot.
            event::wake(unsafe { header.replace_waker(None) });
        }
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> TaskRef {
        self.header().state.add_reference();
        TaskRef(self.0)
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is one reference, and only the last frees the cell.
        unsafe {
            if TaskState::release(&raw const (*self.0.as_ptr()).state) {
                (self.0.as_ref().vtable.free)(self.0);
            }
        }
    }
}
