//! `join`.

use std::marker::PhantomData;

use leafcutter::compat::Active;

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

    /// Whether the half was stolen or ran in a wait or yield, or the join came from outside the
    /// pool.
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}

/// Runs both closures, in parallel if a thread is free. If one panics the other still runs, and
/// the first one's panic wins.
// As a function of its own, it takes in a recursive caller's test for a leaf, which halves the
// calls.
#[inline(never)]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    Active::with(|active| match active {
        Some(active) => active.join(oper_a, oper_b),
        None => in_worker(move |_| join(oper_a, oper_b)),
    })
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
    fork(oper_a, oper_b, false)
}

#[inline(never)]
fn fork<RA: Send, RB: Send>(
    a: impl FnOnce(FnContext) -> RA + Send,
    b: impl FnOnce(FnContext) -> RB + Send,
    is_from_outside: bool,
) -> (RA, RB) {
    Active::with(|active| {
        let Some(active) = active else { return in_worker(move |moved| fork(a, b, moved)) };
        let forked_in = if is_from_outside { 0 } else { Active::task() };
        active.join(
            move || a(FnContext::new(is_from_outside)),
            move || b(FnContext::new(Active::task() != forked_in)),
        )
    })
}
