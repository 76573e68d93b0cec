//! How urgent a task is.

/// Which queued task starts first, and which parallel work pauses for it.
///
/// A worker starts at most 32 tasks in a row while one of a lower priority waits, so even under a
/// flood of both others, `Low` gets one start in 66.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Starts when nothing else waits.
    Low,
    /// The default, which detached tasks have too.
    #[default]
    Normal,
    /// Starts next.
    High,
}

impl Priority {
    pub(crate) const RISING: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
}
