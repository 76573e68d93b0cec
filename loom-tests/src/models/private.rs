//! The private stack, its scope frames and its signal: an owner against a request and against a
//! rescue.
//!
//! `Stack` calls them in the order that a `Local` does. The models in `pool` go through real ones.

use std::ptr;

use loom::thread::yield_now;

use crate::harness::{Model, Task, race};
use crate::sched::fork::batch::{Batch, Kind, Record, ScopeLatch};
use crate::sched::fork::deque::{Back, Deque, End, Fork};
use crate::sched::fork::frame::{Join, JoinHead};
use crate::sched::fork::latch::Latch;
use crate::sched::fork::private::{Private, Step};
use crate::sched::fork::scope_frame::ScopeFrame;
use crate::sched::fork::signal::Signal;
use crate::sys::barrier::{self, Mode};

const BARRIERS: &[Mode] = &[Mode::SeqCst, Mode::Fenced, Mode::Paired];

/// A record is a task and enough padding that three of them outgrow a new frame.
type Padded = (Task, [usize; 24]);
const KIND: &Kind = &Kind { words: Kind::words_for::<Padded>(), run: |_, _| unreachable!() };

struct Stack {
    private: Private,
    signal: Signal,
    deque: Deque,
    back: Back,
}

impl Stack {
    fn unarmed() -> Stack {
        let (deque, back) = Deque::new();
        let stack = Stack { private: Private::new(), signal: Signal::new(), deque, back };
        // Only an answer that publishes something disarms a signal.
        let join = Join::new(|| (), ptr::null(), ptr::null());
        unsafe {
            stack.private.set_top(join.head().cast());
            stack.private.answer(Step::Other, &stack.signal, false, &mut Vec::new(), |_| ());
        }
        stack
    }

    /// Whether what `step` popped is the owner's.
    fn check_signal(&self, step: Step) -> bool {
        let signal = &self.signal;
        !(signal.is_raised() && signal.confirm().is_wanted()) || self.answer(step)
    }

    fn answer(&self, step: Step) -> bool {
        let push = |forks: &mut Vec<Fork>| self.deque.push(&self.back, forks.drain(..).rev());
        unsafe { self.private.answer(step, &self.signal, false, &mut Vec::new(), push).kept }
    }

    fn join(&self, first: impl FnOnce()) {
        let task = Task::new();
        let join = Join::new(task.runner(), self.private.top(), ptr::null());
        unsafe {
            let (frame, latch) = (join.head().cast(), &(*join.head()).latch);
            self.private.set_top(frame);
            self.check_signal(Step::Other);
            first();
            let pop = || {
                self.private.set_top((*frame).older());
                self.check_signal(Step::PoppedFrame(frame))
            };
            if !latch.is_published() && pop() {
                join.take_closure()();
            } else {
                self.wait(latch);
                join.take_outcome().unwrap();
            }
        }
        task.assert_done();
    }

    /// Spawns `tasks`, of which the last `late` only after the first pop.
    fn scope(&self, tasks: usize, late: usize) {
        let scope_latch = ScopeLatch::new(Latch::new(ptr::null()));
        let frame = ScopeFrame::new(ptr::null(), self.private.top(), &scope_latch);
        unsafe { self.private.push_scope(&frame, None) };
        let mut spawned: Vec<Task> = (late..tasks).map(|_| self.spawn(&frame)).collect();
        self.run_newest(&frame);
        spawned.extend((0..late).map(|_| self.spawn(&frame)));
        while self.run_newest(&frame) {}
        if frame.is_on_stack() {
            unsafe { self.private.set_top(frame.frame.older()) };
            self.check_signal(Step::PoppedFrame(frame.as_frame()));
        }
        if !scope_latch.latch.is_open() {
            self.wait(&scope_latch.latch);
        }
        spawned.iter().for_each(Task::assert_done);
    }

    fn spawn(&self, frame: &ScopeFrame) -> Task {
        unsafe {
            assert!(self.private.make_room(frame, KIND.words));
            let (at, task) = (frame.room_for(KIND.words).unwrap(), Task::new());
            frame.push(at, Record::<Padded>::new((task.clone(), [0; 24]), KIND));
            self.check_signal(Step::PushedTask);
            task
        }
    }

