//! The scheduler's tuning constants.

use std::time::Duration;

use crate::sys::clock::Nanos;

/// How long a call runs before a thief asks it for work. Handing work to another core and back
/// takes 2 to 10 µs, so a call that ends within the first delay ends sooner undisturbed. While a
/// seat's calls outlast it, the second applies, to up to so many in a row.
pub(super) const PATIENT_ASK_DELAY: Nanos = 6_000;
pub(super) const ASK_DELAY: Nanos = 1_000;
pub(super) const MOST_HASTY_VISITS: u64 = 256;

/// Stolen work under this time was not worth moving. While that is all it gets, a worker waits up
/// to the second time before it asks again, which holds the owner's loss to about a tenth.
pub(super) const CRUMB: Nanos = 2_000;
pub(super) const LONGEST_RETICENCE: Nanos = 15_000;

/// How long a request may go unanswered before the thief takes the work itself. That interrupts
/// every running thread for a few microseconds, so it must not happen for shorter leaves.
pub(super) const RESCUE_DELAY: Nanos = 4_000;

/// Rough costs of a rescue, of sharing once, and of a push or pop that leaves the fast path.
/// Their ratios say how long an owner shares unasked after a thief had to wait.
pub(super) const RESCUE_COST: Nanos = 16_000;
pub(super) const SHARE_COST: Nanos = 150;
pub(super) const SLOW_PATH_COST: Nanos = 4;

/// What is left of that time when a thief renews it: a few shares. Each renewal costs the owner a
/// cache miss.
pub(super) const LOW_EAGERNESS: Nanos = 1_000;

/// How long a thread that has just worked searches before it sleeps. It bridges the serial gap
/// between two parallel phases, at about the cost of two wake-ups.
pub(super) const SPIN_AFTER_WORK: Nanos = 100_000;

/// The same for a thread that is not needed as a searcher: about the cost of one wake-up.
pub(super) const SPIN_IF_SURPLUS: Nanos = 30_000;

/// How long the caller of `run` polls before it sleeps: about what being woken would take.
pub(super) const SPIN_FOR_CALL: Nanos = 30_000;

/// Searchers for each CPU in a pool with more threads than that. They yield, and so may be held up
/// for a time slice behind a working thread. With too few, another CPU would idle meanwhile.
pub(super) const SEARCHERS_PER_SHARED_CPU: usize = 4;

/// How long a woken thread that finds nothing searches. With sparse calls this is all wasted, so
/// it is just enough to notice that calls are dense.
pub(super) const SPIN_AFTER_WAKE: Nanos = 3_000;

/// The time from call to call under which one worker keeps searching, even if it finds nothing.
/// Its going to sleep and being woken would cost the caller about this much each time.
pub(super) const DENSE_CALL_GAP: Nanos = 15_000;

/// Spin-loop hints between two looks: about 100 ns, the time that a cache line takes to move.
pub(super) const PAUSES_PER_LOOK: u32 = 4;

/// Seats that a worker looks at when it runs out of work. Only the few that keep searching, and the
/// last to sleep, look at all, or the end of a call would cost the square of the thread count.
pub(super) const NEIGHBOURS: usize = 32;

/// The standby's first and longest naps. A body that stays open for a whole nap lingers. Each
/// waking takes about 10 µs from a busy core, which the doubling keeps under 0.5%.
pub(super) const FIRST_NAP: Nanos = 1_000_000;
pub(super) const LONGEST_NAP: Nanos = 4_000_000;

/// How long one of several callers may sit in a single leaf, or a waiter sleep, before a worker
/// fills its place. Long enough to rule out a mere wait for the CPU.
pub(super) const STALL_LIMIT: Nanos = 20_000_000;

/// About how long a worker sleeps in a wait before pending forks get a deputy for it. Long, as that
/// can put more threads to work than the pool's size.
pub(super) const DEPUTY_DELAY: Nanos = 500_000_000;

/// How long a `run` may stay unstarted before its caller suspects a cycle of pools.
pub(super) const CYCLE_PATIENCE: Nanos = 50_000_000;

/// Tasks that a busy worker runs between two looks at its oldest local job and at other
/// threads' forks. Prime, so that it does not fall in step with a workload.
pub(super) const FAIRNESS_PERIOD: u32 = 61;

/// The least time between two such looks from the middle of a scope. One can cost a rescue, which
/// this keeps under 0.5%.
pub(super) const FORK_LOOK_GAP: Nanos = 4_000_000;

/// The most jobs that a worker takes from the injector at once, and the time for each under which
/// it doubles its batch. Longer jobs go one by one, so that none waits behind another.
pub(super) const LARGEST_BATCH: usize = 64;
pub(super) const SHORT_JOB: Nanos = 5_000;

/// The least time between two small batches of short jobs. A worker that follows the submitter
/// more closely takes each cache line from it while it is still being filled.
pub(super) const BATCH_GAP: Nanos = 4_000;

/// How long a worker keeps out of a flooding submitter's way between two looks. Each look costs
/// the submitter about 10 µs, and this is also the longest that a task can wait for it.
pub(super) const DOZE: Duration = Duration::from_micros(400);

/// Tasks of a higher priority that a worker starts in a row while one of a lower priority waits.
pub(super) const OVERTAKES: u32 = 32;

/// Levels of jobs that a pool without workers runs inside their spawner. Deeper ones wait for it
/// to return, so that a job which respawns itself cannot overflow the stack.
pub(super) const INLINE_DEPTH: usize = 16;

/// Jobs in a local deque above which its buffer is worth shrinking before a sleep: 16 KiB.
pub(super) const SHRINK_ABOVE_JOBS: usize = 512;

/// The most outgrown buffers that the last worker to sleep tries to free: about a millisecond's
/// worth. In a pool that has long been busy, most of those counted are gone already.
pub(super) const MOST_RETIRED: u64 = 1 << 16;

/// The time between two tidyings of a thread's allocator cache, in multiples of what the first
/// took. That caps their cost at 0.5%.
pub(super) const TIDYING_PERIOD: u64 = 200;
