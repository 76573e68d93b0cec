//! Watchdog and gates for tests that must fail, and not hang, when the scheduler is wrong.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod child;
#[cfg(target_os = "linux")]
pub mod linux;
pub mod work;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Barrier, Condvar, Mutex};
use std::time::Duration;
use std::{env, panic, thread};

use leafcutter::Pool;

/// One, two, and more threads than cores.
pub const SIZES: [usize; 3] = [1, 2, 8];

/// Far beyond any test's running time, even on a loaded machine.
const HANG_AFTER: Duration = Duration::from_secs(90);

/// The number in the environment variable `name`, if that is set.
pub fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}: set it to a whole number")))
}

/// Runs `test` on a thread of its own, and fails if it hangs. `WATCHDOG_SECONDS` sets the limit.
pub fn watchdog(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::Builder::new().stack_size(16 << 20).spawn(move || {
        let _alive = alive;
        test();
    });
    let limit = setting("WATCHDOG_SECONDS").map_or(HANG_AFTER, Duration::from_secs);
    assert_ne!(ended.recv_timeout(limit), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.unwrap().join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

pub fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

/// Runs `test` under the watchdog with a pool of each of the `SIZES`, and that size.
pub fn at_each_size(test: impl Fn(&Pool, usize) + Send + 'static) {
    watchdog(move || SIZES.into_iter().for_each(|threads| test(&pool(threads), threads)));
}

/// Like `at_each_size`, but the test runs once on a caller and once on a worker.
pub fn from_each_side(test: impl Fn(&Pool, usize) + Send + Sync + 'static) {
    at_each_size(move |pool, threads| {
        pool.install(|| test(pool, threads));
        pool.run(|| test(pool, threads));
    });
}

/// Gives idle threads the time to fall asleep. A test passes without it, but proves less.
pub fn let_sleep(pool: &Pool) {
    for _ in 0..10 {
        let parks = pool.stats().parks;
        thread::sleep(Duration::from_millis(2));
        if pool.stats().parks == parks {
            return;
        }
    }
}

/// Keeps workers inside detached tasks until it is dropped.
pub struct Stuck(Gate);

impl Stuck {
    pub fn workers(pool: &Pool, count: usize) -> Stuck {
        let (release, arrived) = (Gate::default(), Arc::new(Barrier::new(count + 1)));
        for _ in 0..count {
            let (release, arrived) = (release.clone(), Arc::clone(&arrived));
            pool.spawn(move || {
                arrived.wait();
                release.wait();
            });
        }
        arrived.wait();
        Stuck(release)
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// Waits for a state that announces itself in no other way. Use it under the watchdog.
pub fn until(mut is_reached: impl FnMut() -> bool) {
    while !is_reached() {
        thread::sleep(Duration::from_micros(200));
    }
}

/// Blocks threads until it is opened, once.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |open| !*open).unwrap());
    }
}
