//! A pool's settings.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::{env, fmt, io, process, thread};

use leafcutter::compat::{self, Handle, Unstarted};

use crate::error::Cause;
use crate::spawner::{CustomSpawn, DefaultSpawn, Hooks, ThreadSpawn};
use crate::{ThreadBuilder, ThreadPool, ThreadPoolBuildError, global};

type PanicHandler = Box<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;

#[derive(Default)]
struct Settings {
    threads: usize,
    uses_current_thread: bool,
    is_breadth_first: bool,
    name: Option<Box<dyn FnMut(usize) -> String>>,
    stack_size: Option<usize>,
    on_panic: Option<PanicHandler>,
    hooks: Hooks,
}

/// Configures a [`ThreadPool`], or the global pool. Either runs its work only on its own threads.
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawner: S,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        ThreadPoolBuilder { settings: Settings::default(), spawner: DefaultSpawn }
    }
}

impl ThreadPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds a pool on scoped threads, and lends it to `with_pool`. Each thread calls `wrapper`,
    /// which must call [`ThreadBuilder::run`]. They have all ended when this returns.
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|threads| {
            let start = |worker: ThreadBuilder| {
                worker.std_builder().spawn_scoped(threads, || wrapper(worker)).map(drop)
            };
            self.spawn_handler(start).build().map(|pool| with_pool(&pool))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Starts the pool.
    pub fn build(self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.start(None)
    }

    /// Starts the global pool, and waits for its threads. It fails if that pool exists, which it
    /// does from its first use.
    pub fn build_global(self) -> Result<(), ThreadPoolBuildError> {
        let (starting, started) = mpsc::channel();
        let (threads, stack_size) = (self.settings.threads, self.settings.stack_size);
        global::set(|| self.start(Some(starting)))?;
        global::note_choice(threads, stack_size);
        started.into_iter().for_each(drop);
        Ok(())
    }

    /// The channel of `starting` closes when the pool's threads are up.
    fn start(
        mut self,
        starting: Option<mpsc::Sender<()>>,
    ) -> Result<ThreadPool, ThreadPoolBuildError> {
        let Settings {
            threads,
            uses_current_thread,
            is_breadth_first,
            mut name,
            stack_size,
            on_panic,
            hooks,
        } = self.settings;
        if uses_current_thread && !Unstarted::can_adopt() {
            return Err(ThreadPoolBuildError(Cause::ThreadTaken));
        }
        let size = if threads > 0 { threads } else { default_size() }.min(compat::MAX_THREADS);
        let on_panic = Arc::new(move |payload| handle_or_abort(on_panic.as_ref(), payload));
        let (handle, workers) = Handle::new(compat::Settings { size, is_breadth_first, on_panic });
        let (hooks, mut adopted) = (Arc::new(hooks), None);
        for worker in workers {
            let name = name.as_mut().map(|name| name(worker.index()));
            if uses_current_thread && worker.index() == 0 {
                adopted = Some(worker);
                continue;
            }
            let (hooks, starting) = (Arc::clone(&hooks), starting.clone());
            let thread = ThreadBuilder { worker, name, stack_size, hooks, starting };
            self.spawner.spawn(thread).map_err(|error| ThreadPoolBuildError(Cause::Io(error)))?;
        }
        adopted.into_iter().for_each(Unstarted::adopt_current_thread);
        Ok(ThreadPool { handle })
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Starts the workers' threads with `spawn`, and not with `std::thread`.
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder { settings: self.settings, spawner: CustomSpawn(spawn) }
    }

    /// Names each thread from its index.
    pub fn thread_name<F: FnMut(usize) -> String + 'static>(mut self, closure: F) -> Self {
        self.settings.name = Some(Box::new(closure));
        self
    }

    /// The number of threads. For 0, the default, it is `RAYON_NUM_THREADS`, or else the available
    /// parallelism.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.threads = num_threads;
        self
    }

    /// Makes the building thread worker 0, for the rest of its life. It runs tasks only while it
    /// waits or yields, and no handler runs for it. The pool's memory is never freed.
    pub fn use_current_thread(mut self) -> Self {
        self.settings.uses_current_thread = true;
        self
    }

    /// Receives the panics of detached tasks and of the start and exit handlers. Without it, or if
    /// it panics itself, the process aborts.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.on_panic = Some(Box::new(panic_handler));
        self
    }

    /// Each thread's stack size, in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// Has each thread run the oldest of the tasks that it has spawned first.
    #[deprecated(note = "`scope_fifo` and `spawn_fifo` give that order")]
    pub fn breadth_first(mut self) -> Self {
        self.settings.is_breadth_first = true;
        self
    }

    /// Runs on each thread, with its index, before its first task.
    pub fn start_handler<H: Fn(usize) + Send + Sync + 'static>(mut self, start_handler: H) -> Self {
        self.settings.hooks.start = Some(Box::new(start_handler));
        self
    }

    /// Runs on each thread, with its index, after its last task.
    pub fn exit_handler<H: Fn(usize) + Send + Sync + 'static>(mut self, exit_handler: H) -> Self {
        self.settings.hooks.exit = Some(Box::new(exit_handler));
        self
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.settings.threads)
            .field("use_current_thread", &self.settings.uses_current_thread)
            .field("stack_size", &self.settings.stack_size)
            .finish_non_exhaustive()
    }
}

/// The first of rayon's two variables that holds a number decides, and 0 asks for the machine's.
fn default_size() -> usize {
    let number = |name| env::var(name).ok()?.parse::<usize>().ok();
    let asked = number("RAYON_NUM_THREADS").or_else(|| number("RAYON_RS_NUM_CPUS"));
    asked
        .filter(|&threads| threads > 0)
        .unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from))
}

fn handle_or_abort(handler: Option<&PanicHandler>, payload: Box<dyn Any + Send>) {
    let handled = handler.map(|handler| panic::catch_unwind(AssertUnwindSafe(|| handler(payload))));
    if !matches!(handled, Some(Ok(()))) {
        eprintln!("rayon-core: aborting, as no panic handler took a detached task's panic");
        process::abort();
    }
}
