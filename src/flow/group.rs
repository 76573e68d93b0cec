//! `Group`: fallible tasks under a limit.

use std::cell::Cell;
use std::{fmt, mem, panic};

use super::claim_time::ClaimTime;
use super::producer_scope;
use super::supply::Supply;
use crate::flow::helpers::Helpers;
use crate::flow::slots::{Back, Slots};
use crate::sched::fork::context::Context;
use crate::sched::idle::notify::Notify;
use crate::sched::job::Packed;
use crate::sched::{Condition, Producer, current};
use crate::sys::atomic::{AtomicBool, Ordering};
use crate::sys::clock::{self, Nanos};
use crate::sys::{CachePadded, Hint, Mutex};
use crate::unwind::{self, or_on_panic};
use crate::{Scope, current_num_threads};

/// Recording a time moves a cache line or two, so of tasks this quick only one in so many counts.
const QUICK_TASK: Nanos = 20_000;
const QUICK_SAMPLING: usize = 16;

/// A task that is quicker than this is not worth moving to another core.
const TINY_TASK: Nanos = 400;

/// Runs fallible tasks that may borrow, a limited number at a time.
///
/// ```
/// use leafcutter::Group;
///
/// let words = ["1", "2", "three", "4"];
/// let outcome = Group::new().limit(2).run(|g| {
///     for word in &words {
///         g.spawn(move || word.parse::<u32>().map(drop).map_err(|_| *word));
///     }
/// });
/// assert_eq!(outcome, Err("three"));
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "a group does nothing until `run` or `run_all`"]
pub struct Group {
    limit: Option<usize>,
}

impl Group {
    /// A group whose limit is the thread count of the pool that it runs in.
    pub fn new() -> Group {
        Group::default()
    }

    /// Sets the number of slots. A task holds one, or its weight, while it is queued or running.
    /// What it forks holds none.
    ///
    /// # Panics
    /// If `slots` is 0.
    #[track_caller]
    pub fn limit(self, slots: usize) -> Group {
        assert!(slots > 0, "a group's limit must be at least 1, but it is 0");
        Group { limit: Some(slots) }
    }

    /// Runs `body` on the calling thread, waits for the tasks that it spawns, and returns the
    /// first error.
    ///
    /// That error cancels the group: unstarted tasks are dropped, and
    /// [`checkpoint`](crate::checkpoint) fails in the running ones and in the body. A token around
    /// the group makes `checkpoint` fail too, but drops no task, so `Ok` means that all ran.
    ///
    /// # Panics
    /// A panic of the body or a task cancels the group, and resumes here once no task is running.
    pub fn run<'scope, E: Send + 'scope>(
        self,
        body: impl FnOnce(&Spawner<'_, 'scope, E>),
    ) -> Result<(), E> {
        self.collect_errors(true, body).pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Like [`run`](Self::run), but errors cancel nothing. Returns each with the index of its
    /// task, in the order of spawning.
    ///
    /// ```
    /// let errors = leafcutter::Group::new().run_all(|g| {
    ///     for word in ["1", "two", "3", "four"] {
    ///         g.spawn(move || word.parse::<u32>().map(drop).map_err(|_| word));
    ///     }
    /// });
    /// assert_eq!(errors, [(1, "two"), (3, "four")]);
    /// ```
    #[must_use = "these are the tasks' errors"]
    pub fn run_all<'scope, E: Send + 'scope>(
        self,
        body: impl FnOnce(&Spawner<'_, 'scope, E>),
    ) -> Vec<(usize, E)> {
        let mut errors = self.collect_errors(false, body);
        errors.sort_unstable_by_key(|&(index, _)| index);
        errors
    }

    fn collect_errors<'scope, E: Send + 'scope>(
        self,
        stops_at_error: bool,
        body: impl FnOnce(&Spawner<'_, 'scope, E>),
    ) -> Vec<(usize, E)> {
        let threads = current_num_threads();
        let limit = self.limit.unwrap_or(threads);
        let (slots, back) = Slots::new(limit);
        let (claim_time, helpers) = (ClaimTime::default(), Helpers::new(threads));
        let state = State {
            limit,
            stops_at_error,
            queue: CachePadded::new(Queue { slots, claim_time, helpers }),
            has_failed: AtomicBool::new(false),
            is_closed: Hint::default(),
            errors: Mutex::default(),
            notify: Notify::default(),
        };
        // SAFETY: only the scope's tasks keep this reference, and they end before `state` does.
        // The spawner lends it to nobody.
        let shared: &'scope State<'scope, E> = unsafe { &*std::ptr::from_ref(&state) };
        let run = || {
            producer_scope(state.helpers(), |scope, producer| {
                let (context, spawned) = (current::context(), Cell::new(0));
                let spawner =
                    Spawner { state: shared, back: &back, scope, producer, context, spawned };
                or_on_panic(|| body(&spawner), || state.fail());
                state.is_closed.set(1);
                // The scope's own end would start a task even if all threads have one.
                spawner.help_until_done();
                shared.announce(scope, producer);
            });
        };
        let (local, mut context) = (current::local(), current::child_context());
        let outcome =
            unwind::catch(|| current::watching(local, &mut context, &|| state.has_failed(), run));
        let errors = mem::take(&mut *state.errors.lock());
        match outcome {
            Ok(()) => errors,
            Err(payload) => {
                unwind::discard(errors);
                panic::resume_unwind(payload)
            }
        }
    }
}

/// With its weight, a task of up to four words fills one cache line.
type Closure<'scope> = Packed<'scope, 6>;

/// What changes with every task, together.
struct Queue<'scope> {
    slots: Slots<Closure<'scope>>,
    claim_time: ClaimTime,
    helpers: Helpers,
}

