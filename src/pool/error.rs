//! Why a pool could not be built.

use std::{error, fmt, io};

use crate::sched::idle::counts::MAX_THREADS;

/// Why a pool could not be built, resized or restarted. A failed build leaves no thread behind.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// The thread count is 0 or over 4,096.
    ThreadCount(usize),
    /// [`Pinning::Cpus`](super::Pinning::Cpus) lists no CPU.
    NoCpus,
    /// [`Pinning::Cpus`](super::Pinning::Cpus) lists a CPU that the process may not use.
    CpuNotAllowed {
        /// The CPU that was asked for.
        cpu: usize,
        /// The CPUs in the process's mask.
        allowed: Vec<usize>,
    },
    /// The OS refused to pin a worker to this CPU.
    PinRefused(usize),
    /// An environment variable is malformed.
    Variable {
        /// The variable's name.
        name: &'static str,
        /// Its value.
        value: String,
        /// What it may hold.
        expected: &'static str,
    },
    /// A thread name contains a NUL byte.
    ThreadName(String),
    /// The OS could not start a worker.
    ThreadStart {
        /// The worker's index, which is also how many had started.
        index: usize,
        /// The OS's error.
        source: io::Error,
    },
    /// Another setting is out of its range, as the text says.
    Setting(&'static str),
    /// [`Pool::restart`](super::Pool::restart) was called before the shutdown had ended.
    ShuttingDown,
    /// The global pool was already built or used.
    GlobalExists,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThreadCount(count) => {
                write!(f, "a pool cannot have {count} threads: ask for 1 to {MAX_THREADS}")
            }
            Self::NoCpus => write!(f, "the list of CPUs to pin to is empty: name at least one"),
            Self::CpuNotAllowed { cpu, allowed } => {
                write!(f, "CPU {cpu} is outside the process's CPU mask: choose from {allowed:?}")
            }
            Self::PinRefused(cpu) => {
                write!(f, "the OS refused to pin a worker to CPU {cpu}: use Pinning::Home or Off")
            }
            Self::Variable { name, value, expected } => {
                write!(f, "{name} is {value:?}: set it to {expected}")
            }
            Self::ThreadName(name) => write!(f, "thread name {name:?} has a NUL byte: remove it"),
            Self::ThreadStart { source, .. } if source.kind() == io::ErrorKind::Unsupported => {
                write!(f, "this target has no threads: use the free functions without a pool")
            }
            Self::ThreadStart { index, source } => write!(
                f,
                "could not start worker thread {index} ({source}): ask for fewer threads or a \
                 smaller stack, or raise the limit"
            ),
            Self::Setting(rule) => f.write_str(rule),
            Self::ShuttingDown => write!(f, "the pool is still shutting down: wait for that first"),
            Self::GlobalExists => write!(
                f,
                "the global pool already exists: call build_global once, before its first use"
            ),
        }
    }
}

impl error::Error for BuildError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match self {
            Self::ThreadStart { source, .. } => Some(source),
            _ => None,
        }
    }
}
