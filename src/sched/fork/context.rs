//! What a running task inherits, and the chain that says who waits for it.

use std::ptr;

use super::latch::Latch;
use crate::sched::Priority;

/// Lives on the stack of a thread that runs a taken task or has changed something inherited.
///
/// Invariant: a context outlives every fork made under it, because the forking call waits for
/// its forks. So the whole chain above a pending or running task is alive.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    parent: *const Context,
    /// The join or scope whose task runs here, if any.
    latch: *const Latch,
    /// The registry that the free functions use, or null for the global one.
    pub(crate) pool: *const (),
    /// Set under `Pool::run`: callers may not help.
    pub(crate) workers_only: bool,
    /// The registry whose job or call this work is part of, if any.
    pub(crate) job_of: *const (),
    /// A Bloom filter of the latches on the chain, by which a waiter picks its victims.
    pub(crate) lineage: u64,
    /// One more than the id of the thread that began the call, or 0 before one has.
    pub(crate) call: u32,
    /// Whether the work has been split off its call's first thread.
    pub(crate) is_forked: bool,
    pub(crate) priority: Priority,
    /// The innermost reason to stop early, or null. It outlives this context.
    pub(crate) watch: *const Watch<'static>,
}

/// One condition under which the work in a context is cancelled.
pub(crate) struct Watch<'a> {
    pub(crate) is_cancelled: &'a (dyn Fn() -> bool + Sync),
    pub(crate) outer: *const Watch<'static>,
}

impl Context {
    pub(crate) const ROOT: Context = Context {
        parent: ptr::null(),
        latch: ptr::null(),
        pool: ptr::null(),
        workers_only: false,
        job_of: ptr::null(),
        watch: ptr::null(),
        lineage: 0,
        call: 0,
        is_forked: false,
        priority: Priority::Normal,
    };

    /// A context that inherits everything from `parent`.
    ///
    /// # Safety
    /// `parent` is null, or outlives the result.
    #[inline]
    pub(crate) unsafe fn under(parent: *const Context) -> Context {
        // SAFETY: the caller's promise.
        let inherited = unsafe { parent.as_ref() }.unwrap_or(&Context::ROOT);
        Context { parent, latch: ptr::null(), ..*inherited }
    }

    /// The context in which to run a task that `latch` counts.
    ///
    /// # Safety
    /// The caller holds one of the latch's counts for as long as it uses the result.
    pub(crate) unsafe fn for_task(latch: &Latch) -> Context {
        // SAFETY: the count keeps the forking call, and so its context, alive.
        unsafe { Context::marked(latch.context, latch) }
    }

    /// A context under `parent`, whose forks a thread may run while it waits for `latch`.
    ///
    /// # Safety
    /// As for `under`, and the latch outlives the result too.
    #[inline]
    pub(crate) unsafe fn marked(parent: *const Context, latch: &Latch) -> Context {
        // SAFETY: the caller's promise.
        let context = unsafe { Context::under(parent) };
        Context {
            latch,
            is_forked: true,
            lineage: context.lineage | latch.fingerprint(),
            ..context
        }
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        // SAFETY: each watch outlives the contexts that name it, and the watches inside it.
        let at = |watch: *const Watch<'static>| unsafe { watch.as_ref() };
        std::iter::successors(at(self.watch), |watch| at(watch.outer))
            .any(|watch| (watch.is_cancelled)())
    }

    /// This context and those above it.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Context> {
        // SAFETY: the type's invariant.
        std::iter::successors(Some(self), |context| unsafe { context.parent.as_ref() })
    }

    /// The latches that cannot open before the task in this context ends, from the innermost.
    pub(crate) fn latches(&self) -> impl Iterator<Item = &Latch> {
        // SAFETY: the task of each context on the chain keeps its latch closed, and so alive.
        self.chain().filter_map(|context| unsafe { context.latch.as_ref() })
    }
}
