//! The global pool and the environment. Each case has a process of its own.

use std::sync::Barrier;
use std::thread;

use crate::common::child::{Child, in_child};
use crate::rayon::*;
use crate::support::*;

#[test]
fn the_environment_gives_the_default_size() {
    let cpus = thread::available_parallelism().unwrap().get();
    for (new, old, size) in
        [("3", "5", 3), ("", "5", 5), ("x", "5", 5), ("0", "5", cpus), ("-1", "0", cpus)]
    {
        let child = Child::new().env("RAYON_NUM_THREADS", new).env("RAYON_RS_NUM_CPUS", old);
        // leafcutter's own variables mean nothing here, even if they are malformed.
        child.env("LEAFCUTTER_THREADS", 7).env("LEAFCUTTER_PINNING", "?").run_warning_of(
            &[],
            move || {
                assert_eq!((current_num_threads(), broadcast(|_| ()).len()), (size, size));
                assert_eq!(
                    (pool(0).current_num_threads(), pool(4).current_num_threads()),
                    (size, 4)
                );
            },
        );
    }
}

#[test]
fn the_global_pool_is_built_once() {
    const EXISTS: &str = "The global thread pool has already been initialized.";
    in_child(|| {
        // None of these needs it.
        assert_eq!(
            (current_thread_index(), yield_now(), max_num_threads() > 0),
            (None, None, true)
        );
        pool(2).install(|| (leaves(3, &|| ()), spawn(|| ()), current_num_threads()));
        builder(3).build_global().unwrap();
        assert_eq!(
            broadcast(|_| thread::current().name().map(String::from))[2].as_deref(),
            Some("own-2")
        );
        assert_eq!(builder(4).build_global().unwrap_err().to_string(), EXISTS);
    });
    in_child(|| {
        current_num_threads();
        assert_eq!(builder(4).build_global().unwrap_err().to_string(), EXISTS);
    });
}

#[test]
fn one_of_several_racing_builders_wins() {
    in_child(|| {
        let start = Barrier::new(4);
        let build = |size| (start.wait(), builder(size).build_global().ok().map(|()| size)).1;
        let winners: Vec<_> = thread::scope(|threads| {
            let racers = [1, 2, 3, 4].map(|size| threads.spawn(move || build(size)));
            racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(winners, [current_num_threads()]);
    });
}

#[test]
fn the_current_thread_can_belong_to_the_global_pool() {
    in_child(|| {
        builder(2).use_current_thread().build_global().unwrap();
        assert_eq!(join(current_thread_index, || ()).0, Some(0));
        assert_eq!(broadcast(|_| thread::current().id())[0], thread::current().id());
    });
}

#[test]
fn a_thread_of_the_global_pool_may_use_it_from_its_start_handler() {
    in_child(|| {
        let log = Log::default();
        let task = log.task("leaf");
        builder(2).start_handler(move |_| leaves(2, &task)).build_global().unwrap();
        crate::common::until(|| log.events().len() == 8);
    });
}