/// What the body and the tasks share.
struct State<'scope, E> {
    limit: usize,
    stops_at_error: bool,
    queue: CachePadded<Queue<'scope>>,
    has_failed: AtomicBool,
    /// Non-zero once the body has returned.
    is_closed: Hint,
    errors: Mutex<Vec<(usize, E)>>,
    notify: Notify,
}

impl<E> State<'_, E> {
    fn has_failed(&self) -> bool {
        // Acquire: pairs with the Release in `fail`, and shows what the failing task wrote.
        self.has_failed.load(Ordering::Acquire)
    }

    /// The caller sees to it that the helpers then drop the queued tasks.
    fn fail(&self) {
        // Release: pairs with the Acquire in `has_failed`.
        self.has_failed.store(true, Ordering::Release);
        self.queue.slots.lift_limit();
        self.notify.notify();
    }

    fn perform(&self, index: usize, task: impl FnOnce() -> Result<(), E>) {
        if let Err(error) = self.measured(index, task) {
            self.record(index, error);
        }
    }

    fn measured<R>(&self, index: usize, task: impl FnOnce() -> R) -> R {
        let is_sample =
            self.queue.claim_time.get() >= QUICK_TASK || index.is_multiple_of(QUICK_SAMPLING);
        if !is_sample {
            return task();
        }
        let start = clock::now();
        let result = task();
        self.queue.claim_time.record(clock::now() - start);
        result
    }

    /// Keeps the error before it cancels, or one that the cancellation causes could come first.
    #[cold]
    fn record(&self, index: usize, error: E) {
        let mut errors = self.errors.lock();
        if !self.stops_at_error || errors.is_empty() {
            errors.push((index, error));
        }
        drop(errors);
        if self.stops_at_error {
            self.fail();
        }
    }
}

impl<'scope, E: Send> Supply for State<'scope, E> {
    type Claim = (Closure<'scope>, usize);
    const CARRIES_SPAN: bool = false;

    fn helpers(&self) -> &Helpers {
        &self.queue.helpers
    }

    fn claims(&self) -> usize {
        self.queue.slots.ready()
    }

    fn claim(&self) -> Option<Self::Claim> {
        self.queue.slots.pop()
    }

    fn run<'s>(&'s self, (task, weight): Self::Claim, _: &Scope<'s>) {
        if !self.has_failed() {
            self.helpers().running(|| or_on_panic(|| task.run(), || self.fail()));
            self.queue.slots.release(weight);
            self.notify.notify();
        }
    }

