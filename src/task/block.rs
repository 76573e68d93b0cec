//! Blocks a thread on a future, so that each wait is written once for threads and executors.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::sched::idle::suspend::{Lend, Sleeper};
use crate::sys::clock::{self, Nanos};

/// `None` if `deadline` comes first.
pub(crate) fn block_on<F: Future>(
    future: F,
    lend: Lend<'_>,
    deadline: Option<Nanos>,
) -> Option<F::Output> {
    let sleeper = Sleeper::new();
    let waker = Waker::from(Arc::clone(&sleeper));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        if deadline.is_some_and(|deadline| clock::now() >= deadline) {
            return None;
        }
        sleeper.sleep(lend, deadline);
    }
}
