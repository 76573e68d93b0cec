//! How a pool's permits are being used, packed into one word.

/// The most workers in a pool, and the most spares.
pub(crate) const MAX_THREADS: usize = 4096;

pub(super) const SEARCHING: u64 = 1;
pub(super) const HELD: u64 = 1 << 14;
pub(super) const RESERVED: u64 = 1 << 28;
/// Set while a thread whose wait is over has no permit.
pub(super) const READY: u64 = 1 << 42;
pub(super) const MONITOR: u64 = 1 << 43;
/// Topmost, as a caller can be uncounted just before it is counted.
pub(super) const CALLER: u64 = 1 << 44;

/// The kinds of work, by what counts against the pool's size when a thread is to start some.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Work {
    /// Work that some thread is blocked on. Only the permits that are held count.
    Awaited,
    /// Any other job. So do the reserved ones.
    Job,
    /// So do the callers.
    Fork,
}

impl Work {
    pub(crate) const ALL: [Work; 3] = [Work::Awaited, Work::Job, Work::Fork];
}

/// One consistent reading.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub(super) bits: u64,
    pub(crate) size: usize,
}

impl Counts {
    #[inline]
    fn field(self, unit: u64, next: u64) -> usize {
        (self.bits % next / unit) as usize
    }

    /// Holders that have promised to look everywhere before they work or sleep.
    #[inline]
    pub(crate) fn searching(self) -> usize {
        self.field(SEARCHING, HELD)
    }

    /// Permits that threads hold, overdrafts included.
    #[inline]
    pub(crate) fn held(self) -> usize {
        self.field(HELD, RESERVED)
    }

    /// Permits that sleeping threads lend to awaited work alone.
    #[inline]
    pub(crate) fn reserved(self) -> usize {
        self.field(RESERVED, READY)
    }

    #[inline]
    pub(crate) fn callers(self) -> usize {
        (self.bits as i64 >> CALLER.ilog2()).max(0) as usize
    }

    #[inline]
    pub(crate) fn has_ready(self) -> bool {
        self.bits & READY != 0
    }

    #[inline]
    fn load(self, work: Work) -> usize {
        match work {
            Work::Awaited => self.held(),
            Work::Job => self.held() + self.reserved(),
            Work::Fork => self.held() + self.reserved() + self.callers(),
        }
    }

    /// Whether a thread that holds a permit may start such work.
    #[inline]
    pub(crate) fn allows(self, work: Work) -> bool {
        self.load(work) <= self.size && !self.has_ready()
    }

    /// Whether one more thread could.
    #[inline]
    pub(crate) fn has_room(self, work: Work) -> bool {
        self.load(work) < self.size && !self.has_ready()
    }

    /// Whether only callers keep a thread from forks.
    #[inline]
    pub(super) fn is_filled_by_callers(self) -> bool {
        self.has_room(Work::Job) && !self.has_room(Work::Fork)
    }

    /// Whether that is so, and nobody watches them.
    #[inline]
    pub(crate) fn needs_monitor(self) -> bool {
        self.bits & MONITOR == 0 && self.is_filled_by_callers()
    }

    /// Whether new work of this kind would go unnoticed without a wake-up.
    #[inline]
    pub(crate) fn needs_wake(self, work: Work) -> bool {
        self.searching() == 0
            && (self.has_room(work) || (work == Work::Fork && self.needs_monitor()))
    }
}
