//! Runs a model to its end, and reports it.

use std::cell::{Cell, RefCell};
use std::io::{Write, stderr};
use std::sync::Once;
use std::time::Instant;
use std::{env, panic, process, thread};

use crate::sys::{self, barrier::Mode};

/// Steps in one execution. Loom fails a model that needs more, as it then spins for ever.
const MAX_STEPS: usize = 20_000;

thread_local! {
    static RUNNING: RefCell<Option<String>> = const { RefCell::new(None) };
    static EXECUTIONS: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Model {
    preemptions: Option<usize>,
    barriers: &'static [Mode],
}

impl Model {
    /// Explores every schedule.
    pub(crate) fn unbounded() -> Model {
        Model { preemptions: None, barriers: &[Mode::Paired] }
    }

    /// Explores the schedules that interrupt a runnable thread at most this many times.
    /// `EXTRA_PREEMPTIONS` in the environment adds to it.
    pub(crate) fn bounded(preemptions: usize) -> Model {
        let extra = env::var("EXTRA_PREEMPTIONS")
            .map_or(0, |extra| extra.parse().expect("EXTRA_PREEMPTIONS is a number"));
        Model { preemptions: Some(preemptions + extra), ..Model::unbounded() }
    }

    /// Runs once for each of these kinds of asymmetric fence, and not only for `Paired`.
    pub(crate) fn barriers(self, barriers: &'static [Mode]) -> Model {
        Model { barriers, ..self }
    }

    /// Prints the test's name, the bound and the number of executions. Any panic fails it, except
    /// that of `fail_on_purpose`.
    pub(crate) fn check(self, model: impl Fn() + Copy + Send + Sync + 'static) {
        exit_on_panic();
        let test = thread::current().name().unwrap_or_default().replace("models::", "");
        let bound = self.preemptions.map_or("none".into(), |bound| bound.to_string());
        for &mode in self.barriers {
            let name =
                if self.barriers.len() > 1 { format!("{test} ({mode:?})") } else { test.clone() };
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = self.preemptions;
            builder.max_branches = MAX_STEPS;
            // Loom reads these from the environment, and counts a run that they cut short as a
            // pass.
            builder.max_duration = None;
            builder.max_permutations = None;
            builder.checkpoint_file = None;

            let start = Instant::now();
            RUNNING.set(Some(name.clone()));
            EXECUTIONS.set(0);
            builder.check(move || {
                EXECUTIONS.set(EXECUTIONS.get() + 1);
                sys::reset(mode);
                model();
            });
            RUNNING.set(None);
            let (executions, time) = (EXECUTIONS.get(), start.elapsed());
            report(&format!("model {name}: bound {bound}, {executions} executions, {time:.1?}"));
            assert!(executions > 1, "loom saw nothing to interleave");
        }
    }
}

/// Writes past the test harness's capture.
fn report(line: &str) {
    _ = stderr().write_all(format!("{line}\n").as_bytes());
}

/// Loom reports by panicking, and the scheduler catches panics. So a failure ends the process
/// before it can be swallowed, or unwind through frames that other threads still use.
fn exit_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let default = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let Some(name) = RUNNING.take() else { return default(panic) };
            report(&format!("model {name} FAILED in execution {}: {panic}", EXECUTIONS.get()));
            process::exit(101);
        }));
    });
}

/// Runs the first closure on this thread and each other on a thread of its own, and joins them.
/// They may share anything: it is for loom to find the races.
pub(crate) fn race(threads: &[&dyn Fn()]) {
    let start = |&body: &&dyn Fn()| {
        // SAFETY: the thread is joined below, and a panic ends the process.
        loom::thread::spawn(unsafe { std::mem::transmute::<&dyn Fn(), &'static dyn Fn()>(body) })
    };
    let others: Vec<_> = threads[1..].iter().map(start).collect();
    threads[0]();
    others.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Runs set-up that races with nothing of interest, in one schedule only.
pub(crate) fn unexplored<R>(set_up: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = set_up();
    loom::explore();
    result
}
