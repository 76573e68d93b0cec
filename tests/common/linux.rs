//! What Linux tells about this process, and ways for a child process to restrict itself.

use std::panic::{self, AssertUnwindSafe};
use std::{env, fs, io};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};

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

/// Sets the mask of a thread, or else of the calling one.
pub fn set_mask(thread: Option<Pid>, cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    match sched_setaffinity(thread, &set) {
        // The thread has ended.
        Err(rustix::io::Errno::SRCH) => {}
        outcome => outcome.unwrap(),
    }
}

/// Does what `taskset --all-tasks` does.
pub fn set_process_mask(cpus: &[usize]) {
    threads().into_iter().for_each(|thread| set_mask(Some(thread), cpus));
}

/// Waits until the workers of a pool with one for each CPU sleep, each on its own.
pub fn until_workers_are_home(cpus: &[usize]) {
    super::until(|| {
        let sleeps = |&worker: &Pid| thread_file(worker, "status").contains("(sleeping)");
        let mut masks: Vec<_> =
            workers().into_iter().filter(sleeps).map(Some).map(mask_of).collect();
        masks.sort();
        masks.into_iter().eq(cpus.iter().map(|&cpu| vec![cpu]))
    });
}

/// Makes `syscalls` fail with `errno` on every thread, for the rest of the process's life.
pub fn deny(syscalls: &[i64], errno: i32) {
    deny_if(syscalls.iter().map(|&syscall| (syscall, Vec::new())), errno);
}

/// Like `deny`, for the calls that match a rule.
pub fn deny_if(rules: impl IntoIterator<Item = (i64, Vec<SeccompRule>)>, errno: i32) {
    let rules = rules.into_iter().collect();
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

/// Runs `body` in the child of a `fork()`, and fails if it does.
pub fn in_fork(body: impl FnOnce()) {
    // SAFETY: the child uses only the allocator, new threads and leafcutter, which all allow it.
    // It never returns into the frames that it inherited.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0, "{}", io::Error::last_os_error());
        if child == 0 {
            // A child that hangs goes when the watchdog ends its parent.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0, "the forked child failed");
    }
}
