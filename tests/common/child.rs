//! Runs part of a test in a process of its own, by running the test binary again.

use std::cell::Cell;
use std::process::{self, Command};
use std::{env, thread};

/// Tells a child which of its test's calls to `Child::run` it stands for.
const CASE: &str = "LEAFCUTTER_TEST_CASE";
/// The words that go before the test binary's path, where that needs an emulator.
const RUNNER: &str = "LEAFCUTTER_TEST_RUNNER";
/// Tells a body that ran to its end from a filter that matched no test.
const FINISHED: &str = "the child's body has finished";

thread_local!(static CASES_SEEN: Cell<usize> = const { Cell::new(0) });

/// Create and run it on the test's own thread, whose name is the test's.
pub struct Child(Command);

impl Child {
    pub fn new() -> Child {
        let runner = env::var(RUNNER).unwrap_or_default();
        let binary = env::current_exe().unwrap().into_os_string();
        let mut words = runner.split_whitespace().map(Into::into).chain([binary]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        for name in ["LEAFCUTTER_THREADS", "LEAFCUTTER_PINNING", "RUST_MIN_STACK"] {
            command.env_remove(name);
        }
        Child(command)
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Child {
        self.0.env(name, value.to_string());
        self
    }

    /// Runs `body` in the child, under the watchdog, and fails if it does. Returns the child's
    /// stderr, or `None` in a child that stands for a later call.
    pub fn run(self, body: impl FnOnce() + Send + 'static) -> Option<String> {
        self.run_expecting(true, body)
    }

    /// Like `run`, for a body that should end the process with a failure.
    pub fn run_to_abort(self, body: impl FnOnce() + Send + 'static) -> Option<String> {
        self.run_expecting(false, body)
    }

    fn run_expecting(
        mut self,
        is_success: bool,
        body: impl FnOnce() + Send + 'static,
    ) -> Option<String> {
        let case = CASES_SEEN.replace(CASES_SEEN.get() + 1).to_string();
        match env::var(CASE) {
            Ok(wanted) if wanted == case => {
                super::watchdog(body);
                println!("{FINISHED}");
                process::exit(0)
            }
            Ok(_) => None,
            Err(_) => {
                let output = self.0.env(CASE, &case).output().unwrap();
                let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
                let finished = String::from_utf8_lossy(&output.stdout).contains(FINISHED);
                let status = output.status;
                assert!(
                    status.success() == is_success && finished == is_success,
                    "child {case} ended with {status}:\n{stderr}"
                );
                Some(stderr)
            }
        }
    }

    /// Like `run`, and expects one line on stderr for each of `causes`, which names it.
    pub fn run_warning_of(self, causes: &[&str], body: impl FnOnce() + Send + 'static) {
        let Some(stderr) = self.run(body) else { return };
        assert_eq!(stderr.lines().count(), causes.len(), "stderr:\n{stderr}");
        for cause in causes {
            assert!(stderr.contains(cause), "no {cause:?} in:\n{stderr}");
        }
    }
}

/// Runs `body` in a child, which must print nothing on stderr.
pub fn in_child(body: impl FnOnce() + Send + 'static) {
    Child::new().run_warning_of(&[], body);
}

/// Runs `test` in a child for each of the `SIZES`.
pub fn in_child_at_each_size(test: fn(usize)) {
    super::SIZES.into_iter().for_each(|threads| in_child(move || test(threads)));
}
