//! CPU masks where a pin cannot be undone.

pub(super) fn process_mask() -> super::Mask {
    super::own_mask()
}

pub(super) fn set_own_mask(_: &[usize]) {}

pub(super) fn current() -> Option<usize> {
    None
}

/// A pin cannot be undone here, so the thread sleeps unpinned.
pub(crate) fn pinned_during<R>(_: usize, sleep: impl FnOnce() -> R) -> R {
    sleep()
}
