//! Starts and joins a pool's threads.

use std::sync::{Arc, mpsc};

use super::pinning::Placement;
use super::{BuildError, Pinning};
use crate::sched::{Scheduler, Worker, current};
use crate::sys::cpu::{self, Pin};
use crate::sys::thread::{self, JoinHandle};
use crate::sys::{Mutex, barrier};

pub(super) type Hook = Box<dyn Fn(usize) + Send + Sync>;
type Namer = Box<dyn FnMut(usize) -> String + Send>;

/// How a worker's start went.
type Report = mpsc::Sender<Result<(), BuildError>>;

pub(super) struct ThreadSettings {
    pub(super) placement: Placement,
    pub(super) stack_size: Option<usize>,
    pub(super) on_start: Option<Hook>,
    pub(super) on_stop: Option<Hook>,
}

/// What a pool's handle and its threads share.
pub(super) struct Threads {
    pub(super) scheduler: Scheduler,
    settings: ThreadSettings,
    name: Mutex<Namer>,
    handles: Mutex<Vec<JoinHandle<()>>>,
}

impl Threads {
    pub(super) fn new(scheduler: Scheduler, settings: ThreadSettings, name: Namer) -> Threads {
        Threads { scheduler, settings, name: Mutex::new(name), handles: Mutex::default() }
    }

    /// Starts all workers, and waits until they are pinned and have run their start hook.
    pub(super) fn start_and_wait(self: &Arc<Self>) -> Result<(), BuildError> {
        let (report, reports) = mpsc::channel();
        (0..self.scheduler.idle.size())
            .try_for_each(|index| self.start(index, Some(report.clone())))?;
        drop(report);
        reports.into_iter().collect()
    }

    /// Starts as many workers as the OS allows, and shrinks the pool to those.
    pub(super) fn start_what_can(self: &Arc<Self>) -> Result<(), BuildError> {
        (0..self.scheduler.idle.size()).try_for_each(|index| {
            self.start(index, None).inspect_err(|_| {
                self.scheduler.idle.set_size(index.max(1));
                if index == 0 {
                    self.scheduler.close();
                }
            })
        })
    }

    fn start(self: &Arc<Self>, index: usize, report: Option<Report>) -> Result<(), BuildError> {
        let name = self.name.lock()(index);
        if name.contains('\0') {
            return Err(BuildError::ThreadName(name));
        }
        let mut builder = thread::Builder::new().name(name);
        if let Some(bytes) = self.settings.stack_size {
            builder = builder.stack_size(bytes);
        }
        let threads = Arc::clone(self);
        let started = builder.spawn(move || threads.work(index, report));
        let handle = started.map_err(|source| BuildError::ThreadStart { index, source })?;
        self.handles.lock().push(handle);
        Ok(())
    }

    /// A worker thread's whole life.
    fn work(&self, index: usize, report: Option<Report>) {
        let (settings, size) = (&self.settings, self.scheduler.idle.size());
        let placement = &settings.placement;
        cpu::release(&placement.allowed);
        let cpu = placement.cpu_of(index, size);
        let pins_to_sleep = placement.pinning == Pinning::Home;
        let pin = cpu.filter(|_| !pins_to_sleep).and_then(|cpu| Pin::new(cpu, &placement.allowed));
        let mut worker = Worker::new(&self.scheduler, index);
        worker.set_cpu(cpu.filter(|_| pins_to_sleep || pin.is_some()), pins_to_sleep);

        let run_hook = |worker: &Worker, hook: &Option<Hook>| {
            hook.iter().for_each(|hook| worker.run_hook(|| hook(index)));
        };
        run_hook(&worker, &settings.on_start);
        if let Some(report) = report {
            let refused =
                cpu.filter(|_| pin.is_none() && matches!(placement.pinning, Pinning::Cpus(_)));
            // The builder stops listening at the first error.
            let _ = report.send(refused.map_or(Ok(()), |cpu| Err(BuildError::PinRefused(cpu))));
        }
        // This takes milliseconds once, so it falls to one worker and never to a caller.
        if index == 0 {
            barrier::register();
        }
        worker.run();
        run_hook(&worker, &settings.on_stop);
    }

    /// Lets the workers finish all accepted work, and joins them unless that would wait for the
    /// calling task itself.
    pub(super) fn close_and_join(&self) {
        let handles = std::mem::take(&mut *self.handles.lock());
        self.scheduler.close();
        if current::context().chain().all(|context| context.pool != self.scheduler.id()) {
            // A worker catches every panic.
            handles.into_iter().for_each(|handle| _ = handle.join());
        }
    }
}
