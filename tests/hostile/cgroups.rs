//! CPU quotas and cpusets. These need the right to make a version 1 cgroup, and else do nothing.

use std::path::PathBuf;
use std::{fs, process, thread};

use leafcutter::{Pinning, Pool, current_num_threads};

use crate::common::child::in_child;
use crate::common::linux::{own_mask, until_workers_are_home};
use crate::common::work::on_each_worker;
use crate::{check_pool, let_sleep_long};

/// A new cgroup below the process's own.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new(controller: &str) -> Option<Cgroup> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then_some(path)
        })?;
        let path = format!("/sys/fs/cgroup/{controller}{own}/leafcutter-test-{}", process::id());
        fs::create_dir(&path).ok().map(|()| Cgroup(path.into()))
    }

    fn set(&self, file: &str, value: impl ToString) {
        fs::write(self.0.join(file), value.to_string()).unwrap();
    }

    fn enter(&self) {
        self.set("cgroup.procs", process::id());
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.set("../cgroup.procs", process::id());
        fs::remove_dir(&self.0).unwrap();
    }
}

#[test]
fn a_quota_gives_a_thread_for_each_whole_cpu_and_at_least_one() {
    for (quota, whole) in [(50_000, 1), (100_000, 1), (150_000, 1), (250_000, 2)] {
        in_child(move || {
            let available = thread::available_parallelism().unwrap().get();
            // The kernel refuses more than the enclosing quota.
            let is_free = available == own_mask().len();
            let Some(cgroup) = Cgroup::new("cpu").filter(|_| is_free) else { return };
            let size = || Pool::builder().build().unwrap().current_num_threads();
            assert_eq!(size(), available);
            cgroup.set("cpu.cfs_period_us", 100_000);
            cgroup.set("cpu.cfs_quota_us", quota);
            cgroup.enter();
            assert_eq!([size(), current_num_threads()], [available.min(whole); 2]);
            check_pool();
        });
    }
}

#[test]
fn workers_follow_a_cpuset_that_shrinks_and_grows() {
    for pinning in [Pinning::Home, Pinning::Off] {
        in_child(move || {
            let (cpus, Some(cgroup)) = (own_mask(), Cgroup::new("cpuset")) else { return };
            let confine = |cpus: &[usize]| {
                let numbers = Vec::from_iter(cpus.iter().map(usize::to_string));
                cgroup.set("cpuset.cpus", numbers.join(","));
            };
            cgroup.set("cpuset.mems", fs::read_to_string(cgroup.0.join("../cpuset.mems")).unwrap());
            // The workers start in a cpuset that is smaller than the one that the process began in.
            confine(&cpus[..1]);
            cgroup.enter();
            let build = || Pool::builder().threads(cpus.len()).pinning(pinning.clone()).build();
            let expect = |pool: &Pool, mask: &[usize]| {
                assert_eq!(on_each_worker(pool, own_mask), vec![mask; cpus.len()]);
                assert_eq!(own_mask(), mask);
            };
            let early = build().unwrap();
            confine(&cpus);
            expect(&early, &cpus);
            drop(early);

            let pool = build().unwrap();
            for shrunk in [&cpus[..1], &cpus[cpus.len() - 1..]] {
                if pinning == Pinning::Home {
                    until_workers_are_home(&cpus);
                }
                confine(shrunk);
                expect(&pool, shrunk);
                let_sleep_long();
                expect(&pool, shrunk);
                confine(&cpus);
                expect(&pool, &cpus);
                confine(shrunk);
                let_sleep_long();
                confine(&cpus);
                expect(&pool, &cpus);
            }
        });
    }
}
