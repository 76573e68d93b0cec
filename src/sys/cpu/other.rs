//! CPU masks where a pin cannot be undone.

pub(crate) fn note_first_mask() {}

pub(super) fn own_mask() -> super::Mask {
    let cores = if cfg!(miri) { None } else { core_affinity::get_core_ids() };
    cores.unwrap_or_default().iter().map(|core| core.id).collect()
}

pub(super) fn widen() -> impl Sized {}

pub(super) fn current() -> Option<usize> {
    None
}

/// Pins one thread. Only that thread may use it.
pub(crate) struct Affinity;

impl Affinity {
    pub(crate) const CAN_UNPIN: bool = false;

    pub(crate) fn new() -> Affinity {
        Affinity
    }

    /// False if the thread's mask lacks the CPU, or the OS refuses.
    pub(crate) fn pin(&mut self, cpu: usize) -> bool {
        // macOS takes only hints, and a hint must not be reported as a pin.
        !cfg!(target_os = "macos")
            && own_mask().contains(&cpu)
            && core_affinity::set_for_current(core_affinity::CoreId { id: cpu })
    }

    pub(crate) fn unpin(&mut self) {}
}
