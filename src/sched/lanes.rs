//! How a scope's tasks get into a lane, and out of it.

use std::ptr;

use super::{Seat, current};
use crate::raw::batch::{Batch, Kind, Record, Word};
use crate::raw::job::Job;
use crate::raw::lane::Lane;
use crate::raw::private::Step;
use crate::raw::shared::Fork;

impl Seat {
    /// Adds a task to the scope of `lane`, from any thread.
    ///
    /// # Safety
    /// What the task borrows outlives the scope.
    #[inline(always)]
    pub(crate) unsafe fn spawn<F: FnOnce(&Lane) + Send>(lane: &Lane, task: F) {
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
    fn kind<F: FnOnce(&Lane)>() -> &'static Kind {
        const { &Kind { words: Kind::words_for::<F>(), run: Seat::run_newest::<F> } }
    }

    /// Like `spawn`, but as a fork of its own, at the old end of the shared queue.
    pub(crate) unsafe fn spawn_oldest<F: FnOnce(&Lane) + Send>(lane: &Lane, task: F) {
        // SAFETY: the caller's promise. The borrowed lane keeps its scope running.
        unsafe {
            let (seat, fork) = Seat::lone_fork(lane, task);
            seat.shared.shelve_oldest(fork);
            seat.scheduler().announce_fork_of(&(*lane.tally).latch);
        }
    }

    /// The lane's seat, and a batch of one task. The contract is that of `spawn`.
    unsafe fn lone_fork<F: FnOnce(&Lane) + Send>(lane: &Lane, task: F) -> (&Seat, Fork) {
        let record = Record::new(task, Seat::kind::<F>());
        // SAFETY: as in `spawn_shared`.
        unsafe {
            (&*lane.owner.cast::<Seat>(), Fork::Batch(Batch::copied(lane.tally, record.words())))
        }
    }

    /// Like `spawn`, for the thread of one worker of a pool that has roles.
    #[cfg_attr(not(feature = "adapter"), allow(dead_code))]
    pub(crate) unsafe fn spawn_on<F: FnOnce(&Lane) + Send>(lane: &Lane, worker: usize, task: F) {
        // SAFETY: the caller's promise.
        let (seat, fork) = unsafe { Seat::lone_fork(lane, task) };
        let run = move || {
            current::home().expect("a worker reads the mail").execute(fork.into(), || false)
        };
        seat.scheduler().post(worker, Job::new(run));
    }

    #[cold]
    #[inline(never)]
    fn make_room(&self, lane: &Lane, words: usize) -> Option<*mut Word> {
        // SAFETY: this is the owner.
        unsafe { self.private.make_room(lane, words) }.then(|| lane.room_for(words))?
    }

    /// Adds a task that cannot go into the lane, as that is another thread's or out of reach.
    #[cold]
    #[inline(never)]
    unsafe fn spawn_shared(lane: &Lane, record: &[Word]) {
        // SAFETY: `new_lane` made the owner from a seat. The borrowed lane keeps its scope running.
        unsafe {
            let lanes_seat = &*lane.owner.cast::<Seat>();
            let scheduler = lanes_seat.scheduler();
            let seat = current::seat().filter(|seat| seat.is_in(scheduler)).unwrap_or(lanes_seat);
            if seat.shared.shelve_task(lane.tally, record) {
                scheduler.announce_fork_of(&(*lane.tally).latch);
                scheduler.rouse_if_all_wait(scheduler.idle.counts());
            }
        }
    }

    /// `Kind::run` for closures of type `F`.
    unsafe fn run_newest<F: FnOnce(&Lane)>(lane: &Lane, end: *mut Word) {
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