    fn run_newest(&self, frame: &ScopeFrame) -> bool {
        let Some(end) = frame.newest() else { return false };
        unsafe {
            let start = end.sub(KIND.words);
            let record = start.cast::<std::mem::MaybeUninit<Padded>>().read();
            frame.pop(start);
            if self.check_signal(Step::PoppedTask(frame)) {
                record.assume_init().0.run();
            }
        }
        true
    }

    fn wait(&self, latch: &Latch) {
        if !self.private.top().is_null() {
            self.answer(Step::Other);
        }
        self.run_published();
        while !latch.is_open() {
            yield_now();
        }
    }

    fn run_published(&self) {
        while let Some(fork) = self.deque.take_if(End::Oldest, |_| true) {
            let latch: *const Latch = fork.latch();
            match fork {
                Fork::Join(head) => unsafe { JoinHead::run(head) },
                Fork::Batch(batch) => run_batch(batch),
            }
            _ = unsafe { Latch::finish(latch) };
        }
    }

    fn ask_and_steal(&self) {
        self.signal.ask();
        self.run_published();
    }

    fn rescue(&self) {
        if !self.signal.read().is_armed() {
            Signal::fence_halted(self.signal.halt());
            unsafe { self.private.rescue(&self.signal, &self.deque) };
        }
    }

    fn rescue_and_steal(&self) {
        self.rescue();
        self.run_published();
    }
}

fn run_batch(batch: Batch) {
    let private = Private::new();
    let frame = ScopeFrame::new(ptr::null(), ptr::null(), batch.scope_latch);
    unsafe {
        private.push_scope(&frame, Some(batch));
        while let Some(end) = frame.newest() {
            let start = end.sub(KIND.words);
            start.cast::<Padded>().read().0.run();
            frame.pop(start);
        }
    }
}

fn against(thief: fn(&Stack), owner: fn(&Stack)) {
    let stack = Stack::unarmed();
    race(&[&|| owner(&stack), &|| thief(&stack)]);
    assert!(stack.private.top().is_null() && stack.deque.is_empty());
}

#[test]
fn joins_against_a_request() {
    Model::bounded(4).check(|| against(Stack::ask_and_steal, |s| s.join(|| s.join(|| ()))));
}

#[test]
fn spawns_against_a_request() {
    Model::unbounded().check(|| against(Stack::ask_and_steal, |s| s.scope(2, 1)));
}

#[test]
fn join_against_a_rescue() {
    Model::bounded(3)
        .barriers(BARRIERS)
        .check(|| against(Stack::rescue_and_steal, |s| s.join(|| ())));
}

#[test]
fn nested_joins_against_a_rescue() {
    Model::bounded(2).barriers(BARRIERS).check(|| {
        against(Stack::rescue_and_steal, |s| s.join(|| (0..2).for_each(|_| s.join(|| ()))));
    });
}

#[test]
fn spawns_against_a_rescue() {
    Model::bounded(2)
        .barriers(BARRIERS)
        .check(|| against(Stack::rescue_and_steal, |s| s.scope(3, 1)));
}

#[test]
fn growing_frame_in_a_join_against_a_rescue() {
    Model::bounded(2).check(|| against(Stack::rescue_and_steal, |s| s.join(|| s.scope(3, 0))));
}

#[test]
fn heavy_fence_arrives_during_a_rescue() {
    Model::bounded(2).barriers(&[Mode::Late]).check(|| {
        against(Stack::rescue_and_steal, |s| {
            s.join(barrier::register);
            s.join(|| ());
        });
    });
}

/// A thread that goes to sleep looks no further into a thread that it finds armed.
#[test]
fn armed_signal_shows_what_was_published() {
    let model = |publish: fn(&Stack)| {
        let stack = Stack::unarmed();
        let join = Join::new(|| (), ptr::null(), ptr::null());
        unsafe { stack.private.set_top(join.head().cast()) };
        let look = || assert!(!stack.signal.read().is_armed() || !stack.deque.is_empty());
        race(&[&|| publish(&stack), &look]);
    };
    Model::unbounded().check(move || {
        model(Stack::rescue);
        model(|stack| {
            stack.answer(Step::Other);
            stack.signal.arm();
        });
    });
}
