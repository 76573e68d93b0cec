//! Blocks a thread on a future, so that each wait is written once for threads and executors.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use crate::sys::Parker;
use crate::sys::clock::{self, Nanos};

#[derive(Default)]
struct Sleeper(Parker);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// `None` if `deadline` comes first.
pub(crate) fn block_on<F: Future>(future: F, deadline: Option<Nanos>) -> Option<F::Output> {
    let sleeper = Arc::new(Sleeper::default());
    let waker = Waker::from(Arc::clone(&sleeper));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        match deadline.map(|deadline| deadline.saturating_sub(clock::now())) {
            Some(0) => return None,
            left => _ = sleeper.0.park(left.map(Duration::from_nanos)),
        }
    }
}
