//! A pool's threads, from their start to the pool's termination.

use std::io;
use std::rc::Rc;
use std::sync::{Arc, mpsc};

use super::BuildError;
use super::observer::Identity;
use super::pinning::{Pinner, Placement};
use crate::sched::idle::holder::Role;
use crate::sched::idle::suspend::{self, Lend};
use crate::sched::{Host, Priority, Registry, Worker, enter};
use crate::sys::thread::{self, JoinHandle};
use crate::sys::{Mutex, cpu, fork};
use crate::task::Service;

pub(super) type Hook = Box<dyn Fn(usize) + Send + Sync>;
pub(super) type Namer = Box<dyn FnMut(usize) -> String + Send>;

type Start = Result<(), BuildError>;

/// A new worker drops this once it is up, so that only the last wakes whoever waits.
type Report = mpsc::Sender<BuildError>;

/// How the start of each new worker goes.
pub(super) struct Reports(mpsc::Receiver<BuildError>);

impl Reports {
    /// Waits for the workers' start hooks.
    pub(super) fn wait(self) -> Start {
        suspend::during(Lend::Nowhere, || self.0.recv().ok().map_or(Ok(()), Err))
    }
}

pub(super) struct ThreadSettings {
    pub(super) placement: Arc<Placement>,
    pub(super) stack_size: usize,
    pub(super) namer: Mutex<Namer>,
    pub(super) on_start: Vec<Hook>,
    pub(super) on_stop: Vec<Hook>,
}

/// Never held while the scheduler is called, which takes it under a lock of its own.
#[derive(Default)]
pub(super) struct Roster {
    /// Made ahead, so that starting a thread runs no user code.
    names: Vec<String>,
    handles: Vec<JoinHandle<()>>,
    running: usize,
    /// Where new workers say how their start went, while someone waits for that.
    reports: Option<Report>,
    /// The workers are dismissed, and whoever sees the last one leave terminates the pool.
    is_closed: bool,
    pub(super) is_terminated: bool,
    /// How often the pool has been restarted.
    pub(super) life: u64,
}

/// What a pool's handle and its threads share.
pub(super) struct Threads {
    pub(super) identity: Identity,
    pub(super) service: Arc<Service>,
    settings: ThreadSettings,
    pub(super) roster: Mutex<Roster>,
    /// Held to resize, close or restart, which must not interleave.
    pub(super) control: Mutex<()>,
}

impl Threads {
    pub(super) fn new(
        identity: Identity,
        service: Service,
        settings: ThreadSettings,
    ) -> Arc<Threads> {
        let (service, roster, control) = (Arc::new(service), Mutex::default(), Mutex::default());
        let threads = Arc::new(Threads { identity, service, settings, roster, control });
        threads.registry().host.get_or_init(|| Arc::<Threads>::downgrade(&threads));
        threads
    }

    #[inline]
    pub(super) fn registry(&self) -> &Registry {
        &self.service.registry
    }

    /// Makes the names of the first `size` workers.
    pub(super) fn name_workers(&self, size: usize) -> Start {
        let mut namer = self.settings.namer.lock();
        let named = self.roster.lock().names.len();
        for name in (named..size).map(&mut *namer) {
            if name.contains('\0') {
                return Err(BuildError::ThreadName(name));
            }
            self.roster.lock().names.push(name);
        }
        Ok(())
    }

    /// Starts the workers that the pool keeps. Each reports once it is pinned and has run its
    /// start hooks.
    pub(super) fn staff(self: &Arc<Self>) -> Result<Reports, BuildError> {
        let registry = self.registry();
        let wanted = registry.settings.expiry.map_or(usize::MAX, |(keep, _)| keep);
        let (report, reports) = mpsc::channel();
        self.roster.lock().reports = Some(report);
        let start = |role, index| {
            Arc::clone(self)
                .start_thread(role, index)
                .map_err(|source| BuildError::ThreadStart { index, source })
        };
        let hired =
            registry.permits.roster(|roster| roster.hire_workers(wanted, registry.size(), &start));
        self.roster.lock().reports = None;
        hired.map(|()| Reports(reports))
    }

    /// A worker's or a spare's whole life.
    fn work(&self, role: Role, index: usize, report: Option<Report>) {
        let registry = self.registry();
        let is_elastic = registry.settings.expiry.is_some();
        let pinner = Rc::new(Pinner::new(Arc::clone(&self.settings.placement), is_elastic));
        let run_hooks =
            |hooks: &[Hook]| hooks.iter().for_each(|hook| registry.guard(|| hook(index)));
        let worker = Worker::new(registry, role, Some(Rc::<Pinner>::clone(&pinner)));
        worker.run(|| {
            run_hooks(&self.settings.on_start);
            if let (Some(report), Err(error)) = (report, pinner.check()) {
                // Nobody listens after the first error.
                let _ = report.send(error);
            }
        });
        // A stop hook may wait for work that this thread's successor must run.
        drop(worker);
        enter::as_job(registry, Priority::Normal, &|| false, || run_hooks(&self.settings.on_stop));
    }

    /// Makes a change to the roster, and terminates the pool if that leaves it closed and empty.
    fn wind_down(&self, change: impl FnOnce(&mut Roster)) {
        let mut roster = self.roster.lock();
        change(&mut roster);
        if roster.running > 0 || !std::mem::take(&mut roster.is_closed) {
            return;
        }
        drop(roster);
        for hook in &self.service.policy.hooks.on_terminate {
            enter::as_job(self.registry(), Priority::Normal, &|| false, || {
                self.registry().guard(hook)
            });
        }
        let timer = self.service.timer.stop();
        let mut roster = self.roster.lock();
        roster.handles.extend(timer);
        roster.is_terminated = true;
        drop(roster);
        self.service.terminated.notify_all();
    }

    /// Waits for the threads of a terminated pool to end.
    pub(super) fn join(&self) {
        let mut roster = self.roster.lock();
        let handles =
            if roster.is_terminated { std::mem::take(&mut roster.handles) } else { Vec::new() };
        drop(roster);
        // The timer's thread gets here if it drops a closure that owned the pool.
        let me = thread::current().id();
        let others = handles.into_iter().filter(|handle| handle.thread().id() != me);
        // These threads catch every panic.
        others.for_each(|handle| _ = handle.join());
    }
}

impl Host for Threads {
    fn start_thread(self: Arc<Self>, role: Role, index: usize) -> io::Result<()> {
        self.registry().prepare(role);
        let mut roster = self.roster.lock();
        let name = roster.names[index].clone();
        let builder = thread::Builder::new().name(name).stack_size(self.settings.stack_size);
        let (threads, report) = (Arc::clone(&self), roster.reports.clone());
        let handle = cpu::unpinned(|| {
            fork::spawn(builder, move || {
                threads.work(role, index, report);
                threads.wind_down(|roster| roster.running -= 1);
            })
        })?;
        if roster.handles.len() > roster.running {
            roster.handles.retain(|handle| !handle.is_finished());
        }
        roster.handles.push(handle);
        roster.running += 1;
        Ok(())
    }

    fn is_drained(&self) -> bool {
        self.service.queued() == 0
    }

    fn closed(&self) {
        self.wind_down(|roster| roster.is_closed = true);
    }
}
