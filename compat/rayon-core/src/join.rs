//! `join`.

use std::marker::PhantomData;

use leafcutter::adapter::active_index;

use crate::global::in_worker;

/// Tells one half of a [`join_context`] where it runs.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    stays_on_its_thread: PhantomData<*mut ()>,
}

impl FnContext {
    #[inline(always)]
    fn new(migrated: bool) -> FnContext {
        FnContext { migrated, stays_on_its_thread: PhantomData }
    }

    /// Whether the half was stolen, or the join came from outside the pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs both closures, in parallel if a thread is free. If one panics the other still runs, and
/// the first one's panic wins.
#[inline]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    if active_index().is_some() {
        leafcutter::join(oper_a, oper_b)
    } else {
        in_worker(move |_| leafcutter::join(oper_a, oper_b))
    }
}

/// Like [`join`], and tells each closure where it runs.
#[inline]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let fork = move |from_outside: bool| {
        let stays_on = active_index().filter(|_| !from_outside);
        leafcutter::join(
            move || oper_a(FnContext::new(from_outside)),
            move || oper_b(FnContext::new(active_index() != stays_on)),
        )
    };
    if active_index().is_some() { fork(false) } else { in_worker(fork) }
}
