//! CPU masks, topology and pinning.

#[cfg_attr(all(target_os = "linux", not(miri)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "other.rs")]
mod os;
#[cfg(all(target_os = "linux", not(miri)))]
mod set;
mod topology;

pub(crate) use self::os::{Affinity, note_first_mask};
use self::topology::Topology;

/// The CPUs that a thread may run on, in ascending order. Empty where the OS does not tell.
pub(crate) type Mask = Vec<usize>;

/// The CPUs that the process may use, even if the calling thread is pinned.
pub(crate) fn allowed() -> Mask {
    unpinned(os::own_mask)
}

/// Runs `f` with the process's full CPU mask, even on a pinned thread.
///
/// Threads and child processes inherit the mask of the thread that starts them. So under
/// [`Pinning::Auto`](crate::Pinning::Auto) or `Cpus`, start them, and first use libraries that
/// count CPUs, inside this call. By default, tasks on workers have the full mask anyway. Only Linux
/// can undo a pin; elsewhere this just calls `f`.
///
/// ```
/// let cpus = leafcutter::unpinned(std::thread::available_parallelism);
/// # let _ = cpus;
/// ```
pub fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    let _widened = os::widen();
    f()
}

/// How many threads the process can keep running, within its `allowed` mask and its cgroup quota.
/// Reading that takes as long as starting several threads.
pub(crate) fn parallelism(allowed: &[usize]) -> usize {
    let available = unpinned(std::thread::available_parallelism).map_or(1, usize::from);
    // std counts every CPU of a machine that has over 1,024.
    if allowed.is_empty() { available } else { available.min(allowed.len()) }
}

/// One CPU of `mask` for each physical core in it.
pub(crate) fn one_per_core(mask: &[usize]) -> Mask {
    Topology::of_machine().one_per_core(mask).unwrap_or_else(|| {
        let per_core = (num_cpus::get() / num_cpus::get_physical()).max(1);
        mask.iter().copied().step_by(per_core).collect()
    })
}

/// The CPUs of `mask`, so ordered that neighbours share a core, an L3 cache or a NUMA node.
pub(crate) fn by_nearness(mask: &[usize]) -> Vec<usize> {
    let mut cpus = mask.to_vec();
    // Two are neighbours in any order.
    if cpus.len() > 2 {
        Topology::of_machine().sort(&mut cpus);
    }
    cpus
}

/// The CPUs of a list such as `0,2-5`, in its order.
pub(crate) fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then(|| cpus.extend(usize::from(first)..=usize::from(last)))?;
    }
    Some(cpus)
}

/// The CPU that the calling thread is on, where the OS tells cheaply.
pub(crate) fn current() -> Option<usize> {
    os::current()
}

/// A CPU as a `Hint` holds it: one more than its number, or 0 for none.
pub(crate) fn tag(cpu: Option<usize>) -> u64 {
    cpu.map_or(0, |cpu| cpu as u64 + 1)
}
