//! CPU masks on Linux, where a pin can be undone.
//!
//! Linux has no mask for a process. Each thread has its own, which new threads and processes
//! inherit, and which the program or `taskset` may change at any time.

use std::fs;
use std::mem::DropGuard;
use std::sync::OnceLock;

use libc::pid_t;

use super::Mask;
use super::set::CpuSet;

/// The mask that the process was started with.
static FIRST: OnceLock<CpuSet> = OnceLock::new();

fn main_thread() -> pid_t {
    std::process::id() as pid_t
}

/// The masks of all threads but the main one and the calling one.
fn other_masks() -> impl Iterator<Item = CpuSet> {
    // SAFETY: the call takes no argument.
    let known = [main_thread(), unsafe { libc::syscall(libc::SYS_gettid) } as pid_t];
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
    let ids = threads.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(move |id| !known.contains(id)).map(CpuSet::of).filter(|set| *set != CpuSet::NONE)
}

/// Must come before the program can pin a thread.
pub(crate) fn note_first_mask() {
    FIRST.get_or_init(|| CpuSet::of(main_thread()));
}

/// The CPUs that the process may use, given the calling thread's. A limit that is put on a process
/// reaches all its threads, so any one that is not pinned shows it.
fn process_mask(own: &CpuSet) -> CpuSet {
    let (first, mut seen) = (FIRST.get().unwrap_or(own), own.clone());
    if seen == *first {
        return seen;
    }
    let main = CpuSet::of(main_thread());
    seen.add(&main);
    if seen == *first {
        return seen;
    }
    let mut has_others = false;
    for mask in other_masks() {
        seen.add(&mask);
        if !mask.is_single() {
            return seen;
        }
        has_others = true;
    }
    // Several threads that all have the same CPU are confined to it. Otherwise these are pins.
    if own.is_single() && main.is_single() && !(has_others && seen.is_single()) {
        seen.add(first);
    }
    seen
}

/// Gives the calling thread `mask`, by the first request that has that effect, and returns the
/// request. The kernel remembers it, so a thread that asked for just what it has would stay behind
/// when its cpuset grows.
fn request<'a>(mask: &'a CpuSet, earlier: Option<&'a CpuSet>) -> &'a CpuSet {
    let mut wider = earlier.into_iter().chain([&CpuSet::ALL]);
    wider.find(|set| set.apply() && CpuSet::own() == *mask).unwrap_or_else(|| {
        mask.apply();
        mask
    })
}

pub(super) fn own_mask() -> Mask {
    CpuSet::own().list()
}

/// Gives the calling thread the process's mask, until the result is dropped.
pub(super) fn widen() -> impl Sized {
    let before = CpuSet::own();
    let process = process_mask(&before);
    (process != before).then(|| {
        request(&process, None);
        Box::new(DropGuard::new(CpuSet::own(), move |widened| {
            // Unless it was the cpuset that confined the thread, or someone has set its mask since.
            if widened != before && CpuSet::own() == widened {
                before.apply();
            }
        }))
    })
}

pub(super) fn current() -> Option<usize> {
    // SAFETY: the call takes no argument.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// Pins and unpins one thread, in two system calls each. Only that thread may use it.
pub(crate) struct Affinity {
    pinned_to: Option<usize>,
    /// The thread's mask without the pin, and what to ask for to get that back.
    mask: CpuSet,
    request: CpuSet,
}

impl Affinity {
    pub(crate) const CAN_UNPIN: bool = true;

    pub(crate) fn new() -> Affinity {
        Affinity { pinned_to: None, mask: CpuSet::NONE, request: CpuSet::ALL }
    }

    /// False if the thread's mask lacks the CPU, or the OS refuses.
    pub(crate) fn pin(&mut self, cpu: usize) -> bool {
        self.unpin();
        let own = CpuSet::own();
        if own.has(cpu) {
            if own != self.mask {
                self.adopt(own);
            }
            self.pinned_to = CpuSet::only(cpu).apply().then_some(cpu);
        }
        self.pinned_to.is_some()
    }

    /// Keeps a mask that the process was given meanwhile, or that has moved the thread.
    pub(crate) fn unpin(&mut self) {
        let Some(cpu) = self.pinned_to.take() else { return };
        // The thread's own mask cannot tell the pin from a new mask of that one CPU. The main
        // thread's shows any change to the whole process.
        let main = CpuSet::of(main_thread());
        if main != self.mask || current() != Some(cpu) {
            let (own, pin) = (CpuSet::own(), CpuSet::only(cpu));
            let is_confined = || main == pin && other_masks().all(|mask| mask == pin);
            if own != CpuSet::NONE && (own != pin || is_confined()) {
                return self.adopt(own);
            }
        }
        self.request.apply();
    }

    fn adopt(&mut self, mask: CpuSet) {
        let earlier = Some(&self.request).filter(|&set| *set != CpuSet::ALL);
        self.request = request(&mask, earlier).clone();
        self.mask = mask;
    }
}
