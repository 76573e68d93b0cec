//! Resizing, shutting down and restarting.

use std::sync::Arc;
use std::time::Duration;

use super::builder::check_size;
use super::threads::{Reports, Threads};
use super::{BuildError, Pool};
use crate::sched::idle::roster::Phase;
use crate::sched::idle::suspend::Lend;
use crate::sys::clock::{self, Nanos};
use crate::task::block_on;

/// Where a pool is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It accepts tasks.
    Running,
    /// It refuses outsiders' tasks, and still has some to finish.
    ShuttingDown,
    /// It has no threads. Joins, scopes and spawns run on their caller.
    Terminated,
}

/// The fates of all tasks ever submitted to a pool, when a shutdown call returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// False if the call timed out, or came from the pool's own work and could not wait.
    pub terminated: bool,
    /// Tasks that returned.
    pub completed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks that were cancelled before they started.
    pub cancelled: u64,
    /// Tasks whose deadline passed before they started.
    pub timed_out: u64,
    /// Tasks that were dropped from the queue.
    pub discarded: u64,
    /// Tasks that have yet to start.
    pub queued: u64,
    /// Tasks that have yet to end.
    pub running: u64,
}

impl Threads {
    /// Returns before the new workers have run their start hooks.
    pub(super) fn resize(self: &Arc<Self>, size: usize) -> Result<Reports, BuildError> {
        self.name_workers(check_size(size)?)?;
        let (permits, _control) = (&self.registry().permits, self.control.lock());
        let before = permits.size();
        permits.resize(size);
        let reports = self.staff().inspect_err(|_| permits.resize(before))?;
        // An elastic pool starts threads for work that was queued before, too.
        self.registry().notify_pending(true);
        Ok(reports)
    }

    fn change_phase(&self, from: Phase, to: Phase) {
        self.registry().permits.roster(|roster| {
            if roster.phase == from {
                roster.phase = to;
            }
        });
    }

    /// Closes the pool, and returns a future for its termination.
    fn close(&self, abort: bool) -> impl Future<Output = ()> + Send {
        let control = self.control.lock();
        let life = self.roster.lock().life;
        if abort {
            self.service.set_aborting(true);
        }
        self.service.admission.close();
        self.change_phase(Phase::Open, Phase::Closing);
        drop(control);
        self.service.admission.room.notify_all();
        if abort {
            self.service.discard_queued();
        }
        self.registry().close_if_done();
        let is_over = move || {
            let roster = self.roster.lock();
            roster.is_terminated || roster.life != life
        };
        self.service.terminated.until(is_over)
    }

    /// Closes the pool, and joins its threads unless they may be waiting for the caller.
    pub(super) fn close_and_join(&self, abort: bool, deadline: Option<Nanos>) {
        let terminated = self.close(abort);
        if !self.registry().may_await_caller()
            && block_on(terminated, Lend::Nowhere, deadline).is_some()
        {
            self.join();
        }
    }
}

impl Pool {
    /// Changes the number of threads, or an elastic pool's maximum. Nothing is lost: surplus
    /// workers leave when their current task ends. Workers are pinned as in a new pool of that
    /// size. If a thread cannot be started, the pool keeps its old size.
    pub fn resize(&self, threads: usize) -> Result<(), BuildError> {
        self.threads.resize(threads)?.wait()
    }

    /// Refuses new tasks from outside, finishes the accepted ones with all that they still submit
    /// or spawn, and joins the threads.
    ///
    /// Every shutdown call may be repeated. From the pool's own work, it starts the shutdown and
    /// returns without waiting.
    pub fn shutdown(&self) -> ShutdownReport {
        self.threads.close_and_join(false, None);
        self.report()
    }

    /// Like [`shutdown`](Self::shutdown), but refuses every submission, discards the queued tasks,
    /// and makes [`checkpoint`](crate::checkpoint) fail in the running ones. Joins, scopes and
    /// detached tasks still run to their end.
    pub fn shutdown_now(&self) -> ShutdownReport {
        self.threads.close_and_join(true, None);
        self.report()
    }

    /// Like [`shutdown`](Self::shutdown), but stops waiting after `timeout`. The pool goes on
    /// draining, and the report says what is left.
    pub fn shutdown_timeout(&self, timeout: Duration) -> ShutdownReport {
        self.threads.close_and_join(false, Some(clock::after(timeout)));
        self.report()
    }

    /// Like [`shutdown`](Self::shutdown), for any executor. The pool closes at the call.
    pub fn shutdown_async(&self) -> impl Future<Output = ShutdownReport> + Send {
        self.close_async(false)
    }

    /// Like [`shutdown_now`](Self::shutdown_now), for any executor. The call itself closes the pool
    /// and discards the queued tasks.
    pub fn shutdown_now_async(&self) -> impl Future<Output = ShutdownReport> + Send {
        self.close_async(true)
    }

    fn close_async(&self, abort: bool) -> impl Future<Output = ShutdownReport> + Send {
        let terminated = self.threads.close(abort);
        async move {
            if !self.registry().may_await_caller() {
                terminated.await;
            }
            self.report()
        }
    }

    /// Reopens a terminated pool, with its settings and counters. A running pool stays as it is.
    pub fn restart(&self) -> Result<(), BuildError> {
        let threads = &self.threads;
        threads.join();
        let control = threads.control.lock();
        match self.state() {
            State::Running => return Ok(()),
            State::ShuttingDown => return Err(BuildError::ShuttingDown),
            State::Terminated => {}
        }
        let mut roster = threads.roster.lock();
        (roster.is_terminated, roster.life) = (false, roster.life + 1);
        drop(roster);
        threads.service.set_aborting(false);
        threads.change_phase(Phase::Closed, Phase::Open);
        threads.service.admission.reopen();
        let reports = threads.staff();
        drop(control);
        self.finish_start(reports).inspect_err(|_| threads.close_and_join(false, None))
    }

    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        if self.threads.roster.lock().is_terminated {
            State::Terminated
        } else if self.threads.service.admission.is_closed() {
            State::ShuttingDown
        } else {
            State::Running
        }
    }

    fn report(&self) -> ShutdownReport {
        let terminated = self.state() == State::Terminated;
        let super::Stats {
            completed,
            panicked,
            cancelled,
            timed_out,
            discarded,
            queued,
            running,
            ..
        } = self.stats();
        ShutdownReport {
            terminated,
            completed,
            panicked,
            cancelled,
            timed_out,
            discarded,
            queued,
            running,
        }
    }
}
