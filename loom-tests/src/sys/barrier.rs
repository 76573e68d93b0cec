//! The asymmetric fence, which no memory model has, in terms that loom knows.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use loom::sync::atomic::{AtomicBool, AtomicU8, Ordering, fence};

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Mode {
    /// The heavy fence is available, and both sides are `SeqCst` fences.
    SeqCst,
    /// It is not available. The light side does nothing, and the source's own fences must do.
    Fenced,
    /// It is available, and a light fence orders nothing except against a heavy one. This is
    /// all that the OS promises, so it finds code that leans on a light fence for more.
    Paired,
    /// `Fenced` until the model calls `register`, then `Paired`.
    Late,
}

struct Barrier {
    mode: Mode,
    registered: AtomicBool,
    /// One for each thread that has run a light fence. A heavy fence goes through them all.
    cores: [AtomicU8; loom::MAX_THREADS],
    cores_used: Cell<usize>,
}

thread_local!(static BARRIER: RefCell<Option<Rc<Barrier>>> = const { RefCell::new(None) });
loom::thread_local!(static CORE: usize = {
    let used = &barrier().cores_used;
    used.replace(used.get() + 1)
});

fn barrier() -> Rc<Barrier> {
    BARRIER.with_borrow(Clone::clone).expect("a model is running")
}

pub(super) fn reset(mode: Mode) {
    let (registered, cores, cores_used) = Default::default();
    BARRIER.set(Some(Rc::new(Barrier { mode, registered, cores, cores_used })));
}

pub(crate) fn light() {
    let barrier = barrier();
    match barrier.mode {
        Mode::SeqCst => fence(Ordering::SeqCst),
        Mode::Fenced => {}
        Mode::Paired | Mode::Late => {
            barrier.cores[CORE.with(|core| *core)].swap(0, Ordering::AcqRel);
        }
    }
}

pub(crate) fn heavy() {
    let barrier = barrier();
    match barrier.mode {
        Mode::SeqCst => fence(Ordering::SeqCst),
        Mode::Fenced => panic!("the heavy fence is not available"),
        Mode::Paired | Mode::Late => {
            barrier.cores.iter().for_each(|core| _ = core.swap(0, Ordering::AcqRel));
        }
    }
}

pub(crate) fn is_ready() -> bool {
    let barrier = barrier();
    match barrier.mode {
        Mode::SeqCst | Mode::Paired => true,
        Mode::Fenced => false,
        Mode::Late => barrier.registered.load(Ordering::Relaxed),
    }
}

pub(crate) fn register() {
    barrier().registered.store(true, Ordering::Relaxed);
}

pub(crate) fn note_fence() {}
