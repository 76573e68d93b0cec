//! What the `rayon-core` stand-in in this repository is built on. It is not a stable interface.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use crate::pool::{BuildError, Pinner, Placement, detached, pinning_from_env};
use crate::sched::fork::scope_on_workers;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sched::{Priority, Registry, Seat, Settings, Worker, current};
use crate::sys::{barrier, cpu};
use crate::{Pinning, Scope};

/// The most threads that a crew can have.
pub const MAX_CREW: usize = MAX_THREADS;

/// The number of threads that the process can run at once.
pub fn parallelism() -> usize {
    cpu::parallelism()
}

/// The index under which the calling thread runs a crew's task, if its forks go to that crew.
#[inline(always)]
pub fn active_index() -> Option<usize> {
    current::seat()?.role()
}

/// Calls `f` with the crew that the calling thread works for, and its index there.
#[inline]
pub fn with_current<R>(f: impl FnOnce(Option<(&Crew, usize)>) -> R) -> R {
    f(current::home().and_then(|home| Some((Crew::of(home.registry()), home.role()?))))
}

/// Runs one pending task of the calling thread's crew, and says whether there was one.
pub fn run_one(steals: bool) -> Option<bool> {
    let home = current::home().filter(|home| home.role().is_some())?;
    Some(home.registry().install(|| home.yield_to_pool(steals)))
}

/// Whether the calling thread has queued tasks that have not started.
pub fn has_pending_tasks() -> Option<bool> {
    current::home().filter(|home| home.role().is_some()).map(Seat::has_pending_work)
}

/// Whether the calling thread works for any pool, or is inside one's join or scope.
pub fn is_engaged() -> bool {
    current::home().is_some() || current::seat().is_some()
}

/// Spawns a task that only the thread of `worker` runs. The scope must be a crew's.
pub fn spawn_on<'scope>(
    scope: &Scope<'scope>,
    worker: usize,
    task: impl FnOnce(&Scope<'scope>) + Send + 'scope,
) {
    scope.spawn_on(worker, task);
}

/// A scheduler whose threads someone else provides.
#[repr(transparent)]
pub struct Crew(Registry);

/// Closes its crew when dropped. The workers leave once all work is done.
pub struct Engine {
    crew: Arc<Crew>,
    lobby: usize,
}

/// One worker's place in a crew, waiting for a thread.
pub struct Post {
    crew: Arc<Crew>,
    placement: Arc<Placement>,
    index: usize,
    is_filled: bool,
}

impl Engine {
    /// A crew of `size` workers, from 1 to [`MAX_CREW`], and a post for each.
    pub fn new(
        size: usize,
        on_panic: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    ) -> Result<(Engine, Vec<Post>), BuildError> {
        let placement =
            Arc::new(Placement::new(pinning_from_env()?.unwrap_or(Pinning::Off), false)?);
        let mut settings = Settings::new(size, cpu::parallelism());
        settings.on_panic = Some(Arc::new(on_panic));
        settings.has_roles = true;
        let crew = Arc::new(Crew(Registry::new(settings)));
        let Ok(()) = crew.0.idle.hire(size, |_| Ok::<_, std::convert::Infallible>(()));
        let post = |index| Post {
            crew: Arc::clone(&crew),
            placement: Arc::clone(&placement),
            index,
            is_filled: false,
        };
        let posts = (0..size).map(post).collect();
        Ok((Engine { lobby: crew.0.add_lobby().index, crew }, posts))
    }

    /// The crew.
    #[inline]
    pub fn crew(&self) -> &Crew {
        &self.crew
    }

    /// A scope whose body runs on the calling thread, which is not the crew's and runs no task.
    pub fn scope_from_outside<'scope, R>(&self, body: impl FnOnce(&Scope<'scope>) -> R) -> R {
        scope_on_workers(self.crew.0.seats.get(self.lobby).expect("the lobby's seat"), body)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.crew.0.begin_closing();
        self.crew.0.close_if_done();
    }
}

impl Crew {
    #[inline]
    fn of(registry: &Registry) -> &Crew {
        // SAFETY: `Crew` is a transparent wrapper.
        unsafe { &*ptr::from_ref(registry).cast() }
    }

    /// The number of workers.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.idle.size()
    }

    /// Makes this crew the target of forks, on a thread that works for it.
    #[inline]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        self.0.install(f)
    }

    /// Runs `f` on a worker, from a thread that does not work for this crew.
    pub fn run<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        self.0.run(f)
    }

    /// Runs `f` on the calling thread under an idle worker's index, or hands it back.
    pub fn try_run_here<F: FnOnce() -> R, R>(&self, f: F) -> Result<R, F> {
        self.0.with_borrowed_index(f)
    }

    /// Queues a detached task: first in line on a worker's own deque, or else in the injector.
    pub fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(detached(task));
    }

    /// Queues a detached task behind all others.
    pub fn spawn_last(&self, task: impl FnOnce() + Send + 'static) {
        self.0.inject(detached(task), Priority::Normal);
    }

    /// Queues a detached task that only the thread of `worker` runs.
    pub fn spawn_on(&self, worker: usize, task: impl FnOnce() + Send + 'static) {
        self.0.post(worker, detached(task));
    }
}

impl Post {
    /// The worker's index.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Makes the calling thread this worker until the crew closes.
    pub fn work(mut self, on_start: impl FnOnce(), on_stop: impl FnOnce()) {
        self.is_filled = true;
        let pinner = Pinner::new(&self.placement, self.index);
        let settle = |size| pinner.settle(size);
        let worker = Worker::new(&self.crew.0, self.index, &settle);
        worker.run_hook(on_start);
        // The last, as the first may be a thread that never gets here.
        if self.index + 1 == self.crew.size() {
            barrier::register();
        }
        worker.run();
        worker.run_hook(on_stop);
    }

    /// Makes the calling thread this worker for good. It runs tasks only while it waits or yields.
    pub fn adopt_current_thread(self) {
        let crew: &'static Crew = Box::leak(Box::new(Arc::clone(&self.crew)));
        Worker::new(&crew.0, self.index, &|_| Default::default()).stay_for_good();
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        if !self.is_filled {
            self.crew.0.idle.excuse();
            self.crew.0.close_if_done();
        }
    }
}
