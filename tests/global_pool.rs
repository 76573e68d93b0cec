//! The pool that the free functions use outside any other. Each case is a process of its own.

mod common;

use std::sync::Barrier;
use std::thread;

use common::child::{Child, in_child, in_child_at_each_size};
use common::work::{check_everything, meet, on_each_current_worker};
use common::{Gate, SIZES};
use leafcutter::{BuildError, Pool, current_num_threads, worker_index};

#[test]
fn it_starts_on_first_use_from_many_threads_at_once() {
    for threads in SIZES {
        Child::new().env("LEAFCUTTER_THREADS", threads).run_warning_of(&[], move || {
            let start = Barrier::new(8);
            let call = || (start.wait(), check_everything());
            thread::scope(|callers| (0..8).for_each(|_| _ = callers.spawn(call)));
            assert_eq!((current_num_threads(), worker_index()), (threads, None));
            assert_eq!(on_each_current_worker(current_num_threads), vec![threads; threads]);
            #[cfg(target_os = "linux")]
            assert_eq!(common::linux::workers().len(), threads);
        });
    }
}

#[test]
fn leaves_meet_in_the_very_first_call() {
    for threads in SIZES {
        Child::new().env("LEAFCUTTER_THREADS", threads).run_warning_of(&[], move || {
            meet(threads);
            assert!(leafcutter::stats().tasks_stolen >= threads as u64 - 1);
        });
    }
}

#[test]
fn build_global_works_once() {
    in_child_at_each_size(|threads| {
        assert!(Pool::builder().threads(0).build_global().is_err());
        Pool::builder().threads(threads).build_global().unwrap();
        let error = Pool::builder().threads(3).build_global().unwrap_err();
        assert!(matches!(error, BuildError::GlobalExists));
        assert_eq!(current_num_threads(), threads);
        meet(threads);
    });
}

#[test]
fn build_global_is_refused_after_first_use() {
    in_child(|| {
        check_everything();
        let error = Pool::builder().build_global().unwrap_err();
        assert!(error.to_string().contains("before its first use"), "{error}");
    });
}

#[test]
fn another_pool_does_not_start_it() {
    in_child(|| {
        common::pool(2).install(check_everything);
        assert_eq!(worker_index(), None);
        Pool::builder().build_global().unwrap();
    });
}

#[test]
fn it_names_a_bad_variable_once_and_uses_the_default() {
    let cases = [
        ("LEAFCUTTER_THREADS", "0", "LEAFCUTTER_THREADS is \"0\""),
        ("LEAFCUTTER_THREADS", "5000", "LEAFCUTTER_THREADS is \"5000\""),
        ("LEAFCUTTER_THREADS", "many", "LEAFCUTTER_THREADS is \"many\""),
        ("LEAFCUTTER_PINNING", "yes", "LEAFCUTTER_PINNING is \"yes\""),
        ("LEAFCUTTER_PINNING", "1023", "CPU 1023"),
    ];
    for (name, value, cause) in cases {
        Child::new().env(name, value).run_warning_of(&[cause], || {
            (0..3).for_each(|_| check_everything());
            assert_eq!(current_num_threads(), thread::available_parallelism().unwrap().get());
        });
    }
}

#[test]
fn the_process_ends_without_waiting_for_its_tasks() {
    in_child(|| {
        let started = Gate::default();
        let opened = started.clone();
        leafcutter::spawn(move || {
            opened.open();
            Gate::default().wait();
        });
        started.wait();
    });
}
