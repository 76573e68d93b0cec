//! Lets all the forks of a loop that one thread runs share that thread's `_init` state.

use std::cell::{Cell, RefCell};
use std::ptr;

use crate::sys;

sys::local! {
    /// The loop of the innermost `keep`, and its state.
    static RESIDENT: Cell<(*const (), *const ())> = Cell::new((ptr::null(), ptr::null()));
}

/// Lends `state` to `with` while `work` runs. `id` is an address that belongs to the loop.
pub(super) fn keep<S>(id: *const (), state: &RefCell<S>, work: &mut dyn FnMut()) {
    struct Restore((*const (), *const ()));
    impl Drop for Restore {
        fn drop(&mut self) {
            RESIDENT.with(|resident| resident.set(self.0));
        }
    }
    let _restore = Restore(RESIDENT.with(|it| it.replace((id, ptr::from_ref(state).cast()))));
    work();
}

/// Calls `f`, if the innermost `keep` is for this loop and no item is using its state.
///
/// # Safety
/// Each `keep` with this `id` has a state of type `S`.
#[inline]
pub(super) unsafe fn with<S, R>(id: *const (), f: impl FnOnce(&mut S) -> R) -> Option<R> {
    let (keeper, state) = RESIDENT.with(Cell::get);
    // SAFETY: that `keep` encloses this call, and the caller vouches for the type.
    let state = (keeper == id).then(|| unsafe { &*state.cast::<RefCell<S>>() })?;
    Some(f(&mut *state.try_borrow_mut().ok()?))
}
