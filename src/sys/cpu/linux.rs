//! CPU masks on Linux, where a pin can be undone.

use libc::{CPU_COUNT, CPU_ISSET, CPU_SET, cpu_set_t, pid_t};

use super::MAX_CPUS;

const OWN_THREAD: pid_t = 0;

fn main_thread() -> pid_t {
    std::process::id() as pid_t
}

struct CpuSet(cpu_set_t);

impl CpuSet {
    fn empty() -> CpuSet {
        // SAFETY: it is an array of integers.
        CpuSet(unsafe { std::mem::zeroed() })
    }

    fn of(thread: pid_t) -> Option<CpuSet> {
        let mut set = CpuSet::empty();
        // SAFETY: the size is the set's.
        (unsafe { libc::sched_getaffinity(thread, size_of::<CpuSet>(), &mut set.0) } == 0)
            .then_some(set)
    }

    fn has(&self, cpu: usize) -> bool {
        // SAFETY: the set holds that many.
        cpu < MAX_CPUS && unsafe { CPU_ISSET(cpu, &self.0) }
    }

    fn is_only(&self, cpu: usize) -> bool {
        // SAFETY: it only reads the set.
        self.has(cpu) && unsafe { CPU_COUNT(&self.0) } == 1
    }

    /// A refusal leaves the thread's mask as it was, which only costs speed.
    fn apply(&self) {
        // SAFETY: the size is the set's.
        unsafe { libc::sched_setaffinity(OWN_THREAD, size_of::<CpuSet>(), &self.0) };
    }
}

/// The main thread's mask, which leafcutter never changes.
pub(super) fn process_mask() -> super::Mask {
    let Some(set) = CpuSet::of(main_thread()) else { return super::own_mask() };
    (0..MAX_CPUS).filter(|&cpu| set.has(cpu)).collect()
}

pub(super) fn set_own_mask(mask: &[usize]) {
    let mut set = CpuSet::empty();
    for &cpu in mask.iter().filter(|&&cpu| cpu < MAX_CPUS) {
        // SAFETY: the set holds that many.
        unsafe { CPU_SET(cpu, &mut set.0) };
    }
    set.apply();
}

pub(super) fn current() -> Option<usize> {
    // SAFETY: the call takes no argument.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// Pins the calling thread to `cpu` for the length of `sleep`. A mask that someone else
/// sets meanwhile, as `taskset -a` does, is kept.
pub(crate) fn pinned_during<R>(cpu: usize, sleep: impl FnOnce() -> R) -> R {
    let Some(before) = CpuSet::of(OWN_THREAD).filter(|set| set.has(cpu) && super::pin(cpu)) else {
        return sleep();
    };
    let result = sleep();
    let only_home = |thread| CpuSet::of(thread).is_some_and(|set| set.is_only(cpu));
    // Our pin cannot be told from a new mask of that one CPU, but the main thread's can.
    if only_home(OWN_THREAD) && !only_home(main_thread()) {
        before.apply();
    }
    result
}
