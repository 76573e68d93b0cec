//! Pools and shapes of work that the tests share.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::common::{SIZES, watchdog};
use crate::rayon::*;

pub fn builder(threads: usize) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("own-{index}"))
}

pub fn pool(threads: usize) -> ThreadPool {
    builder(threads).build().unwrap()
}

/// Gives idle threads the time to fall asleep. A test passes without it, but proves less.
pub fn let_sleep() {
    thread::sleep(Duration::from_millis(5));
}

/// Runs `test` on a new pool of each size, and again once that sleeps.
pub fn at_each_size(test: impl Fn(&ThreadPool, usize) + Send + 'static) {
    watchdog(move || {
        for threads in SIZES {
            let pool = pool(threads);
            test(&pool, threads);
            let_sleep();
            test(&pool, threads);
        }
    });
}

pub fn leaves(depth: u32, leaf: &(impl Fn() + Sync)) {
    match depth {
        0 => leaf(),
        _ => _ = join(|| leaves(depth - 1, leaf), || leaves(depth - 1, leaf)),
    }
}

/// Calls `leaf` once for each of `count` leaves of a tree of joins.
pub fn fan_out(count: usize, leaf: &(impl Fn() + Sync)) {
    match count {
        1 => leaf(),
        _ => _ = join(|| fan_out(count / 2, leaf), || fan_out(count - count / 2, leaf)),
    }
}

/// Events in the order in which they happened.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    pub fn note(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }

    /// A task that notes `event`.
    pub fn task(&self, event: &'static str) -> impl Fn() + Send + Sync + use<> {
        let log = self.clone();
        move || log.note(event)
    }

    pub fn events(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }

    /// The events, once every task and clone is gone.
    pub fn finish(self) -> Vec<&'static str> {
        crate::common::until(|| Arc::strong_count(&self.0) == 1);
        self.events()
    }
}
