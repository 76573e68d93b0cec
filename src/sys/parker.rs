//! Puts one thread to sleep. Unlike `std::thread::park`, it cannot eat a token meant for user code.

use std::time::Duration;

use crossbeam_utils::sync::{self, Unparker};

use super::Mutex;
use super::clock::{self, Nanos};

pub(crate) struct Parker {
    /// Only the sleeper takes this lock, which makes the type `Sync`.
    sleeper: Mutex<sync::Parker>,
    unparker: Unparker,
}

impl Default for Parker {
    fn default() -> Parker {
        let sleeper = sync::Parker::new();
        Parker { unparker: sleeper.unparker().clone(), sleeper: Mutex::new(sleeper) }
    }
}

impl Parker {
    /// Sleeps until `unpark`, unless that came first, or until `deadline`.
    pub(crate) fn park(&self, deadline: Option<Nanos>) {
        let sleeper = self.sleeper.lock();
        match deadline {
            None => sleeper.park(),
            Some(at) => sleeper.park_timeout(Duration::from_nanos(at.saturating_sub(clock::now()))),
        }
    }

    pub(crate) fn unpark(&self) {
        self.unparker.unpark();
    }
}