    fn is_crumb(&self) -> bool {
        (1..TINY_TASK).contains(&self.queue.claim_time.get())
    }

    fn is_closed(&self) -> bool {
        self.is_closed.get() != 0 || self.has_failed()
    }
}

/// The wait for the newest task's slots, or after the body for all tasks to start. A failure ends
/// it too.
impl<E: Send> Condition for State<'_, E> {
    fn notify(&self) -> &Notify {
        &self.notify
    }

    fn is_done(&self) -> bool {
        match self.is_closed.get() {
            0 => !self.queue.slots.is_full(),
            _ => self.queue.slots.ready() == 0 || self.has_failed(),
        }
    }

    fn needs_help(&self) -> bool {
        self.queue.helpers.needs_help()
    }
}

/// Adds tasks to a running [`Group`].
///
/// Only the body can use it. A task that spawned would wait for a slot while it holds one.
///
/// ```compile_fail,E0521
/// leafcutter::Group::new().run(|g| g.spawn(|| Ok::<(), ()>(g.spawn(|| Ok(())))));
/// ```
pub struct Spawner<'a, 'scope, E> {
    state: &'scope State<'scope, E>,
    back: &'a Back<Closure<'scope>>,
    scope: &'a Scope<'scope>,
    producer: &'a Producer<'a>,
    /// The group's own, whatever tokens the body has added since.
    context: &'a Context,
    spawned: Cell<usize>,
}

impl<'scope, E: Send> Spawner<'_, 'scope, E> {
    /// Waits for a free slot, and then queues `task`. If the group has failed, drops it instead.
    ///
    /// While it waits, the thread may run this group's tasks and what they fork, and nothing else.
    pub fn spawn(&self, task: impl FnOnce() -> Result<(), E> + Send + 'scope) {
        self.spawn_weighted(1, task);
    }

    /// Like [`spawn`](Self::spawn), for a task that holds `weight` slots.
    ///
    /// A task that is heavier than the limit runs alone. A weight of 0 counts as 1, so that the
    /// limit always bounds the queue.
    ///
    /// ```
    /// let megabytes = [700, 20, 3000, 300];
    /// let outcome = leafcutter::Group::new().limit(1024).run(|g| {
    ///     for size in megabytes {
    ///         g.spawn_weighted(size, move || Vec::<u8>::new().try_reserve(size));
    ///     }
    /// });
    /// assert!(outcome.is_ok());
    /// ```
    pub fn spawn_weighted(
        &self,
        weight: usize,
        task: impl FnOnce() -> Result<(), E> + Send + 'scope,
    ) {
        let (state, weight) = (self.state, weight.clamp(1, self.state.limit));
        if state.has_failed() {
            return;
        }
        let index = self.spawned.replace(self.spawned.get().wrapping_add(1));
        let task = move || state.perform(index, task);
        #[cfg(feature = "tracing")]
        let task = crate::trace::span::carry(task);
        if !state.queue.slots.push(self.back, Closure::new(task), weight) {
            self.await_slots();
        }
        state.announce(self.scope, self.producer);
    }

    fn await_slots(&self) {
        let Spawner { state, producer, .. } = *self;
        state.queue.claim_time.hang_back(producer, state, state.helpers(), state.claims());
        self.help_until_done();
    }

    fn help_until_done(&self) {
        let Spawner { state, scope, producer, .. } = *self;
        while !state.is_done() {
            if !state.help(scope, producer) {
                producer.assist(state);
            }
        }
    }

    /// Whether the body should stop spawning: the group has failed, or a token or group around it
    /// is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.context.is_cancelled()
    }
}

impl<E> fmt::Debug for Spawner<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("limit", &self.state.limit)
            .field("spawned", &self.spawned.get())
            .finish_non_exhaustive()
    }
}
