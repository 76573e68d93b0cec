//! How a scope's tasks get into a lane, and out of it.

use std::ptr;

use super::{Seat, current};
use crate::sched::fork::batch::{Batch, Kind, Record, Word};
use crate::sched::fork::deque::Fork;
use crate::sched::fork::private::Step;
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::job::Job;

impl Seat {
    /// Adds a task to the scope of `lane`, from any thread.
    ///
    /// # Safety
    /// What the task borrows outlives the scope.
    #[inline(always)]
    pub(crate) unsafe fn spawn<F: FnOnce(&ScopeFrame) + Send>(lane: &ScopeFrame, task: F) {
        let kind = Seat::kind::<F>();
        let owner = current::seat().filter(|&seat| ptr::addr_eq(seat, lane.owner));
        if let Some(seat) = owner
            && let Some(at) = lane.room_for(kind.words).or_else(|| seat.make_room(lane, kind.words))
        {
            // SAFETY: this is the owner, there is room, and the signal is checked next.
            unsafe { lane.push(at, Record::new(task, kind)) };
            if seat.private.signal.is_raised() {
                seat.attend(Step::PushedTask);
            }
        } else {
            // SAFETY: the record is of this scope, and is not used again.
            unsafe { Seat::spawn_shared(lane, Record::new(task, kind).words()) }
        }
    }

    #[inline(always)]
    fn kind<F: FnOnce(&ScopeFrame)>() -> &'static Kind {
        const { &Kind { words: Kind::words_for::<F>(), run: Seat::run_newest::<F> } }
    }

    /// Like `spawn`, but as a fork of its own, at the old end of the shared queue.
    pub(crate) unsafe fn spawn_oldest<F: FnOnce(&ScopeFrame) + Send>(lane: &ScopeFrame, task: F) {
        // SAFETY: the caller's promise. The borrowed lane keeps its scope running.
        unsafe {
            let (seat, fork) = Seat::lone_fork(lane, task);
            seat.shared.shelve_oldest(fork);
            seat.registry().announce_fork_of(&(*lane.scope_latch).latch);
        }
    }

    /// The lane's seat, and a batch of one task. The contract is that of `spawn`.
    unsafe fn lone_fork<F: FnOnce(&ScopeFrame) + Send>(
        lane: &ScopeFrame,
        task: F,
    ) -> (&Seat, Fork) {
        let record = Record::new(task, Seat::kind::<F>());
        // SAFETY: as in `spawn_shared`.
        unsafe {
            (
                &*lane.owner.cast::<Seat>(),
                Fork::Batch(Batch::copied(lane.scope_latch, record.words())),
            )
        }
    }

    /// Like `spawn`, for the thread of one worker of a pool that has roles.
    #[cfg_attr(not(feature = "adapter"), allow(dead_code))]
    pub(crate) unsafe fn spawn_on<F: FnOnce(&ScopeFrame) + Send>(
        lane: &ScopeFrame,
        worker: usize,
        task: F,
    ) {
        // SAFETY: the caller's promise.
        let (seat, fork) = unsafe { Seat::lone_fork(lane, task) };
        let run = move || {
            current::home().expect("a worker reads the mail").execute(fork.into(), || false)
        };
        seat.registry().post(worker, Job::new(run));
    }

    #[cold]
    #[inline(never)]
    fn make_room(&self, lane: &ScopeFrame, words: usize) -> Option<*mut Word> {
        // SAFETY: this is the owner.
        unsafe { self.private.make_room(lane, words) }.then(|| lane.room_for(words))?
    }

    /// Adds a task that cannot go into the lane, as that is another thread's or out of reach.
    #[cold]
    #[inline(never)]
    unsafe fn spawn_shared(lane: &ScopeFrame, record: &[Word]) {
        // SAFETY: `new_lane` made the owner from a seat. The borrowed lane keeps its scope running.
        unsafe {
            let lanes_seat = &*lane.owner.cast::<Seat>();
            let registry = lanes_seat.registry();
            let seat = current::seat().filter(|seat| seat.is_in(registry)).unwrap_or(lanes_seat);
            if seat.shared.shelve_task(lane.scope_latch, record) {
                registry.announce_fork_of(&(*lane.scope_latch).latch);
                registry.rouse_if_all_wait(registry.idle.counts());
            }
        }
    }

    /// `Kind::run` for closures of type `F`.
    unsafe fn run_newest<F: FnOnce(&ScopeFrame)>(lane: &ScopeFrame, end: *mut Word) {
        // SAFETY: the owner calls this with its newest record, which holds an `F`. Only the owner
        // writes records, so the early read is no race. The copy is used only if the pop holds.
        unsafe {
            let start = end.sub(Kind::words_for::<F>());
            let task = start.cast::<std::mem::MaybeUninit<F>>().read_unaligned();
            lane.pop(start);
            let seat = &*lane.owner.cast::<Seat>();
            if !seat.private.signal.is_raised() || seat.attend(Step::PoppedTask(lane)) {
                task.assume_init()(lane);
            }
        }
    }
}
