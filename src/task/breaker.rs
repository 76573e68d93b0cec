//! The circuit breaker. Time is an argument throughout, so that tests can inject it.

use std::collections::VecDeque;
use std::time::Duration;

use super::Fate;
use crate::sys::clock::{self, Nanos};

/// Slices of the window: it slides in steps of one.
const SLICES: u64 = 10;

/// Settings of a circuit breaker, which refuses tasks for a while after most have failed.
///
/// Failures are panics, deadlines that pass in the queue, and the `Err` of
/// [`fallible`](super::Submission::fallible) tasks. Cancelled and discarded tasks do not count.
///
/// ```
/// let mut breaker = leafcutter::CircuitBreaker::default();
/// breaker.failure_rate = 0.5;
/// let pool = leafcutter::Pool::builder().circuit_breaker(breaker).build()?;
/// # Ok::<(), leafcutter::BuildError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CircuitBreaker {
    /// The circuit opens when at least this share of the window's tasks failed. Default: 0.8.
    pub failure_rate: f64,
    /// The fewest tasks in the window that can open it. Default: 20.
    pub min_samples: u64,
    /// How far back tasks count. Default: 10 s.
    pub window: Duration,
    /// How long an open circuit refuses every task. Default: 5 s.
    pub cool_down: Duration,
    /// Tasks let through after the cool-down. The circuit closes when all have succeeded, and
    /// reopens when one fails. Default: 3.
    pub trials: u64,
}

impl Default for CircuitBreaker {
    fn default() -> CircuitBreaker {
        let (window, cool_down) = (Duration::from_secs(10), Duration::from_secs(5));
        CircuitBreaker { failure_rate: 0.8, min_samples: 20, window, cool_down, trials: 3 }
    }
}

impl CircuitBreaker {
    /// What is wrong with the settings, if anything.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        let rules = [
            (
                self.failure_rate > 0.0 && self.failure_rate <= 1.0,
                "the circuit breaker's failure_rate must be above 0 and at most 1",
            ),
            (!self.window.is_zero(), "the circuit breaker's window must be longer than 0"),
            (self.trials > 0, "the circuit breaker's trials must be at least 1"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}

/// The state of the circuit under which a task was let in. Its fate counts only for that one.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Permit(u64);

struct Slice {
    number: u64,
    tasks: u64,
    failures: u64,
}

enum State {
    Closed(VecDeque<Slice>),
    Open { until: Nanos },
    Testing { admitted: u64, passed: u64 },
}

pub(super) struct Circuit {
    settings: CircuitBreaker,
    state: State,
    epoch: u64,
}

impl Circuit {
    pub(super) fn new(settings: CircuitBreaker) -> Circuit {
        Circuit { settings, state: State::Closed(VecDeque::new()), epoch: 0 }
    }

    fn switch(&mut self, state: State) {
        (self.state, self.epoch) = (state, self.epoch + 1);
    }

    pub(super) fn admit(&mut self, now: Nanos) -> Option<Permit> {
        match &mut self.state {
            State::Closed(_) => {}
            State::Open { until } if now >= *until => {
                self.switch(State::Testing { admitted: 1, passed: 0 })
            }
            State::Testing { admitted, .. } if *admitted < self.settings.trials => *admitted += 1,
            _ => return None,
        }
        Some(Permit(self.epoch))
    }

    /// Takes the fate of a task that was let in, or `None` if it was refused after all.
    pub(super) fn record(&mut self, permit: Permit, fate: Option<Fate>, now: Nanos) {
        if permit != Permit(self.epoch) {
            return;
        }
        let failed = match fate {
            Some(Fate::Completed) => Some(false),
            Some(Fate::Failed | Fate::Panicked | Fate::TimedOut) => Some(true),
            _ => None,
        };
        let open = State::Open { until: now.saturating_add(clock::nanos(self.settings.cool_down)) };
        match (&mut self.state, failed) {
            (State::Closed(slices), Some(failed)) => {
                let number = now / clock::nanos(self.settings.window).div_ceil(SLICES);
                slices.retain(|slice| slice.number + SLICES > number);
                match slices.back_mut() {
                    Some(last) if last.number >= number => {
                        (last.tasks, last.failures) =
                            (last.tasks + 1, last.failures + u64::from(failed));
                    }
                    _ => slices.push_back(Slice { number, tasks: 1, failures: failed.into() }),
                }
                let tasks: u64 = slices.iter().map(|slice| slice.tasks).sum();
                let failures: u64 = slices.iter().map(|slice| slice.failures).sum();
                let rate = failures as f64 / tasks as f64;
                if tasks >= self.settings.min_samples && rate >= self.settings.failure_rate {
                    self.switch(open);
                }
            }
            (State::Testing { .. }, Some(true)) => self.switch(open),
            (State::Testing { passed, .. }, Some(false)) => {
                *passed += 1;
                if *passed == self.settings.trials {
                    self.switch(State::Closed(VecDeque::new()));
                }
            }
            (State::Testing { admitted, .. }, None) => *admitted -= 1,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Nanos = 1_000_000_000;

    fn feed(circuit: &mut Circuit, count: usize, fate: Fate, now: Nanos) {
        for _ in 0..count {
            let permit = circuit.admit(now).expect("the circuit lets it in");
            circuit.record(permit, Some(fate), now);
        }
    }

    fn opened() -> Circuit {
        let mut circuit = Circuit::new(CircuitBreaker::default());
        feed(&mut circuit, 20, Fate::Panicked, 0);
        circuit
    }

    #[test]
    fn opens_at_the_rate_and_not_before_enough_samples() {
        let mut circuit = Circuit::new(CircuitBreaker::default());
        feed(&mut circuit, 100, Fate::Cancelled, 0);
        feed(&mut circuit, 5, Fate::Completed, 0);
        feed(&mut circuit, 19, Fate::Failed, 0);
        feed(&mut circuit, 1, Fate::TimedOut, 0);
        assert_eq!(circuit.admit(5 * SECOND - 1), None);
        assert_eq!(opened().admit(0), None);
    }

    #[test]
    fn old_failures_slide_out() {
        let mut circuit = Circuit::new(CircuitBreaker::default());
        feed(&mut circuit, 19, Fate::Panicked, 0);
        feed(&mut circuit, 19, Fate::Panicked, 10 * SECOND);
        feed(&mut circuit, 1, Fate::Panicked, 19 * SECOND);
        assert_eq!(circuit.admit(19 * SECOND), None);
    }

    #[test]
    fn trials_close_it_and_a_lost_trial_is_replaced() {
        let (mut circuit, now) = (opened(), 5 * SECOND);
        let permits = [(); 3].map(|()| circuit.admit(now).unwrap());
        assert_eq!(circuit.admit(now), None);
        circuit.record(Permit(0), Some(Fate::Panicked), now);
        circuit.record(permits[0], None, now);
        feed(&mut circuit, 1, Fate::Completed, now);
        permits[1..].iter().for_each(|&permit| circuit.record(permit, Some(Fate::Completed), now));
        feed(&mut circuit, 19, Fate::Panicked, now);
    }

    #[test]
    fn a_failed_trial_reopens_it() {
        let mut circuit = opened();
        feed(&mut circuit, 1, Fate::Failed, 6 * SECOND);
        assert_eq!(circuit.admit(11 * SECOND - 1), None);
        assert!(circuit.admit(11 * SECOND).is_some());
    }
}
