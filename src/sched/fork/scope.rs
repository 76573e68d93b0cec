//! `scope`, and how its tasks get into a frame and out of it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{fmt, ptr};

use super::batch::{Batch, Kind, Record, ScopeLatch, Word};
use super::deque::Fork;
use super::latch::Latch;
use super::private::Step;
use super::scope_frame::ScopeFrame;
use crate::sched::wait::Rule;
use crate::sched::{Local, Remote, current};
use crate::unwind;

/// Spawns tasks that may borrow anything that outlives `'scope`. See [`scope`](crate::scope).
#[repr(transparent)]
pub struct Scope<'scope> {
    /// Each thread that runs the scope's tasks hands them its own frame.
    frame: ScopeFrame,
    /// Invariant, or a task could borrow from something shorter-lived.
    lifetime: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

// SAFETY: the frame's mutable parts are touched only on the thread that owns it.
unsafe impl Sync for Scope<'_> {}

impl<'scope> Scope<'scope> {
    /// # Safety
    /// `'scope` outlives the frame's scope, which waits for all its tasks.
    #[inline(always)]
    pub(crate) unsafe fn of(frame: &ScopeFrame) -> &Scope<'scope> {
        // SAFETY: `Scope` is a transparent wrapper.
        unsafe { &*ptr::from_ref(frame).cast() }
    }

    #[inline(always)]
    pub(crate) fn frame(&self) -> &ScopeFrame {
        &self.frame
    }

    pub(crate) fn latch(&self) -> &Latch {
        // SAFETY: a borrowed frame keeps its scope running.
        unsafe { &(*self.frame.scope_latch).latch }
    }

    /// The thread that runs this frame's tasks.
    pub(crate) fn owner(&self) -> &Remote {
        // SAFETY: `Local::scope_frame` made the pointer, and the pool outlives its scopes.
        unsafe { &*self.frame.owner.cast() }
    }

    /// The calling thread, if it is that one.
    #[inline(always)]
    pub(crate) fn as_owner(&self) -> Option<&Local> {
        current::local().filter(|&local| ptr::addr_eq(local, self.frame.owner))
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

    #[cfg(feature = "tracing")]
    #[cold]
    #[inline(never)]
    fn spawn_in_span(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        let span = crate::trace::span::Held::current();
        self.spawn_without_span(move |scope| span.run(|| task(scope)));
    }

    #[inline(always)]
    pub(crate) fn spawn_without_span<F: FnOnce(&Scope<'scope>) + Send + 'scope>(&self, task: F) {
        // SAFETY: the kind is that of `F`, which has the bounds of a task.
        unsafe { self.spawn_record(task, Self::kind::<F>()) }
    }

    /// # Safety
    /// `kind` runs an `F`, which any thread may do until the scope ends.
    #[inline(always)]
    pub(crate) unsafe fn spawn_record<F>(&self, task: F, kind: &'static Kind) {
        let frame = &self.frame;
        if let Some(local) = self.as_owner()
            && let Some(at) = frame.room_for(kind.words)
        {
            // SAFETY: this is the owner, there is room, and the signal is checked next.
            unsafe {
                frame.push(at, Record::new(task, kind));
                local.check_signal(Step::PushedTask);
            }
        } else {
            // SAFETY: the task is of this scope, and is not used again.
            unsafe { self.spawn_without_room(Record::new(task, kind).words()) }
        }
    }

    /// # Safety
    /// `task` is a whole packed task of this scope, and is moved here.
    #[cold]
    #[inline(never)]
    unsafe fn spawn_without_room(&self, task: &[Word]) {
        // SAFETY: the caller's promise. Only the owner pushes, and it then checks its signal.
        unsafe {
            if let Some(owner) = self.as_owner()
                && owner.private.make_room(&self.frame, task.len())
                && let Some(at) = self.frame.room_for(task.len())
            {
                self.frame.push_words(at, task);
                owner.check_signal(Step::PushedTask);
            } else {
                self.spawn_in_public(task);
            }
        }
    }

    /// Adds a task that cannot go into the frame, as that is another thread's or out of reach.
    ///
    /// # Safety
    /// As for `spawn_without_room`.
    unsafe fn spawn_in_public(&self, task: &[Word]) {
        let registry = self.owner().registry();
        let own = current::local().filter(|local| local.is_in(registry));
        let deque = &own.map_or(self.owner(), |local| local).deque;
        // SAFETY: the caller's promise.
        if unsafe { deque.push_task(self.frame.scope_latch, task) } {
            registry.notify_fork_of(self.latch());
            if own.is_none() {
                // No thread of the pool need be working for the scope, or ever come free.
                registry.waiters.wake(self.latch());
            }
        }
    }

    /// `task` as a fork of its own. The scope cannot end until that has run.
    pub(crate) fn fork<F: FnOnce(&Scope<'scope>) + Send + 'scope>(&self, task: F) -> Fork {
        let task = Record::new(task, Self::kind::<F>());
        // SAFETY: the task is of this scope, and is not used again.
        Fork::Batch(unsafe { Batch::copied(self.frame.scope_latch, task.words()) })
    }

    /// Queues a task that this frame's thread takes only after all its other forks.
    pub(crate) fn spawn_last(&self, task: impl FnOnce(&Scope<'scope>) + Send + 'scope) {
        self.owner().deque.push_oldest(self.fork(task));
        self.owner().registry().notify_fork_of(self.latch());
    }

    /// Runs `task` at once, and then what it has spawned and no other thread has taken. A panic
    /// goes to the scope. The calling thread is in one of the scope's tasks. True if that seems to
    /// have left forks in the thread's deque.
    #[inline]
    pub(crate) fn nest(&self, task: impl FnOnce(&Scope<'scope>)) -> bool {
        let local = current::local().expect("a task runs in a pool");
        let (frame, before) = (local.scope_frame(self.frame.scope_latch), local.deque.len());
        // SAFETY: nothing here unwinds, so the frame is drained. `self` keeps the scope running.
        unsafe {
            local.private.push_scope(&frame, None);
            if let Err(payload) = unwind::catch(|| task(Scope::of(&frame))) {
                (*frame.scope_latch).record_panic(payload);
            }
            local.drain(&frame, || false);
        }
        local.deque.len() > before
    }

    #[inline(always)]
    fn kind<F: FnOnce(&Scope<'scope>)>() -> &'static Kind {
        const { &Kind { words: Kind::words_for::<F>(), run: Self::run_newest::<F> } }
    }

    /// `Kind::run` for closures of type `F`.
    unsafe fn run_newest<F: FnOnce(&Scope<'scope>)>(frame: &ScopeFrame, end: *mut Word) -> bool {
        // SAFETY: the owner calls this with its newest task, which holds an `F`.
        unsafe { take_newest(frame, end, |task: F| task(Scope::of(frame))) }
    }
}

/// Pops the frame's newest task, and passes it to `run`. False if a rescuer had it first.
///
/// # Safety
/// The caller is the frame's owner. That task ends at `end`, and holds an `F`.
#[inline(always)]
pub(crate) unsafe fn take_newest<F>(
    frame: &ScopeFrame,
    end: *mut Word,
    run: impl FnOnce(F),
) -> bool {
    // SAFETY: the caller's promise. Only the owner writes tasks, so the early read is no race. The
    // copy is used only if the pop holds.
    unsafe {
        let start = end.sub(Kind::words_for::<F>());
        let task = start.cast::<MaybeUninit<F>>().read_unaligned();
        frame.pop(start);
        let is_kept = (*frame.owner.cast::<Local>()).check_signal(Step::PoppedTask(frame));
        if is_kept {
            run(task.assume_init());
        }
        is_kept
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

#[inline(always)]
pub(crate) fn scope_on<'scope, W: Rule, R>(
    local: &Local,
    body: impl FnOnce(&Scope<'scope>) -> R,
) -> R {
    let mut scope = ScopeLatch::new(Latch::new(current::context_ptr()));
    scope.is_nested = local.is_in_body();
    let frame = local.scope_frame(&scope);
    // SAFETY: nothing here unwinds, so the frame is drained and the latch is open before they go.
    let (outcome, task_panic) = unsafe {
        local.private.push_scope(&frame, None);
        let outcome = local.in_body(true, || unwind::catch(|| body(Scope::of(&frame))));
        local.drain(&frame, || false);
        if !scope.latch.is_open() {
            W::wait(local, &scope.latch);
        }
        (outcome, scope.take_panic())
    };
    unwind::conclude(outcome, task_panic)
}
