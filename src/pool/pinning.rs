//! Which worker goes on which CPU.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, OnceLock};

use super::BuildError;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sched::{Placer, Spot};
use crate::sys::cpu::{self, Affinity, Mask};

/// Whether workers are tied to CPUs. The calling thread never is.
///
/// `Home` and `Auto` apply if the pool has exactly one worker for each allowed CPU. Otherwise the
/// OS places them, so that small pools of several processes do not pile on the same cores. Workers
/// with neighbouring indices share a core, an L3 cache or a NUMA node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Pins each worker to its own core for good.
    ///
    /// Threads and processes that a task starts inherit its pin: see [`unpinned`](crate::unpinned).
    Auto,
    /// Each worker has its own core, where it spends a long sleep and wakes from it. Tasks see the
    /// process's full mask. An elastic pool leaves placement to the OS.
    #[default]
    Home,
    /// Leaves placement to the OS.
    Off,
    /// Pins worker `i` to the `i`th of these CPUs, going round if there are more workers. Their
    /// number is the default thread count.
    Cpus(Vec<usize>),
}

impl Pinning {
    pub(super) const SYNTAX: &str = "auto, home, off, or CPUs such as 0,2-5";

    pub(super) fn parse(text: &str) -> Option<Pinning> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Pinning::Auto),
            "home" => Some(Pinning::Home),
            "off" => Some(Pinning::Off),
            _ => cpu::parse_list(text).map(Pinning::Cpus),
        }
    }
}

/// A `Pinning`, checked against the machine.
pub(crate) struct Placement {
    pub(super) pinning: Pinning,
    /// The process's CPUs.
    allowed: Mask,
    /// The CPUs to pin to.
    targets: Mask,
    /// The same in the workers' order, once a pool of that size needs it.
    by_nearness: OnceLock<Vec<usize>>,
}

impl Placement {
    pub(crate) fn new(pinning: Pinning, physical_cores: bool) -> Result<Placement, BuildError> {
        let allowed = cpu::allowed();
        let targets = match &pinning {
            Pinning::Cpus(cpus) if cpus.is_empty() => return Err(BuildError::NoCpus),
            Pinning::Cpus(cpus) => match cpus.iter().find(|cpu| !allowed.contains(cpu)) {
                Some(&cpu) => return Err(BuildError::CpuNotAllowed { cpu, allowed }),
                None => cpus.clone(),
            },
            _ if physical_cores => cpu::one_per_core(&allowed),
            _ => allowed.clone(),
        };
        Ok(Placement { pinning, allowed, targets, by_nearness: OnceLock::new() })
    }

    /// How many threads can run at once. A quota stops them all together, so it does not count.
    pub(super) fn cpus(&self) -> usize {
        if self.allowed.is_empty() { cpu::parallelism(&[]) } else { self.allowed.len() }
    }

    /// The thread count that fits.
    pub(super) fn natural_size(&self) -> usize {
        let parallelism = cpu::parallelism(&self.allowed);
        let size = match (&self.pinning, self.targets.len()) {
            (Pinning::Cpus(_), listed) => listed,
            (_, 0) => parallelism,
            (_, targets) => targets.min(parallelism),
        };
        size.min(MAX_THREADS)
    }

    /// The CPU of worker `index` in a pool of `size`.
    fn cpu_of(&self, index: usize, size: usize) -> Option<usize> {
        match self.pinning {
            Pinning::Cpus(_) => Some(self.targets[index % self.targets.len()]),
            Pinning::Off => None,
            _ if size != self.targets.len() => None,
            _ => {
                self.by_nearness.get_or_init(|| cpu::by_nearness(&self.targets)).get(index).copied()
            }
        }
    }
}

/// Keeps one worker's thread in its place.
pub(crate) struct Pinner {
    placement: Arc<Placement>,
    /// Whether workers come and go. One on its own could not tell, on waking at home, a pinned main
    /// thread from a confined process.
    is_elastic: bool,
    affinity: RefCell<Affinity>,
    refused: Cell<Option<usize>>,
}

impl Placer for Pinner {
    fn settle(&self, permit: usize, size: usize) -> Spot {
        if self.placement.pinning == Pinning::Home {
            let has_own_core = size == self.placement.targets.len() && size > 1;
            let has_home = has_own_core && Affinity::CAN_UNPIN && !self.is_elastic;
            return if has_home { Spot::Home } else { Spot::Anywhere };
        }
        let mut affinity = self.affinity.borrow_mut();
        affinity.unpin();
        let Some(cpu) = self.placement.cpu_of(permit, size) else { return Spot::Anywhere };
        self.refused.set((!affinity.pin(cpu)).then_some(cpu));
        if self.refused.get().is_some() { Spot::Anywhere } else { Spot::Pinned(cpu) }
    }

    fn go_home(&self, permit: usize, size: usize) -> Option<usize> {
        self.placement.cpu_of(permit, size).filter(|&cpu| self.affinity.borrow_mut().pin(cpu))
    }

    fn leave_home(&self) {
        self.affinity.borrow_mut().unpin();
    }
}

impl Pinner {
    pub(super) fn new(placement: Arc<Placement>, is_elastic: bool) -> Pinner {
        Pinner { placement, is_elastic, affinity: Affinity::new().into(), refused: Cell::new(None) }
    }

    /// An error if the user named the CPU, and the OS refused it.
    pub(super) fn check(&self) -> Result<(), BuildError> {
        let refused =
            self.refused.get().filter(|_| matches!(self.placement.pinning, Pinning::Cpus(_)));
        refused.map_or(Ok(()), |cpu| Err(BuildError::PinRefused(cpu)))
    }
}
