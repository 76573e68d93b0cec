//! What Linux tells about this process, and ways for a child process to restrict itself.

use std::{env, fs};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

pub fn threads() -> Vec<Pid> {
    let entries = fs::read_dir("/proc/self/task").unwrap();
    let id = |name: &str| Pid::from_raw(name.parse().unwrap()).unwrap();
    entries.map(|entry| id(entry.unwrap().file_name().to_str().unwrap())).collect()
}

/// A file about a thread. Empty if the thread has ended.
pub fn thread_file(thread: Pid, name: &str) -> String {
    let path = format!("/proc/self/task/{}/{name}", thread.as_raw_nonzero());
    fs::read_to_string(path).unwrap_or_default()
}

/// The threads that have a worker's default name.
pub fn workers() -> Vec<Pid> {
    let is_worker = |&thread: &Pid| thread_file(thread, "comm").starts_with("leafcutter-");
    threads().into_iter().filter(is_worker).collect()
}

/// Waits until the process has `count` threads. A joined thread stays listed for a moment.
pub fn until_threads_are(count: usize) {
    super::until(|| threads().len() == count);
}

/// The number after `field` in a thread's status.
pub fn status(thread: Pid, field: &str) -> u64 {
    let status = thread_file(thread, "status");
    let rest = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn mask_of(thread: Option<Pid>) -> Vec<usize> {
    let set = sched_getaffinity(thread).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
}

pub fn own_mask() -> Vec<usize> {
    mask_of(None)
}

/// Does what `taskset --all-tasks` does.
pub fn set_process_mask(cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    threads().into_iter().for_each(|thread| sched_setaffinity(Some(thread), &set).unwrap());
}

/// Makes `syscalls` fail with `errno` on every thread, for the rest of the process's life.
pub fn deny(syscalls: &[i64], errno: i32) {
    let rules = syscalls.iter().map(|&syscall| (syscall, Vec::new())).collect();
    let refusal = SeccompAction::Errno(errno as u32);
    let arch = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch).unwrap();
    seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// Lets the address space grow by only `bytes`. Unlike the limit on threads, this binds root too.
pub fn limit_growth_to(bytes: u64) {
    let used = status(rustix::process::getpid(), "VmSize:") << 10;
    let limit = Rlimit { current: Some(used + bytes), ..getrlimit(Resource::As) };
    setrlimit(Resource::As, limit).unwrap();
}
