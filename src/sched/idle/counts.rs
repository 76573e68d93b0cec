//! How many of a pool's threads are in each state, packed into one word.

/// The most workers in a pool. Each field of the word holds twice as many.
pub(crate) const MAX_THREADS: usize = 4096;

pub(crate) const SEARCHING: u64 = 1;
pub(crate) const AWAKE: u64 = 1 << 13;
pub(crate) const STANDBY: u64 = 1 << 26;
pub(crate) const WAITER: u64 = 1 << 27;
/// Topmost, as a lent caller can be uncounted just before it is counted.
pub(crate) const CALLER: u64 = 1 << 45;

/// Searchers up to which wake-ups fan out. Each generation takes about 30 µs, so this reaches
/// 256 threads in a millisecond, and wakes at most this many for nothing.
const MOST_WAKING: usize = 8;

/// One consistent reading of the pool's threads.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub(crate) bits: u64,
    pub(crate) size: usize,
}

impl Counts {
    fn field(self, unit: u64, next: u64) -> usize {
        (self.bits % next / unit) as usize
    }

    pub(crate) fn searching(self) -> usize {
        self.field(SEARCHING, AWAKE)
    }

    /// Workers that search or work.
    pub(crate) fn awake(self) -> usize {
        self.field(AWAKE, STANDBY)
    }

    /// Threads asleep in a join or scope.
    pub(crate) fn waiters(self) -> usize {
        self.field(WAITER, CALLER)
    }

    pub(crate) fn callers(self) -> usize {
        (self.bits as i64 >> CALLER.ilog2()).max(0) as usize
    }

    pub(crate) fn has_standby(self) -> bool {
        self.bits & STANDBY != 0
    }

    /// Whether some worker searches or sleeps, and so would see to a new job.
    pub(crate) fn has_idle_workers(self) -> bool {
        self.searching() > 0 || self.awake() < self.size
    }

    /// Whether one more worker may run forks.
    pub(crate) fn has_room(self) -> bool {
        self.awake() + self.callers() < self.size
    }

    /// Whether some thread might take a new fork.
    #[inline]
    pub(crate) fn has_free_thread(self) -> bool {
        self.searching() > 0 || self.has_room() || self.waiters() > 0
    }

    /// Whether more threads are up than the pool's size allows for forks.
    pub(crate) fn is_crowded(self) -> bool {
        self.awake() + self.callers() > self.size
    }

    /// Whether new work of this kind would go unnoticed without a wake-up.
    #[inline]
    pub(crate) fn needs_wake(self, work: Work) -> bool {
        if work == Work::Plenty {
            return self.searching() < MOST_WAKING && self.has_room();
        }
        self.searching() == 0
            && self.awake() < self.size
            && (work == Work::Job || self.has_room() || !self.has_standby())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    /// Part of a join or scope, for which callers count as threads.
    Fork,
    /// Forks that have kept a woken worker busy, and so are worth waking another beside a searcher.
    Plenty,
    /// Work that only workers run.
    Job,
}
