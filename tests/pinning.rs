//! Which CPUs workers, callers and their offspring may use.
#![cfg(target_os = "linux")]

mod common;

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use common::SIZES;
use common::child::{Child, in_child};
use common::linux::{in_fork, own_mask, set_mask, until_workers_are_home};
use common::work::{caught, check_everything, on_each_current_worker, on_each_worker, throw};
use leafcutter::{Pinning, Pool, unpinned};

fn pool(threads: usize, pinning: Pinning) -> Pool {
    Pool::builder().threads(threads).pinning(pinning).build().unwrap()
}

/// The masks of workers that have one of `cpus` each.
fn one_each(cpus: &[usize]) -> Vec<Vec<usize>> {
    cpus.iter().map(|&cpu| vec![cpu]).collect()
}

/// The workers' order follows the machine's topology.
fn sorted_masks(pool: &Pool) -> Vec<Vec<usize>> {
    let mut masks = on_each_worker(pool, own_mask);
    masks.sort();
    masks
}

fn siblings(cpu: &usize) -> String {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
    fs::read_to_string(path).unwrap_or_else(|_| cpu.to_string())
}

#[test]
fn the_workers_of_one_core_are_neighbours() {
    in_child(|| {
        let pins = on_each_worker(&pool(own_mask().len(), Pinning::Auto), own_mask).concat();
        let mut cores: Vec<String> = pins.iter().map(siblings).collect();
        cores.dedup();
        assert_eq!(cores.len(), cores.iter().collect::<BTreeSet<_>>().len(), "{pins:?}");
    });
}

#[test]
fn auto_pins_only_with_one_worker_for_each_cpu() {
    in_child(|| {
        let cpus = own_mask();
        for threads in SIZES.into_iter().chain([cpus.len(), cpus.len() + 1]) {
            let pool = pool(threads, Pinning::Auto);
            let pins = threads == cpus.len();
            let expected = if pins { one_each(&cpus) } else { vec![cpus.clone(); threads] };
            assert_eq!(sorted_masks(&pool), expected);
        }
    });
}

#[test]
fn off_never_pins_and_a_list_goes_round() {
    in_child(|| {
        let cpus = own_mask();
        let masks = on_each_worker(&pool(cpus.len(), Pinning::Off), own_mask);
        assert_eq!(masks, vec![cpus.clone(); cpus.len()]);
        let listed: Vec<usize> = cpus.iter().rev().copied().collect();
        for threads in SIZES {
            let masks = on_each_worker(&pool(threads, Pinning::Cpus(listed.clone())), own_mask);
            assert!(masks.into_iter().eq(one_each(&listed).into_iter().cycle().take(threads)));
        }
    });
}

#[test]
fn the_variable_sets_the_pinning() {
    let last = *own_mask().last().unwrap();
    Child::new().env("LEAFCUTTER_PINNING", last).run_warning_of(&[], move || {
        assert_eq!(on_each_worker(&Pool::builder().build().unwrap(), own_mask), [[last]]);
        assert_eq!(on_each_current_worker(own_mask), [[last]]);
    });
    Child::new().env("LEAFCUTTER_PINNING", "Auto").run_warning_of(&[], || {
        assert_eq!(sorted_masks(&common::pool(own_mask().len())), one_each(&own_mask()));
    });
}

/// Checks, for a current pool with a worker for each of `cpus`, that they are pinned only while
/// they sleep.
fn check_home(cpus: &[usize]) {
    for _ in 0..3 {
        assert_eq!(on_each_current_worker(own_mask), vec![cpus; cpus.len()]);
        until_workers_are_home(cpus);
    }
}

#[test]
fn by_default_workers_are_pinned_only_while_they_sleep() {
    let child = Child::new().env("LEAFCUTTER_THREADS", own_mask().len());
    child.run_warning_of(&[], || check_home(&own_mask()));
    in_child(|| common::pool(own_mask().len()).install(|| check_home(&own_mask())));
}

#[test]
fn pinning_the_main_thread_leaves_no_worker_pinned() {
    in_child(|| {
        let (cpus, pool) = (own_mask(), common::pool(own_mask().len()));
        for pin in [&cpus[..1], &cpus[cpus.len() - 1..], &cpus] {
            until_workers_are_home(&cpus);
            set_mask(Some(rustix::process::getpid()), pin);
            pool.install(|| check_home(&cpus));
        }
    });
}

/// Pins the calling thread, and only then starts pools and threads of each kind.
fn start_from_a_pinned_thread() {
    let (cpus, available) = (own_mask(), thread::available_parallelism().unwrap().get());
    set_mask(None, &cpus[..1]);
    let elastic = Pool::builder().min_threads(0).build().unwrap();
    assert_eq!(on_each_worker(&elastic, own_mask), vec![cpus.clone(); available]);
    assert_eq!(on_each_current_worker(own_mask), vec![cpus.clone(); available]);
    assert_eq!(sorted_masks(&pool(cpus.len(), Pinning::Auto)), one_each(&cpus));
    let grown = common::pool(1);
    grown.resize(3).unwrap();
    assert_eq!(on_each_worker(&grown, own_mask), vec![cpus.clone(); 3]);
    assert_eq!(own_mask(), cpus[..1]);
}

