//! CPU masks, topology and pinning.

#[cfg_attr(all(target_os = "linux", not(miri)), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(miri))), path = "other.rs")]
mod os;
mod topology;

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use topology::Topology;

/// The CPUs that a thread may run on, in ascending order. Empty where the OS does not tell.
pub(crate) type Mask = Vec<usize>;

/// CPU numbers that a mask can hold.
const MAX_CPUS: usize = 1024;

/// How many workers are pinned to each CPU. Threads inherit a pin, and this is how one that did
/// can tell.
static PINS: [AtomicU16; MAX_CPUS] = [const { AtomicU16::new(0) }; MAX_CPUS];

fn own_mask() -> Mask {
    let cores = if cfg!(miri) { None } else { core_affinity::get_core_ids() };
    cores.unwrap_or_default().iter().map(|core| core.id).collect()
}

/// The process's mask, if `own` looks like a pin that leafcutter made.
fn mask_before_pin(own: &[usize]) -> Option<Mask> {
    let &[cpu] = own else { return None };
    (PINS.get(cpu)?.load(Relaxed) > 0).then(os::process_mask)
}

/// The CPUs that the calling thread may use, leafcutter's own pins aside.
pub(crate) fn allowed() -> Mask {
    let own = own_mask();
    mask_before_pin(&own).unwrap_or(own)
}

/// Runs `f` with the process's full CPU mask, even on a pinned worker.
///
/// Threads and child processes inherit the mask of the thread that starts them, so start them,
/// and first use libraries that count CPUs, inside this call. The global pool's tasks always
/// have the full mask. Only Linux can undo a pin; elsewhere this just calls `f`.
///
/// ```
/// let cpus = leafcutter::unpinned(std::thread::available_parallelism);
/// # let _ = cpus;
/// ```
pub fn unpinned<R>(f: impl FnOnce() -> R) -> R {
    struct Repin(Mask);
    impl Drop for Repin {
        fn drop(&mut self) {
            os::set_own_mask(&self.0);
        }
    }

    let own = own_mask();
    let _repin = mask_before_pin(&own).map(|original| {
        os::set_own_mask(&original);
        Repin(own)
    });
    f()
}

/// How many threads can run at once, within the CPU mask and the cgroup quota.
pub(crate) fn parallelism() -> usize {
    unpinned(std::thread::available_parallelism).map_or(1, usize::from)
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

/// Gives a new worker its pool's `mask`, and so drops a pin that it inherited. It keeps the
/// process's own mask, which may have shrunk since.
pub(crate) fn release(mask: &[usize]) {
    if own_mask() != os::process_mask() {
        os::set_own_mask(mask);
    }
}

/// A lasting pin of the thread that made it.
pub(crate) struct Pin {
    cpu: usize,
    before: Mask,
}

impl Pin {
    /// Pins the calling thread. `None` if its mask lacks the CPU, or the OS refuses.
    pub(crate) fn new(cpu: usize) -> Option<Pin> {
        let before = own_mask();
        (cpu < MAX_CPUS && before.contains(&cpu) && pin(cpu)).then(|| {
            PINS[cpu].fetch_add(1, Relaxed);
            Pin { cpu, before }
        })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        PINS[self.cpu].fetch_sub(1, Relaxed);
        // Unless someone else has set the mask since.
        if own_mask() == [self.cpu] && os::process_mask() != [self.cpu] {
            os::set_own_mask(&self.before);
        }
    }
}

fn pin(cpu: usize) -> bool {
    // macOS takes only hints, and a hint must not be reported as a pin.
    let can_pin = !cfg!(any(miri, target_os = "macos"));
    can_pin && core_affinity::set_for_current(core_affinity::CoreId { id: cpu })
}

pub(crate) use os::pinned_during;
