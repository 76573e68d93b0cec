//! `scope`.

use std::fmt;
use std::marker::PhantomData;

use crate::sched::fork::batch::ScopeLatch;
use crate::sched::fork::latch::Latch;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::{Seat, current};
use crate::unwind;

/// Spawns tasks that may borrow anything that outlives `'scope`. See [`scope`](crate::scope).
#[repr(transparent)]
pub struct Scope<'scope> {
    /// Each thread that runs the scope's tasks hands them its own lane.
    lane: ScopeFrame,
    /// Invariant, or a task could borrow from something shorter-lived.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: `Seat::spawn` touches the lane's mutable parts only on the thread that owns it.
unsafe impl Sync for Scope<'_> {}

impl<'scope> Scope<'scope> {
    #[inline(always)]
    fn of(lane: &ScopeFrame) -> &Scope<'scope> {
        // SAFETY: `Scope` is a transparent wrapper.
        unsafe { &*std::ptr::from_ref(lane).cast() }
    }

    #[inline(always)]
    pub(crate) fn lane(&self) -> &ScopeFrame {
        &self.lane
    }

    /// Runs `task` at once, and then what it has spawned and no other thread has taken. A panic
    /// goes to the scope. The calling thread is in one of the scope's tasks. True if that seems to
    /// have left forks in the thread's shared queue.
    #[inline]
    pub(crate) fn nest(&self, task: impl FnOnce(&Scope<'scope>)) -> bool {
        let seat = current::seat().expect("a task runs on a seat");
        let (lane, before) = (seat.new_lane(self.lane.scope_latch), seat.shared_forks());
        // SAFETY: nothing here unwinds, so the lane is drained. `self` keeps the scope running.
        unsafe {
            seat.open_lane(&lane);
            if let Err(payload) = unwind::catch(|| task(Scope::of(&lane))) {
                (*lane.scope_latch).record_panic(payload);
            }
            seat.drain(&lane, || false);
        }
        seat.shared_forks() > before
    }

    /// Queues a task that this handle's thread takes only after all its other forks.
    pub(crate) fn spawn_last(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        // SAFETY: as in `spawn_without_span`.
        unsafe { Seat::spawn_oldest(&self.lane, move |lane: &ScopeFrame| task(Scope::of(lane))) }
    }

    #[cfg(feature = "adapter")]
    pub(crate) fn spawn_on(
        &self,
        worker: usize,
        task: impl FnOnce(&Scope<'scope>) + Send + 'scope,
    ) {
        // SAFETY: as in `spawn_without_span`.
        unsafe {
            Seat::spawn_on(&self.lane, worker, move |lane: &ScopeFrame| task(Scope::of(lane)))
        }
    }

    /// Queues `task` to run before the scope returns. It gets the scope, to spawn more.
    ///
    /// A thread runs its own tasks newest first, and a thief starts with the oldest.
    #[inline]
    pub fn spawn<F>(&self, task: F)
    where
        F: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        #[cfg(feature = "tracing")]
        if crate::trace::span::is_traced() {
            return self.spawn_in_span(task);
        }
        self.spawn_without_span(task);
    }

    #[inline(always)]
    pub(crate) fn spawn_without_span(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        // SAFETY: `scope_on` waits for every task, and `'scope` outlives that call.
        unsafe { Seat::spawn(&self.lane, move |lane: &ScopeFrame| task(Scope::of(lane))) }
    }

    #[cfg(feature = "tracing")]
    #[cold]
    #[inline(never)]
    fn spawn_in_span(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let span = crate::trace::span::Held::current();
        // SAFETY: as in `spawn_without_span`.
        unsafe {
            Seat::spawn(&self.lane, move |lane: &ScopeFrame| span.run(|| task(Scope::of(lane))))
        }
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

#[inline(always)]
pub(crate) fn scope_on<'scope, R>(seat: &Seat, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let scope_latch = ScopeLatch::new(Latch::new(current::context_ptr()));
    let lane = seat.new_lane(&scope_latch);
    // SAFETY: nothing here unwinds, so the lane is drained and the latch is open before they go.
    let (outcome, task_panic) = unsafe {
        seat.open_lane(&lane);
        let outcome = seat.in_body(|| unwind::catch(|| body(Scope::of(&lane))));
        seat.drain(&lane, || false);
        if !scope_latch.latch.is_open() {
            seat.wait(&scope_latch.latch);
        }
        (outcome, scope_latch.take_panic())
    };
    unwind::conclude(outcome, task_panic)
}

/// A scope whose caller runs none of its tasks. They go through `lobby`, a seat that no thread
/// holds.
#[cfg(feature = "adapter")]
pub(crate) fn scope_on_workers<'scope, R>(
    lobby: &Seat,
    body: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    let context = current::child_context();
    let scope_latch = ScopeLatch::new(Latch::new(&context));
    let lane = lobby.new_lane(&scope_latch);
    let outcome = unwind::catch(|| body(Scope::of(&lane)));
    lobby.registry().await_workers(&scope_latch.latch);
    // SAFETY: the latch is open, and nothing is left that could spawn.
    unwind::conclude(outcome, unsafe { scope_latch.take_panic() })
}
