//! A parker on loom's lock.

use std::time::Duration;

use super::clock::{self, Nanos};
use super::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Parker {
    has_token: Mutex<bool>,
    unparked: Condvar,
}

impl Parker {
    /// The deadline passes only as `Condvar::wait` says.
    pub(crate) fn park(&self, deadline: Option<Nanos>) {
        let mut has_token = self.has_token.lock();
        while !*has_token && deadline.is_none_or(|deadline| clock::now() < deadline) {
            let timeout = deadline.map(|deadline| Duration::from_nanos(deadline - clock::now()));
            has_token = self.unparked.wait(has_token, timeout);
        }
        *has_token = false;
    }

    pub(crate) fn unpark(&self) {
        let mut has_token = self.has_token.lock();
        *has_token = true;
        self.unparked.notify_one();
    }
}
