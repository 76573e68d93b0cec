//! Which worker goes on which CPU.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, OnceLock};

use super::BuildError;
use crate::sched::Spot;
use crate::sched::idle::counts::MAX_THREADS;
use crate::sys::cpu::{self, Mask, Pin};

/// Whether workers are tied to CPUs. The calling thread never is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Pins if the pool has exactly one worker for each allowed CPU. Otherwise the OS places
    /// them, so that small pools of several processes do not pile on the same cores. Workers with
    /// neighbouring indices share a core, an L3 cache or a NUMA node.
    ///
    /// Threads and processes that a task starts inherit its pin: see [`unpinned`](crate::unpinned).
    #[default]
    Auto,
    /// Like `Auto`, but a worker is pinned only while it sleeps. It wakes on its own core, and
    /// its tasks see the full mask. The implicit global pool uses this.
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

    /// The thread count that fits, on a machine that runs `parallelism` threads at once.
    pub(super) fn natural_size(&self, parallelism: usize) -> usize {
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
    pin: RefCell<Option<Pin>>,
    refused: Cell<Option<usize>>,
}

impl Pinner {
    pub(crate) fn new(placement: Arc<Placement>) -> Pinner {
        cpu::release(&placement.allowed);
        Pinner { placement, pin: RefCell::new(None), refused: Cell::new(None) }
    }

    /// Moves the thread to the spot of `permit` in a pool of `size`.
    pub(crate) fn settle(&self, permit: usize, size: usize) -> Spot {
        self.pin.take();
        let Some(cpu) = self.placement.cpu_of(permit, size) else { return Spot::Anywhere };
        if self.placement.pinning == Pinning::Home {
            return Spot::Home(cpu);
        }
        let pin = Pin::new(cpu);
        self.refused.set(pin.is_none().then_some(cpu));
        self.pin.replace(pin);
        if self.refused.get().is_some() { Spot::Anywhere } else { Spot::Pinned(cpu) }
    }

    /// An error if the user named the CPU, and the OS refused it.
    pub(super) fn check(&self) -> Result<(), BuildError> {
        let refused =
            self.refused.get().filter(|_| matches!(self.placement.pinning, Pinning::Cpus(_)));
        refused.map_or(Ok(()), |cpu| Err(BuildError::PinRefused(cpu)))
    }
}
