//! The scheduler's tuning constants.

use crate::sys::clock::Nanos;

/// How many times a thread may publish unasked in a burst: enough to descend a tree to its first
/// leaf. After that it may once in each `RESCUE_DELAY`, as a thread whose forks come faster answers
/// in time.
pub(super) const PUBLISH_BURST: u64 = 8;

/// How long thieves leave a call's first fork alone, in all. Handing work to another core and back
/// takes a few microseconds, so a call that ends within this ends sooner undisturbed. Each thread
/// of a pool waits its share, and at least the second time.
pub(super) const RIPENING: Nanos = 5_000;
pub(super) const LEAST_RIPENING: Nanos = 500;

/// The least time between two answers from a thread that is spawning, and the spawns between two
/// looks at the clock meanwhile. An answer costs as much as a hundred spawns.
pub(super) const GATHERING: Nanos = 2_000;
pub(super) const SPAWNS_PER_LOOK: u32 = 32;

/// The time between a thief's looks at two victims: about that of moving a cache line.
pub(super) const PROBE_GAP: Nanos = 200;

/// How long a request may go unanswered before the thief takes the work itself. That interrupts
/// every running thread for a few microseconds, so it must not happen for shorter leaves.
pub(crate) const RESCUE_DELAY: Nanos = 8_000;

/// The longest that a thread which has just worked polls before it sleeps. It bridges the serial gap
/// between two parallel phases, at about the cost of two wake-ups.
pub(crate) const SPIN_AFTER_WORK: Nanos = 100_000;

/// How long a woken thread that finds nothing polls, for each thread that is up. With sparse calls
/// this is all wasted, so it is just enough to notice that calls are dense.
pub(crate) const SPIN_AFTER_WAKE: Nanos = 3_000;

/// The work in a loop for each sleeper that it wakes: about what waking one costs the waker.
pub(crate) const WORK_PER_WAKE: Nanos = 2_000;

/// Sleepers to wake under one lock. By the time that the last is unparked, the first is about up.
pub(super) const WAKE_BATCH: u64 = 4;

/// How long a thread polls for a result that it cannot help with: about what being woken takes.
pub(crate) const SPIN_FOR_RESULT: Nanos = 30_000;

/// The time from call to call under which a searcher stays up, even if it finds nothing. Its going
/// to sleep and being woken would cost the caller about this much each time.
pub(super) const DENSE_CALL_GAP: Nanos = 15_000;

/// The monitor's first and longest naps. A body that stays open for a whole nap lingers. Each
/// waking takes about 10 µs from a busy core, which the doubling keeps under 0.5%.
pub(super) const FIRST_NAP: Nanos = 1_000_000;
pub(super) const LONGEST_NAP: Nanos = 4_000_000;

/// How long callers may keep a fork from every worker. Long enough to rule out a wait for the CPU.
pub(super) const STALL_LIMIT: Nanos = 20_000_000;

/// How long a thread waits for a permit before it suspects that the holders need a lock of its own,
/// and overdraws. Long, as that puts more threads to work than the pool's size. It falls towards
/// the second value, a few wake-ups, while the suspicion keeps proving right.
pub(super) const PATIENCE: Nanos = 100_000_000;
pub(super) const LEAST_PATIENCE: Nanos = 100_000;

/// How long a waiter leaves its forks to a call that has all its threads but stands still. They may
/// all want its lock. Longer than most leaves, as going on adds a task beyond the size.
pub(super) const STANDSTILL: Nanos = 20 * PATIENCE;

/// How long a spare sleeps before it leaves: thousands of times what starting another takes.
pub(super) const SPARE_TIMEOUT: Nanos = 500_000_000;

/// Tasks that a busy worker runs between two looks at its oldest local job and at other
/// threads' forks. Prime, so that it does not fall in step with a workload.
pub(super) const FAIRNESS_PERIOD: u32 = 61;

/// The most jobs that a worker takes from the injector at once, and the time for each under which
/// it doubles its batch. Longer jobs go one by one, so that none waits behind another.
pub(super) const LARGEST_BATCH: usize = 64;
pub(super) const SHORT_JOB: Nanos = 5_000;

/// Tasks of a higher priority that a worker starts in a row while one of a lower priority waits.
pub(super) const OVERTAKES: u32 = 32;