#[test]
fn a_pinned_thread_starts_pools_that_have_every_cpu() {
    in_child(start_from_a_pinned_thread);
}

#[test]
fn a_pinned_main_thread_starts_pools_that_have_every_cpu_after_a_fork() {
    in_child(|| in_fork(start_from_a_pinned_thread));
}

#[test]
fn a_mask_that_a_start_hook_sets_outlasts_sleep() {
    in_child(|| {
        let cpus = own_mask();
        let only = cpus[0];
        let builder = Pool::builder().threads(cpus.len());
        let pool = builder.on_thread_start(move |_| set_mask(None, &[only])).build().unwrap();
        for _ in 0..2 {
            thread::sleep(Duration::from_millis(30));
            assert_eq!(on_each_worker(&pool, own_mask), vec![[only]; cpus.len()]);
        }
    });
}

#[test]
fn the_callers_mask_never_changes() {
    in_child(|| {
        let cpus = own_mask();
        for pinning in [Pinning::Auto, Pinning::Home, Pinning::Cpus(vec![cpus[0]])] {
            let pool = pool(cpus.len(), pinning);
            pool.install(check_everything);
            assert_eq!(pool.join(own_mask, || ()).0, cpus);
            assert_eq!(pool.scope(|_| own_mask()), cpus);
            pool.run(|| ());
            drop(pool);
            assert_eq!(own_mask(), cpus);
        }
    });
}

#[test]
fn unpinned_lends_the_full_mask_to_threads_and_processes() {
    in_child(|| {
        let cpus = own_mask();
        let of_a_process = || {
            let mut grep = Command::new("grep");
            grep.args(["Cpus_allowed:", "/proc/self/status"]).output().unwrap().stdout
        };
        let full = of_a_process();
        pool(1, Pinning::Cpus(vec![cpus[0]])).run(|| {
            assert_eq!(unpinned(|| thread::spawn(own_mask)).join().unwrap(), cpus);
            assert_eq!(unpinned(|| unpinned(of_a_process)), full);
            caught::<(), _>(|| unpinned(|| throw(())));
            assert_eq!(own_mask(), [cpus[0]]);
        });
        assert_eq!((unpinned(own_mask), own_mask()), (cpus.clone(), cpus));
    });
}

#[test]
fn a_pool_built_in_a_pinned_task_sees_the_original_mask() {
    in_child(|| {
        let (cpus, available) = (own_mask(), thread::available_parallelism().unwrap().get());
        let check = || {
            assert_eq!(Pool::builder().build().unwrap().current_num_threads(), available);
            assert_eq!(on_each_worker(&pool(2, Pinning::Off), own_mask), vec![cpus.clone(); 2]);
            assert_eq!(sorted_masks(&pool(cpus.len(), Pinning::Auto)), one_each(&cpus));
        };
        pool(1, Pinning::Cpus(vec![cpus[0]])).run(|| {
            check();
            thread::scope(|heirs| {
                heirs.spawn(check);
                // This thread is in no pool, so it starts the global one.
                heirs.spawn(|| {
                    assert_eq!(on_each_current_worker(own_mask), vec![cpus.clone(); available]);
                });
            });
            assert_eq!(own_mask(), [cpus[0]]);
        });
    });
}

#[test]
fn physical_cores_get_one_worker_each() {
    in_child(|| {
        let cores: BTreeSet<String> = own_mask().iter().map(siblings).collect();
        let available = thread::available_parallelism().unwrap().get();
        let sized = Pool::builder().physical_cores().build().unwrap();
        assert_eq!(sized.current_num_threads(), cores.len().min(available));

        let pool = Pool::builder()
            .physical_cores()
            .pinning(Pinning::Auto)
            .threads(cores.len())
            .build()
            .unwrap();
        let pins = on_each_worker(&pool, own_mask).concat();
        assert_eq!(pins.len(), cores.len());
        assert_eq!(pins.iter().map(siblings).collect::<BTreeSet<_>>(), cores);
    });
}

#[test]
fn a_spare_keeps_to_a_list_of_cpus_and_is_otherwise_unpinned() {
    in_child(|| {
        let cpus = own_mask();
        let of_a_spare = |pool: Pool| {
            let _stuck = common::Stuck::workers(&pool, pool.current_num_threads() - 1);
            pool.run(|| leafcutter::blocking(|| pool.submit(own_mask).unwrap().join().unwrap()))
        };
        assert_eq!(of_a_spare(pool(1, Pinning::Cpus(vec![cpus[0]]))), [cpus[0]]);
        assert_eq!(of_a_spare(pool(cpus.len(), Pinning::Auto)), cpus);
    });
}
