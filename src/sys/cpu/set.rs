//! Linux's CPU masks, at their full width.

use libc::{c_ulong, pid_t};

use super::Mask;

/// The most CPUs that a kernel can be built for. It refuses to fill a set that is too small for the
/// machine, as libc's may be.
const MAX_CPUS: usize = 8192;
const BITS: usize = c_ulong::BITS as usize;

#[derive(Clone, PartialEq)]
pub(super) struct CpuSet([c_ulong; MAX_CPUS / BITS]);

impl CpuSet {
    pub(super) const NONE: CpuSet = CpuSet([0; MAX_CPUS / BITS]);
    pub(super) const ALL: CpuSet = CpuSet([!0; MAX_CPUS / BITS]);

    pub(super) fn only(cpu: usize) -> CpuSet {
        let mut set = CpuSet::NONE;
        if let Some(word) = set.0.get_mut(cpu / BITS) {
            *word = 1 << (cpu % BITS);
        }
        set
    }

    /// What a thread has asked for, within its cpuset. Empty if the OS does not tell.
    pub(super) fn of(thread: pid_t) -> CpuSet {
        let mut set = CpuSet::NONE;
        // SAFETY: the size is the set's.
        unsafe { libc::sched_getaffinity(thread, size_of::<CpuSet>(), set.0.as_mut_ptr().cast()) };
        set
    }

    pub(super) fn own() -> CpuSet {
        CpuSet::of(0)
    }

    /// Asks for this as the calling thread's mask. False if the OS refuses.
    pub(super) fn apply(&self) -> bool {
        // SAFETY: the size is the set's.
        unsafe { libc::sched_setaffinity(0, size_of::<CpuSet>(), self.0.as_ptr().cast()) == 0 }
    }

    pub(super) fn has(&self, cpu: usize) -> bool {
        self.0.get(cpu / BITS).is_some_and(|word| word >> (cpu % BITS) & 1 == 1)
    }

    pub(super) fn is_single(&self) -> bool {
        self.0.iter().map(|word| word.count_ones()).sum::<u32>() == 1
    }

    pub(super) fn add(&mut self, other: &CpuSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    pub(super) fn list(&self) -> Mask {
        let words = self.0.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        (0..words * BITS).filter(|&cpu| self.has(cpu)).collect()
    }
}

#[test]
fn a_set_holds_cpus_beyond_the_first_1024() {
    let mut set = CpuSet::only(1024);
    assert!(set.is_single() && !set.has(0));
    [0, 63, 64, MAX_CPUS - 1, MAX_CPUS].iter().for_each(|&cpu| set.add(&CpuSet::only(cpu)));
    assert_eq!(set.list(), [0, 63, 64, 1024, MAX_CPUS - 1]);
}
