//! Which CPUs share a NUMA node, an L3 cache and a core, as Linux tells in sysfs.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use super::{Mask, parse_list};
use crate::sys::fork;

/// For each CPU that the OS tells of, the lowest CPU that shares the part with it.
type Sharing = HashMap<usize, usize>;

#[derive(Default)]
pub(super) struct Topology {
    nodes: Sharing,
    caches: Sharing,
    cores: Sharing,
}

impl Topology {
    /// Read on first use: a file for each node, cache and core.
    pub(super) fn of_machine() -> &'static Topology {
        static MACHINE: OnceLock<Topology> = OnceLock::new();
        MACHINE.get().unwrap_or_else(|| {
            let has_sysfs = cfg!(all(target_os = "linux", not(miri)));
            let read = has_sysfs.then(|| Topology::read(Path::new("/sys/devices/system")));
            // A `fork()` could leave the cell locked in the child.
            fork::held_off(|| MACHINE.get_or_init(|| read.unwrap_or_default()))
        })
    }

    fn read(root: &Path) -> Topology {
        let text = |path: String| fs::read_to_string(root.join(path)).ok();
        let list = |path: String| parse_list(&text(path)?);
        let online = list("cpu/online".into()).unwrap_or_default();
        let sharing = |sharers_of: &dyn Fn(usize) -> Option<Mask>| {
            let mut sharing = Sharing::new();
            for &cpu in &online {
                if !sharing.contains_key(&cpu) {
                    sharing.extend(sharers_of(cpu).into_iter().flat_map(with_lowest));
                }
            }
            sharing
        };
        let cache = |cpu| {
            let file = |index, name| format!("cpu/cpu{cpu}/cache/index{index}/{name}");
            // It is at index 3 where data and instructions have an L1 each, which is the rule.
            let is_l3 =
                |&index: &usize| text(file(index, "level")).is_some_and(|it| it.trim() == "3");
            match [3, 2, 4].into_iter().find(is_l3) {
                Some(index) => list(file(index, "shared_cpu_list")),
                None => list(format!("cpu/cpu{cpu}/topology/core_siblings_list")),
            }
        };
        let nodes = list("node/online".into()).unwrap_or_default().into_iter();
        let nodes = nodes.filter_map(|node| list(format!("node/node{node}/cpulist")));
        Topology {
            nodes: nodes.flat_map(with_lowest).collect(),
            caches: sharing(&cache),
            cores: sharing(&|cpu| list(format!("cpu/cpu{cpu}/topology/thread_siblings_list"))),
        }
    }

    /// Sorts by node, then by L3 cache, then by core. What the OS does not tell keeps its order.
    pub(super) fn sort(&self, cpus: &mut [usize]) {
        let parts = [&self.nodes, &self.caches, &self.cores];
        cpus.sort_by_cached_key(|cpu| {
            parts.map(|part| part.get(cpu).copied().unwrap_or(usize::MAX))
        });
    }

    /// The first CPU of `mask` on each core. `None` if the core of one is unknown.
    pub(super) fn one_per_core(&self, mask: &[usize]) -> Option<Mask> {
        let (mut seen, mut firsts) = (HashSet::new(), Vec::new());
        for cpu in mask {
            if seen.insert(self.cores.get(cpu)?) {
                firsts.push(*cpu);
            }
        }
        Some(firsts)
    }
}

/// Pairs each CPU with the first, which in a list of the kernel's is the lowest.
fn with_lowest(cpus: Mask) -> impl Iterator<Item = (usize, usize)> {
    (0..cpus.len()).map(move |at| (cpus[at], cpus[0]))
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    /// Sixteen CPUs, numbered as badly as firmware can: the nodes take turns, so do the two caches
    /// of a node, and a core's second thread is 8 further on.
    struct Tree(tempfile::TempDir);

    impl Tree {
        fn new() -> Tree {
            let tree = Tree(tempfile::tempdir().unwrap());
            let sharers = |cpu: usize, period: usize| {
                let cpus: Vec<_> =
                    (cpu % period..16).step_by(period).map(|it| it.to_string()).collect();
                cpus.join(",")
            };
            tree.write("cpu/online", "0-15");
            // The third node has only memory.
            tree.write("node/online", "0-1,4");
            tree.write("node/node4/cpulist", "");
            for cpu in 0..16 {
                tree.write(&format!("node/node{}/cpulist", cpu % 2), &sharers(cpu, 2));
                let write = |path, text: &str| tree.write(&format!("cpu/cpu{cpu}/{path}"), text);
                write("cache/index2/level", "2");
                write("cache/index2/shared_cpu_list", &sharers(cpu, 8));
                write("cache/index3/level", "3");
                write("cache/index3/shared_cpu_list", &sharers(cpu, 4));
                write("topology/core_siblings_list", &sharers(cpu, 2));
                write("topology/thread_siblings_list", &sharers(cpu, 8));
            }
            tree
        }

        fn write(&self, path: &str, text: &str) {
            let path = self.0.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }

        fn remove(&self, path: &str) {
            fs::remove_dir_all(self.0.path().join(path)).unwrap();
        }

        fn sorted(&self, cpus: impl IntoIterator<Item = usize>) -> Mask {
            let mut cpus: Mask = cpus.into_iter().collect();
            Topology::read(self.0.path()).sort(&mut cpus);
            cpus
        }
    }

    #[test]
    fn neighbours_share_a_core_then_a_cache_then_a_node() {
        let tree = Tree::new();
        assert_eq!(tree.sorted(0..16), [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15]);
        assert_eq!(tree.sorted([1, 2, 4, 5, 9, 10]), [4, 2, 10, 1, 9, 5]);
    }

    #[test]
    fn a_node_comes_before_a_cache_that_spans_several() {
        let tree = Tree::new();
        (0..16).for_each(|cpu| {
            tree.write(&format!("cpu/cpu{cpu}/cache/index3/shared_cpu_list"), "0-15")
        });
        assert_eq!(tree.sorted(0..8), [0, 2, 4, 6, 1, 3, 5, 7]);
    }

    #[test]
    fn each_part_is_used_without_the_others() {
        let tree = Tree::new();
        tree.remove("node");
        assert_eq!(tree.sorted(0..8), [0, 4, 1, 5, 2, 6, 3, 7]);
        // Without an L3, the package stands in.
        (0..16).for_each(|cpu| tree.remove(&format!("cpu/cpu{cpu}/cache/index3")));
        assert_eq!(tree.sorted(0..10), [0, 8, 2, 4, 6, 1, 9, 3, 5, 7]);
        tree.remove("cpu");
        assert_eq!(tree.sorted(0..16), Vec::from_iter(0..16));
    }

    #[test]
    fn garbled_files_and_unknown_cpus_lose_no_cpu() {
        let tree = Tree::new();
        tree.write("node/node0/cpulist", "7-3,x");
        tree.write("cpu/cpu0/topology/thread_siblings_list", "0-99999999999");
        let mut cpus = tree.sorted(0..18);
        assert_eq!(cpus[16..], [16, 17]);
        cpus.sort_unstable();
        assert_eq!(cpus, Vec::from_iter(0..18));
    }

    #[test]
    fn siblings_count_once_and_only_inside_the_mask() {
        let topology = Topology::read(Tree::new().0.path());
        assert_eq!(topology.one_per_core(&[1, 2, 8, 9, 10]), Some(vec![1, 2, 8]));
        assert_eq!(topology.one_per_core(&[0, 16]), None);
    }
}
