//! What the tests of submitted tasks share.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use leafcutter::{
    Builder, Fate, Pool, Refusal, Stats, Submission, SubmitError, Task, TaskError, WhenFull,
    checkpoint,
};

use crate::common::work::Count;
use crate::common::{Gate, Stuck, until};

/// A time that a test lets pass.
pub const SOON: Duration = Duration::from_millis(20);
/// A time that no test lives to see.
pub const NEVER: Duration = Duration::from_secs(3600);

pub const POLICIES: [WhenFull; 4] =
    [WhenFull::Block, WhenFull::Reject, WhenFull::CallerRuns, WhenFull::DropOldest];

pub fn bounded(threads: usize, capacity: usize) -> Builder {
    Pool::builder().threads(threads).queue_capacity(capacity)
}

/// A pool that its own tasks can hold.
pub fn shared(builder: Builder) -> Arc<Pool> {
    Arc::new(builder.build().unwrap())
}

/// A pool that starts nothing until the `Stuck` is dropped.
pub fn busy(builder: Builder) -> (Arc<Pool>, Stuck) {
    let pool = shared(builder);
    let stuck = Stuck::workers(&pool, pool.current_num_threads());
    (pool, stuck)
}

/// Fills the queue of a busy pool.
pub fn fill(pool: &Pool) -> Vec<Task<()>> {
    let stats = pool.stats();
    (stats.queued..stats.queue_capacity).map(|_| pool.try_submit(|| ()).unwrap()).collect()
}

/// Submits `task`, and returns once it has started.
pub fn started<T: Send + 'static>(
    options: Submission<'_>,
    task: impl FnOnce() -> T + Send + 'static,
) -> Task<T> {
    let running = Gate::default();
    let announce = running.clone();
    let task = options.submit(move || {
        announce.open();
        task()
    });
    running.wait();
    task.unwrap()
}

/// A task that waits for `gate`.
pub fn held_by(gate: &Gate) -> impl FnOnce() + Send + use<> {
    let gate = gate.clone();
    move || gate.wait()
}

/// A task that has `pool` at hand.
pub fn with<T, F: FnOnce(&Arc<Pool>) -> T>(
    pool: &Arc<Pool>,
    task: F,
) -> impl FnOnce() -> T + use<T, F> {
    let pool = Arc::clone(pool);
    move || task(&pool)
}

pub fn until_cancelled() {
    until(|| checkpoint().is_err());
}

/// Calls `submit` on a new thread, and returns once that is blocked.
pub fn blocked<T: Send + 'static>(
    pool: &Arc<Pool>,
    submit: impl FnOnce(&Arc<Pool>) -> T + Send + 'static,
) -> JoinHandle<T> {
    let before = pool.stats().submitters_blocked;
    let thread = thread::spawn(with(pool, submit));
    until(|| pool.stats().submitters_blocked > before);
    thread
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// The ways to submit that wait for room.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Blocking,
    Timed,
    Async,
}

pub const FORMS: [Form; 3] = [Form::Blocking, Form::Timed, Form::Async];

impl Form {
    pub fn submit<T: Send + 'static>(
        self,
        options: Submission<'_>,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Task<T>, Refusal> {
        let submitted = match self {
            Form::Blocking => options.submit(task),
            Form::Timed => options.submit_timeout(task, NEVER),
            Form::Async => block_on(options.submit_async(task)),
        };
        submitted.map_err(|error| error.refusal())
    }
}

pub fn refusal<T, F>(submitted: Result<Task<T>, SubmitError<F>>) -> Option<Refusal> {
    submitted.err().map(|error| error.refusal())
}

pub fn fate<T>(task: Task<T>) -> Fate {
    match task.join() {
        Ok(_) => Fate::Completed,
        Err(TaskError::Panicked(_)) => Fate::Panicked,
        Err(TaskError::Cancelled) => Fate::Cancelled,
        Err(TaskError::TimedOut) => Fate::TimedOut,
        Err(TaskError::Discarded) => Fate::Discarded,
        Err(other) => panic!("{other}"),
    }
}

pub fn join_all<T>(tasks: impl IntoIterator<Item = Task<T>>) -> Vec<T> {
    tasks.into_iter().map(|task| task.join().unwrap()).collect()
}

/// Tasks that completed, panicked, were cancelled, timed out and were discarded.
pub fn fates(stats: &Stats) -> [u64; 5] {
    [stats.completed, stats.panicked, stats.cancelled, stats.timed_out, stats.discarded]
}

/// Counts its drop.
pub struct Tracked(pub Count);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// A task that does nothing, and counts the drop of its closure.
pub fn tracked(drops: &Count) -> impl FnOnce() + Send + use<> {
    let tracked = Tracked(drops.clone());
    move || drop(tracked)
}

/// A list whose clones share their entries.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Log<T> {
    pub fn new() -> Log<T> {
        Log(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task that logs `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T: Send + 'static> Default for Log<T> {
    fn default() -> Log<T> {
        Log::new()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Log<T> {
        Log(Arc::clone(&self.0))
    }
}

/// The most calls of `during` that ever overlapped.
#[derive(Default)]
pub struct Overlap {
    now: AtomicUsize,
    most: AtomicUsize,
}

impl Overlap {
    pub fn during(&self, work: impl FnOnce()) {
        self.most.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        work();
        self.now.fetch_sub(1, SeqCst);
    }

    pub fn most(&self) -> usize {
        self.most.load(SeqCst)
    }
}

/// Runs `work` on `count` threads at once, each with its index.
pub fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|s| {
        let threads: Vec<_> = (0..count).map(|index| s.spawn(move || work(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Opens its gate when it is dropped.
pub struct Opener(pub Gate);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// Stops a pool's one worker amid tiny tasks, which it takes in batches, until the `Opener` is
/// dropped. Returns the 200 tasks behind it, each of which calls `task` with its index.
pub fn mid_batch(
    builder: Builder,
    task: impl Fn(usize) + Clone + Send + 'static,
) -> (Arc<Pool>, Opener, Vec<Task<()>>) {
    let ((pool, stuck), gate) = (busy(builder), Gate::default());
    (0..500).for_each(|_| _ = pool.submit(|| ()).unwrap());
    pool.submit(held_by(&gate)).unwrap();
    let submit = |index| {
        let task = task.clone();
        pool.submit(move || task(index)).unwrap()
    };
    let rest = (0..200).map(submit).collect();
    drop(stuck);
    until(|| pool.stats().queued == 200);
    (pool, Opener(gate), rest)
}
