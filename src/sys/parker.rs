//! Puts one thread to sleep. Unlike `std::thread::park`, it cannot eat a token meant for user code.

use std::time::Duration;

use super::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Parker {
    token: Mutex<bool>,
    changed: Condvar,
}

impl Parker {
    /// Sleeps until `unpark`, unless that came first. With a timeout it may also return early,
    /// and then says false.
    pub(crate) fn park(&self, timeout: Option<Duration>) -> bool {
        let mut token = self.token.lock();
        while !*token {
            token = self.changed.wait(token, timeout);
            if timeout.is_some() {
                break;
            }
        }
        std::mem::take(&mut *token)
    }

    pub(crate) fn unpark(&self) {
        *self.token.lock() = true;
        self.changed.notify_all();
    }
}
