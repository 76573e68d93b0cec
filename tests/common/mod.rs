//! Watchdog and gates for tests that must fail, and not hang, when the scheduler is wrong.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{panic, thread};

use leafcutter::Pool;

/// One, two, and more threads than cores.
pub const SIZES: [usize; 3] = [1, 2, 8];

/// Far beyond any test's running time, even on a loaded machine.
const HANG_AFTER: Duration = Duration::from_secs(90);

/// Runs `test` on a thread of its own, and fails if it hangs.
pub fn watchdog(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::Builder::new().stack_size(16 << 20).spawn(move || {
        let _alive = alive;
        test();
    });
    assert_ne!(ended.recv_timeout(HANG_AFTER), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.unwrap().join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

pub fn pool(threads: usize) -> Pool {
    Pool::builder().threads(threads).build().unwrap()
}

/// Runs `test` under the watchdog with a pool of each of the `SIZES`, and that size.
pub fn at_each_size(test: impl Fn(&Pool, usize) + Send + 'static) {
    watchdog(move || SIZES.into_iter().for_each(|threads| test(&pool(threads), threads)));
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
